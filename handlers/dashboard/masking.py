"""Results are stored as they came. All that is served of them is masked here, on its way out."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

import polars as pl

from bot.model.frames import collected
from bot.model.masking import mask, masked_column, secrets_in
from bot.model.measurements import Series
from bot.model.report import Report
from bot.model.tests import KEY

Value = TypeVar("Value")
# By column, the texts that masking changes, and what they become.
Secrets = Mapping[str, Mapping[str, str]]

_NAMES = (*KEY, "path", "reference_path")
# These come from GitHub or the config, and links and file names are made of them.
_NOT_FROM_RESULTS = (
    *("subject", "baselines", "platform", "reference", "url", "job_url", "reference_job_url"),
    "past_url",
)


def masked_report(report: Report) -> Report:
    shown = masked(report)
    for suite, original in zip(shown.suites, report.suites, strict=True):
        # An acceptance knows these by their true names, so they must not be worked out anew.
        vars(suite).update(findings=original.findings, doubts=original.doubts)
    return shown


def masked(value: Value) -> Value:
    """Every text and table in it. An empty table stays the same object."""
    masked_text = cache(mask)

    def walk(part: Any) -> Any:
        if isinstance(part, str):
            return part if (text := masked_text(part)) == part else text
        if isinstance(part, pl.DataFrame):
            return masked_rows(part) if part.height else part
        if isinstance(part, pl.LazyFrame):
            return masked_rows(rows).lazy() if (rows := collected(part)).height else part
        if isinstance(part, Series):
            return Series(part.platform, *map(walk, part[1:]))
        if isinstance(part, tuple | list):
            return type(part)(map(walk, part)) if part else part
        if isinstance(part, dict):
            return {walk(key): walk(item) for key, item in part.items()}
        if isinstance(part, partial):
            # The way to a table's further rows.
            return lambda *arguments: walk(part(*arguments))
        if not is_dataclass(part) or isinstance(part, type):
            return part
        own = {f.name: getattr(part, f.name) for f in fields(part)}
        return replace(part, **{n: walk(v) for n, v in own.items() if n not in _NOT_FROM_RESULTS})

    result: Value = walk(value)
    return result


def masked_rows(rows: pl.DataFrame) -> pl.DataFrame:
    texts = rows.select(pl.col(pl.String, pl.Categorical)).drop(
        *_NAMES, *_NOT_FROM_RESULTS, strict=False
    )
    return with_masked_names(rows.with_columns(map(masked_column, texts)), secret_names(rows))


def secret_names(rows: pl.DataFrame) -> Secrets:
    return {n: found for n in _NAMES if n in rows.columns and (found := secrets_in(rows[n]))}


def with_masked_names(rows: pl.DataFrame, secrets: Secrets) -> pl.DataFrame:
    """`renamed` marks the tests whose names no longer find them."""
    if not secrets:
        return rows
    texts = {name: pl.col(name).cast(pl.String) for name in secrets}
    hit = (texts[name].is_in(list(secrets[name])) for name in KEY if name in secrets)
    before = pl.col("renamed") if "renamed" in rows.columns else pl.lit(False)
    return rows.with_columns(
        *(texts[name].replace(secrets[name]).cast(rows.schema[name]) for name in secrets),
        renamed=pl.any_horizontal(before, *hit),
    )
