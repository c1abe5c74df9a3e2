"""A job's log and annotations in, a diagnosis out."""

from __future__ import annotations

import re
from collections.abc import Sequence, Set
from dataclasses import replace
from datetime import datetime
from itertools import dropwhile, islice, pairwise
from typing import TYPE_CHECKING

from bot.model.diagnosis import NO_OUTPUT, Diagnosis, TestRuns
from bot.model.masking import mask
from bot.model.text import as_utf8
from bot.triage.causes import UNKNOWN, Culprit, find_culprit, other_faults
from bot.triage.faults import names_a_server_fault
from bot.triage.fingerprints import fingerprint
from bot.triage.lines import TAIL_LINES, Line, clean, line_start, lines_matching, read_lines, sample
from bot.triage.ranking import EXCERPT_LINES, STRONG, Clue, excerpt, shape, weigh
from bot.triage.rules import Rule, Signal, compiled, runner_notes
from bot.triage.steps import Step, outcome, script_of, stage_at
from bot.triage.test_runs import (
    crashed_tests,
    failed_tests,
    has_fewer_runs,
    other_errors,
    stopped_early,
)

if TYPE_CHECKING:
    from bot.config.schema import TriageRule

_SHOWN_WIDTH = 300
_ENDING_BYTES = 200_000
_SILENT_STEP_BYTES = 10_000
_LAST_BYTES = 2000
_CLOSING_LINES = 3
_ANCHORS = re.compile(r"^(\(\?\w+\))?\^|(?<!\\)\$$")
_NO_OFFSET = -1
_NO_LOG = Rule("unknown", NO_OUTPUT, "Open the job: it left no output that says why it failed.")
_GATE = Rule("unknown", "gate", "Look at the jobs that this one waits for.", knock_on=True)
_GATE_SCRIPT = r"^Run (exit 1|false|echo .*(job|check|dependenc|need).*(fail|cancel).*)$|alls-green"
_SUCCESS = (
    r"(?i)^\W*(\d+ passed\b[^f]* in \d|build success|all (\w+ )?(tests|checks) passed|ok$|ok \(|"
    r"100% tests passed|test result: ok|passed\W+\d+ tests)|\b0 fail(ed|ures)"
)
_BEFORE_THE_FRAME = 2
_MAY_BE_THE_NETWORK = ("test", "unrecognised")
_NETWORK_NEXT_STEP = (
    "A server refused or did not answer. Run the job again, and look closer if it repeats."
)
_CUSTOM_NEXT_STEPS = {
    "infrastructure": "Run the job again, and tell whoever keeps the runners if it repeats.",
    "code": "Fix the error shown.",
    "unknown": "Read the log from these lines.",
}
_STACK_LINES = 400
# Python's fault handler, gdb and the sanitizers, Go, and Rust. Each lists the innermost first.
_FRAME = re.compile(
    r'File "(?P<python>[^"]+)", line \d+ in |#\d+ .*\s(?:at )?(?P<native>\S+\.\w+):\d+'
    r"|^\s+(?:at )?(?P<other>\S+\.(?:go|rs)):\d+"
)
_NOT_OURS = re.compile(
    r"(?:site|dist)-packages|[/\\][Ll]ib[/\\](?:python|\w+\.py)|^<|^/usr/|^/opt/(?:rocm|conda)|/_deps/"
    r"|/go/(?:[\d.]+/\w+/)?src/|/pkg/mod/|^/rustc/|\.cargo/|sysdeps/|libsanitizer/|compiler-rt/"
    r"|^\./nptl/|/bin/pytest$|third[_-]party/"
)


