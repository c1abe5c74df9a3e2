"""What a test's failure says, without what its runner wraps around every error.

The error is in the message, or else in the text, or else in the captured output. One test may hold
several failures: subtests, a whole binary under CTest, or a script of checks.
"""

import re
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import cache, lru_cache
from itertools import filterfalse, pairwise, takewhile
from typing import NamedTuple

from bot.formats.records import CAPTURED, split_failures
from bot.formats.tests.console import printed_tests
from bot.formats.tests.runners import failed_test_in, runners
from bot.model.masking import shortened, without_private_keys
from bot.model.text import uncoloured
from bot.triage.fingerprints import is_specific
from bot.triage.rules import Matcher, Signal, cause_rules, signal_rules

_FIRST_LINES = 5
_MOST_LINES = 30
_LINES_AFTER = 4
_LONGEST_LINE = 400
_LONGEST_SHOWN = 1000
_LEAST_WEIGHT, _CLEAR = 3, 7
_HEADING = re.compile(r"^» (?:\d+ of (\d{1,9})|(.+))$\n?", re.MULTILINE)
# Lines that every failure of some runner has, whatever went wrong.
_BOILERPLATE = re.compile(
    r"(?i:(?:test |collection )?(?:fail(?:ed|ures?)?|error)|(?:test )?(?:suite )?failed to run)\W*$"
    r"|(?:\w+\.)*Assertion(?:Failed)?Error:?$|[\W_]*$|An error occurred executing this test"
    # An exit status, unless it is a line of a diff.
    r"|(?i:(?![-+]  )\W*(?:error: )?(?:(?:the|test|command|process|child|failed|exit(?:ed)?"
    r"|return(?:ed)?|with|non-zero|error) )*(?:code|status)[: =]+-?\d+\W*$)"
    # A place in the source, and the source itself.
    r"|(?:\S+:\d+|unknown file)(?::\d+)?(?:: Failure| in \w+|: in \S+|: FAILED:|:)?$|(?:> *)?\d+ \|"
    r'|at \S.*(?:\)|:\d+)$|File ".*", line \d|Traceback \(|\.\.\. \d+ more$|\u276f \S.*:\d+$'
    r"|thread '.*' (?:\(\d+\) )?panicked at \S+$|note: run with `RUST_BACKTRACE"
    r"|\S+\.[cm]?[jt]sx?:\d+:\d+ |<stdin>:\d+:\d+: note: "
    # Go, GoogleTest, Catch2, doctest and Rust.
    r"|=== (?:RUN|CONT|PAUSE|NAME)|--- (?:FAIL|PASS|SKIP)|\[(?:[=-]+| +[A-Z]+ +)\]|Running main\(\)"
    r"|Note: Google Test|\d+ FAILED TESTS?$|(?:test cases|assertions): +\d"
    r"|\[doctest\] |running \d+ tests?$|test result: "
    # Bazel, and CTest and ourselves where output was cut short.
    r"|Generated test\.log|exec \$\{PAGER|Executing tests from //|\[[\d,]+ characters left out\]"
    r"|\[This part of the test output was removed"
)
_is_boilerplate = lru_cache(256)(_BOILERPLATE.match)
# lit repeats each command, marks what it printed, and ends with FileCheck's whole input.
_AROUND_LIT = re.compile(
    r"^Script:\n--\n(?:.*\n)*?--$|^# RUN: at line \d+\n.*|^# \| ?|^(?:Command Output \(|RUN: at |"
    r"[+$] |# (?:executed command|\.---|note: command had no|command (?:stderr|output):)).*",
    re.MULTILINE,
)
_FILECHECK_INPUT = re.compile(r"^Input file: .*\n(?:(?!Input file: ).*\n)*?>{6}$", re.MULTILINE)
_CAUSED_BY = re.compile(r"^Caused by: .*", re.MULTILINE)
_GO_STACKS = re.compile(r"\n\s*goroutine \d+ ")
# A message of this kind says how a program ended, and its output says why.
_ENDING = re.compile(r"(?i)abort|signal|segfault|crash|exception|regular expression|exit")
_TIMED_OUT = re.compile(r"(?i)time[d ]*out")
# What an error calls its size.
MEASURES = r"mismatch|abs(?:olute)?[ _](?:diff|err)|max(?:imum)?[ _](?:diff|err)"
# For lower case, which is searched several times as fast.
MEASURE_NAME = re.compile(MEASURES)
_COMPARISON = Signal(
    "comparison",
    [
        r"(?i)^((expected|value of)\b|[-+] |(require|check)[\pL\d_]*\()",
        rf"(?i)\bwant\b|\bassert|{MEASURES}",
    ],
    weight=5,
)
# A test's own log lines have these shapes too.
_WEIGHTLESS = ("finding at a place", "failure summary")
_MARKED = re.compile(r"\n[E>] +(.+)")
_PLACE = re.compile(r"^\S+:\d+: ")
# The folders above a file's own, where a line begins with a place.
_FOLDERS = re.compile(r"^(?:[^\s/]*/)+(?=[^\s/]+/[^\s/]+:\d)")
_DETAIL = re.compile(
    r"(?i)\W*(?:expected|received|actual|desired|got|left|right|which is|values|caused by"
    r"|check[\w-]*) ?:"
)


