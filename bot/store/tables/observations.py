"""What GitHub cannot tell us later."""

from sqlalchemy import BigInteger, Boolean, Index, Integer, Table, Text

from bot.store.tables.columns import SubjectText, age, key, metadata, required

commits = Table(
    "commits",
    metadata,
    key("repo_id", BigInteger),
    key("sha", Text),
    age("first_seen"),
)

# Every commit that we have seen at the head of a pull request.
pull_heads = Table(
    "pull_heads",
    metadata,
    key("repo_id", BigInteger),
    key("sha", Text),
    key("number", Integer),
    age("seen_at"),
)

# Subjects whose baseline run is still going.
waits = Table(
    "waits",
    metadata,
    key("repo_id", BigInteger),
    key("run_id", BigInteger),
    key("subject", SubjectText),
    age("since"),
)

# Runs that an event or the API has shown us, which GitHub's filtered lists may lack.
sightings = Table(
    "sightings",
    metadata,
    key("repo_id", BigInteger),
    key("run_id", BigInteger),
    required("sha", Text),
    required("event", Text),
    required("branch", Text),
    required("workflow_id", BigInteger),
    required("stage", Integer),
    required("confirmed", Boolean),
    age("seen_at"),
    Index("sightings_by_commit", "repo_id", "sha"),
)

# Small facts that GitHub cannot tell us later, such as the base that a run was started against.
memos = Table(
    "memos",
    metadata,
    key("repo_id", BigInteger),
    key("about", Text),
    required("fact", Text),
    age("written_at"),
)
