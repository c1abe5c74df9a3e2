"""How one test is shown, with the command that runs it."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from bot.compare.tests.not_run import stands_for_a_file
from bot.model.masked_data import masked_rows
from bot.model.tests import shown_file
from bot.render.document import (
    COMMENT_ROWS,
    Block,
    Code,
    Details,
    Link,
    Listing,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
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


_MOST_COMMANDS = 12
_MOST_UNFOLDED = 3
_LONGEST = 1000


def command_blocks(failures: pl.DataFrame) -> list[Block]:
    first = masked_rows(failures.head(200).with_columns(whole_file=stands_for_a_file()))
    rows = first.iter_rows(named=True)
    commands = list(dict.fromkeys(filter(None, map(_command, rows))))[:_MOST_COMMANDS]
    if len(commands) > _MOST_UNFOLDED:
        return [Details(f"{counted(len(commands), 'command')} to run them", [Listing(commands)])]
    title = "To run just it:" if len(commands) == 1 else "To run just these:"
    return [Paragraph(title), Listing(commands)] if commands else []


def _command(row: Row) -> str:
    """Gives a test's command. People will paste it into a shell, so every word is quoted."""
    words = _FRAMEWORKS.get(row["framework"] or "", lambda _: [])(row)
    command = shlex.join(filter(None, words))
    return command if command.isprintable() and len(command) <= _LONGEST else ""


def _pytest(row: Row) -> list[str]:
    if row["whole_file"]:
        return ["pytest", _path(row["path"] or row["name"].replace(".", "/") + ".py")]
    parts = row["class"].split(".")
    first_class = next((i for i, part in enumerate(parts) if part[:1].isupper()), len(parts))
    file = row["path"] or "/".join(parts[:first_class]) + ".py"
    if row["file"]:
        file = f"test/{row['file'].partition('_dist-')[0].replace('.', '/')}.py"
    return (
        ["pytest", "::".join([_path(file), *parts[first_class:], row["name"]])]
        if file != ".py"
        else []
    )


def _go(row: Row) -> list[str]:
    pattern = "/".join(map(_exactly, row["name"].split("/")))
    whole = row["whole_file"] or row["name"] == "TestMain"
    return ["go", "test", *([] if whole else ["-run", pattern]), _path(row["class"])]


def _ctest(row: Row) -> list[str]:
    return ["ctest", "--output-on-failure", "-R", _exactly(row["name"])]


def _gtest(row: Row) -> list[str]:
    """Gives a command with a stand-in for the program, since a report does not name it."""
    return ["./TEST_PROGRAM", f"--gtest_filter={row['class']}.{row['name']}"]


def _cargo(row: Row) -> list[str]:
    """Gives Cargo's command. nextest has the package and its binary as the class."""
    package = row["class"].partition("::")[0]
    return ["cargo", "test", *(["-p", package] if package else []), "--", "--exact", row["name"]]


def _jest(row: Row) -> list[str]:
    if row["whole_file"]:
        # No name pattern matches in a file that did not load.
        named = re.search(r"\S+\.[cm]?[jt]sx?$", row["name"])
        file = row["path"] or (named[0] if named else "")
        return ["npx", "jest", _path(file)] if file else []
    return ["npx", "jest", _path(row["path"] or ""), "-t", _exactly(row["name"].strip())]


def _vitest(row: Row) -> list[str]:
    name = (
        []
        if row["whole_file"]
        else ["-t", _exactly(row["name"]).removeprefix("^").replace(" > ", ".*")]
    )
    return ["npx", "vitest", "run", _path(row["path"] or row["class"]), *name]


def _exactly(name: str) -> str:
    return "^" + re.sub(r"[.+*?^$()\[\]{}|\\]", r"\\\g<0>", name) + "$"


def _path(path: str) -> str:
    """Gives a path that cannot be taken for an option."""
    return f"./{path}" if path.startswith("-") else path


_FRAMEWORKS: dict[str, Callable[[Row], list[str]]] = {
    "pytest": _pytest,
    "go": _go,
    "ctest": _ctest,
    "gtest": _gtest,
    "cargo": _cargo,
    "jest": _jest,
    "vitest": _vitest,
}
