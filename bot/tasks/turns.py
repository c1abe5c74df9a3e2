"""Later looks fall on a grid, so that equal ones are queued once."""

from datetime import UTC, datetime, timedelta


def next_turn(now: datetime, every: timedelta) -> datetime:
    step = every.total_seconds()
    return datetime.fromtimestamp((now.timestamp() // step + 1) * step, UTC)
