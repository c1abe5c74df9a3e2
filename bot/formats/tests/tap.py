"""The Test Anything Protocol, versions 12 to 14."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import re2

from bot.formats.fields import quoted
from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.records import FileTests, amount, outcome
from bot.formats.source import Source
from bot.model.limits import LimitError

# A CI log puts a time before each line.
_LINE = rb"(?m)^(?:\xef\xbb\xbf)?(?:[^\n]{0,200}\d:\d\d(?:[.,]\d+)?Z?\]? )?"
_VERSION_SIGN = re2.compile(_LINE + rb"(?:TAP version 1[234]|KTAP version \d)\s*$")
_PLAN_SIGN = re2.compile(_LINE + rb"1\.\.\d+\s*(?:#.*)?$")
_POINT_SIGN = re2.compile(_LINE + rb"(?:(?:not )?ok(?: \d| -|\s*$)|not ok |Bail out!)")
_START_SIGN = re2.compile(_LINE + rb"(?:K?TAP version |1\.\.\d|(?:not )?ok 1\b)")
_FIRST_LINE = re.compile(
    r"(?:\s*#.*\n)*\s*(?:(?:not )?ok 1\b(?![./]| \d+\.\d)|1\.\.\d+\s*(?:#.*)?$)", re.M
)

_VERSION = re.compile(r"K?TAP version \d+$")
_PLAN = re.compile(r"1\.\.(\d{1,9})\s*(?:#\s*(?:skip\w*:?)?\s*(.*))?$", re.I | re.ASCII)
_POINT = re.compile(r"(not )?ok(?:\s+(\d{1,9}))?(?:\s+(-(?: |$))?(.*))?$", re.ASCII)
_DIRECTIVE = re.compile(r"(?:^|\s)#\s?(skip|todo)\S*\s*", re.IGNORECASE)
_TIME = re.compile(r"(?:^| )# (?:time=|in )([\d.]{1,20}) ?(m?s)\b")
_ESCAPED = re.compile(r"\\([\\#])")
_BATS_TIME = re.compile(r" in (\d{1,9})ms$")
_PROVE_FILE = re.compile(r"(\S+\.t) \.{2,}$")
_PERL_FAILURE = re.compile(r"Failed test '(.*)'$")
_KEY = re.compile(r"(\w+):(?: +(.*))?$")
_PLACE = re.compile(r"([^\s('\"]{1,500}?):(\d{1,9})(?::\d+)?\)?$")
_PLACE_IN_WORDS = re.compile(r"(?:\bat|in test file) (\S{1,500}?),? line (\d{1,9})")
_LONGEST_CLASS = 500
# One short line takes as much memory as this many XML tags or JSON values.
_ITEMS_A_TEST = 5
_LONGEST_PREAMBLE = 2000


@dataclass(slots=True)
class _Point:
    is_ok: bool
    number: int
    description: str
    heading: str = ""
    directive: str = ""
    reason: str = ""
    seconds: float | None = None
    comments: list[str] = field(default_factory=list)
    yaml: list[str] = field(default_factory=list)
    subtests: "_Stream | None" = None


@dataclass(slots=True)
class _Stream:
    indent: int
    line: int
    title: str = ""
    plan: int | None = None
    skip_reason: str = ""
    points: list[_Point] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.plan is not None and len(self.points) >= self.plan


class _Parser:
    """A subtest comes before its own test's line, or after it in braces."""

    def __init__(self, results: FileResults) -> None:
        self.results = results
        self.streams = [_Stream(0, 1)]
        self._open = self.streams[:]
        self._last: _Point | None = None
        self._yaml_indent: int | None = None
        self._heading = self._subtest = ""
        self._braced: _Point | None = None
        self._braces = self._items = 0
        # By description, the comments on failures that are yet to come, and the one being written.
        self._early: dict[str, list[str]] = {}
        self._ahead: list[str] | None = None

    def take(self, number: int, raw: str) -> None:
        line = raw.strip()
        indent = len(raw) - len(raw.lstrip())
        if (
            self._last
            and self._yaml_indent is not None
            and (indent >= self._yaml_indent or not line)
        ):
            if line == "..." and indent == self._yaml_indent:
                self._yaml_indent = None
            else:
                self._last.yaml.append(raw[self._yaml_indent :])
            return
        self._yaml_indent = None
        if line == "---" and indent and self._last and not self._last.yaml:
            self._yaml_indent = indent
        elif line == "}" and self._braces:
            self._braces -= 1
        elif line.startswith("# Subtest"):
            self._subtest, self._last = line.partition(":")[2].strip(), None
        elif line.startswith("#"):
            self._heading = line[1:].strip()
            self._comment(self._heading)
        elif line[:9].lower() == "bail out!":
            self.results.gap(f"line {number}: the run bailed out: {quoted(line[9:].strip())}")
        elif not indent and (_VERSION.match(line) or _PROVE_FILE.match(line)):
            self._begin(number, line.split()[0] if line.endswith(".") else "")
        elif plan := _PLAN.match(line):
            if not indent and self._open[0].plan is not None:
                self._begin(number)
            stream, self._last = self._stream(indent, number), None
            stream.plan, stream.skip_reason = int(plan[1]), plan[2] or ""
        # prove ends each file with an `ok` of its own.
        elif (point := _POINT.match(line)) and not (line == "ok" and self._open[0].title):
            if not indent and point[2] == "1" and self._open[0].is_whole:
                self._begin(number)
            self._add(point, indent, number)

    def _comment(self, text: str) -> None:
        # Perl says why on its standard error, which may overtake the test's own line.
        if of_perl := _PERL_FAILURE.match(text):
            is_early = not self._last or self._last.is_ok or self._last.description != of_perl[1]
            self._ahead = self._early.setdefault(of_perl[1], []) if is_early else None
        elif text.startswith("Looks like you"):
            self._ahead = None
            return
        if self._ahead is not None:
            self._ahead.append(text)
        elif self._last and not self._last.is_ok:
            self._last.comments.append(text)

    def _count(self) -> None:
        self._items += 1
        if self._items > (most := self.results.limits.file_items // _ITEMS_A_TEST):
            raise LimitError(
                f"not read: it holds more than the limit of {most:,} tests and plans", "file_items"
            )

    def _begin(self, number: int, title: str = "") -> None:
        self._count()
        self.finish()
        last = self.streams[-1]
        if last.plan is None and not last.points and (title or last.title or last.line == 1):
            title = title or self.streams.pop().title
        self.streams.append(_Stream(0, number, title))
        self._open, self._last, self._heading = self.streams[-1:], None, ""

    def _stream(self, indent: int, number: int) -> _Stream:
        self._close_within(indent)
        if self._open[-1].indent < indent:
            if len(self._open) > self.results.limits.xml_depth:
                most = self.results.limits.xml_depth
                raise LimitError(
                    f"not read: its subtests are nested more than {most} deep", "xml_depth"
                )
            self._open.append(_Stream(indent, number, self._subtest))
            if self._braced:
                self._braced.subtests = self._open[-1]
        self._braced = None
        return self._open[-1]

    def _close_within(self, indent: int) -> None:
        """Ends deeper subtests. Those that no line has claimed stay under their title."""
        while self._open[-1].indent > indent:
            inner = self._open.pop()
            if not self._is_claimed(inner):
                self.results.gap(f"line {inner.line}: these subtests began and never ended")
                outer = self._open[-1]
                outer.points.append(
                    _Point(True, len(outer.points) + 1, inner.title, subtests=inner)
                )

    def _is_claimed(self, inner: _Stream) -> bool:
        return any(point.subtests is inner for point in self._open[-1].points[-1:])

    def _add(self, found: re.Match[str], indent: int, number: int) -> None:
        self._count()
        subtests = None
        while self._open[-1].indent > indent and not subtests:
            inner = self._open.pop()
            # Where the first line is two levels deep, the level between is only now known.
            subtests = None if self._is_claimed(inner) else inner
        stream = self._stream(indent, number)
        rest = found[4] or ""
        point = _Point(not found[1], int(found[2] or len(stream.points) + 1), "", subtests=subtests)
        if rest.endswith(" {"):
            rest, self._braced = rest[:-2], point
            self._braces += 1
        if "#" in rest and (time := _TIME.search(rest)):
            point.seconds = amount(time[1], 1000 if time[2] == "ms" else 1)
            rest = rest[: time.start()] + rest[time.end() :]
        if "#" in rest and (directive := _DIRECTIVE.search(rest)):
            point.directive, point.reason = directive[1].lower(), rest[directive.end() :]
            rest = rest[: directive.start()]
        rest = rest.partition(" # ")[0]
        point.description = (_ESCAPED.sub(r"\1", rest) if "\\" in rest else rest).strip()
        point.heading = "" if found[3] else self._heading
        point.comments = [] if point.is_ok else self._early.pop(point.description, [])
        stream.points.append(point)
        self._ahead = None
        self._last, self._subtest = point, ""

    def finish(self) -> None:
        self._close_within(0)
        if self._braces and self._open[0].points[-1:] and self._open[0].points[-1].subtests:
            self.results.gap("the last subtests began and never ended")
        elif self._braced:
            self.results.gap(f"the subtests of {quoted(self._braced.description)} never began")
        self._braced, self._braces = None, 0


def read(source: Source, results: FileResults) -> None:
    parser, tests = _Parser(results), results.new_tests(None)
    for number, line, _ in source.lines():
        parser.take(number, line)
    parser.finish()
    # tape names each test in a comment, and then numbers only its assertions.
    by_heading = bool(
        re.match(
            r"\s*TAP version 13\s+# (?!Subtest).*\s+(?:not )?ok 1 [^-]",
            source.head[:_LONGEST_CLASS],
        )
    )
    for stream in parser.streams:
        if stream.plan == 0 and not stream.points:
            tests.add(
                stream.title or results.stem, "(all tests)", outcome("skipped", stream.skip_reason)
            )
        if stream.points or stream.plan is not None or stream.line > 1 or len(parser.streams) == 1:
            _add_all(stream, stream.title, False, by_heading, tests, results)


def _add_all(
    stream: _Stream,
    path: str,
    excused: bool,
    by_heading: bool,
    tests: FileTests,
    results: FileResults,
) -> None:
    # A test with subtests stands for itself only where it failed and none of them did.
    if not results.gaps and (problem := _plan_problem(stream)):
        results.gap(f"line {stream.line}: {problem}")
    for point in _without_times(stream.points):
        name = point.description or (point.subtests.title if point.subtests else "")
        is_excused = excused or bool(point.directive)
        if point.subtests and (point.subtests.points or point.subtests.plan):
            before, inner = tests.failures, " > ".join(filter(None, [path, name]))
            _add_all(point.subtests, inner[:_LONGEST_CLASS], is_excused, False, tests, results)
            if point.is_ok or is_excused or tests.failures > before:
                continue
        classname = point.heading if by_heading else path or ("" if name else results.stem)
        _add(point, classname, name or f"test {point.number}", excused, tests)


def _plan_problem(stream: _Stream) -> str | None:
    count = len(stream.points)
    if stream.plan is None:
        return "the run has no plan, so it may have been cut off"
    if count != stream.plan:
        return f"the run planned {stream.plan:,} tests and reported {count:,}"
    if {point.number for point in stream.points} != set(range(1, count + 1)):
        return f"the run's tests are not numbered from 1 to {count:,}"
    return None


def _without_times(points: list[_Point]) -> Iterator[_Point]:
    # `bats --timing` ends every description with one.
    is_timed = all(_BATS_TIME.search(point.description) for point in points[:-1] or points)
    for point in points:
        if is_timed and (time := _BATS_TIME.search(point.description)):
            point.description, point.seconds = (
                point.description[: time.start()],
                int(time[1]) / 1000,
            )
        yield point


def _add(point: _Point, classname: str, name: str, excused: bool, tests: FileTests) -> None:
    fields, details = _fields(point.yaml), "\n".join(point.yaml or point.comments)
    if point.directive == "skip":
        found = outcome("skipped", point.reason)
    elif point.is_ok:
        found = outcome("passed")
    elif point.directive or excused:
        found = outcome("xfailed", point.reason, details)
    else:
        found = outcome("failed", fields.get("message") or fields.get("error"), details)
    place = _PLACE.search((fields.get("location") or fields.get("at", ""))[-_LONGEST_CLASS:])
    place = place or _PLACE_IN_WORDS.search(details[:_LONGEST_CLASS])
    file, line = place.groups() if place else (fields.get("file", ""), fields.get("line", ""))
    seconds = amount(fields.get("duration_ms"), 1000) if point.seconds is None else point.seconds
    tests.add(classname, name, found, seconds, file, line)


def _fields(yaml: list[str]) -> dict[str, str]:
    """Gives the first value of each key, at any depth.

    Too few tools write valid YAML to parse it.
    """
    fields: dict[str, list[str]] = {}
    block: list[str] = []
    # The indent of that block's key, for as long as the block goes on.
    margin: int | None = None
    for raw in yaml:
        line, indent = raw.strip(), len(raw) - len(raw.lstrip())
        if margin is not None and (indent > margin or not line):
            block.append(line)
            continue
        margin = None
        if (found := _KEY.match(line)) and (value := found[2]):
            if value[0] in "|>":
                block, margin = [], indent
            elif value[0] in "'\"":
                value = value[1:].removesuffix(value[0])
            fields.setdefault(found[1], [value] if margin is None else block)
    return {key: "\n".join(lines).strip() for key, lines in fields.items()}


def sign(source: Source) -> bool:
    if not source.is_plain_text or source.is_empty:
        return False
    if source.suffix == ".tap" or _FIRST_LINE.match(source.head[:_LONGEST_CLASS]):
        return True
    # A log that quotes TAP somewhere is still a log.
    log = source.log
    if source.suffix == ".log" and not _START_SIGN.search(log[:_LONGEST_PREAMBLE]):
        return False
    return bool(_VERSION_SIGN.search(log) or (_PLAN_SIGN.search(log) and _POINT_SIGN.search(log)))


FORMAT = Format("TAP", 3, sign, read, shares_files=True)
