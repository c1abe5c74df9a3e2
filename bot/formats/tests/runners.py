"""What test runners print, by the patterns of runners.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from bot.formats.records import MAX_TEXT, clipped
from bot.model.masking import shortened
from bot.model.text import uncoloured

# Such a name is a file's or a build target's, and its tests have lines of their own.
_NO_TEST = re.compile(r"\S+\.[cm]?[jt]sx?|(?://|CMakeFiles/).*|[\W\d]*")
# A line of `failed_test` or `failed_check` holds one of these.
_SIGN_OF_A_FAILURE = re.compile(r"FAIL|ERROR|TIMEOUT|not ok|\*\*\*|[●✕✗✘×❌]")
_LONGEST_LINE = 1000
_CUT = re.compile(r"\n\[[\d,]+ characters left out\]\n")


@cache
def runner_patterns() -> dict[str, list[str]]:
    return tomllib.loads(files(__package__).joinpath("runners.toml").read_text(encoding="utf-8"))


@cache
def runners(kind: str) -> re.Pattern[str]:
    """Gives one pattern for a list of runners.toml."""
    return re.compile("|".join(runner_patterns()[kind]), re.MULTILINE)


def failed_test_in(line: str, kind: str | None = None) -> str | None:
    """Gives the name of the test, or of a script's check, whose failure a line announces."""
    kinds = [kind] if kind else ["failed_test", "failed_check"]
    found = next(
        filter(None, (runners(each).fullmatch(line[:_LONGEST_LINE]) for each in kinds)), None
    )
    name = found[found.lastindex or 0] if found else ""
    return None if _NO_TEST.fullmatch(name) else name


def clipped_output(output: str) -> str:
    """Gives both ends of a program's output, and between them every line that names a failure.

    A new failure could otherwise hide in the middle of many old ones.
    """
    output, half = uncoloured(output), MAX_TEXT // 2
    kept = clipped(output)
    if len(output) <= MAX_TEXT or not (cut := _CUT.search(kept, half - 100)):
        return kept
    # With the lines that the cut goes through.
    start = output.rfind("\n", 0, half) + 1
    middle = output[start : len(output) - half] + output[-half:].partition("\n")[0]
    lines = filter(_SIGN_OF_A_FAILURE.search, middle.split("\n"))
    named = [shortened(line, _LONGEST_LINE) for line in lines if failed_test_in(line.strip())]
    named += [heading[0] for heading in runners("headings").finditer(middle)]
    if not named:
        return kept
    head, tail = kept[: cut.start()].rpartition("\n")[0], kept[cut.end() :].partition("\n")[2]
    return "\n".join([head + cut[0].rstrip(), *dict.fromkeys(named), tail])