class Part(NamedTuple):
    """One of the failures that a test holds."""

    name: str
    lines: str
    # How many failures without a name the test has.
    out_of: int = 1


@lru_cache(256)
def error_lines(message: str | None, text: str | None) -> str:
    """Gives the lines that tell which error it is, if any do. History keeps only these."""
    # A line of a key cannot be told for one once it is picked from the others.
    message, text = without_private_keys(message or ""), without_private_keys(text or "")
    own, _, output = text.partition(CAPTURED)
    count, failures = split_failures(message, own)
    if count > 1:
        errors = dict.fromkeys(_own_error(*failure) for failure in failures)
        return "\n".join(f"» {n} of {count}\n{lines}" for n, lines in enumerate(errors, 1))
    error = _own_error(message, own)
    if not output:
        return error
    timed_out = _TIMED_OUT.search(error)
    if is_specific(error.splitlines()) and not (timed_out or _ENDING.search(error)):
        return error
    named, rest = _named_failures(output)
    # Where a time-out cut the output short is a matter of chance.
    unnamed = "\n".join(filter(None, ("" if timed_out else rest, error)))
    headed = (f"» {name}\n{named[name]}" for name in sorted(named))
    return "\n".join(filter(None, (unnamed, *headed)))


def only_the_error(message: str | None, text: str) -> str:
    """Gives a short text that has the same `error_lines`, or else the text itself."""
    lines = error_lines(message, text)
    # Several failures in one test are compared by more than these lines.
    for kept in () if "»" in lines else ("", f"{lines}\n"):
        short = f"{kept}[{len(text):,} characters left out]"
        if len(short) < len(text) and error_lines(message, short) == lines:
            return short
    return text


def parts_of(lines: str) -> list[Part]:
    """Takes what `error_lines` gave apart again."""
    if "»" not in lines:
        return [Part("", lines.strip())]
    first, *rest = _HEADING.split(lines)
    parts = [Part("", first.strip())] if first.strip() or not rest else []
    for count, name, own in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        parts.append(Part(name or "", own.strip(), int(count or 1)))
    return parts


