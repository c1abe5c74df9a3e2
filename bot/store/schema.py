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


def _key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _column(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


metadata = MetaData()

repositories = Table(
    "repositories",
    metadata,
    _key("repo_id", BigInteger),
    _column("installation_id", BigInteger),
    _column("full_name", Text),
    _column("default_branch", Text),
    _column("private", Boolean),
    _column("url", Text),
    # The last config that was valid.
    Column("config", LargeBinary),
    Column("known_since", Moment),
    # Set while the installation is suspended, too.
    Column("removed_at", Moment),
    # When a removed repository's data is to be deleted.
    Column("purge_at", Moment),
)

# What we have acted on: a delivery's GUID, or a name for the state of a run or a pull request.
receipts = Table("receipts", metadata, _key("name", Text), _column("received_at", Moment))

# A task is passed over once a look that began after it was asked for has ended.
looks = Table(
    "looks",
    metadata,
    _key("repo_id", BigInteger),
    _key("subject", SubjectText),
    _column("asked", Integer),
    _column("answered", Integer),
    _column("asked_at", Moment),
    # Tries that began and never ended: the worker died under them.
    _column("unended", Integer),
    _column("failures", Integer),
    # The one retry that counts.
    Column("retry_at", Moment),
    # Set once we have given up. It leads to the failure in our log.
    Column("reference", Text),
)

workers = Table("workers", metadata, _key("id", Text), _column("beat_at", Double))

# When each periodic chore last began, on whichever worker.
ticks = Table("ticks", metadata, _key("name", Text), _column("at", Moment))

# Tasks by the bucket of the histogram that their time fell into.
task_times = Table(
    "task_times",
    metadata,
    _key("kind", Text),
    _key("outcome", Text),
    _key("bucket", Integer),
    _column("tasks", BigInteger),
    _column("seconds", Double),
)

budgets = Table(
    "budgets",
    metadata,
    _key("installation_id", BigInteger),
    _column("remaining", Integer),
    _column("allowed", Integer),
    _column("resets_at", Moment),
)

commits = Table(
    "commits",
    metadata,
    _key("repo_id", BigInteger),
    _key("sha", Text),
    _column("first_seen", Moment),
)

# Every commit that we have seen at the head of a pull request.
pull_heads = Table(
    "pull_heads",
    metadata,
    _key("repo_id", BigInteger),
    _key("sha", Text),
    _key("number", Integer),
    _column("seen_at", Moment),
)

# Subjects whose baseline run is still going.
waits = Table(
    "waits",
    metadata,
    _key("repo_id", BigInteger),
    _key("run_id", BigInteger),
    _key("subject", SubjectText),
    _column("since", Moment),
)

# Small facts that GitHub cannot tell us later, such as the base that a run was started against.
memos = Table(
    "memos",
    metadata,
    _key("repo_id", BigInteger),
    _key("about", Text),
    _column("fact", Text),
    _column("written_at", Moment),
)

# Parsed artifacts. `reading` stands for the options and the readers' version.
artifacts = Table(
    "artifacts",
    metadata,
    _key("repo_id", BigInteger),
    _key("artifact_id", Text),
    _key("reading", Text),
    _column("run_id", BigInteger),
    _column("name", Text),
    _column("created_at", Moment),
    _column("in_bucket", Boolean),
    _column("folder", Text),
    _column("used_at", Moment),
    Index("artifacts_by_run", "repo_id", "run_id"),
)

diagnoses = Table(
    "diagnoses",
    metadata,
    _key("repo_id", BigInteger),
    _key("job_id", BigInteger),
    # Stands for the built-in triage rules and the repository's own.
    _column("rules", Text),
    _column("run_id", BigInteger),
    _column("workflow", Text),
    _column("job", Text),
    _column("runner", Text),
    _column("url", Text),
    # Set only for a trusted run.
    Column("branch", Text),
    _column("created_at", Moment),
    Column("cause", Text),
    Column("category", Text),
    _column("fingerprint", Text),
    _column("diagnosis", JSON),
    Column("pytorch_log", JSON),
    Index("diagnoses_by_fingerprint", "repo_id", "fingerprint"),
)

reports = Table(
    "reports",
    metadata,
    _key("repo_id", BigInteger),
    # The kind and ref of the task that makes it.
    _key("subject", SubjectText),
    _column("sha", Text),
    _column("branch", Text),
    Column("pull_request", Integer),
    Column("run_id", BigInteger),
    # Every run behind it is trusted, so it belongs in the branch's trends.
    _column("trusted", Boolean),
    _column("state", Text),
    _column("headline", Text),
    _column("comment", Text),
    _column("wants_comment", Boolean),
    # By suite, the findings and gaps on show, and since when it has been just these.
    _column("concerns", JSON),
    _column("concerns_since", Moment),
    # By suite and platform, the counts of a parity.
    _column("parity", JSON),
    _column("digest", Text),
    _column("folder", Text),
    # When its first run was created, or failing that, when we first saw it.
    _column("created_at", Moment),
    _column("updated_at", Moment),
    Index("reports_by_time", "repo_id", "created_at"),
)

# What is remembered of trusted runs. `run` is a run's id, or names an imported entry.
past_runs = Table(
    "past_runs",
    metadata,
    _key("repo_id", BigInteger),
    _key("suite", Text),
    _key("run", Text),
    _column("branch", Text),
    _column("sha", Text),
    _column("url", Text),
    _column("created_at", Moment),
    # The platforms that have benchmarks and those that have tests.
    _column("measured", JSON),
    _column("tested", JSON),
    _column("has_failures", Boolean),
    _column("versions", JSON),
    _column("folder", Text),
    Index("past_runs_by_time", "repo_id", "suite", "branch", "created_at"),
)

# Runs that history has looked at, with or without finding results.
visited_runs = Table(
    "visited_runs",
    metadata,
    _key("repo_id", BigInteger),
    _key("run_id", BigInteger),
    _column("attempt", Integer),
    _column("had_results", Boolean),
    _column("visited_at", Moment),
)

# The branches whose history is kept.
branches = Table("branches", metadata, _key("repo_id", BigInteger), _key("name", Text))

commands = Table(
    "commands",
    metadata,
    _key("repo_id", BigInteger),
    _key("id", Text),
    _column("actor", Text),
    _column("received_at", Moment),
    # Set once the command has been carried out, and before this is posted.
    Column("reply", Text),
)

acceptances = Table(
    "acceptances",
    metadata,
    _key("repo_id", BigInteger),
    _key("command_id", Text),
    _key("suite", Text),
    _column("subject", SubjectText),
    _column("who", Text),
    _column("reason", Text),
    _column("concerns", JSON),
    _column("accepted_at", Moment),
)

# Runs that we started. The row is written first, and gets its run when that is known.
# `command_id` holds the purpose, which for `/parity bench` is the command's id.
dispatches = Table(
    "dispatches",
    metadata,
    _key("repo_id", BigInteger),
    _key("command_id", Text),
    _key("workflow", Text),
    _column("sha", Text),
    _column("ref", Text),
    Column("run_id", BigInteger),
    _column("requested_at", Moment),
)

tracking_issues = Table(
    "tracking_issues",
    metadata,
    _key("repo_id", BigInteger),
    _key("suite", Text),
    _column("body", Text),
    # Of the run or commit that it shows, so that a late, older one does not replace it.
    _column("created_at", Moment),
)
