"""What an error says: whether it is the same as another, and whether a machine is at fault.

`same_error` decides for tests, benchmarks, jobs and breakages alike. A fingerprint is coarser, and
only finds the failures that are worth comparing.
"""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from bot.model.masking import shortened
from bot.model.text import colour_codes
from bot.model.volatile import IN_A_LOG, IN_AN_ERROR
from bot.triage.lines import clean
from bot.triage.rules import causes

# An error this many times the largest seen is another error, however alike the words.
_GROSSLY = 100
_READ_LINES = 60
_KEPT_LINES = 12
_COMPARED_LINES = 5
_LONGEST_LINE = 400
_SAYS_NOTHING = re.compile(r"(failed|failure|error|test failed|collection failure|)\W*", re.I)
# Some writers' messages tell only where a test failed, and leave the error to the text.
_ONLY_A_PLACE = re.compile(
    r"collection failure|thread '.*' (\(\d+\) )?panicked at \S+|\S+\.[cm]?[jt]sx?:\d+:\d+ .*"
)
_GO_STACKS = re.compile(r"\n\s*goroutine \d+ ")
_COLOUR = re.compile(colour_codes("#x1B"))
_FRAME = re.compile(
    r'at \S.*(\)|:\d+)$|File ".*", line \d|Traceback \('
    r"|=== (RUN|CONT|PAUSE|NAME)|--- FAIL|\.\.\. \d+ more$|(> *)?\d+ \||[\W_]*$"
)
_DETAILS = re.compile(IN_AN_ERROR)
# Its length and its digits vary with random inputs, so only its largest value counts.
_DECIMALS = re.compile(r"(?<![\w.])(?:-?\d+\.[\de+-]*, *){3,}-?\d[\d.e+-]*")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?(?!\w)")
_MEASURE = re.compile(
    r"(?i)(mismatch|abs(?:olute)?[ _](?:diff|err)|max(?:imum)?[ _](?:diff|err))[a-z_ ]{0,30}[:= ]+"
    r"(\d+(?:\.\d*)?(?:e[-+]?\d+)?|nan|inf)"
)
_EQUALITY = re.compile(r"(?i)[=!]=|expected|want|equal|close|approx|\bis\b")

# A date, a checksum or a size is a passing detail, except where it is what a test compares.
_COMPARES = re.compile(
    r"(?i)assert|[=!]=\s|expect|\b(?:want|got|actual|received|which is)\b|equal|match|^[-+] "
)
_BYTES = re.compile(r"\b(\d+(?:\.\d+)?) ?([kKMGT])i?B\b")
# A date with a time is a timing, and 9 to 12 digits after 0x are an address.
_VALUE = re.compile(
    r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/\d{4})(?![\dT]|,? \d\d?:)|\d+ ?[kKMGT]i?B"
    r"|(?<!at )0x0*+(?:[0-9a-fA-F]{1,8}|[0-9a-fA-F]{13,})\b|(?=\d*[a-f])[0-9a-f]{7,}(?![\w-])"
)

_MESSAGE_LINES = 3
_FEWEST_WORDS = 2
_VARYING = re.compile(IN_A_LOG)
# A message made of these alone says that something failed, and nothing of what.
_EMPTY_TALK = """
    a an the and or of in on at to for with was were is has have had been not no did does due
    error errors err fail fails failed failure failures failing fatal exception exceptions
    exit exited exiting code status returned return non zero nonzero process processes command
    completed finished script step job jobs build builds test tests testing suite suites run ran
    passed skipped total warning warnings some one more there unknown unexpected occurred
    assert assertion assertionerror runtimeerror true false none null expected got but actual
    make ninja npm stopped subcommand all see log logs above below details output check checks
    operation canceled cancelled aborted terminated killed signal timeout timed out after action
    something went wrong traceback most recent call last found previous child root
    segmentation fault core dumped sigsegv sigabrt sigkill sigterm received bin bash sh usr
"""
_EMPTY_WORDS = frozenset(_EMPTY_TALK.split())
_WORD = re.compile(r"[^\W\d]\w+")

_OF_THE_HOST = ("disk", "gpu host", "no gpu")
_OF_THE_NETWORK = re.compile(
    r"too many requests|rate.?limit|name or service not known|name ?resolution|getaddrinfo"
    r"|could not resolve|no such host|unknownhost|\bENOTFOUND\b|\bEAI_AGAIN\b|failed to download"
    r"|\b(403|429|50[0234]) (client|server) error|http ?error:? (403|429|50[0234])"
    r"|max retries exceeded with url|urlopen error",
    re.IGNORECASE,
)
_ON_THIS_MACHINE = re.compile(r"localhost|127\.0\.0\.1|\[::1\]|mock", re.IGNORECASE)
# An assertion may quote any error that it expected, or did not.
_ASSERTION = re.compile(
    r"assert|\bexpect(ed|s)?\b|\bwant\b|did not raise|does not match|Error Trace", re.IGNORECASE
)
_OWN_LINES = 3


