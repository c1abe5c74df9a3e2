"""What to say of a file that no reader took: it may hold unread results, or none that are new."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl
import re2

from bot.formats.benchmarks import custom
from bot.formats.fields import BrokenJsonError
from bot.formats.file_results import UNKNOWN, FileResults
from bot.formats.source import JSON_SUFFIXES, TABLE_SUFFIXES, Source
from bot.model.notices import NOT_UNDERSTOOD, Gap, Note
from bot.model.results import Contents
from bot.model.tests import ever_failed

# Raise it with any change here or in unsupported.toml, so that stored artifacts are read again.
VERSION = 5
_GLANCED_BYTES = 1_000_000
# These have the same words in them, and are no results of this run.
_OTHER_KEYS = re.compile(
    r'"(?:traceEvents|statementMap|covered_lines|lockfileVersion|devDependencies|bomFormat'
    r'|spdxVersion|compilerOptions|sourcesContent|openapi)"|sarif|json-schema\.org'
    # What paritybot itself writes.
    r'|\A\{\s*"version": 1,\s*"(?:verdict|tests)"|test_file.{0,40}test_(?:class|name)'
)
_OTHER_ROOTS = (
    *("coverage", "CoverageSession", "CoverageDSPriv", "checkstyle", "failsafe-summary"),
    *("project", "Project", "doc", "doxygen", "svg", "html", "schema", "stylesheet"),
)
_FAILURE = (
    r"""(?i)(?:status|outcome|result|state|verdict|event|code)["']?\s*[:=>]\s*["']?fail"""
    r'|"(?:numFailed\w+|failures|failed)"\s*:\s*[1-9]|<(?:failure|FailedTest)[\s>]'
    r'|(?:passed|success)"?\s*[:=]\s*"?false|[,;\t]\s*"?fail(?:ed)?"?\s*(?:[,;\t\r\n]|$)'
)
_NOT_RESULTS = re.compile(r"(?i)(?:^|/)(?:\.[^/]*$|node_modules/|\.pytest_cache/)|coverage")
_LOG = re.compile(r"(?i)\.log(?:\.\d+)?$")
_NAMED_AS_A_LOG = re.compile(r"(?i)(?:^|[\W_])(?:logs?|stderr|console|build|install)(?:[\W_]|$)")
_STARTS_AS_A_LOG = re.compile(r"##\[|travis_|(?m:^\W{0,2}\d{4}-\d\d-\d\d[T ]\d\d:\d\d)")
_NAMED_AS_RESULTS = re.compile(r"(?i)bench|perf|result")
# A log that is not named as results must have them this near its start.
_START_OF_A_LOG = 2000
_WORD = re.compile(rb"[A-Za-z][\w./-]{2,200}")
_LABEL = re.compile(rb"(?m)^[A-Za-z][\w ()]{2,40}:")
_PRINTED_FAILURE = r"\bFAIL(?:ED)?\b|\*\*\*Failed"


@dataclass(frozen=True)
class _Kind:
    """An entry of unsupported.toml, which explains the fields."""

    what: str
    shape: str
    signs: list[str]
    advice: str
    names: str | None = None
    of_tests: bool = True
    by_looks: bool = False
    in_logs: bool = True


@dataclass(frozen=True)
class UnsupportedFile:
    """A file that looks like results, until those of its artifact show whether it adds any."""

    file: str
    kind: _Kind
    names: frozenset[str]
    shows_failure: bool


def as_unsupported(source: Source) -> UnsupportedFile | None:
    shape = _shape(source)
    if not shape or _NOT_RESULTS.search(source.name):
        return None
    if source.xml_root in _OTHER_ROOTS or _OTHER_KEYS.search(source.head, 0, 2000):
        return None
    name = source.name.rpartition("/")[2]
    if _LOG.search(name) and shape != "text":
        return None
    is_log = shape == "text" and _is_log(name, source.head)
    is_ordinary = is_log and not _NAMED_AS_RESULTS.search(name)
    whole = source.log if shape == "text" else source.data
    data = whole[: _START_OF_A_LOG if is_ordinary else _GLANCED_BYTES]
    # The file's name counts as part of its first line, or for text as a line before it.
    named = name.encode(errors="replace") + (b"\n" if shape == "text" else b" ") + data
    for one in _kinds():
        if one.shape != shape or (is_log and one.of_tests) or (is_ordinary and not one.in_logs):
            continue
        if all(_compiled(sign).search(named) for sign in one.signs):
            failure = _compiled(_PRINTED_FAILURE if one.by_looks else _FAILURE).search(whole)
            return UnsupportedFile(
                source.name, one, _names(one, whole[:_GLANCED_BYTES]), bool(failure)
            )
    return None


def _is_log(name: str, head: str) -> bool:
    is_named = _LOG.search(name) or _NAMED_AS_A_LOG.search(name)
    return bool(is_named or len(_STARTS_AS_A_LOG.findall(head, 0, 5000)) > 1)


