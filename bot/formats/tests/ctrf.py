"""Common Test Report Format."""

from typing import Any

from bot.formats.fields import Json, MalformedError, quoted, text
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.formats.records import PASSED, FileTests, Outcome, amount, outcome

_KEYS = r'"reportFormat"\s*:\s*"CTRF|"results"\s*:\s*\{\s*"tool"\s*:'
_FRAMEWORKS = ("pytest", "jest", "vitest", "mocha", "playwright")
_STATUSES = {"passed": "passed", "failed": "failed", "skipped": "skipped", "pending": "skipped"}
# The tools' own words for a test whose status is `other`, and which was never meant to run.
_LEFT_OUT = ("todo", "disabled", "ignored", "inconclusive", "notrun", "notexecuted")


def is_document(document: Json) -> bool:
    run = document.part("results")
    has_parts = "tests" in run and ("tool" in run or "summary" in run)
    return has_parts or document.get("reportFormat") == "CTRF"


def read(document: Json, results: FileResults) -> None:
    run = document.part("results")
    tool = run.part("tool").text("name").lower()
    tests = results.new_tests(tool if tool in _FRAMEWORKS else None)
    if not isinstance(records := run.get("tests"), list):
        results.gap(f"results.tests is {quoted(records)}, not a list")
        return
    objects = [record for record in records if isinstance(record, dict)]
    has_browsers = len({text(one["browser"]) for one in objects if "browser" in one} - {""}) > 1
    has_retries = any(one.get("retries") for one in objects)
    # The position and the number of retries of each test's latest record.
    seen: dict[tuple[str, str], tuple[int, float]] = {}

    def read_one(record: Json) -> None:
        classname, name = _identity(record, tests)
        if has_browsers and (browser := record.text("browser")):
            classname = f"{classname} [{browser}]".strip()
        found = _outcome(record, name, results)
        if has_retries:
            retries = amount(record.get("retries")) or 0
            at, earlier = seen.get((classname, name), (-1, -2))
            # Some reporters list each try by itself, and number it.
            is_retry = earlier == retries - 1 and not record.get("retryAttempts")
            seen[classname, name] = at if is_retry else len(tests.cases), retries
            if is_retry:
                return tests.retry(at, found)
        seconds = amount(record.get("duration"), 1000)
        return tests.add(
            classname, name, found, seconds, record.text("filePath"), record.text("line")
        )

    results.each(records, read_one)
    summary = run.part("summary")
    failed = [one.get("status") for one in objects].count("failed")
    for key, shown in (("tests", len(records)), ("failed", failed)):
        if (claimed := amount(summary.get(key)) or 0) > shown:
            results.gap(f"its summary claims {claimed:,.0f} {key}, but it holds {shown:,}")


def _identity(record: Json, tests: FileTests) -> tuple[str, str]:
    name = record.name("name")
    if tests.framework == "pytest" and ".py::" in name:
        # As pytest's JUnit has it.
        path, bracket, parameters = name.partition("[")
        module, *classes, function = path.split("::") if "::" in path else ("", path)
        dotted = module.removesuffix(".py").replace("/", ".")
        return ".".join([dotted, *classes]), function + bracket + parameters
    suite: Any = record.get("suite")
    path = " > ".join(map(text, suite)) if isinstance(suite, list) else text(suite)
    return path or record.text("filePath"), name


def _outcome(record: Json, name: str, results: FileResults) -> Outcome:
    get = record.get
    if get("status") == "passed" and not (get("retries") or get("flaky") or get("retryAttempts")):
        return PASSED
    word, own_word = record.text("status").lower(), record.text("rawStatus").lower()
    if word not in (*_STATUSES, "other"):
        raise MalformedError(f"the status of {quoted(name)} is {quoted(record.get('status'))}")
    if word == "other" and own_word not in _LEFT_OUT:
        results.gap(f"{quoted(name)} neither passed nor failed: it is {quoted(own_word or word)}")
    status = "xfailed" if (word, own_word) == ("skipped", "xfailed") else _STATUSES.get(word)
    tries = record.parts("retryAttempts")
    failure = next((one for one in tries if one.get("status") == "failed"), None)
    was_retried = bool(failure or record.get("flaky") is True or amount(record.get("retries")))
    told = failure if failure and status == "passed" else record
    message, trace = told.text("message"), told.text("trace")
    return outcome(status or "skipped", message, trace, flaky=status == "passed" and was_retried)


FORMAT = json_object("CTRF", 1, _KEYS, is_document, read)
