"""Why a platform does not run what the reference passes."""

from collections.abc import Sequence

import polars as pl
import re2

from bot.compare.parity.skip_rules import GPU_RULES
from bot.config.schema import SkipRule
from bot.model.masked_data import shortened_column
from bot.model.tests import shown_file

_VOLATILE = [
    (r"https?://\S+", "<link>"),
    (r"^\S+:\d+: ", ""),
    (r"(?:/[\w.-]+){2,}", "<path>"),
    (r"\b0x[0-9a-f]+|\b[0-9a-f]{12,}\b", "N"),
    (r"\d+(?:\.\d+)*", "N"),
    (r"\s+", " "),
]


def skip_message() -> pl.Expr:
    message = pl.col("message").fill_null("").str.strip_chars()
    whole = pl.when(message != "").then(message).otherwise(pl.col("text").fill_null(""))
    return shortened_column(whole, 500)


def issue_link() -> pl.Expr:
    """The issue that disables a test."""
    return skip_message().str.extract(r"https://[\w.-]+/[\w.-]+/[\w.-]+/issues/\d+", 0)


def skip_reasons(disagreements: pl.DataFrame, own: Sequence[SkipRule]) -> pl.Series:
    """The category of the first rule that matches each row, or null."""
    fields = disagreements.select(
        "name", "group", message=skip_message(), file=shown_file(), class_="class"
    )
    rules = [(r.reason, {k: p for k in fields.columns if (p := getattr(r, k))}) for r in own]
    rules += GPU_RULES
    matches = {
        field: _matches(
            fields[field], [patterns[field] for _, patterns in rules if field in patterns]
        )
        for field in fields.columns
    }

    def matching(field: str, pattern: str) -> pl.Expr:
        return pl.col(field).is_in(pl.lit(matches[field][pattern], pl.List(pl.String)))

    reasons = [
        pl.when(
            pl.all_horizontal(pl.lit(True), *(matching(*test) for test in patterns.items()))
        ).then(pl.lit(reason))
        for reason, patterns in rules
    ]
    return fields.with_columns(reason=pl.coalesce(reasons))["reason"]


def _matches(texts: pl.Series, patterns: Sequence[str]) -> dict[str, list[str]]:
    """By pattern, the texts that it is found in. Each text is searched once, for all of them."""
    found: dict[str, list[str]] = {pattern: [] for pattern in patterns}
    if not found:
        return found
    # Each pattern is known to fit in the memory that one is allowed.
    options = re2.Options()
    options.max_mem *= len(found)
    searcher, numbered = re2.Set.SearchSet(options), list(found.values())
    for pattern in found:
        searcher.Add(f"(?i){pattern}" if texts.name == "message" else pattern)
    searcher.Compile()
    for text in texts.unique().to_list():
        for number in searcher.Match(text) or ():
            numbered[number].append(text)
    return found


def by_message(disagreements: pl.DataFrame) -> pl.DataFrame:
    """Needs no rules: messages that differ only in numbers, links and paths are one group."""
    shape = skip_message().str.to_lowercase()
    for pattern, stand_in in _VOLATILE:
        shape = shape.str.replace_all(pattern, stand_in)
    return (
        disagreements.with_columns(shape=shape.str.strip_chars(" ."), example=skip_message())
        .group_by("status", "shape")
        .agg(
            pl.col("example").mode().min(),
            tests=pl.len(),
            unclassified=pl.col("reason").null_count(),
        )
        .sort(["tests", "shape"], descending=[True, False])
    )


def by_category(disagreements: pl.DataFrame) -> pl.DataFrame:
    counts = disagreements.group_by(pl.col("reason").cast(pl.String)).len("tests")
    return counts.sort(["tests", "reason"], descending=[True, False], nulls_last=True)
