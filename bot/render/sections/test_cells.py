"""How one test is shown."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from bot.model.masked_data import masked_rows
from bot.model.masking import shortened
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
from bot.triage.errors import error_lines

Row = Mapping[str, Any]
Columns = dict[str, Callable[[Row], Text]]

# More than a comment or a check shows.
MOST_ROWS = 200
_SAYS_NOTHING = re.compile(
    r"(failed|failure|error|test failed( to run)?|collection failure|)\W*", re.I
)
_TELLING = re.compile(r"^(?:E +|(?=[\w.]+(?:Error|Exception)\b))(.+)", re.MULTILINE)
_NAMES_A_CAUSE = re.compile(r"[\w.]+(?:Error|Exception): ")


def rows_table(columns: Columns, rows: pl.DataFrame, most: int = COMMENT_ROWS) -> Table:
    shown = masked_rows(rows.head(most)).with_columns(file=shown_file()).rows(named=True)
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
    return joined([Code(row["file"], 70), Code(test_id(row), 140), group], " ")


def platform(row: Row) -> Text:
    return Code(row["platform"], 40)


def error_line(message: str | None, text: str | None) -> str:
    line = (message or "").strip().partition("\n")[0]
    if _SAYS_NOTHING.fullmatch(line) and text:
        # A file that could not be loaded names its cause last, after the way that led there.
        found = _TELLING.findall(text)
        causes = [each for each in found if _NAMES_A_CAUSE.match(each)]
        is_chain = line.startswith("collection") or "Traceback" in text
        line = causes[-1] if causes and is_chain else next(iter(found), "")
        line = line or error_lines(None, text).partition("\n")[0]
    return shortened(line, 1000)


def full_message(message: str | None, text: str | None) -> str:
    message, text = message or "", text or ""
    return text if message in text else "\n".join(filter(None, (message, text)))


def message(row: Row, side: str = "") -> Text:
    return Code(error_line(row[f"{side}message"], row[f"{side}text"]), 160)


def error(row: Row) -> Text:
    return joined([message(row), Link("log", row["job_url"] or "")], " ")


# The columns that a table of tests begins with.
NAMED: Columns = {"Test": test_name, "Platform": platform}
