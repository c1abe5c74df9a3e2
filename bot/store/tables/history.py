"""What is remembered of trusted runs."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Table, Text

from bot.store.tables.columns import Moment, age, key, metadata, required

# `run` is a run's id, or names an imported entry.
past_runs = Table(
    "past_runs",
    metadata,
    key("repo_id", BigInteger),
    key("suite", Text),
    key("run", Text),
    required("branch", Text),
    required("sha", Text),
    required("url", Text),
    required("created_at", Moment),
    # 0 for what was imported, or stored before this was.
    Column("workflow_id", BigInteger, nullable=False, server_default="0"),
    # The platforms that have benchmarks and those that have tests.
    required("measured", JSON),
    required("tested", JSON),
    required("has_failures", Boolean),
    required("versions", JSON),
    Column("platform_versions", JSON),
    required("folder", Text),
    Index("past_runs_by_time", "repo_id", "suite", "branch", "created_at"),
)

# Runs that history has looked at, with or without finding results.
visited_runs = Table(
    "visited_runs",
    metadata,
    key("repo_id", BigInteger),
    key("run_id", BigInteger),
    required("attempt", Integer),
    required("had_results", Boolean),
    age("visited_at"),
)

# The branches whose history is kept.
branches = Table("branches", metadata, key("repo_id", BigInteger), key("name", Text))

# Tests that failed and passed on one commit of one of the repository's own pull requests.
pull_flakes = Table(
    "pull_flakes",
    metadata,
    key("repo_id", BigInteger),
    key("suite", Text),
    key("pull_request", Integer),
    key("sha", Text),
    # Rows of `FAILURES`.
    required("failures", JSON),
    age("seen_at"),
)
