"""What GitHub says exists and does not give yet, and when to ask for it again."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bot.store.values import Values

# Counted from the first refusal, so that every look arrives at the same times.
_LOOKS = [timedelta(seconds=s) for s in (5, 10, 20, 40, 60, 120, 300, 600, 3600, 6 * 3600)]


class Late:
    def __init__(self, values: "Values | None", now: datetime) -> None:
        self._values, self._now = values, now
        self._again: dict[int, datetime] = {}
        # What a verdict is held back for, in a report's words.
        self.waiting: list[str] = []

    def note(
        self, what: str, run_id: int, awaited: str = "", patience: timedelta = timedelta(0)
    ) -> bool:
        """Whether it will be asked for again. For `patience`, the verdict waits for `awaited`."""
        if self._values is None:
            return False
        first = self._values.late_since(what).first(self._now.isoformat(), self._now)
        since = datetime.fromisoformat(first)
        if awaited and self._now < since + patience and awaited not in self.waiting:
            self.waiting.append(awaited)
        again = next((since + pause for pause in _LOOKS if since + pause > self._now), None)
        if again:
            self._again[run_id] = min(again, self._again.get(run_id, again))
        return again is not None

    def look_again(self, run_id: int | None = None) -> datetime | None:
        """For one run's sake, or any."""
        return self._again.get(run_id) if run_id else min(self._again.values(), default=None)
