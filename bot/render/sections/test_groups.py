"""Failures as one row for each function and error, so that no cause hides behind repeats."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from bot.model.masking import mask_name
from bot.model.notices import and_more
from bot.model.test_functions import function_class, function_name
from bot.render.document import Code, Span, Text, joined
from bot.render.sections import test_cells as cells
from bot.triage.errors import error_of
from bot.triage.failures import error_lines

_NAMED_CASES, _NAMED_PLATFORMS = 3, 6
_MOST_CAUSES, _SLICE = 500, 1000
_WORD = re.compile(r"[^\W_]+")
_ADDED = pl.Schema(
    {
        # How many tests of the function it stands for, and the parameters of the next few.
        "cases": pl.UInt32(),
        "other_cases": pl.List(pl.String()),
        # Each with its number of those tests.
        "platforms": pl.List(pl.String()),
        "counts": pl.List(pl.UInt32()),
        # Equal for the groups with one error.
        "cause": pl.String(),
    }
)
_ON_REFERENCE = {"passed": "passes on", "failed": "also fails on", "error": "also fails on"}


class _Test(NamedTuple):
    position: int
    parameters: str
    cause: str


def grouped(rows: pl.DataFrame, apart: Sequence[str] = ()) -> pl.DataFrame:
    """Gives the first row of each group, with the columns of `_ADDED` and `function`.

    Each error comes once before any comes again. The columns `apart` split groups too.
    """
    rows = rows.with_columns(function=function_name())
    if rows.is_empty():
        return rows.hstack(_ADDED.to_frame())
    tests = rows.with_row_index().select(
        "index",
        "class",
        "name",
        pl.col("name").str.strip_prefix(pl.col("function")).alias("parameters"),
        "platform",
        _causes(rows),
        "reference_status",
    )
    keys = rows.select("group", "file", function_class().alias("class"), "function", *apart)
    functions: defaultdict[object, list[_Test]] = defaultdict(list)
    each = map(_Test._make, tests.select("index", "parameters", "cause").iter_rows())
    for function, test in zip(keys.iter_rows(), each, strict=True):
        functions[function].append(test)
    groups = _causes_first([_by_error(own) for own in functions.values()])
    numbers = [number for number, group in enumerate(groups) for _ in group]
    members = tests[[test.position for group in groups for test in group]]
    added = _summaries(members.with_columns(number=pl.Series(numbers, dtype=pl.UInt32)))
    firsts = rows[[group[0].position for group in groups]]
    causes = pl.Series([group[0].cause for group in groups], dtype=pl.String)
    return firsts.with_columns(*added, cause=causes)


def _causes(rows: pl.DataFrame) -> pl.Series:
    """Gives each failure's error without its numbers.

    Texts that are alike are read only once. Past the commonest, a message's first line must do.
    """
    texts = rows.select("message", "text")
    # Only the text can tell apart those whose messages are alike.
    texts = texts.with_columns(key=_without_numbers(pl.col("message").fill_null("")))
    own = pl.when("is_shared").then("text")
    key = pl.struct("key", text=_without_numbers(own)).hash().alias("key")
    slices = texts.with_columns(is_shared=pl.col("key").is_duplicated()).iter_slices(_SLICE)
    # In slices, since taking the numbers out copies the texts.
    alike = texts.with_columns(pl.concat(part.select(key).to_series() for part in slices))
    counted = alike.group_by("key", maintain_order=True).agg(pl.all().first(), pl.len())
    commonest = counted.sort("len", descending=True, maintain_order=True).head(_MOST_CAUSES)
    words = {
        hashed: error_of(error_lines(message, text)).words
        for hashed, message, text, _ in commonest.iter_rows()
    }
    first_lines = alike["message"].fill_null("").str.extract(r"\A\s*(.{0,200})")
    rest = first_lines.str.replace_all(r"[0-9]+", "#")
    causes = [words.get(hashed, line) for hashed, line in zip(alike["key"], rest, strict=True)]
    return pl.Series("cause", causes, pl.String)


def _without_numbers(texts: pl.Expr) -> pl.Expr:
    return texts.str.replace_all(r"[0-9]+(?-u:\b)", "").hash()


def _by_error(tests: Sequence[_Test]) -> list[list[_Test]]:
    """Splits one function's tests, largest group first.

    Errors that differ only by quoting the test's own parameters are one.
    """
    alike: defaultdict[str, list[_Test]] = defaultdict(list)
    for test in tests:
        alike[test.cause].append(test)
    if len(alike) == 1:
        return [list(tests)]
    groups: defaultdict[tuple[str, ...], list[_Test]] = defaultdict(list)
    for cause, own in alike.items():
        shared = set.intersection(*(set(_WORD.findall(test.parameters)) for test in own))
        groups[tuple(word for word in _WORD.findall(cause) if word not in shared)] += own
    for words, group in groups.items():
        if group[0].cause != group[-1].cause:
            group[0] = group[0]._replace(cause=" ".join(words))
    return sorted(groups.values(), key=len, reverse=True)


def _causes_first(functions: Sequence[Sequence[list[_Test]]]) -> list[list[_Test]]:
    # A function with many errors takes turns with the others.
    turns = [(turn, group) for own in functions for turn, group in enumerate(own)]
    totals = Counter[str]()
    for _, group in turns:
        totals[group[0].cause] += len(group)
    turns.sort(key=lambda each: (each[0], -totals[each[1][0].cause], -len(each[1])))
    # An error that says nothing is no cause.
    seen = Counter({"": 1})

    def repeats(group: list[_Test]) -> int:
        seen[group[0].cause] += 1
        return seen[group[0].cause]

    return sorted((group for _, group in turns), key=repeats)


def _summaries(members: pl.DataFrame) -> pl.DataFrame:
    """Gives a row for each `number` among the tests, in that order."""
    is_case = pl.struct("number", "class", "name").is_first_distinct()
    case = pl.when(pl.col("parameters") != "").then("parameters").otherwise("class")
    status = pl.col("reference_status")
    cases = members.lazy().filter(is_case).group_by("number")
    counts = members.lazy().group_by("number", "platform").len("counts").sort("platform")
    statuses = members.lazy().unique(["number", "reference_status"]).group_by("number")
    parts = (
        cases.agg(cases=pl.len(), other_cases=case.slice(1, _NAMED_CASES - 1)),
        counts.group_by("number").agg(platforms="platform", counts="counts"),
        statuses.agg(pl.when(pl.len() == 1).then(status.first().cast(pl.String))),
    )
    ordered = [part.sort("number").drop("number") for part in parts]
    return pl.concat(ordered, how="horizontal").collect()


def test_names(row: cells.Row) -> Text:
    """Names a group's first test, and its other cases."""
    others = [Code(mask_name(case), 40) for case in row["other_cases"]]
    more = and_more(row["cases"] - 1 - len(others), "case")
    return [*joined([cells.test_name(row), *others], ", "), more]


def platforms(row: cells.Row, reference: str | None = None) -> Text:
    """Names a group's platforms, with a count for those on which only some of its cases fail."""
    named: list[Text] = [
        [Code(name, 40), f" ({count:,})" if name and count < row["cases"] else ""]
        for name, count in zip(row["platforms"], row["counts"], strict=True)
    ]
    shown: list[Span] = [*joined(named[:_NAMED_PLATFORMS], ", ")]
    shown.append(and_more(len(named) - _NAMED_PLATFORMS))
    there = _ON_REFERENCE.get(row["reference_status"])
    if not there or reference is None or reference in row["platforms"]:
        return shown
    return [*shown, f" ({there} ", Code(reference, 40), ")"]


NAMED: cells.Columns = {"Test": test_names, "Platform": platforms}