def shown_error(message: str | None, text: str | None, name: str = "", unlike: str = "") -> str:
    """Gives the line that tells most, with those that complete it.

    `name` picks one of several failures. `unlike` is an error's lines, to tell this one from it.
    """
    is_lines = text is None and _HEADING.search(message or "")
    parts = parts_of(message or "" if is_lines else error_lines(message, text))
    part = max(parts, key=lambda p: (p.name == name != "", p.lines not in unlike, bool(p.name)))
    lines, others = part.lines.splitlines(), unlike.splitlines()
    if not lines:
        said = filter(None, (part.name, message, (text or "").partition(CAPTURED)[0]))
        return shortened(next(said, "").strip().partition("\n")[0], _LONGEST_SHOWN)
    new = [line for line in lines if line not in others] if others else []
    # A message may quote the traceback of another process.
    is_told = lines[0] in (message or "") and "\nTraceback (" not in (message or "")
    lead = 0 if is_told else _most_telling(lines)
    if not is_told:
        # Of several errors in some output, the one that the other side lacks tells most.
        known = {_PLACE.sub("", line) for line in others}
        starts = [at for at, line in enumerate(lines) if _weight(line) == _weight(lines[lead])]
        lead = next((at for at in starts if others and _is_new(lines[at:], known)), lead)
    shown = _passage(lines[lead:])
    if set(shown) <= set(others):
        shown += new[:_LINES_AFTER]
    which = name or (part.name if len(parts) > 1 else "")
    said_of = f"{which}: " if which else ""
    return shortened(said_of + _FOLDERS.sub("", " ".join(dict.fromkeys(shown))), _LONGEST_SHOWN)


def _passage(lines: Sequence[str]) -> list[str]:
    """Gives the first line, and those before the next error that complete it."""
    lead, *rest = lines
    limit = max(_weight(lead), _CLEAR)
    own = list(takewhile(lambda line: _DETAIL.match(line) or _weight(line) < limit, rest))
    goes_on = lead.endswith((":", "not found in input"))
    shown = [lead, *(own[:_LINES_AFTER] if goes_on else ())]
    for before, line in pairwise([lead, *own]):
        is_value = before.endswith(":") and (_DETAIL.match(before) or before == "with expansion:")
        shown += (
            [line] if is_value or _DETAIL.match(line) or MEASURE_NAME.search(line.lower()) else []
        )
    return shown


def _is_new(lines: Sequence[str], known: Set[str]) -> bool:
    return any(_PLACE.sub("", line) not in known for line in _passage(lines))


def says_nothing(lines: str) -> bool:
    """Tells whether an error's lines say only that something failed, or how it exited."""
    said = (line for part in parts_of(lines) for line in telling(part.lines))
    return all("returned non-zero exit status" in line for line in said)


def telling(text: str) -> list[str]:
    """Gives the lines of a text that are no boilerplate."""
    if "Command Output (" in text or text.startswith("Script:"):
        text = _FILECHECK_INPUT.sub("", _AROUND_LIT.sub("", text))
    if "goroutine " in text:
        text = _GO_STACKS.split(text, maxsplit=1)[0]
    lines = map(str.strip, uncoloured(text).splitlines())
    short = [s if len(s) <= _LONGEST_LINE else shortened(s, _LONGEST_LINE) for s in lines]
    return list(filterfalse(_is_boilerplate, short))


def compared(lines: Sequence[str]) -> list[str]:
    """Gives the first lines, the later ones that tell of an error, and the last."""
    lines = list(dict.fromkeys(lines))
    if len(lines) <= _FIRST_LINES:
        return lines
    later = _around_errors(lines[_FIRST_LINES:-1], _LINES_AFTER - 1)[
        : _MOST_LINES - _FIRST_LINES - 1
    ]
    return [*lines[:_FIRST_LINES], *later, *lines[_FIRST_LINES:][-1:]]


def _own_error(message: str, text: str) -> str:
    lines = telling(message)
    if text and not is_specific(lines):
        if marked := _MARKED.findall(f"\n{text}"):
            lines += telling("\n".join(marked))
        elif text.startswith("Traceback"):
            # A bare `assert` leaves only its source to go by.
            source, exception = re.split(r"\n  File .*((?:\n    .*)*)", f"\n\n  File \n{text}")[-2:]
            lines += telling(exception) or telling(source)
        else:
            lines += _found_in(telling(text), _FIRST_LINES)
    elif "Caused by: " in text:
        # The message of an exception that wraps another says nothing of the cause.
        lines += telling("\n".join(_CAUSED_BY.findall(text)[-1:]))
    return "\n".join(compared(lines))


