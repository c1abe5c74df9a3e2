"""Repositories, the queue and the workers."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table, Text

from bot.store.tables.columns import Moment, SubjectText, key, metadata, required

repositories = Table(
    "repositories",
    metadata,
    key("repo_id", BigInteger),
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

# A task is passed over once a look that began after it was asked for has ended.
looks = Table(
    "looks",
    metadata,
    key("repo_id", BigInteger),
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