def diagnose(
    log: bytes,
    *,
    passing: bytes | None = None,
    annotations: Sequence[str] = (),
    step: str = "",
    step_ended: datetime | None = None,
    failed: bool | None = None,
    rules: Sequence[TriageRule] = (),
) -> Diagnosis:
    """Gives why the job failed, if it did.

    `failed`, `step` and `step_ended` are what the CI system says, where it is known. `passing` is a
    green log of the same job. `annotations` are the job's failure annotations.
    """
    log = as_utf8(log)
    said_failed, steps = outcome(log, step, step_ended)
    if failed is None:
        failed = True if annotations else said_failed
    ending = log[-_ENDING_BYTES:]
    notes = tuple(note for text, note in runner_notes() if text in ending)
    if failed is False:
        return Diagnosis(False, notes=notes)

    usual = _usual_shapes(as_utf8(passing)) if passing else frozenset()
    clues, complete = _clues(log, steps, annotations, usual)
    custom = _custom_culprit(log, clues, rules, usual)
    if failed is None and custom is None and not _looks_failed(clues):
        return Diagnosis(False, notes=notes)

    rule, lead = custom or find_culprit(clues)
    if rule is UNKNOWN and compiled(_GATE_SCRIPT).search(steps[0].name):
        rule = _GATE
    notes += tuple(f"The log also shows a runner fault: {f}." for f in other_faults(clues, rule))
    if lead and custom:
        clues = [*clues, lead]
    shown = excerpt(clues, lead)
    if not clues and rule is UNKNOWN:
        shown = _errors_before(log, steps[0], usual)
        notes += ("The failed step printed nothing. These lines precede it.",) if shown else ()
    if rule is UNKNOWN and not shown:
        rule = _NO_LOG
    best = lead or max(shown, key=lambda clue: clue.score, default=None)
    offset = best.line.offset if best else _NO_OFFSET
    step = step or steps[best.step if best else 0].name or stage_at(log, max(offset, 0))
    lines = _with_own_frame([clue.line.text for clue in shown], log, clues, steps[0])
    if rule.category in _MAY_BE_THE_NETWORK and _only_the_network_failed(lines):
        rule = replace(rule, next_step=_NETWORK_NEXT_STEP)
    return Diagnosis(
        failed=True,
        cause=rule.cause,
        category=rule.category,
        excerpt=tuple(map(_shown, lines)) or _last_words(log, steps[0]),
        next_step=rule.next_step,
        step=_shown(step),
        fingerprint=_fingerprint(clues, Culprit(rule, lead), complete),
        line=log.count(b"\n", 0, offset) + 1 if offset != _NO_OFFSET else None,
        notes=notes,
        knock_on=rule.knock_on,
        test_runs=_test_runs(log, passing, clues, steps[0]),
    )


def _test_runs(log: bytes, passing: bytes | None, clues: Sequence[Clue], step: Step) -> TestRuns:
    errors = other_errors(clues, log[max(step.start, step.end - _LAST_BYTES) : step.end])
    is_short = passing and has_fewer_runs(log, as_utf8(passing))
    stopped = True if is_short else stopped_early(clues, script_of(log, step))
    return TestRuns(
        failed_tests=tuple(map(_shown, failed_tests(clues, "failed_test"))),
        crashed_tests=tuple(map(_shown, crashed_tests(clues))),
        failed_checks=tuple(map(_shown, failed_tests(clues, "failed_check"))),
        certain_errors=tuple(map(_shown, errors["certain"])),
        clear_errors=tuple(map(_shown, errors["clear"])),
        faint_errors=tuple(map(_shown, errors["faint"])),
        stopped_early=stopped,
    )


def _with_own_frame(shown: list[str], log: bytes, clues: Sequence[Clue], step: Step) -> list[str]:
    crashes = (
        c.line.offset for c in clues if c.signal.name == "crash" and c.step == 0 and not c.harmless
    )
    start = next((offset for offset in crashes if offset != _NO_OFFSET), None)
    if start is None or not (frame := _own_frame(log, start, step.end)):
        return shown
    rest = [line for line in shown if line != frame]
    return [*rest[:_BEFORE_THE_FRAME], frame, *rest[_BEFORE_THE_FRAME:]][:EXCERPT_LINES]


def _only_the_network_failed(lines: Sequence[str]) -> bool:
    return any(map(names_a_server_fault, lines)) and not any(
        "assert" in line.lower() for line in lines
    )


def _usual_shapes(passing: bytes) -> Set[str]:
    return {shape(line.text) for line in sample(passing, 0, len(passing), 2 * TAIL_LINES).lines}


