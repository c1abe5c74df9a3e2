"""Tests' own words are stored as they came, so they are masked on their way out."""

import polars as pl

from bot.model.masking import mask
from bot.model.tests import KEY
from bot.render.exports.data import tests_json
from bot.render.sections.test_cells import error_line
from handlers.dashboard.visit import Json

# Masking is slow on long text.
_LONGEST = 4000
_TEXTS = ("message", "text", "reference_message", "reference_text")


def masked_text(text: str) -> str:
    return mask(text[:_LONGEST])


def masked(rows: pl.DataFrame) -> pl.DataFrame:
    def column(name: str) -> pl.Series:
        texts = rows[name].str.head(_LONGEST)
        changed = {old: new for old in texts.drop_nulls().unique() if (new := mask(old)) != old}
        return texts.replace(changed) if changed else texts

    return rows.with_columns(column(name) for name in _TEXTS if name in rows.columns)


def identity(row: Json) -> Json:
    """`key` finds the test's history. A name that holds a secret gets none."""
    shown = {part: masked_text(row[part]) for part in ("class", "name")}
    intact = all(text == row[part] for part, text in shown.items())
    return {**shown, "key": {part: row[part] for part in KEY} if intact else None}


def test_rows(rows: pl.DataFrame, *extra: str) -> list[Json]:
    rows = masked(rows)
    return [
        {
            **test,
            **identity(row),
            "summary": error_line(row["message"], row["text"]),
            **{name: row[name] for name in ("job_url", *extra)},
        }
        for test, row in zip(tests_json(rows), rows.iter_rows(named=True), strict=True)
    ]
