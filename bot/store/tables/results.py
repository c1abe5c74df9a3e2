"""Parsed artifacts, diagnoses and reports."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Table, Text

from bot.store.tables.columns import Moment, SubjectText, age, key, metadata, required

# Parsed artifacts. `reading` stands for the options and the readers' version.
artifacts = Table(
    "artifacts",
    metadata,
    key("repo_id", BigInteger),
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

diagnoses = Table(
    "diagnoses",
    metadata,
    key("repo_id", BigInteger),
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

reports = Table(
    "reports",
    metadata,
    key("repo_id", BigInteger),
    # The kind and ref of the task that makes it.
    key("subject", SubjectText),
    required("sha", Text),
    required("branch", Text),
    Column("pull_request", Integer),
    Column("run_id", BigInteger),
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

tracking_issues = Table(
    "tracking_issues",
    metadata,
    key("repo_id", BigInteger),
    key("suite", Text),
    required("body", Text),
    # Of the run or commit that it shows, so that a late, older one does not replace it.
    required("created_at", Moment),
)
