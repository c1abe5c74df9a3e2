"""The commands that reproduce a failure: check out what was tested, and run one group of tests."""

import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from bot.compare.tests.not_run import stands_for_a_file
from bot.model.masked_data import masked_rows
from bot.model.masking import MASK
from bot.render.document import (
    COMMENT_ROWS,
    LISTING_WIDTH,
    Block,
    Code,
    Details,
    Listing,
    Paragraph,
    Span,
    counted,
)
from bot.render.sections.test_cells import MOST_ROWS, Row

_IN_A_TRACEBACK = re.compile(r"^(\S+\.py):\d+:", re.MULTILINE)
_MOST_UNFOLDED = 3
_SHORT_SHA, _UNIQUE_SHA = 7, 12
_PROGRAM = "./TEST_PROGRAM"


class Checkout(NamedTuple):
    """The code that CI tested. Both are empty for files on a disk."""

    sha: str = ""
    # For a pull request's run, the commit of the base branch that it was merged into.
    merged_into: str = ""

    @property
    def words(self) -> list[Span]:
        """Gives the end of a sentence such as "To reproduce it"."""
        if not self.sha:
            return []
        merge: list[Span] = [" merged into ", Code(self.merged_into[:_SHORT_SHA])]
        tested: list[Span] = [Code(self.sha[:_SHORT_SHA]), *(merge if self.merged_into else ())]
        return [" on ", *tested, ", as CI tested it"]

    @property
    def lines(self) -> list[str]:
        """Gives git's commands. GitHub's own merge commit is replaced whenever the base moves."""
        if not self.sha:
            return []
        fetch = shlex.join(filter(None, ["git", "fetch", "origin", self.merged_into, self.sha]))
        head, base = (shlex.quote(sha[:_UNIQUE_SHA]) for sha in self)
        if not self.merged_into:
            return [f"{fetch} && git checkout {head}"]
        return [fetch, f"git checkout {base} && git merge --no-edit {head}"]


NO_CHECKOUT = Checkout()


def command_blocks(groups: pl.DataFrame, checkout: Checkout) -> list[Block]:
    """Gives one command for each of the first groups of failures."""
    first = masked_rows(groups.head(MOST_ROWS).with_columns(whole_file=stands_for_a_file()))
    rows = first.iter_rows(named=True)
    commands = list(dict.fromkeys(filter(None, map(_command, rows))))[:COMMENT_ROWS]
    if not commands:
        return []
    blocks: list[Block] = [Listing([*checkout.lines, *commands])]
    if any(command.startswith(_PROGRAM) for command in commands):
        blocks.append(Paragraph(["The report does not name ", Code(_PROGRAM), ", so fill it in."]))
    if any(command.startswith("ctest") for command in commands):
        blocks.append(Paragraph(["Build first, and run ", Code("ctest"), " in the build folder."]))
    if len(commands) > _MOST_UNFOLDED:
        summary = f"{counted(len(commands), 'command')} to reproduce them"
        return [Details([summary, *checkout.words], blocks)]
    return [Paragraph(["To reproduce", *checkout.words, ":"]), *blocks]


def _command(row: Row) -> str:
    """Gives a group's command. People will paste it into a shell, so every word is quoted."""
    words = _FRAMEWORKS.get(row["framework"] or "", lambda _: [])(row)
    command = shlex.join(filter(None, words))
    is_whole = len(command) <= LISTING_WIDTH and MASK not in command
    return command if is_whole and command.isprintable() else ""


def _name(row: Row) -> str:
    """Gives the function where several of its cases fail, and else the one test."""
    return str(row["function" if row["cases"] > 1 else "name"])


def _pytest(row: Row) -> list[str]:
    if row["whole_file"]:
        return ["pytest", _path(row["path"] or row["name"].replace(".", "/") + ".py")]
    file, classes = _pytest_place(row)
    if row["file"]:
        file = f"test/{row['file'].partition('_dist-')[0].replace('.', '/')}.py"
    # pytest can select a parameter, but no subtest.
    name = _name(row) if row["name"].startswith(row["function"] + "[") else row["function"]
    flags = ["--doctest-modules"] if "DocTestFailure" in (row["text"] or "") else []
    return ["pytest", *flags, "::".join([_path(file), *classes, name])] if file != ".py" else []


def _pytest_place(row: Row) -> tuple[str, list[str]]:
    """Splits a dotted class into its file and classes. A path that the failure names shows how."""
    for path in [row["path"] or "", *_IN_A_TRACEBACK.findall(row["text"] or "")]:
        module = path.removesuffix(".py").replace("/", ".")
        if path and f"{row['class']}.".startswith(f"{module}."):
            return path, row["class"].removeprefix(module).split(".")[1:]
    parts = row["class"].split(".")
    first_class = next((i for i, part in enumerate(parts) if part[:1].isupper()), len(parts))
    # The report's path is that of the class that defines the test, which may be a base class.
    file = "/".join(parts[:first_class]) + ".py" if first_class else row["path"] or ".py"
    return file, parts[first_class:]


def _go(row: Row) -> list[str]:
    pattern = "/".join(map(_exactly, _name(row).split("/")))
    whole = row["whole_file"] or row["name"] == "TestMain"
    return ["go", "test", *([] if whole else ["-run", pattern]), _path(row["class"])]


def _ctest(row: Row) -> list[str]:
    pattern = _exactly(_name(row))
    return ["ctest", "--output-on-failure", "-R", pattern[:-1] if row["cases"] > 1 else pattern]


def _gtest(row: Row) -> list[str]:
    """Gives a command with a stand-in for the program, since a report does not name it."""
    suite, name = row["class"], row["name"]
    if row["cases"] > 1:
        suite = re.sub(r"/\d+$", "/*", suite)
        name = name if name == row["function"] else f"{row['function']}/*"
    return [_PROGRAM, f"--gtest_filter={suite}.{name}"]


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
