"""The output of PyTorch's test/run_test.py: failures that may have written no XML."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

import re2

from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.source import Source
from bot.model.diagnosis import LogFailure, LogFlake, LogStatus, PytorchLog
from bot.model.limits import LimitError
from bot.model.masking import shortened
from bot.model.text import as_utf8, colour_codes

_SIGNS = {
    "TIMEOUT": r"Command took >\d+min|Got exit code 124\b|TIMED OUT: ",
    "SEGFAULT": r"Segmentation fault",
    "FATAL_PYTHON": r"Fatal Python error",
    "CORE_DUMP": r"core dumped",
    "ABORTED": r"Aborted +\(core dumped\)",
    "CUDA_OOM": r"torch\.(?:cuda\.)?OutOfMemoryError:",
    "BAD_ALLOC": r"std::bad_alloc",
}
_SIGNAL = r"\bSIG(?:SEGV|IOT|ABRT|KILL|BUS|ILL|FPE)\b"
_SLICE = r"(?P<file>[\w./-]+) (?P<shard>\d+/\d+)"
_EVENTS = {
    "started": rf"Running {_SLICE} \.\.\.",
    "finished": rf"Finished {_SLICE} \.\.\.",
    "passed": rf"{_SLICE} was successful",
    "failed": rf"(?:RuntimeError: )?{_SLICE} failed!(?: Received signal: (?P<signal>\w+))?",
    "printing": rf"PRINTING LOG FILE of {_SLICE}",
    "printed": rf"FINISHED PRINTING LOG FILE of {_SLICE}",
    "exit": r"Got exit code (?P<code>-?\d{1,10})",
    "retried": r"stepcurrent: .*Running only ",
    "no culprit": r"No stepcurrent file found",
    "recovered": r"Test succeeded in new process",
    "flaky": r"The following tests failed and then succeeded",
    "consistent": r"FAILED CONSISTENTLY: |The following tests failed consistently",
    "timed out": r"TIMED OUT: ",
    "job timeout": r"##\[error\].*(?:has timed out after|exceeded the maximum execution time)",
}
_EVENT_PATTERNS = {name: re.compile(pattern) for name, pattern in _EVENTS.items()}
_SIGN_PATTERNS = {name: re.compile(pattern) for name, pattern in _SIGNS.items()}
_WORTH_READING = re2.compile(
    re.sub(r"\((\?P<\w+>)", "(?:", "|".join([*_EVENTS.values(), *_SIGNS.values(), _SIGNAL]))
)
_RECOGNISED = re2.compile(
    r"Running [\w./-]+ \d+/\d+ \.\.\. \[|PRINTING LOG FILE of |\d/\d+ was successful, full logs"
    r"|test\w* \d+/\d+ failed!|FAILED CONSISTENTLY: |The following tests failed (?:consis|and then)"
    r"|stepcurrent: (?:skipping|Cannot find|previously)|No stepcurrent file|Command took >\d+min"
)
_PREFIX = re.compile(
    colour_codes() + r"|^\ufeff?(?:[^\t]*\t[^\t]*\t)?\[?\d{4}-[\d-]+T[\d:.]+Z\]? ?"
)
_NODE = re.compile(r"(?<![\w./-])([\w./-]+)\.py::((?:\w+::)*)([^\s'\"\[,]+(?:\[[^\]]*\])?)")
_TIME = re.compile(rb"^(?:\xef\xbb\xbf)?\[?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?)Z", re.M)
_ERROR = re.compile(r"(?:E +)?((?:\w+\.)*\w*(?:Error|Exception): .*)")
_LONGEST_LINE = 200_000
_LOOK_BACK = 2_000_000
# Each event looks back over lines and other files, so their number alone does not bound the time.
_MOST_STEPS = 5_000_000
_STEPS_AN_EVENT = 25

# A test's file, class and name. The last two are empty for a whole file.
_Node = tuple[str, str, str]


@dataclass
class _Trouble:
    categories: list[str] = field(default_factory=list)
    exit_codes: list[int] = field(default_factory=list)
    text: str = ""
    consistent: bool = False

    def add(self, other: "_Trouble") -> None:
        self.categories += other.categories
        self.exit_codes += other.exit_codes
        self.text = self.text or other.text


@dataclass
class _Run:
    """One slice of one test file. It runs in several processes when tests are retried."""

    file: str
    shard: str
    state: str = "unknown"
    attempt: _Trouble = field(default_factory=_Trouble)
    """What the current process has shown so far."""
    ended: _Trouble | None = None
    """What the last process showed, until a later line says whose it was."""
    suspect: _Node | None = None
    last_seen: _Node | None = None
    """The test that was running when the current process first showed trouble."""
    troubles: dict[_Node, _Trouble] = field(default_factory=dict)
    flaky: list[_Node] = field(default_factory=list)

    def blame(self, node: _Node | None) -> _Trouble:
        self.suspect = node
        trouble = self.troubles.setdefault(node or (self.file, "", ""), _Trouble())
        if self.ended:
            trouble.add(self.ended)
            self.ended = None
        return trouble

    def settle(self) -> None:
        if self.ended:
            self.blame(self.suspect)


def is_pytorch_log(data: bytes) -> bool:
    # A JUnit or JSON report that quotes such a log is not one.
    data = as_utf8(data)
    if data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"{", b"[{")):
        return False
    return _RECOGNISED.search(data) is not None


def read_pytorch_log(data: bytes, gap: Callable[[str], None] = lambda why: None) -> PytorchLog:
    """Gives the log's failures. With too many events there are none, and `gap` is told why."""
    data = as_utf8(data)
    reader = _Reader(data)
    try:
        runs = reader.read_all()
    except LimitError as error:
        gap(str(error))
        runs = []
    shard, shards = _variable(data, "SHARD_NUMBER"), _variable(data, "NUM_TEST_SHARDS")
    return PytorchLog(
        failures=tuple(each for run in runs for each in _failures(run, reader.job_timeout)),
        flaky=tuple(
            LogFlake(run.file or file, run.shard, test_class, name)
            for run in runs
            for file, test_class, name in dict.fromkeys(run.flaky)
        ),
        job_timeout=shortened(reader.job_timeout, 300),
        run_time=_run_time(data),
        test_config=_variable(data, "TEST_CONFIG"),
        shard=int(shard) if shard.isdigit() else None,
        shards=int(shards) if shards.isdigit() else None,
        build_environment=_variable(data, "BUILD_ENVIRONMENT"),
    )


