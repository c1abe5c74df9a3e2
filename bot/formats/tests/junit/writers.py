"""Which tool wrote a JUnit file, and what that tool means by it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from bot.formats.records import FileTests, Outcome, Repeats, outcome
from bot.formats.tests.console import printed_tests
from bot.formats.tests.junit.outcomes import Attributes
from bot.formats.tests.junit.parser import Document
from bot.model.tests import SKIPPED_INSIDE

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
_GTEST_SKIP = re.compile(r":\d+: Skipped$\n?(.*)", re.MULTILINE)
_EPOCH = ("1970-01-01", "1969-12-31")


def framework_of(document: Document, data: bytes) -> str | None:
    root = document.root or {}
    suite = document.outer_suites[0] if document.outer_suites else {}
    case = document.first_case
    if known := _BY_ROOT_NAME.get(root.get("name", "")):
        return known
    if suite.get("name") == "pytest":
        return "pytest"
    if data.find(b'<property name="go.version"', 0, _GLANCED_BYTES) >= 0:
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


def fail_what_ctest_could_not_run(tests: FileTests, by_attribute: Mapping[int, Outcome]) -> None:
    """Fails the tests that CTest writes as skips but lists as failed.

    A real skip names its property.
    """
    for index, said in by_attribute.items():
        reason = tests.outcomes[index].message or ""
        is_chosen = reason.startswith(("SKIP_", "Disabled", "notrun")) or not reason
        if said.message == "notrun" and not is_chosen:
            tests.outcomes[index] = Outcome("failed", message=f"Not Run: {reason}")


def skip_what_gtest_never_began(
    tests: FileTests, suites: Iterable[tuple[Attributes, range]], root: Attributes
) -> None:
    """Skips the suites that a global environment kept from running.

    GoogleTest writes their tests as completed. Only their start time, which is the epoch, tells.
    """
    if root.get("timestamp", "").startswith(_EPOCH):
        return
    never_began = Outcome("skipped", message="never began: a global environment skipped or failed")
    for suite, span in suites:
        for index in span if suite.get("timestamp", "").startswith(_EPOCH) else ():
            tests.outcomes.setdefault(index, never_began)


def skip_what_gtest_skipped(tests: FileTests, outputs: dict[int, list[str]]) -> None:
    """Shows the skips inside GoogleTest programs, which CTest counts as passed."""
    for index, parts in outputs.items():
        output = "".join(parts)
        if not (skip := _GTEST_SKIP.search(output)):
            continue
        if (
            index not in tests.outcomes
            and "[       OK ]" not in output
            and "[  PASSED  ]" in output
        ):
            tests.outcomes[index] = outcome("skipped", skip[1])
        elif printed := printed_tests(output):
            for at, found in printed.tests.outcomes.items():
                if found.status == "skipped":
                    why = _GTEST_SKIP.search(found.text or "")
                    inside = outcome("skipped", why and why[1], kind=SKIPPED_INSIDE)
                    tests.add(tests.cases.at(index).get("name", ""), printed.name_of(at), inside)


def ran_repeatedly(tests: FileTests) -> bool:
    """Tells whether every test ran several times, as with `go test -count`, so none is a retry."""
    red = [index for index, found in tests.outcomes.items() if found.fails]
    if not red or tests.framework not in ("go", None):
        return False
    if (leaves := tests.cases.column("name")).count(leaves[0]) < 2:
        return False
    names = list(zip(tests.cases.column("classname"), leaves, strict=True))
    counts = Counter(names)
    most_of_a_failure = max(counts[names[index]] for index in red)
    has_others = len(counts) > len({names[index] for index in red})
    return has_others and 1 < most_of_a_failure <= min(counts.values())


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
