"""Playwright's `--reporter=json`."""

from collections.abc import Iterator
from typing import Any

from bot.formats.fields import Json, MalformedError, mapping, quoted
from bot.formats.file_results import FileResults
from bot.formats.format import json_object
from bot.formats.records import Outcome, amount, clipped, outcome
from bot.model.masking import shortened

_KEYS = (
    r'"(?:expectedStatus|forbidOnly|fullyParallel)"\s*:|"specs"\s*:\s*\['
    r'|\A\s*\{\s*"config"\s*:\s*\{\s*"(?:configFile|rootDir)"'
)
_LONGEST_TITLES = 1000


def is_document(document: Json) -> bool:
    has_specs = document.has_parts_with("suites", "specs")
    return has_specs or {"config", "suites", "errors"} <= document.keys()


def read(document: Json, results: FileResults) -> None:
    tests = results.new_tests("playwright")
    tests.seconds = amount(document.part("stats").get("duration"), 1000)
    found: list[Json] = []
    results.each(
        document.listed("suites"),
        lambda file: found.extend(_tests_in(file, file.text("file", "title"), "")),
    )
    # The names are those of Playwright's JUnit. A shard may hold only one of the projects.
    config = document.part("config")
    is_shard = config.get("shard") and len(config.listed("projects")) > 1
    has_projects = is_shard or len({test.text("projectName") for test in found}) > 1
    unfinished = []

    def read_one(test: Json) -> None:
        tries = test.parts("results")
        is_planned = test.get("expectedStatus") != "skipped"
        if is_planned and (not tries or tries[-1].get("status") == "interrupted"):
            unfinished.append(test["title"])
            return
        project = f" [{test.text('projectName')}]" if has_projects else ""
        seconds = amount(tries[-1].get("duration"), 1000) if tries else None
        file = test["file"]
        tests.add(file + project, test["title"], _outcome(test, tries), seconds, file, test["line"])

    results.each(found, read_one)
    for error in document.parts("errors"):
        reason = clipped(error.text("message")).partition("\n")[0]
        results.gap(f"the run had an error outside its tests: {shortened(reason, 300)}")
    if unfinished:
        count, first = len(unfinished), quoted(unfinished[0])
        results.gap(f"the run did not finish: {count:,} of its tests never ended, such as {first}")
    if amount(document.part("stats").get("unexpected")) and not tests.failures:
        results.gap("its stats claim failures, but its tests show none")


def _tests_in(suite: Json, file: str, titles: str) -> Iterator[Json]:
    for spec in suite.parts("specs"):
        place = {"file": file, "line": spec.text("line")}
        place["title"] = titles + (spec.text("title") or "(no title)")
        yield from (Json(test | place) for test in spec.parts("tests"))
    for inner in suite.parts("suites"):
        title = inner.text("title")
        yield from _tests_in(
            inner, file, f"{titles}{title} \u203a "[:_LONGEST_TITLES] if title else titles
        )


def _outcome(test: Json, tries: list[Json]) -> Outcome:
    verdict: Any = test.get("status")
    if verdict == "skipped":
        notes = test.parts("annotations")
        reasons = (n.text("description") for n in notes if n.get("type") in ("skip", "fixme"))
        is_planned = test.get("expectedStatus") == "passed"
        unplanned = "did not run, since an earlier test failed" if is_planned else ""
        return outcome("skipped", next(reasons, "") or unplanned)
    errors = (one.get("error") or [*one.listed("errors"), None][0] for one in reversed(tries))
    error = mapping(next(filter(None, errors), None))
    message, stack = error.text("message", "value"), error.text("stack")
    is_meant_to_fail = test.get("expectedStatus") == "failed"
    if verdict == "unexpected":
        otherwise = "expected to fail, but passed" if is_meant_to_fail else ""
        return outcome("failed", message or otherwise, stack)
    if verdict not in ("expected", "flaky"):
        raise MalformedError(f"the status of {quoted(test['title'])} is {quoted(verdict)}")
    if is_meant_to_fail:
        return outcome("xfailed", message, stack)
    return outcome("passed", message, stack, flaky=verdict == "flaky")


FORMAT = json_object("Playwright", 1, _KEYS, is_document, read)
