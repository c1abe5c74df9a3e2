"""One run that was reported in two formats.

No result is dropped. The second report's tests take the names that the first gave them, and are
then settled like any tests with the same name, so a wrong guess here cannot hide a failure.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from bot.model.notices import Note
from bot.model.tests import failing

_SEPARATOR = re.compile(r"::| \u203a | > ")
_WORD = re.compile(r"[^\W_]+")
_MOST_CANDIDATES = 50


class _Test(NamedTuple):
    row: int
    source: str
    classname: str
    name: str
    fails: bool
    # The test's own name, without what some formats put before it.
    leaf: str


def with_one_name(
    cases: pl.DataFrame, formats: Sequence[Sequence[str]]
) -> tuple[pl.DataFrame, list[Note]]:
    """Gives repeated tests one name. `formats` holds each format's files, the winner first."""
    if len(formats) < 2:
        return cases, []
    by_file: defaultdict[str, list[_Test]] = defaultdict(list)
    rows = cases.select("source", pl.col("class").fill_null(""), "name", failing()).iter_rows()
    for at, (source, classname, name, fails) in enumerate(rows):
        by_file[source].append(
            _Test(at, source, classname, name, fails, _SEPARATOR.split(name)[-1])
        )
    originals: list[list[_Test]] = []
    pairs: list[tuple[_Test, _Test]] = []
    notes = []
    for names in formats:
        files = [by_file[name] for name in names]
        leaves = {test.leaf for file in files for test in file}
        index = _Index(test for file in originals if _mostly_in(file, leaves) for test in file)
        for name, file in zip(names, files, strict=True):
            if not _mostly_in(file, index.by_leaf):
                originals.append(file)
                continue
            found = [(test, index.partner(test)) for test in file if test.leaf in index.by_leaf]
            # A failure that the other file does not show is no result of the same test.
            pairs += [(test, other) for test, other in found if other.fails or not test.fails]
            notes.append(Note(name, f"the same run as {found[0][1].source}, so counted once"))
    return _renamed(cases, pairs) if pairs else cases, notes


def _mostly_in(file: list[_Test], leaves: "set[str] | dict[str, list[_Test]]") -> bool:
    return 2 * sum(test.leaf in leaves for test in file) > len(file)


class _Index:
    def __init__(self, tests: Iterable[_Test]) -> None:
        self.by_leaf: dict[str, list[_Test]] = {}
        self._by_class: dict[tuple[str, frozenset[str]], _Test] = {}
        for test in tests:
            self.by_leaf.setdefault(test.leaf, []).append(test)
            self._by_class[test.leaf, _words(test)] = test

    def partner(self, test: _Test) -> _Test:
        """Gives the test of the same name whose class and file are most like its own."""
        words = _words(test)
        return self._by_class.get((test.leaf, words)) or max(
            self.by_leaf[test.leaf][:_MOST_CANDIDATES],
            key=lambda other: (len(words & _words(other)), -len(_words(other))),
        )


def _words(test: _Test) -> frozenset[str]:
    return _words_in(f"{test.classname} {test.name.removesuffix(test.leaf)}")


@lru_cache(maxsize=4096)
def _words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


def _renamed(cases: pl.DataFrame, pairs: list[tuple[_Test, _Test]]) -> pl.DataFrame:
    # Where both fail, only the first format tells how, or the message would be given twice.
    rows, failed = [test.row for test, _ in pairs], [test.row for test, _ in pairs if test.fails]
    is_retold = pl.int_range(pl.len()).is_in(failed)
    return cases.with_columns(
        cases["class"].scatter(rows, [other.classname for _, other in pairs]),
        cases["name"].scatter(rows, [other.name for _, other in pairs]),
        pl.when(~is_retold).then(pl.col("message", "text")).name.keep(),
    )
