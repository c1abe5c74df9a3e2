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
VERSION = 3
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
_NOT_RESULTS = re.compile(r"(?i)(?:^|/)(?:\.[^/]*$|node_modules/|\.pytest_cache/)|coverage|\.log$")


@dataclass(frozen=True)
class _Kind:
    """An entry of unsupported.toml, which explains the fields."""

    what: str
    shape: str
    signs: list[str]
    advice: str
    names: str | None = None
    of_tests: bool = True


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
    whole = source.log if shape == "text" else source.data
    data = whole[:_GLANCED_BYTES]
    # The file's name counts as part of its first line.
    named = source.name.rpartition("/")[2].encode(errors="replace") + b" " + data
    for one in _kinds():
        if one.shape == shape and all(_compiled(sign).search(named) for sign in one.signs):
            found = _compiled(one.names).findall(data) if one.names else ()
            names = frozenset(name.decode(errors="replace") for name in found if name)
            return UnsupportedFile(source.name, one, names, bool(_compiled(_FAILURE).search(whole)))
    return None


def with_unsupported(contents: Contents, unsupported: Sequence[UnsupportedFile]) -> Contents:
    """Gives the contents with a gap for each file, unless another file gave its results."""
    cases, gaps, notes = contents.cases, list(contents.gaps), list(contents.notes)
    tests = _spellings([*cases["name"].unique(), *cases["class"].drop_nulls().unique()])
    benchmarks = _spellings({row.name for row in contents.measurements})
    went_wrong = ever_failed() | (pl.col("status") == "xfailed")
    has_failure = cases.select(went_wrong.any()).item()
    exported = {_export_of(row.source) for row in contents.measurements} - {None}
    for one in unsupported:
        known = tests if one.kind.of_tests else benchmarks
        shared = sum(not known.isdisjoint(_spellings([name])) for name in one.names)
        is_told = one.kind.names is None or 2 * shared > len(one.names)
        # The same names with another verdict are another run.
        is_worse = one.kind.of_tests and one.shows_failure and not has_failure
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


def _spellings(names: Iterable[str]) -> set[str]:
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
