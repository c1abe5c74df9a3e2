"""Run by a release's own Python: stores with that release's code what no story can reach."""

import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from enum import EnumType
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import polars as pl

from bot.model.report import Report
from bot.model.results import Contents
from bot.model.tasks import Task
from bot.store.blobs import Blobs
from bot.store.database import Database
from handlers.queue import Queue


def filled(kind, name, default=None):
    """A value of this type in which nothing is a default, however deep."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Annotated, Union, UnionType):
        return filled(next(part for part in parts if part is not NoneType), name, default)
    if origin is Literal:
        return next(part for part in parts if part != default)
    if origin in (tuple, Sequence, frozenset):
        return (frozenset if origin is frozenset else tuple)([filled(parts[0], name)])
    if origin in (dict, Mapping):
        return {filled(parts[0], f"key of {name}"): filled(parts[1], name)}
    if dataclasses.is_dataclass(kind):
        kinds = get_type_hints(kind, include_extras=True)
        fields = dataclasses.fields(kind)
        return kind(**{f.name: filled(kinds[f.name], f.name, f.default) for f in fields})
    if hasattr(kind, "_fields"):
        return kind(**{field: filled(each, field) for field, each in get_type_hints(kind).items()})
    if isinstance(kind, EnumType):
        return next(member for member in kind if member != default)
    return {
        str: name,
        bool: default is not True,
        int: 100 + len(name),
        float: 0.5 + len(name),
        datetime: datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
        pl.DataFrame: pl.DataFrame({"table": [name]}),
        pl.LazyFrame: pl.LazyFrame({"table": [name]}),
    }[kind]


def main(folder, tasks):
    blobs = Blobs((folder / "filled").as_uri())
    blobs.save("artifacts", filled(Contents, ""))
    blobs.save("reports", filled(Report, ""))
    queued = [Task(**task) for task in tasks]
    delayed = dataclasses.replace(queued[0], at=datetime.now(UTC))
    Queue(Database(f"sqlite:///{folder / 'paritybot.db'}")).add([*queued, delayed])


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