Fault = Literal["host", "network"]


@dataclass(frozen=True)
class Error:
    # With every number and passing detail taken out.
    words: str
    # Its numbers, with "" for a decimal, and then the dates, checksums and sizes that it compares.
    exact_values: tuple[str, ...]
    # How wrong the result was, by what is measured.
    sizes: tuple[tuple[str, float], ...]

    @property
    def says_nothing(self) -> bool:
        return bool(_SAYS_NOTHING.fullmatch(self.words))


def error_lines(message: str | None, text: str | None) -> str:
    """Gives the part of a failure that tells which error it is. History keeps only this."""
    lines = _telling(message or "")
    if not error_fingerprint(message or "") or _ONLY_A_PLACE.fullmatch(message or ""):
        marked = re.findall(r"^[E>] +(.+)", text or "", re.MULTILINE)
        more = _telling("\n".join(marked) or _last_exception(text or ""))
        lines = [line for line in lines if not (more and _SAYS_NOTHING.fullmatch(line))] + more
    lines = list(dict.fromkeys(lines))
    return "\n".join(lines[:-1][: _KEPT_LINES - 1] + lines[-1:])


@lru_cache(4096)
def error_of(lines: str) -> Error:
    """Takes an error apart into what `same_error` compares."""
    stable = [_DETAILS.sub("#", line) for line in lines.splitlines()]
    written = _compared(lines.splitlines())
    sizes = {f[1].lower(): _size(f[2]) for line in stable for f in _MEASURE.finditer(line)}
    compared = _compared(stable)
    listed = _NUMBER.findall(" ".join(_DECIMALS.findall("\n".join(compared))))
    compared = [_DECIMALS.sub("#", line) for line in compared]
    plain = "\n".join(line for line in compared if not re.search(r"(?i)relative diff", line))
    plain = _MEASURE.sub("", plain)
    numbers = _NUMBER.findall(plain)
    if not sizes:
        sizes = _sizes_of(numbers, bool(_EQUALITY.search(plain)))
        if listed:
            sizes["listed"] = max(abs(float(number)) for number in listed)
    if size := _BYTES.search("\n".join(written)):
        sizes["bytes"] = float(size[1]) * 1000 ** "KMGT".index(size[2].upper())
    words = " ".join(_NUMBER.sub("#", "\n".join(compared)).split())
    whole = tuple(number if _is_whole(number) else "" for number in numbers)
    return Error(words, (*whole, *_values_compared(written)), tuple(sizes.items()))


def _compared(lines: Sequence[str]) -> list[str]:
    """Gives the lines to compare. After a test's log or some output, the error is the last."""
    later = lines[_COMPARED_LINES:]
    differences = [line for line in later[:-1] if line.startswith(("+ ", "- "))]
    return [*lines[:_COMPARED_LINES], *differences, *later[-1:]]


def _values_compared(lines: Sequence[str]) -> list[str]:
    return [
        value[0]
        for line in filter(_COMPARES.search, lines)
        for detail in _DETAILS.finditer(line)
        if (value := _VALUE.match(line, detail.start()))
    ]


def _sizes_of(numbers: Sequence[str], is_equality: bool) -> dict[str, float]:
    """Gives the sizes of an error that names no measure. Any of its numbers may be the result."""
    values = [float(number) for number in numbers]
    if not is_equality or len(values) < 2:
        decimals = [abs(float(number)) for number in numbers if not _is_whole(number)]
        largest = {"value": max(map(abs, values))} if values else {}
        return largest | ({"decimal": max(decimals)} if decimals else {})
    return {f"value {place}": abs(a - b) for place, (a, b) in enumerate(pairwise(values))}


def _is_whole(number: str) -> bool:
    return number.lstrip("-").isdecimal()


def same_error(lines: str, *seen: str) -> bool:
    """Tells whether an error is the one that was seen before. Each is as `error_lines` gives it.

    An exact value may differ only where it differs among those that were seen.
    """
    if lines in seen:
        return True
    error = error_of(lines)
    alike = [other for other in map(error_of, seen) if other.words == error.words]
    if not alike:
        return False
    for value, *others in zip(error.exact_values, *(o.exact_values for o in alike), strict=False):
        if value and len(set(others)) == 1 and others[0] not in (value, ""):
            return False
    for measure, size in error.sizes:
        largest = max(dict(other.sizes).get(measure, 0) for other in alike)
        if size > largest and size >= _GROSSLY * largest:
            return False
    return True


