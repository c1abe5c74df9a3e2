"""Breakages, what they are derived from, and what is said of them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Table, Text

from bot.store.tables.columns import Moment, age, key, metadata, required

# A trusted run, with or without results. `folder` is empty where it had nothing to keep.
run_facts = Table(
    "run_facts",
    metadata,
    key("repo_id", BigInteger),
    key("suite", Text),
    key("run_id", BigInteger),
    required("branch", Text),
    required("workflow", Text),
    required("created_at", Moment),
    required("run", JSON),
    required("folder", Text),
    Index("run_facts_by_time", "repo_id", "suite", "branch", "created_at"),
)

breakages = Table(
    "breakages",
    metadata,
    key("repo_id", BigInteger),
    key("suite", Text),
    key("branch", Text),
    key("id", Text),
    # Of its last good run, or failing that its first bad one.
    required("began_at", Moment),
    Column("ended_at", Moment, info={"age": True}),
    required("breakage", JSON),
)

# The statuses that the last derivation looked up, so that the next need not read those runs.
looked_up = Table(
    "looked_up",
    metadata,
    key("repo_id", BigInteger),
    key("suite", Text),
    key("branch", Text),
    required("folder", Text),
    age("written_at"),
)

# Messages for the operator's webhook.
messages = Table(
    "messages",
    metadata,
    key("repo_id", BigInteger),
    key("id", Text),
    required("text", Text),
    required("sent", Boolean),
    age("written_at"),
)
