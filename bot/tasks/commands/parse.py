"""Finding a slash command in a comment, and who may give it."""

import difflib
import re
import shlex
from dataclasses import dataclass

PREFIX = "/parity"
_COMMAND = re.compile(rf" {{0,3}}{PREFIX}(?:[ \t]+(.*))?", re.IGNORECASE)
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
# HTML that hides or quotes, and a code span that runs over several lines.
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
    "why": Verb("why [JOB]", "Explain a failure"),
    "rerun": Verb("rerun", "Re-run the failed jobs", needs_write=True),
    "bench": Verb("bench [SUITE] [input=value...]", "Run a suite's workflow", needs_write=True),
    "accept": Verb("accept SUITE REASON...", "Accept what is shown now", needs_write=True),
    "bisect": Verb(
        "bisect", "Find the commit behind a breakage", needs_write=True, button_only=True
    ),
    "quarantine": Verb(
        "quarantine TEST [for DAYS] REASON...",
        "Keep a test from blocking",
        needs_write=True,
        affects_all=True,
    ),
    "unquarantine": Verb(
        "unquarantine TEST", "End a quarantine", needs_write=True, affects_all=True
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
    """What follows the prefix on the first line that starts with it, outside quotes and code."""
    fence, open_span = "", False
    for line in re.split(r"\r\n?|\n", _NOT_SPOKEN.sub("_", body)):
        found = _FENCE.fullmatch(line)
        if fence:
            closes = found and found[1].startswith(fence) and not found[2].strip()
            fence = "" if closes else fence
        elif found and not (found[1][0] == "`" and "`" in found[2]):
            fence = found[1]
        elif not open_span and (command := _COMMAND.fullmatch(line.rstrip())):
            return (command[1] or "")[:_LONGEST]
        else:
            open_span = bool(line.strip()) and open_span != (line.count("`") % 2 == 1)
    return None


def parse_command(text: str) -> Command:
    verb, rest = [*text.split(maxsplit=1), "", ""][:2]
    return Command(verb.lower(), rest.strip())


def nearest(word: str, choices: list[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word, choices, n=1, cutoff=0.5)), None)
