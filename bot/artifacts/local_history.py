"""Earlier runs on a disk as a history. Each is cut down to its tables as soon as it is read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from bot.artifacts.local import read_paths
from bot.artifacts.pool import (
    PARALLEL_BYTES,
    TO_WIN_THE_START_BACK,
    are_large,
    in_turn,
    start_readers,
)
from bot.compare.history import Tables, to_remember
from bot.config.schema import SuiteConfig
from bot.model.history import PastRun
from bot.model.limits import Limits
from bot.model.notices import Gap
from bot.model.results import ParsedArtifact, Results
from bot.model.tests import failing
from bot.results.merge import merge_results


@dataclass(frozen=True)
class Head:
    """All that an earlier run must know of the head to be compared with it."""

    suite: SuiteConfig
    platforms: frozenset[str]
    # The group of its benchmarks, if all are of one group and one file.
    group: str | None
    failing: frozenset[str]

    @staticmethod
    def of(artifacts: Sequence[ParsedArtifact], results: Results, suite: SuiteConfig) -> "Head":
        platforms = frozenset(artifact.label.platform for artifact in artifacts)
        failed = frozenset(results.tests.filter(failing())["name"])
        return Head(suite, platforms, _only_group(results), failed)

    def merged(self, run: Sequence[ParsedArtifact]) -> Results:
        """Gives a run's results, so placed that two single files match whatever their names."""
        theirs = {artifact.label.platform for artifact in run}
        if len(self.platforms) == len(theirs) == 1 and "" in self.platforms | theirs:
            [platform] = self.platforms
            run = [replace(each, label=replace(each.label, platform=platform)) for each in run]
        results = merge_results(run, self.suite)
        rows = results.measurements
        if self.group is None or not rows or rows[0].group == self.group:
            return results
        if _only_group(results) is None:
            return results
        return replace(results, measurements=[replace(m, group=self.group) for m in rows])

    def remembered(self, results: Results) -> tuple[PastRun, Tables]:
        return to_remember(PastRun(sha=""), results, self.failing)


class EarlierRun(NamedTuple):
    remembered: tuple[PastRun, Tables]
    gaps: Sequence[Gap]
    # In how many files its usual test or benchmark is. 0 unless it has twice the base's files.
    copies: int


def read_history(
    paths: Sequence[Path], head: Head, base_files: int, limits: Limits
) -> Iterator[EarlierRun]:
    """Gives each path as a run, in order."""
    read = partial(_read, head=head, base_files=base_files, limits=limits)
    least = PARALLEL_BYTES * TO_WIN_THE_START_BACK
    pool = start_readers() if len(paths) > 1 and are_large(paths, least) else None
    try:
        yield from (run for _, run in in_turn(read, enumerate(paths), pool))
    finally:
        if pool:
            pool.shutdown(wait=False, cancel_futures=True)


def files_in(run: Sequence[ParsedArtifact]) -> int:
    return sum(len(artifact.contents.files) for artifact in run)


def copies_in(run: Sequence[ParsedArtifact]) -> int:
    """Gives the number of files that hold the run's usual test or benchmark."""
    measured = {(m.name, m.case, m.source) for a in run for m in a.contents.measurements}
    tests = (row for a in run for row in a.contents.cases.select("class", "name", "source").rows())
    counts = Counter(row[:2] for row in (*measured, *tests))
    return median_low(counts.values()) if counts else 0


def _read(path: Path, head: Head, base_files: int, limits: Limits) -> EarlierRun:
    [run] = read_paths([path], head.suite, limits, for_history=True)
    results = head.merged(run)
    copies = copies_in(run) if files_in(run) >= 2 * base_files else 0
    return EarlierRun(head.remembered(results), results.gaps, copies)


def _only_group(results: Results) -> str | None:
    (group, source), *others = {(m.group, m.source) for m in results.measurements} or [("", "")]
    return group if source and not others else None
