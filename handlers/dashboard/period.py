"""The dates that a page covers, as the URL asks."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from flask import abort

from handlers.dashboard.paging import Query, whole_number
from handlers.dashboard.visit import Json

_MOST_DAYS = 36_500


@dataclass(frozen=True)
class Period:
    """Both days are part of it. None leaves that end open."""

    first: date | None = None
    last: date | None = None

    def __contains__(self, moment: datetime) -> bool:
        return (self.first or date.min) <= moment.astimezone(UTC).date() <= (self.last or date.max)

    def json(self) -> Json:
        return {"from": self.first and str(self.first), "to": self.last and str(self.last)}


def period_of(query: Query, now: datetime) -> Period:
    first, last = _day(query, "from"), _day(query, "to")
    if query.get("days") and not first:
        end = last or now.date()
        days = min(whole_number(query, "days", 1), _MOST_DAYS, end.toordinal())
        first = end - timedelta(days - 1)
    if first and last and first > last:
        abort(400, "from must not be after to.")
    return Period(first, last)


def _day(query: Query, name: str) -> date | None:
    try:
        return date.fromisoformat(query[name]) if query.get(name) else None
    except ValueError:
        abort(400, f"{name} must be a date, such as 2025-01-31.")
