"""What only the dashboard reads."""

from sqlalchemy import BigInteger, Table, Text

from bot.store.tables.columns import Moment, age, key, metadata, required

backlogs = Table(
    "backlogs",
    metadata,
    key("repo_id", BigInteger),
    key("suite", Text),
    key("branch", Text),
    key("platform", Text),
    required("folder", Text),
    age("updated_at"),
)

# Every repository that a suite has watched, under its name in lower case.
watched = Table(
    "watched",
    metadata,
    key("repo_id", BigInteger),
    key("name", Text),
    key("watched_id", BigInteger),
    # When it was last read under this name.
    required("read_at", Moment),
)

ended_sessions = Table("ended_sessions", metadata, key("digest", Text), age("ended_at"))
