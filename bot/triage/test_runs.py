"""What a log says of its test runs: which tests failed, what else did, and how they ended."""

import re
from collections.abc import Sequence
from itertools import groupby

from bot.triage.fingerprints import fingerprint
from bot.triage.ranking import Clue, shape, without_prefix

_MOST_TESTS, _MOST_ERRORS = 1000, 50
_FAILED_TEST = re.compile(
    "|".join(
        (
            r"\[  FAILED  \] ([^\s.]+\.[^\s,]+).*",
            r"(?:FAILED|ERROR) (?:\[[\d.]+s\] )?(\S+::.+?)(?: - .*)?",
            r"(?:\[gw\d+\] \[[\d %]+\] )(?:FAILED|ERROR) (\S+::.+)",
            r"(\S+::.+) (?:FAILED|ERROR)(?: +\[[\d %]+\])?",
            r"(?:--- FAIL:|=== FAIL: \S+) (\S+).*",
            r"ERROR(?: \[[\d.]+s\])?: (\w+) \([\w.]+\).*",
            r"not ok \d+(?: -)? ([^#]+?)",
            r"\d+/\d+ Test +#\d+: (\S+) .*\*\*\*(?!Skipped|Not Run).*",
            r"\d+/\d+ (.+?) +(?:FAIL|ERROR|TIMEOUT) +[\d.]+s.*",
            r"[●✕✗✖✘\u00d7❌] +(?!Console$)(\D.*?)(?: +\(?[\d.]+ ?m?s\)?)?",
            r"\[?FAIL(?:ED)?\]?(?: \[ *[\d.]+s\])?:?\s+([^\s(].*?)(?: \(.*\).*|: .*| - .*|\t.*)?",
            r"(?:test )?(\S.*?)(?: \(.*\))?(?: ?\.{3,} ?|: +)\[?(?:FAIL(?:ED)?|ERROR)\]?",
        )
    )
)
# These stand for a file of tests, whose own lines follow.
_A_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")
# What Jest and Vitest leave out of their reports.
_OUTSIDE_TESTS = re.compile(
    r"● Test suite failed to run|\W*Unhandled (Rejection|Errors?)\W*$|\W*Uncaught Exception\W*$"
)
_RUN_BEGINS = re.compile(
    r"=+ test session starts|Test project |\[=+\] Running|=== RUN|-- Testing: \d|running \d+ tests"
    r"|Starting \d+ tests|RUN +v\d|Running tests\.\.\.|\d+/\d+ \S|console\.\w+$|● Console"
)
# The summaries of runners that would have said so, had they stopped early.
_SUMMARY = re.compile(
    r"[= ]*\d+ (?:failed|passed|errors?)\b.* in [\d.]+s|\d+% tests passed|Total Discovered Tests"
    r"|Test Suites: |Full log written to|Summary \[.*\] \d+ tests? run|Test Files +\d"
    r"|\d+ FAILED TESTS?$"
)
# And of those that would not.
_MUTE_SUMMARY = re.compile(
    r"Ran \d+ tests? in |DONE .*\d+ tests?\b|test result: |error: test run f"
)
_STOPS = re.compile(
    r"!+ (?:.*stopping after|Interrupted|KeyboardInterrupt|_pytest\.outcomes\.Exit)|INTERNALERROR>"
    r"|.*[Rr]eached maximum number of test failures|Test Suites: .* \d+ of \d+ total"
    r"|(?:warning: )?\d+/\d+ tests? (?:was|were) not run|Summary \[.*\] \d+/\d+ tests? run"
)
_PROGRESS = re.compile(r"(\d+)/(\d+) (?:Test +#|\S.* (?:OK|FAIL|SKIP|ERROR|TIMEOUT) +[\d.]+s)")
_ALL_RAN = re.compile(r".*\[100%\]")
_FAILS_FAST = re.compile(
    r"\s--?(?:gtest_)?fail[-_]?fast(?:=(?:true|1))?(?=\s|$)|\s--bail\b"
    r"|(?:unittest|xmlrunner)\b.*\s-[vb]*f[vb]*(?=\s|$)"
)
_ONLY_THAT_TESTS_FAILED = re.compile(r"(?i)tests?\b.*\bfail|\bfail.*\btests?\b")


