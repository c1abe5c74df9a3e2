"""How tests appear in a table."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from bot.model.masked_data import masked_rows
from bot.model.tests import KEY
from bot.render.exports.data import tests_json
from bot.render.sections.test_cells import error_line
from bot.render.writers.plain import both_ends
from handlers.dashboard.visit import Json

# Of all the messages on one page.
_MOST_CHARACTERS = 10_000_000


def test_rows(rows: pl.DataFrame, *extra: str) -> list[Json]:
    rows = masked_rows(rows)
    return [
        {
            **test,
            "key": test_key(row),
            "message": within_page(test["message"], rows.height),
            "summary": error_line(row["message"], row["text"]),
            **{name: row[name] for name in ("job_url", *extra)},
        }
        for test, row in zip(tests_json(rows), rows.iter_rows(named=True), strict=True)
    ]


def test_key(row: Mapping[str, Any]) -> Json:
    """What finds the test's history."""
    return {part: row[part] for part in KEY}


def within_page(message: str, rows: int) -> str:
    return both_ends(message, _MOST_CHARACTERS // rows, "the report's downloads")
