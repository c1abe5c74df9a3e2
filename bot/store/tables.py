"""The tables. A change here needs a migration in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from bot.model.tasks import SubjectKey, parse_subject


class Moment(TypeDecorator[datetime]):
    """Seconds since 1970, because SQLite would drop the time zone."""

    impl = Double
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> float | None:
        return None if value is None else value.timestamp()

    def process_result_value(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


class SubjectText(TypeDecorator[SubjectKey]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: SubjectKey | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> SubjectKey | None:
        return parse_subject(value or "")


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def age(name: str) -> Column[Any]:
    """Gives a time by which retention deletes the row, once results are no longer kept."""
    return Column(name, Moment, nullable=False, info={"age": True})


metadata = MetaData()


def by_repository(name: str, *parts: Any) -> Table:
    """Gives a table whose key begins with the repository, so that a purge takes its rows."""
    return Table(name, metadata, key("repo_id", BigInteger), *parts)


# --- Repositories, the queue and the workers

repositories = by_repository(
    "repositories",
    required("installation_id", BigInteger),
    required("full_name", Text),
    required("default_branch", Text),
    required("private", Boolean),
    required("url", Text),
    # The last config that was valid.
    Column("config", LargeBinary),
    Column("known_since", Moment),
    # Its data is hidden while this is set, which a suspension does too.
    Column("removed_at", Moment),
    # When a removed repository's data is to be deleted.
    Column("purge_at", Moment),
)

# What we have acted on: a delivery's GUID, or a name for the state of a run or a pull request.
receipts = Table("receipts", metadata, key("name", Text), required("received_at", Moment))

# A task is passed over once a try that began after it was asked for has ended.
looks = by_repository(
    "looks",
    key("subject", SubjectText),
    required("asked", Integer),
    required("answered", Integer),
    required("asked_at", Moment),
    # Tries that began and never ended: the worker died under them.
    required("unended", Integer),
    required("failures", Integer),
    # The one retry that counts.
    Column("retry_at", Moment),
    # Set once we have given up. It leads to the failure in our log.
    Column("reference", Text),
)

workers = Table("workers", metadata, key("id", Text), required("beat_at", Double))

# When each periodic chore last began, on whichever worker.
ticks = Table("ticks", metadata, key("name", Text), required("at", Moment))

# Tasks by the bucket of the histogram that their time fell into.
task_times = Table(
    "task_times",
    metadata,
    key("kind", Text),
    key("outcome", Text),
    key("bucket", Integer),
    required("tasks", BigInteger),
    required("seconds", Double),
)

budgets = Table(
    "budgets",
    metadata,
    key("installation_id", BigInteger),
    required("remaining", Integer),
    required("allowed", Integer),
    required("resets_at", Moment),
)


# --- What GitHub cannot tell us later

commits = by_repository("commits", key("sha", Text), age("first_seen"))

# Every commit that we have seen at the head of a pull request.
pull_heads = by_repository("pull_heads", key("sha", Text), key("number", Integer), age("seen_at"))

# Subjects whose baseline run is still going.
waits = by_repository("waits", key("run_id", BigInteger), key("subject", SubjectText), age("since"))

# Runs that an event or the API has shown us, which GitHub's filtered lists may lack.
sightings = by_repository(
    "sightings",
    key("run_id", BigInteger),
    required("sha", Text),
    required("event", Text),
    required("branch", Text),
    required("workflow_id", BigInteger),
    required("stage", Integer),
    required("confirmed", Boolean),
    # The stage at which all its failed jobs were read for the dashboard.
    Column("surveyed", Integer, nullable=False, server_default="0"),
    age("seen_at"),
    Index("sightings_by_commit", "repo_id", "sha"),
)

# Small facts that GitHub cannot tell us later, such as the base that a run was started against.
memos = by_repository("memos", key("about", Text), required("fact", Text), age("written_at"))


# --- Parsed artifacts, diagnoses and reports

# Parsed artifacts. `reading` stands for the options and the readers' version.
artifacts = by_repository(
    "artifacts",
    key("artifact_id", Text),
    key("reading", Text),
    required("run_id", BigInteger),
    required("name", Text),
    required("created_at", Moment),
    required("in_bucket", Boolean),
    required("folder", Text),
    required("used_at", Moment),
    Index("artifacts_by_run", "repo_id", "run_id"),
)

diagnoses = by_repository(
    "diagnoses",
    key("job_id", BigInteger),
    # Stands for the built-in triage rules and the repository's own.
    required("rules", Text),
    required("run_id", BigInteger),
    required("workflow", Text),
    required("job", Text),
    required("runner", Text),
    # The job's `runs-on`.
    Column("runner_label", Text),
    required("url", Text),
    # Set only for a trusted run.
    Column("branch", Text),
    age("created_at"),
    Column("cause", Text),
    Column("category", Text),
    required("fingerprint", Text),
    required("diagnosis", JSON),
    Column("pytorch_log", JSON),
    Index("diagnoses_by_fingerprint", "repo_id", "fingerprint"),
)

reports = by_repository(
    "reports",
    # The kind and ref of the task that makes it.
    key("subject", SubjectText),
    required("sha", Text),
    required("branch", Text),
    Column("pull_request", Integer),
    # These two are set for a nightly or manual run.
    Column("run_id", BigInteger),
    Column("workflow", Text, nullable=False, server_default=""),
    # Every run behind it is trusted, so it belongs in the branch's trends.
    required("trusted", Boolean),
    required("state", Text),
    required("headline", Text),
    required("comment", Text),
    required("wants_comment", Boolean),
    # By suite, the findings and gaps on show, and since when it has been just these.
    required("concerns", JSON),
    required("concerns_since", Moment),
    # By suite and platform, the counts of a parity.
    required("parity", JSON),
    required("digest", Text),
    required("folder", Text),
    # When its first run was created, or failing that, when we first saw it.
    required("created_at", Moment),
    age("updated_at"),
    # The suites that have archived it, under their names of that time. Retention then spares it.
    Column("archived", JSON(none_as_null=True)),
    Index("reports_by_time", "repo_id", "created_at"),
)

# The artifacts of archived runs.
raw_files = by_repository(
    "raw_files",
    key("run_id", BigInteger),
    key("name", Text),
    required("artifact_id", Text),
    required("folder", Text),
)

tracking_issues = by_repository(
    "tracking_issues",
    key("suite", Text),
    required("body", Text),
    # Of the run or commit that it shows, so that a late, older one does not replace it.
    required("created_at", Moment),
)


# --- What is remembered of trusted runs

# One suite's share of a trusted run, as `PastRun` describes it. `run` is its id, or names an
# imported entry. A run that was visited and is of use to no suite has the suite "".
runs = by_repository(
    "runs",
    key("suite", Text),
    key("run", Text),
    required("branch", Text),
    required("sha", Text),
    required("url", Text),
    required("created_at", Moment),
    required("workflow", Text),
    required("standalone", Boolean),
    Column("live", Boolean, nullable=False, default=False),
    Column("tested", JSON, nullable=False, default=[]),
    Column("measured", JSON, nullable=False, default=[]),
    Column("has_failures", Boolean, nullable=False, default=False),
    Column("versions", JSON, nullable=False, default={}),
    Column("folder", Text, nullable=False, default=""),
    Column("facts_folder", Text, nullable=False, default=""),
    # The latest attempt that was read for every suite, and when.
    Column("attempt", Integer, nullable=False, default=0),
    Column("visited_at", Moment, nullable=False, default=datetime.fromtimestamp(0, UTC)),
    Index("runs_by_time", "repo_id", "suite", "branch", "created_at"),
    Index("runs_by_run", "repo_id", "run"),
)

# The branches whose history is kept.
branches = by_repository("branches", key("name", Text))

# Tests that failed and passed on one commit of one of the repository's own pull requests.
pull_flakes = by_repository(
    "pull_flakes",
    key("suite", Text),
    key("pull_request", Integer),
    key("sha", Text),
    # Rows of `FAILURES`.
    required("failures", JSON),
    age("seen_at"),
)


# --- Breakages

breakages = by_repository(
    "breakages",
    key("suite", Text),
    key("branch", Text),
    key("id", Text),
    # Of its last good run, or failing that its first bad one.
    required("began_at", Moment),
    Column("ended_at", Moment, info={"age": True}),
    required("breakage", JSON),
)

# --- What people asked for, and what we started

commands = by_repository(
    "commands",
    key("id", Text),
    required("actor", Text),
    age("received_at"),
    # Set once the command has been carried out, and before this is posted.
    Column("reply", Text),
)

acceptances = by_repository(
    "acceptances",
    key("command_id", Text),
    key("suite", Text),
    required("subject", SubjectText),
    required("who", Text),
    required("reason", Text),
    required("concerns", JSON),
    Column("slowdowns", JSON),
    age("accepted_at"),
)

# The columns are the fields of `StoredRequest`.
requests = by_repository(
    "requests",
    key("purpose", Text),
    required("kind", Text),
    age("created_at"),
    required("details", JSON),
    Column("run_id", BigInteger),
    Column("sha", Text),
    required("counted", Boolean),
    required("state", Text),
    Column("asked_at", Moment),
)

# `test` stands for the file, class and name.
quarantines = by_repository(
    "quarantines", key("test", Text), required("quarantine", JSON), age("until")
)


# --- What other CIs send

tokens = by_repository(
    "tokens",
    key("id", Text),
    required("digest", Text),
    required("baselines", Boolean),
    required("created_at", Moment),
    Column("used_at", Moment),
    # The minute of its last use, and how often it was used in it.
    Column("minute", BigInteger),
    Column("uses", Integer),
    Index("tokens_by_digest", "digest"),
)

# The columns are the fields of `Build`.
builds = by_repository(
    "builds",
    key("id", BigInteger),
    key("attempt", Integer),
    required("workflow_id", BigInteger),
    *(required(name, Text) for name in ("pipeline", "number", "event", "sha", "tested", "branch")),
    *(required(n, Text) for n in ("head_owner", "base_branch", "base_sha", "url", "token_id")),
    Column("pull_request", Integer),
    Column("head_repo_id", BigInteger),
    required("statuses", JSON),
    required("old_endings", JSON),
    required("held", Boolean),
    required("created_at", Moment),
    required("updated_at", Moment),
    Column("conclusion", Text),
    Index("builds_by_commit", "repo_id", "sha"),
    Index("builds_by_time", "repo_id", "created_at"),
)

# The columns are the fields of `Upload`.
uploads = by_repository(
    "uploads",
    key("id", BigInteger),
    *(required(name, BigInteger) for name in ("build_id", "size", "log_size")),
    required("attempt", Integer),
    *(required(name, Text) for name in ("name", "digest", "url", "folder")),
    required("failed", Boolean),
    required("has_results", Boolean),
    required("created_at", Moment),
    Index("uploads_by_build", "repo_id", "build_id"),
)


# --- What only the dashboard reads

backlogs = by_repository(
    "backlogs",
    key("suite", Text),
    key("branch", Text),
    key("platform", Text),
    required("folder", Text),
    age("updated_at"),
)

# Every repository that a suite has watched, under its name in lower case.
watched = by_repository(
    "watched",
    key("name", Text),
    key("watched_id", BigInteger),
    # When it was last read under this name.
    required("read_at", Moment),
)

# In lower case. Earlier comments link to the dashboard under them.
former_names = by_repository("former_names", key("name", Text))

ended_sessions = Table("ended_sessions", metadata, key("digest", Text), age("ended_at"))
