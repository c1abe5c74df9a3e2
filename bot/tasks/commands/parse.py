"""Finding a slash command in a comment, and who may give it."""

import difflib
import re
import shlex
from dataclasses import dataclass

from markdown_it import MarkdownIt

from bot.model.tasks import PREFIX

_COMMAND = re.compile(rf"^ {{0,3}}{PREFIX}(?:[ \t]+(.*))?$", re.IGNORECASE | re.MULTILINE)
# Only code is parsed. So a quoted line keeps its `>`, and a test's name keeps its `*` and `_`.
_MARKDOWN = MarkdownIt("zero").enable(["code", "fence", "backticks"])
# HTML that hides or quotes.
_NOT_SPOKEN = re.compile(r"<!--.*?(?:-->|\Z)|<(pre|code|blockquote)\b.*?(?:</\1>|\Z)", re.S | re.I)
_LONGEST = 1000


@dataclass(frozen=True)
class Verb:
    usage: str
    job: str
    needs_write: bool = False
    # It can change the verdict on other pull requests.
    affects_all: bool = False
    # It is about a branch, which takes no comments.
    button_only: bool = False


VERBS = {
    "": Verb("", "Look again now"),
    "help": Verb("help", "List the commands"),
    "compare": Verb("compare REF", "Compare with a SHA, a branch or nightly"),
    "platforms": Verb("platforms REF OTHER...", "Compare these platforms with the first"),
    "why": Verb("why [NAME]", "Explain a failure or a slowdown"),
    "rerun": Verb("rerun", "Re-run failed jobs and slower benchmarks", needs_write=True),
    "bench": Verb("bench [SUITE] [input=value...]", "Run a suite's workflow", needs_write=True),
    "accept": Verb("accept SUITE REASON...", "Accept what is shown now", needs_write=True),
    "bisect": Verb(
        "bisect", "Find the commit behind a breakage", needs_write=True, button_only=True
    ),
    "quarantine": Verb(
        "quarantine TEST [on PLATFORM] [for DAYS] REASON...",
        "Keep a test, a function or a glob from blocking",
        needs_write=True,
        affects_all=True,
    ),
    "unquarantine": Verb(
        "unquarantine TEST [on PLATFORM]", "End a quarantine", needs_write=True, affects_all=True
    ),
}


@dataclass(frozen=True)
class Command:
    verb: str
    rest: str

    @property
    def words(self) -> list[str]:
        try:
            return shlex.split(self.rest)
        except ValueError:
            return self.rest.split()


def find_command(body: str) -> str | None:
    """Gives what follows the prefix on the first line to start with it, outside quotes and code."""
    for block in _MARKDOWN.parse(_NOT_SPOKEN.sub("_", body)):
        # The parser joins the lines of a code span, so none of them can start a command.
        text = "".join(part.markup + part.content + part.markup for part in block.children or ())
        if command := _COMMAND.search(text):
            return (command[1] or "").rstrip()[:_LONGEST]
    return None


def parse_command(text: str) -> Command:
    verb, rest = [*text.split(maxsplit=1), "", ""][:2]
    return Command(verb.lower(), rest.strip())


def nearest(word: str, choices: list[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word, choices, n=1, cutoff=0.5)), None)
