"""The daily budget that re-runs and bisecting share, so that a broken runner causes no storm."""

from datetime import timedelta

from bot.tasks.context import TaskContext


def spend(context: TaskContext, *purposes: str) -> bool:
    """Counts one run for each purpose, however often it is asked. False if they do not all fit."""
    spending = context.store.spending
    # Counted first and taken back after, so that two workers cannot both take the last one.
    new = [purpose for purpose in purposes if spending.add(purpose, context.now)]
    if new and spending.count_since(context.now - timedelta(days=1)) > context.policy.runs_per_day:
        spending.remove(new)
        return False
    return True
