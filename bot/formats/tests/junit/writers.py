"""Which tool wrote a JUnit file, and what that tool means by it."""

from bot.formats.records import FileTests, Outcome, Repeats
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


def framework_of(document: Document, data: bytes) -> str | None:
    root = document.root or {}
    suite, case = [*document.outer_suites[:1], {}][0], [*document.cases[:1], {}][0]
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
    return "retries" if framework in _REPEAT_RETRIES else "namesakes"


def fail_what_ctest_could_not_run(tests: FileTests) -> None:
    """CTest writes them as skips, and lists them as failed. A real skip names its property."""
    for index, outcome in tests.outcomes.items():
        reason = outcome.message or ""
        is_chosen = reason.startswith(("SKIP_", "Disabled", "notrun")) or not reason
        if tests.cases[index].get("status") == "notrun" and not is_chosen:
            tests.outcomes[index] = Outcome("failed", message=f"Not Run: {reason}")


def mark_pytest_reruns(tests: FileTests, counted: float) -> None:
    """pytest-rerunfailures writes a failed try as a bare pass, which the counter leaves out."""
    if not 0 < counted < len(tests.cases):
        return
    starts, bare = set(tests.suite_starts), set[tuple[str | None, ...]]()
    for index, case in enumerate(tests.cases):
        if index in starts:
            bare.clear()
        if index not in tests.outcomes:
            if (key := (case.get("classname"), case.get("name"))) in bare:
                tests.outcomes[index] = Outcome("passed", flaky=True)
            bare.add(key)
