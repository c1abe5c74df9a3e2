"""`go test -json`. A test is its package and its full name, as in gotestsum's JUnit."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import re2
from pydantic_core import from_json

from bot.formats.benchmarks import go
from bot.formats.fields import quoted, storable, text
from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.records import FileTests, Outcome, amount, outcome
from bot.formats.source import Source
from bot.model.limits import check_items
from bot.model.text import decode

_SIGN = re2.compile(
    rb'\{\s*(?:"(?:Time|ImportPath|Package|Test|Elapsed)"\s*:\s*(?:"[^"\n]*"|[\d.]+)\s*,\s*)*'
    rb'"Action"\s*:\s*"(?:start|run|output|pass|fail|skip|build-output|build-fail)"'
)
_STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(
    r"\s*(?:=== (?:RUN|PAUSE|CONT|NAME) |--- (?:PASS|FAIL|SKIP): |# \S|(?:PASS|FAIL)(?:$|\t))"
)
_LOGGED = re.compile(r"\s+([\w./-]{1,300}\.go):(\d{1,9}): ?")
# Before Go 1.24 this is plain text among the events.
_NOT_BUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
_PANIC = ("panic: ", "fatal error: ")
_MOST_MESSAGE_LINES = 30
_LONGEST_PREFIX = 200


@dataclass
class _Run:
    """One process of one package. gotestsum starts another for each retry."""

    # Each test's output, and the package's own under "".
    output: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    # The tests that have begun and not ended, and whether each is waiting for its turn.
    paused: dict[str, bool] = field(default_factory=dict)
    ended: dict[str, tuple[Outcome, float | None]] = field(default_factory=dict)
    has_benchmarks: bool = False

    def end(self, name: str, status: str, seconds: float | None) -> None:
        self.paused.pop(name, None)
        found = _outcome(status, self.output.pop(name, []))
        # With -count, one failure fails the package whatever follows.
        if name not in self.ended or self.ended[name][0].status != "failed":
            self.ended[name] = found, seconds


class _Reader:
    def __init__(self, results: FileResults) -> None:
        self.results, self.tests = results, FileTests(framework="go")
        self.runs: defaultdict[str, _Run] = defaultdict(_Run)
        self.printed: defaultdict[str, list[str]] = defaultdict(list)
        self.builds: defaultdict[str, list[str]] = defaultdict(list)
        # By package, where its tests are. They are looked up by name only if it runs again.
        self._latest: dict[str, range] = {}
        self._positions: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def take(self, event: dict[str, Any]) -> None:
        get = event.get
        said = get("Action"), get("Package", ""), get("Test", ""), get("Output", "")
        action, package, name, output = said
        if not (type(action) is type(package) is type(name) is type(output) is str):
            action, package, name, output = map(text, said)
        if action.startswith("build-"):
            self.builds[text(get("ImportPath"))].append(output)
            return
        if action == "start" and package in self.runs:
            self.close(package, None)
        run = self.runs[package]
        is_benchmark = name.startswith("Benchmark")
        if is_benchmark or not name:
            self.printed[package].append(output)
        if is_benchmark or output.startswith("goarch: "):
            run.has_benchmarks = True
        elif action == "output":
            run.output[name].append(output)
        elif name and action in ("run", "pause", "cont"):
            run.paused[name] = action == "pause"
        elif name and action in _STATUSES:
            run.end(name, _STATUSES[action], amount(get("Elapsed")))
        elif action in _STATUSES:
            run.output[""][:0] = self.builds.pop(text(get("FailedBuild")), [])
            self.close(package, action)

    def close(self, package: str, verdict: str | None) -> None:
        run = self.runs.pop(package)
        own = run.output[""]
        if unfinished := list(run.paused):
            self.results.gap(f"{quoted(unfinished[-1])} in {quoted(package)} began and never ended")
        elif verdict is None:
            self.results.gap(f"the output is cut off before the end of {quoted(package)}")
        elif any(map(_NOT_BUILT.match, own)):
            self.results.gap(f"{quoted(package)} did not build, so its tests did not run")
        if verdict == "fail":
            # The process died in these. Those that were waiting had no part in it.
            for name in [name for name in unfinished if not run.paused[name]]:
                run.output[name].append("the test began and never ended\n")
                run.end(name, "failed", None)
            has_failure = any(found.status == "failed" for found, _ in run.ended.values())
            panicked = any(line.startswith(_PANIC) for line in own) and not unfinished
            if (panicked or not has_failure) and not run.has_benchmarks:
                run.ended["TestMain"] = _outcome("failed", own), None
        self._add(package, run)

    def _add(self, package: str, run: _Run) -> None:
        cases, earlier = self.tests.cases, self._positions[package]
        earlier |= {cases.at(at)["name"]: at for at in self._latest.get(package, ())}
        first = len(cases)
        for name, (found, seconds) in run.ended.items():
            if earlier and storable(name) in earlier:
                self.tests.retry(earlier[storable(name)], found)
                continue
            places = map(_LOGGED.match, found.text.splitlines()) if found.text else ()
            logged = next(filter(None, places), None)
            self.tests.add(package, name, found, seconds, *(logged.groups() if logged else ()))
        self._latest[package] = range(first, len(cases))


def _outcome(status: str, output: list[str]) -> Outcome:
    if status == "passed":
        return outcome(status)
    whole = "".join(output)
    # All that the test said, since its first line may only be a log. A stack differs on each run.
    lines = whole.partition("\ngoroutine ")[0].splitlines()
    said = [_message_in(line) for line in lines if line.strip() and not _FRAMING.match(line)]
    message = "\n".join(said[-_MOST_MESSAGE_LINES:])
    return outcome(status, message or ("Failed" if status == "failed" else ""), whole)


def _message_in(line: str) -> str:
    return line[logged.end() :] if (logged := _LOGGED.match(line)) else line.strip()


def _events(source: Source, results: FileResults) -> Iterator[Any]:
    """Gives the events, line by line unless it is plainly JSON: errors may be mixed in."""
    if source.is_small_json and isinstance(source.json, list):
        yield from source.records
        return
    check_items(source.data, b"\n", "lines", source.limits)
    for number, raw in enumerate(io.BytesIO(source.data), 1):
        if len(raw) > source.limits.file_items:
            check_items(raw, b",[{", "JSON values", source.limits)
        line = (
            raw
            if raw.endswith(b"}\n") and raw.isascii()
            else decode(raw).rstrip("\0 \t\r\n").encode()
        )
        start = line.find(b"{", 0, _LONGEST_PREFIX)
        if start == 0 or (start > 0 and line.startswith(b'{"', start)):
            try:
                yield from_json(line[start:], cache_strings="keys")
            except ValueError:
                results.gap(f"line {number}: the event is cut off or mixed with other text")
        elif failed := _NOT_BUILT.search(decode(line[: 2 * _LONGEST_PREFIX])):
            yield {"Action": "output", "Package": failed[1], "Output": failed[0]}
            yield {"Action": "fail", "Package": failed[1]}


def read(source: Source, results: FileResults) -> None:
    reader = _Reader(results)
    for event in _events(source, results):
        if isinstance(event, dict) and "Action" in event:
            reader.take(event)
    for package in list(reader.runs):
        reader.close(package, None)
    printed = "".join("".join(parts) for parts in reader.printed.values())
    go.read_output(printed.encode(errors="replace"), results)
    if reader.tests.cases or not results.rows:
        results.tests = reader.tests


def sign(source: Source) -> bool:
    return bool(_SIGN.search(source.data if source.may_be_json else source.log))


FORMAT = Format("go test -json", 4, sign, read)
