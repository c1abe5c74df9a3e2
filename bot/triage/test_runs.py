"""What a log says of its test runs: which tests failed, what else did, and how they ended."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal

from bot.formats.tests.runners import failed_test_in, runners
from bot.model.diagnosis import MOST_LISTED
from bot.triage.fingerprints import fingerprint
from bot.triage.ranking import Clue, shape, without_prefix
from bot.triage.rules import compiled

_COMPLAINS = 3
# A job that has more runs than this splits its tests among them, and their number may vary.
_FEW_RUNS = 5
_CRASHED = re.compile(rb"##\[error\]Process completed with exit code 13[2-69]\.")
# What wraps a test run has only this to say when it fails.
_PASSES_IT_ON = re.compile(r"(?i)tests?\b.*\bfail|\bfail.*\btests?\b|\bexit(ed)?\b")
_GOES_ON = re.compile(r"\|\||set \+e|(?:^|[;&|(]) *(?:if|for|while) ", re.MULTILINE)
_SETS_UP = re.compile(
    r"\s*#|\W*(echo|cd|export|cat|cp|mv|rm|mkdir|ls)\b|\s*(\w+ ){1,2}add\s|.*\s(install|pip)\s"
)

# How surely a line is a failure of its own.
Weight = Literal["certain", "clear", "faint"]


def failed_tests(clues: Sequence[Clue], kind: str) -> list[str]:
    """Gives what a log names as failed, unless it passed when it was tried again."""
    tests: dict[str, None] = {}
    for clue in clues:
        if name := failed_test_in(line := _text(clue), kind):
            tests |= {} if clue.harmless else {name: None}
        elif clue.passes or " Passed " in line:
            for word in line.split():
                tests.pop(word, None)
    return list(tests)[:MOST_LISTED]


def crashed_tests(clues: Sequence[Clue]) -> list[str]:
    lines = (_text(clue) for clue in clues if "***Exception" in clue.line.text)
    return list(filter(None, map(failed_test_in, lines)))[:MOST_LISTED]


def other_errors(clues: Sequence[Clue], ending: bytes) -> dict[Weight, list[str]]:
    """Gives a log's errors that are no test's. `ending` is the end of the failed step."""
    found: dict[Weight, dict[str, None]] = {"certain": {}, "clear": {}, "faint": {}}
    for _, step in groupby(clues, lambda clue: clue.step):
        for weight, line in _outside_runs(list(step)):
            found[weight][line] = None
    if crash := _CRASHED.search(ending):
        found["certain"][crash[0].decode().partition("]")[2]] = None
    return {weight: list(lines)[:MOST_LISTED] for weight, lines in found.items()}


def _outside_runs(clues: Sequence[Clue]) -> Iterator[tuple[Weight, str]]:
    """Tests may print anything, so between a run's first line and its summary no error counts."""
    lines = [_text(clue) for clue in clues]
    open_runs, printed, last = 0, set[str](), len(clues)
    for at, (clue, line) in enumerate(zip(clues, lines, strict=True)):
        # Lines that were passed over may have begun one.
        open_runs = max(open_runs, at > 0 and not clue.line.follows)
        if runners("outside_tests").match(line):
            # Jest names the file before this line, and the error after it.
            files = [each for each in lines[max(at - 1, 0) : at] if each.startswith("FAIL ")]
            error = lines[at + 1 : at + 2] if not line[0].isalnum() else []
            yield "certain", " ".join([*files, line.strip("⎯ "), *error])
        elif runners("begins").match(line):
            open_runs += 1
        elif _is_a_summary(line):
            open_runs, last = max(open_runs - 1, 0), at
        elif clue.passes or clue.signal.name == "failed test" or runners("in_a_run").match(line):
            open_runs, last = max(open_runs, 1), at
        elif open_runs and all(rule.category != "lint" for rule in clue.rules):
            printed.add(shape(line))
        elif clue.clear and _is_its_own(clue) and shape(line) not in printed:
            yield "certain" if any(rule.cause == "code" for rule in clue.rules) else "clear", line
    # Of a runner whose summary we do not know, this is all that can be seen.
    for clue, line in list(zip(clues, lines, strict=True))[last + 1 :]:
        if clue.weight >= _COMPLAINS and _is_its_own(clue):
            yield "faint", line


def _is_its_own(clue: Clue) -> bool:
    if clue.harmless or any(rule.cause == "infrastructure" for rule in clue.rules):
        return False
    text = clue.line.text
    return bool(clue.rules or (fingerprint([text]) and not _PASSES_IT_ON.search(text)))


def stopped_early(clues: Sequence[Clue], script: str) -> bool | None:
    """Tells whether a step left tests out, if the runner or the step's commands say."""
    lines = [_text(clue) for clue in clues]
    stops = [at for at, line in enumerate(lines) if runners("stops").match(line)]
    # pytest says that it stops even at a failure of its very last test.
    if stops and not ("stopping" in lines[stops[-1]] and _all_ran(lines[: stops[-1]])):
        return True
    if _has_commands_left(script, sum(map(_is_a_summary, lines))):
        return True
    counts = [(int(m[1]), int(m[2])) for m in map(runners("progress").match, lines) if m]
    if counts:
        return max(done for done, total in counts if total == counts[-1][1]) < counts[-1][1]
    commands = [script, *(line for line in lines if line.startswith(("+ ", "$ ", "> ")))]
    fails_fast = any(map(runners("fails_fast").search, commands))
    if fails_fast and not (stops or any(map(runners("counts_all").match, lines))):
        return True
    return False if any(map(runners("summaries").match, lines)) else None


def has_fewer_runs(log: bytes, passing: bytes) -> bool:
    """Tells whether a job ended before a test run that it has when it passes."""
    summaries = (runners(kind).pattern for kind in ("summaries", "mute_summaries"))
    pattern = compiled(rf"(?m)(?:^|Z |\dm) *(?:{'|'.join(summaries)})")
    now, usually = (sum(1 for _ in pattern.finditer(each)) for each in (log, passing))
    return 0 < now < usually <= _FEW_RUNS


def _has_commands_left(script: str, runs: int) -> bool:
    """Tells whether a script that ends at its first failure had tests or checks still to run."""
    commands = [c for c in re.split(r"\n|&&", script.replace("\\\n", " ")) if not _SETS_UP.match(c)]
    tests = [at for at, command in enumerate(commands) if runners("runs_tests").search(command)]
    if _GOES_ON.search(script) or not tests:
        return False
    # A runner whose summary we do not know may have been any of them.
    reached = min(runs, len(tests)) if runs else len(tests)
    rest = commands[tests[reached - 1] + 1 :]
    return any(runners(kind).search(each) for each in rest for kind in ("runs_tests", "checks"))


def _is_a_summary(line: str) -> bool:
    return bool(runners("summaries").match(line) or runners("mute_summaries").match(line))


def _all_ran(lines: Sequence[str]) -> bool:
    progress = (line for line in reversed(lines) if "%]" in line or "session starts" in line)
    return "[100%]" in next(progress, "")


def _text(clue: Clue) -> str:
    text = clue.line.text.strip()
    return text if text.startswith("[") and "] " in text[:14] else without_prefix(text)
