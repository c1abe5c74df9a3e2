"""Playwright's `--reporter=json`."""

from collections.abc import Iterator
from typing import Any

from bot.formats.fields import Json, MalformedError, listed, mapping, quoted, text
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
    suites = document.get("suites")
    has_specs = isinstance(suites, list) and any("specs" in mapping(suite) for suite in suites)
    return has_specs or {"config", "suites", "errors"} <= document.keys()


def read(document: Json, results: FileResults) -> None:
    tests = results.new_tests("playwright")
    tests.seconds = amount(mapping(document.get("stats")).get("duration"), 1000)
    found: list[Json] = []
    results.each(
        listed(document.get("suites"), "suites"),
        lambda file: found.extend(_tests_in(file, text(file.get("file") or file.get("title")), "")),
    )
    # The names are those of Playwright's JUnit. A shard may hold only one of the projects.
    config = mapping(document.get("config"))
    is_shard = config.get("shard") and len(listed(config.get("projects"), "projects")) > 1
    has_projects = is_shard or len({text(test.get("projectName")) for test in found}) > 1
    unfinished = []

    def read_one(test: Json) -> None:
        tries = [mapping(one) for one in listed(test.get("results"), "results")]
        is_planned = test.get("expectedStatus") != "skipped"
        if is_planned and (not tries or tries[-1].get("status") == "interrupted"):
            unfinished.append(test["title"])
            return
        project = f" [{text(test.get('projectName'))}]" if has_projects else ""
        seconds = amount(tries[-1].get("duration"), 1000) if tries else None
        file = test["file"]
        tests.add(file + project, test["title"], _outcome(test, tries), seconds, file, test["line"])

    results.each(found, read_one)
    for error in listed(document.get("errors"), "errors"):
        reason = clipped(text(mapping(error).get("message"))).partition("\n")[0]
        results.gap(f"the run had an error outside its tests: {shortened(reason, 300)}")
    if unfinished:
        count, first = len(unfinished), quoted(unfinished[0])
        results.gap(f"the run did not finish: {count:,} of its tests never ended, such as {first}")
    if amount(mapping(document.get("stats")).get("unexpected")) and not tests.failures:
        results.gap("its stats claim failures, but its tests show none")


def _tests_in(suite: Json, file: str, titles: str) -> Iterator[Json]:
    for spec in map(mapping, listed(suite.get("specs"), "specs")):
        place = {"file": file, "line": text(spec.get("line"))}
        place["title"] = titles + (text(spec.get("title")) or "(no title)")
        yield from (mapping(test) | place for test in listed(spec.get("tests"), "tests"))
    for inner in map(mapping, listed(suite.get("suites"), "suites")):
        title = text(inner.get("title"))
        yield from _tests_in(
            inner, file, f"{titles}{title} \u203a "[:_LONGEST_TITLES] if title else titles
        )


def _outcome(test: Json, tries: list[Json]) -> Outcome:
    verdict: Any = test.get("status")
    if verdict == "skipped":
        notes = map(mapping, listed(test.get("annotations"), "annotations"))
        reasons = (text(n.get("description")) for n in notes if n.get("type") in ("skip", "fixme"))
        unplanned = "did not run, since an earlier test failed" * (
            test.get("expectedStatus") == "passed"
        )
        return outcome("skipped", next(reasons, "") or unplanned)
    errors = (
        one.get("error") or [*listed(one.get("errors"), "errors"), None][0]
        for one in reversed(tries)
    )
    error = mapping(next(filter(None, errors), None))
    message, stack = text(error.get("message") or error.get("value")), text(error.get("stack"))
    is_meant_to_fail = test.get("expectedStatus") == "failed"
    if verdict == "unexpected":
        return outcome(
            "failed", message or "expected to fail, but passed" * is_meant_to_fail, stack
        )
    if verdict not in ("expected", "flaky"):
        raise MalformedError(f"the status of {quoted(test['title'])} is {quoted(verdict)}")
    if is_meant_to_fail:
        return outcome("xfailed", message, stack)
    return outcome("passed", message, stack, flaky=verdict == "flaky")


FORMAT = json_object("Playwright", 1, _KEYS, is_document, read)