def _names(kind: _Kind, data: bytes) -> frozenset[str]:
    if kind.by_looks:
        found = [*_WORD.findall(data), *_LABEL.findall(data)]
    else:
        found = _compiled(kind.names).findall(data) if kind.names else []
    return frozenset(name.decode(errors="replace") for name in set(found) if name)


def with_unsupported(contents: Contents, unsupported: Sequence[UnsupportedFile]) -> Contents:
    """Gives the contents with a gap for each file, unless another file gave its results."""
    cases, gaps, notes = contents.cases, list(contents.gaps), list(contents.notes)
    tests = spellings([*cases["name"].unique(), *cases["class"].drop_nulls().unique()])
    benchmarks = spellings({row.name for row in contents.measurements})
    went_wrong = ever_failed() | (pl.col("status") == "xfailed")
    has_failure = cases.select(went_wrong.any()).item()
    exported = {_export_of(row.source) for row in contents.measurements} - {None}
    stems = {
        _stem(file) for file in {*contents.reports, *(m.source for m in contents.measurements)}
    }
    # Such as `mean_ttft_ms`. A plain word could stand in any text.
    metrics = {m for m in {row.metric for row in contents.measurements} if "_" in m}
    for one in unsupported:
        known = tests if one.kind.of_tests else benchmarks
        shared = sum(not known.isdisjoint(spellings([name])) for name in one.names)
        is_told = one.kind.names is None or 2 * shared > len(one.names)
        # The same names with another verdict are another run.
        is_worse = one.kind.of_tests and one.shows_failure and not has_failure
        if one.kind.by_looks:
            # It is most likely what the tool printed while it wrote the file that was read.
            is_told = bool(shared) or _stem(one.file) in stems
            if one.kind.of_tests:
                is_told, is_worse = is_told or (bool(cases.height) and not is_worse), False
            else:
                is_told = is_told or not spellings(metrics).isdisjoint(spellings(one.names))
        if (is_told and not is_worse) or _export_of(one.file) in exported:
            notes.append(Note(one.file, "not read, but its results were read from another file"))
            continue
        message = (
            f"looks like {one.kind.what}, which paritybot does not read: {one.kind.advice}. "
            "To leave it out, add its name to this suite's `exclude_files`"
        )
        # A group of its own keeps a file of benchmarks from standing for tests that are absent.
        group = None if one.kind.of_tests else one.file.rpartition("/")[2]
        gaps.append(Gap(one.file, message, group=group, about=NOT_UNDERSTOOD))
    return replace(contents, gaps=gaps, notes=notes)


def _stem(file: str) -> str:
    return file.rpartition(".")[0] or file


def _export_of(file: str) -> str | None:
    # BenchmarkDotNet's exports of one run start alike, and its tables may use other titles.
    found = re.fullmatch(r"(.+)-(?:report|measurements)(?:-\w+){0,2}\.\w+", file[-300:])
    return found[1] if found else None


def _shape(source: Source) -> str | None:
    if source.xml_root and (source.is_xml or source.is_plain_text):
        return "xml"
    if source.may_be_json:
        return "json"
    if not source.is_plain_text:
        return None
    return "table" if source.suffix in TABLE_SUFFIXES else "text"


@cache
def _kinds() -> list[_Kind]:
    text = files("bot.formats").joinpath("unsupported.toml").read_text(encoding="utf-8")
    return [_Kind(**entry) for entry in tomllib.loads(text)["kind"]]


@cache
def _compiled(pattern: str) -> Any:
    return re2.compile(pattern.encode())


def spellings(names: Iterable[str]) -> set[str]:
    """Gives each name whole, and its last part, without what tools write in different ways."""
    found = set()
    for name in names:
        last = re.split(r"::| \u203a | > |[#.]", re.split(r"[\[(]", name, maxsplit=1)[0])[-1]
        found |= {re.sub(r"[\W_]", "", part).lower() for part in (name, last)}
    return found - {""}


def explain_unread(source: Source, results: FileResults) -> None:
    """Adds the gap or the note for a file that no reader took."""
    json = source.json if source.is_small_json else None
    if source.is_empty and source.suffix in (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".tap"):
        results.format = "empty"
        results.gap("the file is empty")
    elif source.is_empty:
        results.note("the file is empty")
    elif isinstance(json, BrokenJsonError) and source.suffix in JSON_SUFFIXES:
        (results.gap if json.is_too_short else results.note)(str(json))
    elif isinstance(json, list) and not source.records and "bench" in source.name.lower():
        results.gap("the file holds no benchmarks")
    elif source.suffix not in TABLE_SUFFIXES or not source.is_plain_text:
        results.note(UNKNOWN)
    elif len(source.head.splitlines()) == 1 and source.head[-1] not in "\r\n":
        results.gap("line 1: the file is cut off in its first line")
    else:
        custom.explain_mismatch(source, results)
