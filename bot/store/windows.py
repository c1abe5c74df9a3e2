"""Which past runs count. Each workflow has a window of its own, so a busy one crowds out none."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, Text, cast, func, select

from bot.store.tables import past_runs

_LISTED_RUNS = 1000

Chosen = tuple[Row[Any], list[str]]


def newest_of_each_workflow(*conditions: ColumnElement[bool]) -> Select[Any]:
    """Newest first. The platforms tell workflows apart in rows that were stored without one."""
    c = past_runs.c
    place = func.row_number().over(
        partition_by=(c.workflow_id, cast(c.tested, Text), cast(c.measured, Text)),
        order_by=(c.created_at.desc(), c.run.desc()),
    )
    ranked = select(past_runs, place.label("place")).where(*conditions).subquery()
    newest = ranked.c.created_at.desc(), ranked.c.run.desc()
    return select(ranked).where(ranked.c.place <= _LISTED_RUNS).order_by(*newest)


def latest(
    rows: Sequence[Row[Any]],
    column: str,
    before: Mapping[str, datetime] | None,
    most: int,
    workflows: Collection[int] | None = None,
) -> Iterator[Chosen]:
    """The runs to use, each with the platforms to take from it.

    Those are each platform's newest, and the newest of each of `workflows`. None is all of them.
    """

    def in_time(row: Row[Any], platform: str) -> bool:
        if before is None:
            return True
        # Imported history names no platform.
        limit = before.get(platform, None if row.run.isdecimal() else min(before.values()))
        return limit is not None and row.created_at < limit

    of_all, of_one = Counter[str](), Counter[tuple[int, str]]()
    for row in rows:
        own = row.workflow_id
        has_window = own and (workflows is None or own in workflows)
        platforms = [
            p
            for p in getattr(row, column)
            if of_all[p] < most or (has_window and of_one[own, p] < most)
            if in_time(row, p)
        ]
        of_all.update(platforms)
        of_one.update((own, p) for p in platforms)
        if platforms:
            yield row, platforms
