"""Failing tests that were moved, renamed or renumbered. Their error shows that they are old."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import polars as pl

from bot.compare.tests.not_run import stands_for_a_file
from bot.model.tests import ABSENT, failing
from bot.model.volatile import stable
from bot.triage.errors import error_of, same_error
from bot.triage.failures import error_lines
from bot.triage.fingerprints import is_specific

_MOST_TRIED = 50
_GONE, _NEW = pl.col("status") == "missed", pl.col("base_status").is_in(ABSENT)
# A bare port or seed cannot be told from a parameter, but here the error vouches for it.
_NAME = stable("name").str.replace_all(r"\d{4,}", "#")
# CTest gives each test a class of its own.
_CLASS = pl.when(pl.col("class") != pl.col("name")).then(pl.concat_str("file", "class"))
# Some runners number a function's parameters, so that a new one shifts the others.
_FUNCTION = pl.concat_str(
    "platform", "group", "file", _CLASS.fill_null(""), pl.col("name").str.replace_all(r"\d+", "#")
)


class _Failure(NamedTuple):
    row: int
    # Only those with one key may be paired.
    key: tuple[str, ...]
    values: tuple[str, ...]
    lines: str


def with_moves_paired(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives each such failure the base's side of the test that it was, and marks it `moved`."""
    numbered = rows.with_row_index()
    ended = numbered.filter(failing("base_status"), ~failing())
    begun = numbered.filter(failing(), ~failing("base_status"))
    if ended.is_empty() or begun.is_empty():
        return rows.with_columns(moved=False)
    classes = ended.select(_CLASS.fill_null("")).to_series().implode()
    near = rows.select("platform", "group", "file", "class", "name", "status", "base_status")
    near = near.filter(_GONE | _NEW).filter(_CLASS.fill_null("").is_in(classes))
    resized = _FUNCTION.is_in(near.select(_FUNCTION).to_series().implode())
    begun, pairs = _without_broken_files(begun, rows), dict[int, int]()
    # The less is left of a test's name, the more its error must say.
    for kept, among, is_enough in (
        (_NAME, (_GONE, _NEW), lambda lines: True),
        (_CLASS, (_GONE, _NEW), _says_something),
        (_FUNCTION, (resized, resized), _says_something),
        (pl.col("group"), (_GONE, _NEW), lambda lines: is_specific(lines.splitlines())),
    ):
        pairs |= _pairs(ended.filter(among[0]), begun.filter(among[1]), kept, is_enough)
        ended = ended.filter(~pl.col("index").is_in(list(pairs.values())))
        begun = begun.filter(~pl.col("index").is_in(list(pairs)))
    here, there = [*pairs, *pairs.values()], [*pairs.values(), *pairs]
    of_base = [name for name in rows.columns if name.startswith("base_")]
    swapped = rows[here].with_columns(rows[there].select(of_base)).with_columns(moved=failing())
    others = numbered.filter(~pl.col("index").is_in(here)).drop("index").with_columns(moved=False)
    return pl.concat([others, swapped.filter(~(_GONE & _NEW))])


def _without_broken_files(begun: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Leaves out a package that used to load, even if another that did not load is mended."""
    unloaded = begun.filter(stands_for_a_file())
    loaded = rows.filter(
        pl.col("base_status") == "passed", pl.col("class").is_in(unloaded["class"].implode())
    )
    broken = unloaded.join(loaded, ["platform", "group", "class"], "semi")
    return begun.join(broken, "index", "anti", maintain_order="left")


def _says_something(lines: str) -> bool:
    return not error_of(lines).says_nothing


def _pairs(
    ended: pl.DataFrame, begun: pl.DataFrame, kept: pl.Expr, is_enough: Callable[[str], object]
) -> dict[int, int]:
    """Pairs the failures that have one error, and one value of `kept`."""
    before = list(_described(ended, kept, "base_"))
    now = list(_described(begun, kept, "")) if before else []
    pairs: dict[int, int] = {}
    # Only so many are tried for each, so those with the very same values are paired first.
    for key in (attrgetter("key", "values"), attrgetter("key")):
        old: defaultdict[object, deque[_Failure]] = defaultdict(deque)
        taken = set(pairs.values())
        for each in (each for each in before if each.row not in taken):
            old[key(each)].append(each)
        for new in (each for each in now if each.row not in pairs):
            alike = old[key(new)]
            tried = islice(alike, _MOST_TRIED) if alike and is_enough(new.lines) else ()
            if found := next((each for each in tried if same_error(new.lines, each.lines)), None):
                alike.remove(found)
                pairs[new.row] = found.row
    return pairs


def _described(rows: pl.DataFrame, kept: pl.Expr, side: str) -> Iterator[_Failure]:
    columns = "index", "platform", kept.alias("kept"), f"{side}message", f"{side}text"
    for index, *test, message, text in rows.select(columns).rows():
        error = error_of(lines := error_lines(message, text))
        yield _Failure(index, (*test, error.words), error.exact_values, lines)
