"""What a log says of its test runs: which tests failed, what else did, and how they ended."""

import re
from collections.abc import Iterator, Sequence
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
            r"\[?FAIL(?:ED)?\]?(?: \[ *[\d.]+s\](?: \([\d /]+\))?)?:?\s+"
            r"([\w./].*?)(?: \(.*\).*|: .*| - .*|\t.*)?",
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
# A runner's first line. Its summary closes it, and one runner may run inside another.
_RUN_BEGINS = re.compile(
    r"=+ test session starts|Test project |\[=+\] Running|-- Testing: \d|running \d+ tests?$"
    r"|Starting \d+ tests?|RUN +v\d|Running tests\.\.\."
)
_IN_A_RUN = re.compile(r"\d+/\d+ \S|console\.\w+$|● Console")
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


def failed_tests(clues: Sequence[Clue]) -> list[str]:
    """Gives the tests that a log names as failed, unless they passed when they were tried again."""
    tests: dict[str, None] = {}
    for clue in clues:
        if name := failed_test_in(line := _text(clue)):
            tests |= {} if clue.harmless else {name: None}
        elif clue.passes or " Passed " in line:
            for word in line.split():
                tests.pop(word, None)
    return list(tests)[:_MOST_TESTS]


def other_errors(clues: Sequence[Clue]) -> list[str]:
    """Gives a log's errors that are no test's."""
    steps = (list(own) for _, own in groupby(clues, lambda clue: clue.step))
    return list(dict.fromkeys(e for own in steps for e in _outside_runs(own)))[:_MOST_ERRORS]


def _outside_runs(clues: Sequence[Clue]) -> Iterator[str]:
    """Tests may print anything, so between a run's first line and its summary no error counts."""
    lines = [_text(clue) for clue in clues]
    open_runs, printed = 0, set[str]()
    for at, (clue, line) in enumerate(zip(clues, lines, strict=True)):
        # Lines that were passed over may have begun one.
        open_runs = max(open_runs, at > 0 and not clue.line.follows)
        if _OUTSIDE_TESTS.match(line):
            # The file is named before this line, and the error after it.
            files = [each for each in lines[max(at - 1, 0) : at] if each.startswith("FAIL")]
            yield " ".join([*files, line.strip("⎯ "), *lines[at + 1 : at + 2]])
        elif _RUN_BEGINS.match(line):
            open_runs += 1
        elif _SUMMARY.match(line) or _MUTE_SUMMARY.match(line):
            open_runs = max(open_runs - 1, 0)
        elif clue.passes or clue.signal.name == "failed test" or _IN_A_RUN.match(line):
            open_runs = max(open_runs, 1)
        elif open_runs and all(rule.category != "lint" for rule in clue.rules):
            printed.add(shape(line))
        elif _is_an_error(clue) and shape(line) not in printed:
            yield line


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
