"""Whether two failures of a test are the same one."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from bot.model.masking import shortened
from bot.triage import error_fingerprint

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
_COLOUR = re.compile(r"(?:\x1b|#x1B)\[[\d;]*m")
_FRAME = re.compile(
    r'at \S.*(\)|:\d+)$|File ".*", line \d|Traceback \('
    r"|=== (RUN|CONT|PAUSE|NAME)|--- FAIL|\.\.\. \d+ more$|(> *)?\d+ \||[\W_]*$"
)
_DETAILS = re.compile(
    r"""
    # A path has a root or a suffix, which tells it from a value such as text/html.
      (?<![\w.~@+/\\-])
      (?: (?:[A-Za-z]:|~|\.\.?)? (?:[/\\]+[\w.@+-]+)+
        | [\w.@+-]+ (?:[/\\]+[\w.@+-]+)+ \.[A-Za-z]\w{0,7}\b(?![/\\]) )
      (?: :\d+ | \(\d+(?:,\d+)?\) )*
    | \b[\w-]+\.(?:[ch](?:pp|c|u)?|cs|tsx?)\(\d+(?:,\d+)?\) | \ \+0x[0-9a-f]+\b
    | \b[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}
    | \b[IWEF]\d{4}\ [\d:.]+\ +\d+ | \b\d{4}/\d\d/\d\d | \b\d\d?/\d\d?/\d{4}
    | \b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ (?:[A-Z][a-z]{2}\ +\d\d?|\d\d?\ [A-Z][a-z]{2})\b
    | \b(?:\d+[hm]){1,2}\d+(?:\.\d+)?s\b
    | (?:(?<=[\]\ ])|::1):\d{4,5}\b | (?:\d+(?:\.\d+){3}|localhost|::1)',\ \d+
    | \(node:\d+\) | \(\d+\)(?=\ panicked) | (?:\bid='|\bstarted\ (?:daemon\ )?)\d{9,}
    | \b[\w-]+\.[A-Za-z]{1,5}(?::\d+)+ | \btmp[a-z0-9_]{6,}
    | \b0x[0-9a-fA-F]{6,}\b | @[0-9a-f]{4,16}\b | \b[0-9a-f]{8}-[0-9a-f.-]{4,}
    | (?<![A-Za-z0-9.])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}(?![A-Za-z0-9-])
    | \d{4}-\d\d-\d\d(?:[T\ ][\d:.,]+Z?)? | \b\d\d?:\d\d:\d\d(?:[.,]\d+)?
    | \b1\d{9}(?:\d{3})*(?:\.\d+)?\b
    | \b\d+(?:\.\d+)?\ ?(?:[mnµu]?s|secs?|(?:milli|micro|nano)?seconds?
      |millis|min|minutes?|[kKMGT]i?B)\b
    | \b\d+(?:\.\d+){3}(?::\d+)? | (?<=localhost):\d+ | \bgw\d+ | \bcuda:\d+ | ==\d+==
    | (?i:\b(?:line|pid|process|port|rank|attempt|worker|thread|goroutine|seed(?:ed\ to)?
      |gpu|device)[\ =:\#'"-]*\d+)
    | \bat\ index\ (?:\([\d,\ ]*\)|\d+) | \(\d+(?:\.\d+)?%\)
    """,
    re.VERBOSE,
)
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
    """The part of a failure that tells which error it is. History keeps only this."""
    lines = _telling(message or "")
    if not error_fingerprint(message or "") or _ONLY_A_PLACE.fullmatch(message or ""):
        marked = re.findall(r"^[E>] +(.+)", text or "", re.MULTILINE)
        more = _telling("\n".join(marked) or _last_exception(text or ""))
        lines = [line for line in lines if not (more and _SAYS_NOTHING.fullmatch(line))] + more
    lines = list(dict.fromkeys(lines))
    return "\n".join(lines[:-1][: _KEPT_LINES - 1] + lines[-1:])


def error_of(lines: str) -> Error:
    steady = [_DETAILS.sub("#", line) for line in lines.splitlines()]
    written = _compared(lines.splitlines())
    sizes = {f[1].lower(): _size(f[2]) for line in steady for f in _MEASURE.finditer(line)}
    compared = _compared(steady)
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
    """After a test's log or a command's output, the error is the last line."""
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
    """Any of the numbers may be the result, so a batch's number or a size must not hide it."""
    values = [float(number) for number in numbers]
    if not is_equality or len(values) < 2:
        decimals = [abs(float(number)) for number in numbers if not _is_whole(number)]
        largest = {"value": max(map(abs, values))} if values else {}
        return largest | ({"decimal": max(decimals)} if decimals else {})
    return {f"value {place}": abs(a - b) for place, (a, b) in enumerate(pairwise(values))}


def _is_whole(number: str) -> bool:
    return number.lstrip("-").isdecimal()


def is_among(error: Error, seen: Sequence[Error]) -> bool:
    """An exact value may differ only where it differs among those that were seen."""
    alike = [other for other in seen if other.words == error.words]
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


def same_error(lines: str, other: str) -> bool:
    return lines == other or is_among(error_of(lines), [error_of(other)])


def _telling(text: str) -> list[str]:
    whole = _GO_STACKS.split(text, maxsplit=1)[0].splitlines()
    ends = whole[:_READ_LINES] + whole[_READ_LINES:][-_READ_LINES:]
    lines = (shortened(_COLOUR.sub("", line).strip(), _LONGEST_LINE) for line in ends)
    return [line for line in lines if not _FRAME.match(line)]


def _last_exception(text: str) -> str:
    """Python's own tracebacks end with the error, where all others begin with it."""
    if not text.startswith("Traceback"):
        return text
    return re.split(r"\n  File .*(?:\n    .*)*", text)[-1]


def _size(number: str) -> float:
    return math.inf if number.lower() == "nan" else float(number)
