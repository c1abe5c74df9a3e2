"""Whether two errors are the same, for tests, benchmarks, jobs and breakages alike."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

from bot.model.volatile import IN_A_LOG, IN_AN_ERROR
from bot.triage.failures import MEASURE_NAME, MEASURES, compared, parts_of, telling
from bot.triage.fingerprints import stable_line

# An error this many times the largest seen is another error, however alike the words.
_GROSSLY = 10
# `(?<![\w.])-?\d+`, which is found three times as fast when it begins with a set of characters.
_WHOLE_PART = r"[-\d](?<![\w.].)(?:(?<=\d)|\d)\d*"
_NUMBER = re.compile(rf"({_WHOLE_PART}(?:\.\d*)?(?:[eE][-+]?\d+)?)(?!\w)")
# Its length and its digits vary with random inputs, so only its largest value counts.
_DECIMALS = re.compile(rf"{_WHOLE_PART}\.[\de+-]*, *(?:-?\d+\.[\de+-]*, *){{2,}}-?\d[\d.e+-]*")
_MEASURE = re.compile(
    rf"(?i)(?=[ma])({MEASURES})"
    r"[a-z_ ]{0,30}[:= ]+(\d+(?:\.\d*)?(?:e[-+]?\d+)?|nan|inf)"
)
_EQUALITY = re.compile(r"==|!=|expected|want|equal|close|approx|is\b(?<!\wis)")

# A date, a checksum or a size is a passing detail, except where it is what a test compares.
_COMPARES = re.compile(
    r"(?i)assert|[=!]=\s|expect|\b(?:want|got|actual|received|which is)\b|equal|match|^[-+] "
)
_UNIT_OF_BYTES = re.compile(r"[kKMGT]i?B\b")
_BYTES = re.compile(r"(?=\d)\b(\d+(?:\.\d+)?) ?([kKMGT])i?B\b")
# A date with a time is a timing, and 9 to 12 digits after 0x are an address.
_VALUE = re.compile(
    r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?/\d\d?/\d{4})(?![\dT]|,? \d\d?:)|\d+ ?[kKMGT]i?B"
    r"|(?<!at )0x0*+(?:[0-9a-fA-F]{1,8}|[0-9a-fA-F]{13,})\b|(?=\d*[a-f])[0-9a-f]{7,}(?![\w-])"
)


class Error(NamedTuple):
    # With every number and passing detail taken out.
    words: str
    # Its numbers, with "" for a decimal, and then the dates, checksums and sizes that it compares.
    exact_values: tuple[str, ...]
    # How wrong the result was, by what is measured.
    sizes: tuple[tuple[str, float], ...]

    @property
    def says_nothing(self) -> bool:
        return not self.words


@lru_cache(4096)
def error_of(lines: str) -> Error:
    """Takes an error apart into what `same_error` compares."""
    # History holds the lines that earlier releases chose.
    written = [line for part in parts_of(lines) for line in compared(telling(part.lines))]
    stable, compared_values = _taken_apart(written)
    measured = _MEASURE.findall(stable) if MEASURE_NAME.search(stable.lower()) else ()
    sizes = {measure.lower(): _size(size) for measure, size in measured}
    listed = _NUMBER.findall(" ".join(_DECIMALS.findall(stable))) if "," in stable else []
    plain = stable = _DECIMALS.sub("#", stable) if listed else stable
    if "relative diff" in plain.lower():
        plain = "\n".join(line for line in plain.split("\n") if "relative diff" not in line.lower())
    plain = _MEASURE.sub("", plain) if sizes else plain
    pieces = _NUMBER.split(stable)
    numbers = pieces[1::2] if plain == stable else _NUMBER.findall(plain)
    if not sizes:
        sizes = _sizes_of(numbers, bool(_EQUALITY.search(plain.lower())))
        if listed:
            sizes["listed"] = max(abs(float(number)) for number in listed)
    if _UNIT_OF_BYTES.search(said := "\n".join(written)) and (size := _BYTES.search(said)):
        sizes["bytes"] = float(size[1]) * 1000 ** "KMGT".index(size[2].upper())
    words = " ".join("#".join(pieces[::2]).split())
    whole = [number if _is_whole(number) else "" for number in numbers]
    return Error(words, (*whole, *compared_values), tuple(sizes.items()))


def _taken_apart(lines: Sequence[str]) -> tuple[str, list[str]]:
    """Gives the lines without their passing details, and those of them that they compare."""
    values: list[str] = []

    def hidden(detail: re.Match[str]) -> str:
        line = detail.string
        if (value := _VALUE.match(line, detail.start())) and _COMPARES.search(line):
            values.append(value[0])
        return "#"

    return "\n".join([IN_AN_ERROR.sub(hidden, line) for line in lines]), values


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

    Each of its failures must have been seen. An exact value, and so the number of failures, may
    differ only where it differs among those that were seen.
    """
    if lines in seen:
        return True
    if seen and "»" not in "".join((lines, *seen)):
        return _is_among(lines, seen)
    parts, others = parts_of(lines), list(map(parts_of, seen))
    counts = {each[0].out_of for each in others} or {0}
    if parts[0].out_of > max(counts) * (1 if len(counts) == 1 else _GROSSLY):
        return False
    # A program's only failure may have been renamed.
    by_name = any(sum(bool(part.name) for part in each) > 1 for each in (parts, *others))
    known: defaultdict[str, list[str]] = defaultdict(list)
    for other in chain(*others):
        known[other.name if by_name else ""].append(other.lines)
    return all(_is_among(part.lines, known[part.name if by_name else ""]) for part in parts)


def _is_among(lines: str, seen: Sequence[str]) -> bool:
    error = error_of(lines)
    alike = [other for other in map(error_of, seen) if other.words == error.words]
    if not alike:
        return False
    for value, *others in zip(error.exact_values, *(o.exact_values for o in alike), strict=False):
        if value and others[0] not in (value, "") and len(set(others)) == 1:
            return False
    largest: dict[str, float] = {}
    for other in alike:
        for measure, size in other.sizes:
            largest[measure] = max(size, largest.get(measure, 0))
    return not any(
        size > (most := largest.get(measure, 0)) and size >= _GROSSLY * most
        for measure, size in error.sizes
    )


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

        return IN_A_LOG.sub(kept, line.strip())

    return {stable_line(line): with_sizes(line) for line in excerpt}


def _size(number: str) -> float:
    return math.inf if number.lower() == "nan" else float(number)