class _Reader:
    """Files run in parallel, so output belongs to the file whose log is being printed."""

    def __init__(self, data: bytes) -> None:
        self.runs: dict[tuple[str, str], _Run] = {}
        self.job_timeout = ""
        self._data = data
        self._printing: _Run | None = None
        self._attempt_start = 0
        self._steps = 0

    def read_all(self) -> list[_Run]:
        for offset, line in _lines_worth_reading(self._data):
            self._spend(_STEPS_AN_EVENT + len(line) // 20)
            self._read(offset, line)
        for run in self.runs.values():
            if run.state == "started":
                self._spend(len(self._data) // 2000)
                run.last_seen = run.last_seen or _unfinished_test(self._data, run.file)
        return list(self.runs.values())

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise LimitError("not read: the log holds too many starts, ends and crashes of tests")

    def _read(self, offset: int, line: str) -> None:
        for event, pattern in _EVENT_PATTERNS.items():
            if found := pattern.match(line):
                if event == "job timeout":
                    self.job_timeout = line.removeprefix("##[error]")
                elif "file" in pattern.groupindex:
                    self._file_event(event, found, offset)
                else:
                    self._test_event(event, found, offset)
                return
        if _has_verdict(line):
            return
        run = self._current()
        if not run.attempt.categories:
            node = _last_test(self._output(offset + 1))
            run = self._current(node[0]) if node and not run.file else run
            run.last_seen = node if node and run.file in ("", node[0]) else None
        _note_signs(run.attempt, line)

    def _output(self, end: int) -> Iterator[str]:
        """Gives the current process's lines, from the one at `end` backwards."""
        start = max(self._attempt_start, end - _LOOK_BACK)
        end = self._data.find(b"\n", end) + 1 or len(self._data)
        while end > start:
            first = max(start, self._data.rfind(b"\n", start, end - 1) + 1)
            self._spend(1 + (end - first) // 200)
            yield _text(self._data[first:end])
            end = first

    def _file_event(self, event: str, found: re.Match[str], offset: int) -> None:
        key = found["file"], found["shard"]
        if key not in self.runs and (headless := self.runs.get(("", ""))) and event == "printed":
            # The log begins in the middle of this file's output.
            headless.file, headless.shard = key
            self.runs[key] = self.runs.pop(("", ""))
        run = self.runs.setdefault(key, _Run(*key))
        if event in ("printing", "printed"):
            self._printing = run if event == "printing" else None
            self._attempt_start = offset
        elif event == "started":
            self._attempt_start = self._attempt_start if self._printing else offset
            run.state = "started" if run.state != "failed" else run.state
        elif event != "finished" or run.state == "started":
            run.state = event
        if event == "failed" and found["signal"]:
            run.attempt.categories.append(found["signal"])

    def _test_event(self, event: str, found: re.Match[str], offset: int) -> None:
        nodes = [_node(each) for each in _NODE.finditer(found.string)]
        run = self._current(nodes[0][0] if nodes else "")
        if event == "exit":
            self._process_ended(run, int(found["code"]), found.string, offset)
        elif event == "no culprit":
            run.blame(None)
        elif event == "recovered":
            run.settle()
            node = _last_test(self._output(offset), passed=True) or run.suspect
            run.flaky += [node] if node else []
        elif event == "flaky":
            run.flaky += nodes
        elif event == "retried" and nodes:
            run.blame(nodes[0])
        elif event == "timed out":
            run.blame(nodes[0] if nodes else None).categories.append("TIMEOUT")
        elif event == "consistent":
            if len(nodes) > 1:
                run.settle()
            for node in nodes:
                run.blame(node).consistent = True

    def _process_ended(self, run: _Run, code: int, line: str, offset: int) -> None:
        run.settle()
        run.last_seen = None
        if code == 0:
            run.suspect = _last_test(self._output(offset), passed=True) or run.suspect
        else:
            run.suspect = _last_test(self._output(offset))
            _note_signs(run.attempt, line)
            run.attempt.exit_codes.append(code)
            errors = (found[1] for text in self._output(offset) if (found := _ERROR.match(text)))
            run.attempt.text = run.attempt.text or next(errors, "")
            run.ended = run.attempt
        run.attempt = _Trouble()
        self._attempt_start = offset

    def _current(self, named_file: str = "") -> _Run:
        # Outside a printed log, output is a file's only if no other could have written it.
        if self._printing:
            return self._printing
        self._spend(len(self.runs) // 20)
        running = [run for run in self.runs.values() if run.state == "started"]
        if len(running) == 1 and named_file in ("", running[0].file):
            return running[0]
        named = [run for run in self.runs.values() if run.file == named_file]
        named = [run for run in named if run.state != "passed"] or named
        return named[-1] if named else self.runs.setdefault(("", ""), _Run("", ""))


def _failures(run: _Run, job_timeout: str) -> Iterator[LogFailure]:
    if run.state == "passed":
        return
    run.settle()
    flaky = set(run.flaky)
    troubles = {
        node: trouble
        for node, trouble in run.troubles.items()
        if node[0] and (trouble.consistent or node not in flaky)
    }
    last = run.last_seen if run.last_seen not in run.flaky else None
    last = last or (run.file, "", "")
    if run.state == "started":
        run.attempt.categories.append("TIMEOUT" if job_timeout else "INCOMPLETE")
        run.attempt.text = run.attempt.text or job_timeout or "started and never finished"
        troubles.setdefault(last, _Trouble()).add(run.attempt)
    elif run.state == "failed" or (run.last_seen and not run.file):
        known = {category for trouble in troubles.values() for category in trouble.categories}
        if not troubles or not known.issuperset(run.attempt.categories):
            troubles.setdefault(last, _Trouble()).add(run.attempt)
    for node, trouble in troubles.items():
        file, test_class, name = node
        status: LogStatus = "FAILED_CONSISTENTLY" if trouble.consistent else "FAILED"
        if run.state == "started" and node == last:
            status = "RUNNING"
        categories = trouble.categories + (["CONSISTENT_FAILURE"] if trouble.consistent else [])
        test = "::".join(filter(None, [test_class, name]))
        yield LogFailure(
            test_file=run.file or file,
            test_shard=run.shard,
            test_class=test_class,
            test_name=name,
            status=status,
            category="+".join(dict.fromkeys(categories)) or "FAILED",
            reason=" | ".join(filter(None, [test, shortened(trouble.text, 300)])),
            exit_codes=tuple(trouble.exit_codes),
        )


def _note_signs(trouble: _Trouble, line: str) -> None:
    signs = [name for name, pattern in _SIGN_PATTERNS.items() if pattern.search(line)]
    signs += re.findall(_SIGNAL, line)
    trouble.categories += [sign for sign in signs if sign not in trouble.categories]
    if signs and not trouble.text:
        trouble.text = line[found.end() :].strip() if (found := _NODE.match(line)) else line


def _last_test(backwards: Iterable[str], passed: bool = False) -> _Node | None:
    """Gives the test that the output ends on. Unless `passed`, one that passed is not a suspect."""
    for line in backwards:
        is_list = line.startswith(("Running ", "stepcurrent", "The following"))
        if ".py::" in line and not is_list and (found := _NODE.search(line)):
            return _node(found) if passed or not _has_verdict(line) else None
    return None


def _unfinished_test(data: bytes, file: str) -> _Node | None:
    # pytest prints a test's name when it starts, and its result on the same line.
    found = data.rfind(f"{file}.py::".encode())
    line = data[data.rfind(b"\n", 0, found) + 1 : data.find(b"\n", found) + 1 or len(data)]
    node = _last_test([_text(line)]) if found >= 0 and b"FAILED" not in line else None
    return node if node and node[0] == file else None


def _has_verdict(line: str) -> bool:
    return ".py::" in line and re.search(r" (?:PASSED|SKIPPED|XFAIL)\b", line) is not None


def _node(found: re.Match[str]) -> _Node:
    return found[1].removeprefix("test/"), found[2].removesuffix("::"), found[3]


def _lines_worth_reading(data: bytes) -> Iterator[tuple[int, str]]:
    end = 0
    while found := _WORTH_READING.search(data, end):
        start = data.rfind(b"\n", 0, found.start()) + 1
        end = data.find(b"\n", found.end()) + 1 or len(data)
        yield start, _text(data[start : min(end, start + _LONGEST_LINE)])


def _text(raw: bytes) -> str:
    return _PREFIX.sub("", raw.decode(errors="replace")).strip()


def _variable(data: bytes, name: str) -> str:
    found = re2.search(rf"""[\s'"]{name}(?:: |=)['"]?(\w[\w.-]{{0,99}})""".encode(), data)
    return found[1].decode() if found else ""


def _run_time(data: bytes) -> float | None:
    first, last = _TIME.findall(data[:50_000])[:1], _TIME.findall(data[-_LONGEST_LINE:])[-1:]
    try:
        start, end = (datetime.fromisoformat(time.decode()) for time in first + last)
    except ValueError:
        return None
    return round((end - start).total_seconds(), 3)


def _read(source: Source, results: FileResults) -> None:
    results.log = read_pytorch_log(source.data, results.gap)


FORMAT = Format("PyTorch log", 1, lambda source: is_pytorch_log(source.data), _read)
