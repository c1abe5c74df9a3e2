"""How one test is shown."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from bot.model.masked_data import masked_rows
from bot.model.tests import shown_file
from bot.render.document import (
    COMMENT_ROWS,
    Block,
    Code,
    Link,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    joined,
    table_of,
)
from bot.triage.failures import error_lines, shown_error

Row = Mapping[str, Any]
Columns = dict[str, Callable[[Row], Text]]

# More than a comment or a check shows.
MOST_ROWS = 200


def rows_table(columns: Columns, rows: pl.DataFrame, most: int = COMMENT_ROWS) -> Table:
    shown = (
        masked_rows(rows.head(most)).with_columns(file=shown_file(), module="file").rows(named=True)
    )
    longer = partial(rows_table, columns, rows)
    return replace(table_of(columns, shown), total=rows.height, longer=longer)


def section(title: Paragraph | str, columns: Columns, rows: pl.DataFrame) -> list[Block]:
    """Gives a table of tests under its title, or nothing if there are none."""
    above = Paragraph(Strong(title)) if isinstance(title, str) else title
    return [above, rows_table(columns, rows)] if rows.height else []


def test_id(row: Row) -> str:
    return "::".join(dict.fromkeys(filter(None, (row["class"], row["name"]))))


def test_name(row: Row) -> list[Span]:
    group: Text = ["(", Code(row["group"], 40), ")"] if row["group"] not in ("", "default") else ""
    key = (row["group"], row.get("module", row["file"]), row["class"], row["name"])
    return joined([Code(row["file"], 70), Code(test_id(row), 140, key), group], " ")


def platform(row: Row) -> Text:
    return Code(row["platform"], 40)


def full_message(message: str | None, text: str | None) -> str:
    message, text = message or "", text or ""
    return text if message in text else "\n".join(filter(None, (message, text)))


def message(row: Row, side: str = "") -> Text:
    other = "" if side else "base_"
    said = row.get(f"{other}message"), row.get(f"{other}text")
    unlike = error_lines(*said) if any(said) else ""
    name = row.get("new_part") or ""
    return Code(shown_error(row[f"{side}message"], row[f"{side}text"], name, unlike), 200)


def error(row: Row) -> Text:
    return joined([message(row), Link("log", row["job_url"] or "")], " ")


# The columns that a table of tests begins with.
NAMED: Columns = {"Test": test_name, "Platform": platform}