def failed_test_in(line: str) -> str | None:
    """Gives the name of the test or check whose failure a line announces."""
    found = _FAILED_TEST.fullmatch(line[:1000])
    name = found[found.lastindex or 0] if found else ""
    return name if re.search(r"[^\W\d]", name) and not _A_FILE.fullmatch(name) else None


def failures_in(clues: Sequence[Clue]) -> tuple[list[str], list[str]]:
    """Gives the tests that a log names as failed, and its errors that are no test's.

    Tests may print anything, so between a run's first line and its summary no error counts.
    """
    tests: dict[str, None] = {}
    errors: list[str] = []
    for _, step in groupby(clues, lambda clue: clue.step):
        own = list(step)
        lines = [_text(clue) for clue in own]
        in_a_run, printed = False, set[str]()
        for at, (clue, line) in enumerate(zip(own, lines, strict=True)):
            in_a_run |= not clue.line.follows and at > 0
            if _OUTSIDE_TESTS.match(line):
                # The file is named before this line, and the error after it.
                files = [each for each in lines[max(at - 1, 0) : at] if each.startswith("FAIL")]
                errors.append(" ".join([*files, line.strip("⎯ "), *lines[at + 1 : at + 2]]))
            elif _SUMMARY.match(line) or _MUTE_SUMMARY.match(line):
                in_a_run = False
            elif name := failed_test_in(line):
                tests |= {} if clue.harmless else {name: None}
                in_a_run = True
            elif clue.passes or _RUN_BEGINS.match(line) or clue.signal.name == "failed test":
                # It may have been tried again.
                tests = (
                    {n: None for n in tests if n not in line.split()}
                    if clue.passes and len(tests) < _MOST_ERRORS
                    else tests
                )
                in_a_run = True
            elif in_a_run and all(rule.category != "lint" for rule in clue.rules):
                printed.add(shape(line))
            elif _is_an_error(clue) and shape(line) not in printed:
                errors.append(line)
    return list(tests)[:_MOST_TESTS], list(dict.fromkeys(errors))[:_MOST_ERRORS]


def crashed_tests(clues: Sequence[Clue]) -> list[str]:
    lines = (_text(clue) for clue in clues if "***Exception" in clue.line.text)
    return list(filter(None, map(failed_test_in, lines)))[:_MOST_TESTS]


def stopped_early(clues: Sequence[Clue], command: str) -> bool | None:
    """Tells whether a test run left tests out, if the runner or its command line says."""
    lines = [_text(clue) for clue in clues]
    stops = [at for at, line in enumerate(lines) if _STOPS.match(line)]
    # pytest says that it stops even at a failure of its very last test.
    if stops and not ("stopping" in lines[stops[-1]] and _all_ran(lines[: stops[-1]])):
        return True
    counts = [(int(found[1]), int(found[2])) for found in map(_PROGRESS.match, lines) if found]
    if counts:
        return max(done for done, total in counts if total == counts[-1][1]) < counts[-1][1]
    if stops:
        return False
    commands = [command, *(line for line in lines if line.startswith(("+ ", "$ ", "> ")))]
    if any(map(_FAILS_FAST.search, commands)) and not any(map(_counts_all, lines)):
        return True
    return False if any(map(_SUMMARY.match, lines)) else None


def _counts_all(line: str) -> bool:
    return line.startswith(("Test Suites: ", "Summary ["))


def _all_ran(lines: Sequence[str]) -> bool:
    progress = (line for line in reversed(lines) if "%]" in line or "session starts" in line)
    return bool(_ALL_RAN.match(next(progress, "")))


def _text(clue: Clue) -> str:
    text = clue.line.text.strip()
    return text if text.startswith("[") and "] " in text[:14] else without_prefix(text)


def _is_an_error(clue: Clue) -> bool:
    if not clue.clear or clue.harmless or any(r.cause == "infrastructure" for r in clue.rules):
        return False
    is_vague = _ONLY_THAT_TESTS_FAILED.search(clue.line.text) or not fingerprint([clue.line.text])
    return bool(clue.rules) or not is_vague
