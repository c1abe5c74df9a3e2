"""Which tool wrote a JUnit file, and what that tool means by it."""

import re

from bot.formats.records import FileTests, Outcome, Repeats, clipped
from bot.formats.tests.junit.parser import Document

_BY_ROOT_NAME = {
    "pytest tests": "pytest",
    "jest tests": "jest",
    "vitest tests": "vitest",
    "Mocha Tests": "mocha",
    "nextest-run": "cargo",
    "AllTests": "gtest",
}
_REPEAT_RETRIES = ("pytest", "go")
_CTEST_STATUSES = ("run", "fail", "notrun", "disabled")
_GLANCED_BYTES = 4096
_ERROR_LINES = 6
# What GoogleTest and Catch2 print around every failure.
_BANNER = re.compile(
    r"\[(?:[=-]+| *(?:RUN|OK|PASSED|FAILED|SKIPPED) *)\]|Running main\(\)|Note: Google Test"
    r"|\S+:\d+: Failure$|\d+ FAILED TESTS?$|(?:test cases|assertions): +\d|\W*$"
)


def framework_of(document: Document, data: bytes) -> str | None:
    root = document.root or {}
    suite = document.outer_suites[0] if document.outer_suites else {}
    case = document.cases.at(0) if document.cases else {}
    if known := _BY_ROOT_NAME.get(root.get("name", "")):
        return known
    if suite.get("name") == "pytest":
        return "pytest"
    if b'<property name="go.version"' in data[:_GLANCED_BYTES]:
        return "go"
    if suite.get("name", "").startswith("cargo test #"):
        return "cargo"
    if suite.get("hostname") == "tbd":
        return "catch2"
    if case.get("status") in _CTEST_STATUSES and case.get("classname") == case.get("name"):
        return "ctest"
    if case.get("classname") == "test" and b"<!-- duration_ms" in data[-_GLANCED_BYTES:]:
        return "node"
    is_bare = root.get("id") == root.get("name") == ""
    return "playwright" if is_bare and "hostname" in suite else None


def repeats_of(framework: str | None) -> Repeats:
    if framework is None:
        return "unclear"
    return "retries" if framework in _REPEAT_RETRIES else "other tests"


def fail_what_ctest_could_not_run(tests: FileTests) -> None:
    """Fails the tests that CTest writes as skips but lists as failed.

    A real skip names its property.
    """
    for index, outcome in tests.outcomes.items():
        reason = outcome.message or ""
        is_chosen = reason.startswith(("SKIP_", "Disabled", "notrun")) or not reason
        if tests.cases.column("status")[index] == "notrun" and not is_chosen:
            tests.outcomes[index] = Outcome("failed", message=f"Not Run: {reason}")


def describe_ctest_failures(tests: FileTests, outputs: dict[int, list[str]]) -> None:
    """Gives each failure the end of what it printed, since CTest says only how it ended."""
    for index, parts in outputs.items():
        output, outcome = clipped("".join(parts).strip()), tests.outcomes.get(index)
        if outcome is None or outcome.text or not output:
            continue
        ending = outcome.message or "Failed"
        lines = [line for line in map(str.strip, output.splitlines()) if not _BANNER.match(line)]
        # Where a time-out cut the output short is a matter of chance.
        error = lines[-_ERROR_LINES:] if ending != "Timeout" else []
        message = "\n".join(error if ending == "Failed" else [*error, ending]) or ending
        tests.outcomes[index] = outcome._replace(message=message, text=output)


def mark_pytest_reruns(tests: FileTests, counted: float) -> None:
    """Marks tests that pytest-rerunfailures tried again.

    It writes a failed try as a bare pass, which the counter leaves out.
    """
    if not 0 < counted < len(tests.cases):
        return
    starts, bare = set(tests.suite_starts), set[tuple[str | None, ...]]()
    keys = zip(tests.cases.column("classname"), tests.cases.column("name"), strict=True)
    for index, key in enumerate(keys):
        if index in starts:
            bare.clear()
        if index not in tests.outcomes:
            if key in bare:
                tests.outcomes[index] = Outcome("passed", flaky=True)
            bare.add(key)