def _clues(
    log: bytes, steps: Sequence[Step], annotations: Sequence[str], usual: Set[str]
) -> tuple[list[Clue], bool]:
    clues: list[Clue] = []
    complete = True
    for number, step in enumerate(steps):
        lines, whole = sample(log, step.start, step.end, TAIL_LINES // (number + 1))
        if number == 0:
            lines += _unlogged(annotations, {line.text.strip() for line in lines})
        clues += weigh(lines, usual, number)
        complete &= whole
    return clues, complete


def _errors_before(log: bytes, step: Step, usual: Set[str]) -> list[Clue]:
    start = line_start(log, max(0, step.start - _SILENT_STEP_BYTES))
    clues = weigh(sample(log, start, step.start).lines, usual, 0)
    return excerpt([clue for clue in clues if clue.weight >= STRONG], None)


def _unlogged(annotations: Sequence[str], logged: Set[str]) -> list[Line]:
    # Most annotations repeat the log, but one about a lost runner is all there is.
    parts = [part for text in annotations[:50] for part in text.splitlines()[:5]]
    texts = [clean(part[:1000].encode(errors="replace")).text.strip() for part in parts]
    return [Line(_NO_OFFSET, text, "error") for text in texts if text not in logged]


def _custom_culprit(
    log: bytes, clues: Sequence[Clue], rules: Sequence[TriageRule], usual: Set[str]
) -> Culprit | None:
    """Gives the first of the repository's rules to match, in the failed step if it can."""
    for rule in rules:
        pattern = compiled(rule.pattern)
        # In the raw log, a timestamp or a colour stands where an anchor would match.
        loose = _ANCHORS.sub(r"\1(?:)", rule.pattern)
        anywhere = islice(lines_matching(log, compiled(f"(?m){loose}"), 0, len(log)), 1000)
        for lines in ([clue.line for clue in clues], anywhere):
            for line in lines:
                if pattern.search(line.text) and shape(line.text) not in usual:
                    next_step = rule.next_step or _CUSTOM_NEXT_STEPS[rule.cause]
                    signal = Signal("custom", (), after=0)
                    clue = Clue(line, signal, STRONG, (), False, True, 0, STRONG)
                    return Culprit(Rule(rule.cause, rule.category, next_step), clue)
    return None


def _looks_failed(clues: Sequence[Clue]) -> bool:
    """Tells whether a log with no verdict has a clear error and no closing word of success."""
    for distance, clue in enumerate(reversed(clues)):
        if clue.weight >= STRONG or (clue.signal.name == "failure summary" and not clue.harmless):
            return True
        if distance < _CLOSING_LINES and compiled(_SUCCESS).search(clue.line.text):
            return False
    return False


def _fingerprint(clues: Sequence[Clue], blamed: Culprit, complete: bool) -> str:
    """Covers every clear error, so that a new one cannot hide behind one that the base has."""
    if blamed.clue and blamed.rule.cause == "infrastructure":
        return fingerprint([blamed.clue.line.text])
    if blamed.rule.knock_on or blamed.rule.category == "timeout" or not complete:
        return ""
    errors = [clue.line.text for clue in clues if clue.clear]
    errors += [b.line.text for a, b in pairwise(clues) if a.clear and a.line.text.endswith(":")]
    if blamed.rule.cause == "code" or not fingerprint(errors):
        return fingerprint(errors)
    # The errors may be noise that every run prints, so the step must also end in the same way.
    closing = [clue.line.text for clue in clues if clue.step == 0][-_CLOSING_LINES:]
    return fingerprint([*errors, *closing])


def _last_words(log: bytes, step: Step) -> tuple[str, ...]:
    lines = sample(log, max(step.start, step.end - _LAST_BYTES), step.end).lines
    return tuple(_shown(line.text) for line in lines[-1:])


def _shown(text: str) -> str:
    text = mask(text.encode(errors="replace").decode().expandtabs(4))
    text = text[max(0, len(text) - len(text.lstrip()) - 4) :]
    return text if len(text) <= _SHOWN_WIDTH else text[: _SHOWN_WIDTH - 1] + "…"


def _own_frame(log: bytes, crash: int, end: int) -> str | None:
    """Gives the line of the project's own code in the stack that is announced at `crash`."""
    lines = [line.text for line in islice(read_lines(log, crash, end), _STACK_LINES)]
    crashed = list(dropwhile(lambda line: "Current thread" not in line, lines))
    for line in crashed or lines:
        if (frame := _FRAME.search(line)) and not _NOT_OURS.search(frame[frame.lastgroup or 0]):
            return line
    return None
