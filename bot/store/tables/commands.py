"""What people asked for, and what we started."""

from sqlalchemy import JSON, BigInteger, Column, Integer, Table, Text

from bot.store.tables.columns import SubjectText, age, key, metadata, required

commands = Table(
    "commands",
    metadata,
    key("repo_id", BigInteger),
    key("id", Text),
    required("actor", Text),
    age("received_at"),
    # Set once the command has been carried out, and before this is posted.
    Column("reply", Text),
)

acceptances = Table(
    "acceptances",
    metadata,
    key("repo_id", BigInteger),
    key("command_id", Text),
    key("suite", Text),
    required("subject", SubjectText),
    required("who", Text),
    required("reason", Text),
    required("concerns", JSON),
    Column("slowdowns", JSON),
    age("accepted_at"),
)

# Runs that we started. The row is written first, and gets its run when that is known.
# `command_id` holds the purpose, which for `/parity bench` is the command's id.
dispatches = Table(
    "dispatches",
    metadata,
    key("repo_id", BigInteger),
    key("command_id", Text),
    key("workflow", Text),
    required("sha", Text),
    required("ref", Text),
    Column("run_id", BigInteger),
    age("requested_at"),
)

# The runs that we started unasked, which count against the day's budget.
spending = Table(
    "spending", metadata, key("repo_id", BigInteger), key("purpose", Text), age("spent_at")
)

# The row is written before GitHub is asked. `attempt` is the run's at that time.
reruns = Table(
    "reruns",
    metadata,
    key("repo_id", BigInteger),
    key("run_id", BigInteger),
    key("attempt", Integer),
    key("job", Text),
    required("why", Text),
    required("state", Text),
    age("asked_at"),
)

# `test` stands for the file, class and name.
quarantines = Table(
    "quarantines",
    metadata,
    key("repo_id", BigInteger),
    key("test", Text),
    required("quarantine", JSON),
    age("until"),
)