def _named_failures(output: str) -> tuple[dict[str, str], str]:
    """Gives the errors of the failures that a program's output names, and the rest of its error."""
    lines = telling(output)
    if printed := printed_tests(output):
        named = {
            printed.name_of(at): _own_error(found.message or "", found.text or "")
            for at, found in printed.tests.outcomes.items()
            if found.fails
        }
        if named:
            own = {
                line
                for each in printed.tests.outcomes.values()
                for line in telling(each.text or "")
            }
            rest = [line for line in lines if line not in own and not failed_test_in(line)]
            return named, "\n".join(compared([line for line in rest if _weight(line) >= _CLEAR]))
    if headed := list(runners("headings").finditer(output)):
        return _under_headings(output, headed), ""
    names = {
        line: name for line in map(str.strip, output.splitlines()) if (name := failed_test_in(line))
    }
    # Several words after "FAIL" may be the error itself.
    said = {name: name if " " in name else line.replace(name, "") for line, name in names.items()}
    named = {name: "\n".join(telling(line)) for name, line in said.items()}
    rest = [line for line in lines if line not in names and line not in named]
    return named, "\n".join(compared(_found_in(rest, 0)))


def _under_headings(output: str, headings: Sequence[re.Match[str]]) -> dict[str, str]:
    said: defaultdict[str, list[str]] = defaultdict(list)
    ends = [*(heading.start() for heading in headings[1:]), len(output)]
    for heading, end in zip(headings, ends, strict=True):
        own = output[heading.end() : end]
        # An error that follows its heading on one line ends with that line.
        own = own.partition("\n")[0].strip() or own
        said[heading[heading.lastindex or 0]] += _found_in(telling(own), _FIRST_LINES)
    return {name: "\n".join(compared(lines)) for name, lines in said.items()}


def _found_in(lines: list[str], first: int) -> list[str]:
    """Gives the errors in some output, and its end. With none, what it ends on is the error."""
    if len(lines) <= first:
        return lines
    errors = _around_errors(lines, _LINES_AFTER)
    return [*errors, *lines[-1:]] if errors else lines[-_FIRST_LINES:]


def _around_errors(lines: Sequence[str], after: int) -> list[str]:
    errors = [at for at, line in enumerate(lines) if _weight(line) >= _LEAST_WEIGHT]
    kept = {at + more for at in errors for more in range(after + 1)}
    return [line for at, line in enumerate(lines) if at in kept and _weight(line) >= 0]


def _most_telling(lines: Sequence[str]) -> int:
    weights = [_weight(line) for line in lines]
    best = [at for at, weight in enumerate(weights) if weight == max(weights)]
    # An error follows a test's log, and the last of a chain of exceptions is the one that escaped.
    is_last = max(weights) < _LEAST_WEIGHT or re.match(r"[\w.]+(Error|Exception): ", lines[best[0]])
    return best[-1] if is_last else best[0]


@lru_cache(4096)
def _weight(line: str) -> float:
    """Tells how much a line reads as an error, as triage does for a line of a log."""
    if not (found := _signals().matching(line)):
        return 0
    caps = [signal.cap for signal in found if signal.cap is not None]
    return min([max(signal.weight for signal in found), *caps])


@cache
def _signals() -> Matcher[Signal]:
    of_logs = (replace(s, weight=0) if s.name in _WEIGHTLESS else s for s in signal_rules())
    causes = (Signal(r.category, r.patterns, r.unless, weight=_CLEAR) for r in cause_rules())
    return Matcher([*of_logs, *causes, _COMPARISON])
