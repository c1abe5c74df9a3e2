"""What one commit's results may take in memory, however many artifacts they come in."""

from dataclasses import replace

import polars as pl

from bot.model.limits import MIB, Limits, size, variable
from bot.model.notices import TOO_MUCH, Gap
from bot.model.results import Contents
from bot.model.tests import ever_failed
from bot.triage.failures import only_the_error

# Up to so much of failures' texts are kept whole, which is some 20,000 long tracebacks.
_WHOLE_TEXT_BYTES = 80 * MIB
# Past that, each table still keeps its first few, and any that are short.
_ALWAYS_WHOLE, _SHORT_BYTES = 50, 500
# What each takes beside its texts.
_TEST_BYTES, _MEASUREMENT_BYTES, _SAMPLE_BYTES, _FILE_BYTES = 100, 600, 32, 300
_TEXT_BYTES = pl.col("text").str.len_bytes()


class Allowance:
    def __init__(self, limits: Limits) -> None:
        self._most = limits.run_bytes
        self._taken = self._texts = 0

    @property
    def is_spent(self) -> bool:
        return self._taken > self._most

    def admit(self, contents: Contents) -> Contents:
        """Gives the contents as they are to be held, and counts them."""
        cases = contents.cases
        if cases.height:
            self._texts += cases.select(_TEXT_BYTES.filter(ever_failed()).sum()).item()
            if self._texts > _WHOLE_TEXT_BYTES:
                contents = replace(contents, cases=_with_short_texts(cases))
        self._taken += _bytes_of(contents)
        return contents

    def refusal(self) -> Contents:
        """Gives what stands for every artifact, even those already read, once it is spent."""
        limit = f"{size(self._most)} ({variable('run_bytes')})"
        message = f"not read: the run's results together take more than the limit of {limit}"
        return Contents(gaps=[Gap(None, message, about=TOO_MUCH, kind="too_large")])


def _with_short_texts(cases: pl.DataFrame) -> pl.DataFrame:
    # The message stays, so cutting a text that is shorter than it would gain little.
    least = pl.max_horizontal(pl.col("message").str.len_bytes(), _SHORT_BYTES)
    is_long = ever_failed() & (least < _TEXT_BYTES)
    rows = cases.select(is_long.arg_true()).to_series()[_ALWAYS_WHOLE:]
    if rows.is_empty():
        return cases
    # Through a list, since a changed column would still hold on to the old one's bytes.
    texts = cases["text"].to_list()
    for row, message in zip(rows, cases["message"][rows], strict=True):
        texts[row] = only_the_error(message, texts[row])
    return cases.with_columns(text=pl.Series(texts, dtype=pl.String))


def _bytes_of(contents: Contents) -> int:
    cases, rows = contents.cases, contents.measurements
    texts = (cases[name].str.len_bytes().sum() for name in ("class", "name", "message", "text"))
    return (
        (int(sum(texts)) + _TEST_BYTES * cases.height if cases.height else 0)
        + sum(_MEASUREMENT_BYTES + len(m.name) + _SAMPLE_BYTES * len(m.samples) for m in rows)
        + _FILE_BYTES * len(contents.files)
    )
