"""What the tables are made of."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    Column,
    Dialect,
    Double,
    MetaData,
    Text,
    TypeDecorator,
)

from bot.model.tasks import SubjectKey, parse_subject


class Moment(TypeDecorator[datetime]):
    """Seconds since 1970, because SQLite would drop the time zone."""

    impl = Double
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> float | None:
        return None if value is None else value.timestamp()

    def process_result_value(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


class SubjectText(TypeDecorator[SubjectKey]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: SubjectKey | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> SubjectKey | None:
        return parse_subject(value or "")


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def age(name: str) -> Column[Any]:
    """Retention deletes the row once this time is older than results are kept."""
    return Column(name, Moment, nullable=False, info={"age": True})


metadata = MetaData()