def same_errors(errors: Mapping[str, str], seen: Mapping[str, str]) -> bool:
    """Tells whether a failure that holds several errors, by name, is the one that was seen.

    A name that only one side has does not count, since two excerpts of one log may differ.
    """
    return all(same_error(errors[name], seen[name]) for name in errors.keys() & seen.keys())


def log_errors(excerpt: Iterable[str]) -> dict[str, str]:
    """Gives the lines of a job's log as `same_errors` takes them.

    A log is full of counters and commit ids. So of all that a fingerprint sets aside, only what
    may tell the size of an error is kept.
    """

    def with_sizes(line: str) -> str:
        measures = {found.start(2) for found in _MEASURE.finditer(line)}

        def kept(found: re.Match[str]) -> str:
            is_size = _NUMBER.fullmatch(found[0]) or _BYTES.fullmatch(found[0])
            return found[0] if is_size or found.start() in measures else "#"

        return _VARYING.sub(kept, line.strip())

    return {_stable(line): with_sizes(line) for line in excerpt}


def _telling(text: str) -> list[str]:
    whole = _GO_STACKS.split(text, maxsplit=1)[0].splitlines()
    ends = whole[:_READ_LINES] + whole[_READ_LINES:][-_READ_LINES:]
    lines = (shortened(_COLOUR.sub("", line).strip(), _LONGEST_LINE) for line in ends)
    return [line for line in lines if not _FRAME.match(line)]


def _last_exception(text: str) -> str:
    """Gives the text from its error on. Python's tracebacks end with it, and others begin so."""
    if not text.startswith("Traceback"):
        return text
    return re.split(r"\n  File .*(?:\n    .*)*", text)[-1]


def _size(number: str) -> float:
    return math.inf if number.lower() == "nan" else float(number)


def error_fingerprint(message: str) -> str:
    """Gives a message's fingerprint, which is empty if the message could be about anything."""
    lines = message[:20_000].encode(errors="replace").splitlines()
    texts = [text for line in lines[:50] if (text := clean(line).text)]
    if texts and texts[0].startswith("Traceback"):
        texts = [clean(line).text for line in message[-5000:].encode(errors="replace").splitlines()]
        texts = [text for text in texts[1:] if text[:1].strip()][-_MESSAGE_LINES:]
    return fingerprint(texts[:_MESSAGE_LINES])


def fingerprint(lines: Iterable[str]) -> str:
    """Gives a digest of the lines. Order and repeats do not count, since tests run in parallel."""
    stable = sorted({_stable(line) for line in set(lines)})
    if not any(map(_is_specific, stable)):
        return ""
    return _digest(stable)


def joint_fingerprint(fingerprints: Iterable[str]) -> str:
    """Gives one fingerprint for several. It is only as specific as the vaguest of them."""
    distinct = sorted(set(fingerprints))
    if len(distinct) > 1 and all(distinct):
        return _digest(distinct)
    return distinct[0] if distinct else ""


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]


def _stable(line: str) -> str:
    return " ".join(_VARYING.sub("#", line.strip()[:_LONGEST_LINE]).split())


def _is_specific(line: str) -> bool:
    words = set(_WORD.findall(line.lower())) - _EMPTY_WORDS
    return len(words) >= _FEWEST_WORDS or any("_" in word or len(word) >= 9 for word in words)


def fault_in(error: str, kind: str | None = None, framework: str | None = None) -> Fault | None:
    """Tells whether the machine or the network failed. `kind` is the exception's type, if known."""
    lines = error.splitlines()
    if any(map(_ASSERTION.search, [kind or "", *lines[:_OWN_LINES]])):
        return None
    own = lines[:_OWN_LINES]
    # A Go test's own error follows its log. CTest gives only output, where it may be on any line.
    if framework in ("go", "ctest") and not _ASSERTION.search(error):
        own = lines if framework == "ctest" else own + lines[-1:]
    categories = {rule.category for line in own for rule in causes().matching(line)}
    if not categories.isdisjoint(_OF_THE_HOST):
        return "host"
    return "network" if any(map(names_a_server_fault, own)) else None


def names_a_server_fault(line: str) -> bool:
    """Tells whether it is a rate limit, a name look-up or a refused download, which excuse none."""
    doubtful = _ASSERTION.search(line) or _ON_THIS_MACHINE.search(line)
    return bool(_OF_THE_NETWORK.search(line)) and not doubtful
