"""What a run's breakages are derived from: its failures, and the statuses around them.

A run may have a million statuses. So each keeps what changed since the run before it in its line,
and the statuses themselves are read only where those changes do not tell.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

import polars as pl

from bot.compare.benchmarks.rows import fails
from bot.compare.history import FAILED, POINTS, STATUSES, History, Reader, failures_of
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Series
from bot.model.breakages import Changes, Failure, RunFacts
from bot.model.diagnosis import FailedJob
from bot.model.history import Item, PastRun, Window
from bot.model.masking import mask
from bot.model.results import Results
from bot.model.tests import IDENTITY, KEY, RAN, ever_failed, failing, hashes
from bot.triage.errors import error_of, log_errors, same_error
from bot.triage.faults import fault_in

# Of one platform in one run. More add nothing to where a breakage began.
_MOST_TESTS = _MOST_CHANGES = 2000


def facts_of(run: PastRun, suite: SuiteConfig, results: Results, is_explained: bool) -> RunFacts:
    """Gives a run's facts. It `is_explained` if it is green, or red only for failing tests."""
    return RunFacts(
        run,
        tuple(sorted(results.platforms())),
        _whole(results, suite) if is_explained else (),
        (*_test_failures(results), *_benchmark_failures(results)),
        tuple(
            (m.series, m.value, m.unit)
            for attempt in results.earlier_attempts
            for m in attempt
            if m.status == "ok" and m.value is not None
        ),
    )


def with_early_failures(runs: Sequence[RunFacts], history: History) -> list[RunFacts]:
    """Gives the facts with the tests that failed under the first release, which kept no facts.

    It kept only an error's fingerprint, so these are the failures that have happened again since.
    """
    red = [facts.run for facts in runs if facts.run.has_failures and not facts.faults]
    tables = zip(red, history.read(red, FAILED, pl.lit(False)), strict=True)
    early = {run.run_id for run, rows in tables if rows is not None and "error" not in rows}
    if not early:
        return list(runs)
    past, found = history.failures(Window(len(history.runs))), defaultdict(list)
    rows = past.rows.filter(pl.col("error").is_not_null())
    for at, *key, error, failed in rows.select("run", *IDENTITY, "error", failed=failing()).rows():
        if (run_id := past.runs[at].run_id) in early and not fault_in(error):
            found[run_id].append(Failure(Item("test", tuple(key)), mask(error), flaky=not failed))
    return [replace(f, faults=f.faults or tuple(found[f.run.run_id])) for f in runs]


def job_failures(jobs: Sequence[FailedJob], earlier: Sequence[FailedJob]) -> Iterator[Failure]:
    """Gives the jobs that failed for a reason in the code, and not just because a test did."""

    def error(job: FailedJob) -> str:
        return next(iter(job.diagnosis.excerpt), job.diagnosis.category or "")

    for job in jobs:
        if job.diagnosis.cause == "code" and not (job.explained or job.is_unproven):
            own = (job.name, job.diagnosis.fingerprint)
            before = [error(e) for e in earlier if (e.name, e.diagnosis.fingerprint) == own]
            failure = Failure(Item("job", (job.workflow, job.name)), error(job))
            yield replace(failure, repeated=repeats(failure, *before))


def repeats(failure: Failure, *seen: str) -> bool:
    """Tells whether a failure has the error that was seen before, as the verdict would."""
    errors = [failure.error, *seen]
    if failure.part.kind == "job":
        errors = ["".join(log_errors([error]).values()) for error in errors]
    return same_error(*errors)


def words_of(error: str) -> str:
    return error_of(error).words


def _test_failures(results: Results) -> Iterator[Failure]:
    red = results.tests.filter(ever_failed()).sort(IDENTITY)
    red = red.filter(pl.int_range(pl.len()).over("platform") < _MOST_TESTS)
    before = failures_of(results.earlier_failures.join(red, IDENTITY, "semi"))
    earlier = before.select(*IDENTITY, "error").rows_by_key(IDENTITY)
    rows = red.select(*IDENTITY, "kind", failed=failing()).rows()
    for (*key, kind, failed), error in zip(rows, failures_of(red)["error"], strict=True):
        if not fault_in(error, kind):
            repeated = failed and same_error(error, *(e for (e,) in earlier.get(tuple(key), ())))
            yield Failure(Item("test", tuple(key)), mask(error), repeated, not failed)


def _benchmark_failures(results: Results) -> Iterator[Failure]:
    errors = defaultdict(list)
    for attempt in (*results.earlier_attempts, results.measurements):
        for m in filter(fails, attempt):
            errors[m.series].append("wrong answer" if m.status == "wrong" else m.detail or "failed")
    for m in list(filter(fails, results.measurements))[:_MOST_TESTS]:
        *earlier, error = errors[m.series]
        if not fault_in(m.detail):
            item = Item("benchmark", tuple(m.series))
            yield Failure(item, mask(error), same_error(error, *earlier))


def _whole(results: Results, suite: SuiteConfig) -> tuple[tuple[str, str], ...]:
    manifest = results.manifest
    # One that met a fault of the host has neither a value nor a failure.
    places = manifest.measured - {
        (m.platform, m.group) for m in results.measurements if fails(m) and fault_in(m.detail)
    }
    places |= frozenset() if suite.selects_tests else manifest.tested
    # A report that ends with a failure may have been stopped by it.
    places -= set(results.last_failures.select("platform", "group").rows())
    return tuple(
        (platform, group)
        for platform, group in sorted(places)
        if not any(
            g.platform in (None, platform) and g.group in (None, group) for g in manifest.gaps
        )
    )


# Of runs in a row between which every change is known: by test, its status from each of some runs
# on, and before the first of them. "" is no result.
_Stretch = dict[tuple[str, ...], list[tuple[int, str]]]


class Statuses:
    """The statuses of single items in a branch's runs."""

    def __init__(
        self, runs: Sequence[RunFacts], read: Reader, jobs: Callable[[int], Mapping[str, str]]
    ) -> None:
        """`runs` is in order. `jobs` gives a run's jobs, as `RunFacts.jobs` has them."""
        self.runs, self._read, self._jobs = runs, read, jobs
        self._stored = {facts.run.run_id: facts for facts in runs}
        # By run, its facts with what had to be worked out. They are worth storing.
        self.learned: dict[int, RunFacts] = {}
        self._places: dict[tuple[int, str], tuple[int, _Stretch]] = {}
        self._dropped: dict[tuple[int, str], list[Item]] = {}

    def of(self, facts: RunFacts, items: Sequence[Item]) -> dict[Item, str]:
        """Gives the status of each item whose platform or workflow the run has.

        One is `absent` only where nothing may hide it, and otherwise `unknown`.
        """
        asked = defaultdict(list)
        for item in items:
            if item.kind == "job" or item.platform in facts.platforms:
                asked[item.kind, item.platform].append(item)
        found: dict[Item, str] = {}
        for (kind, platform), own in asked.items():
            look_up = {"job": self._of_jobs, "benchmark": self._of_benchmarks}.get(kind)
            statuses = (look_up or self._of_tests)(facts.run, platform, own)
            for item, status in zip(own, statuses, strict=True):
                found[item] = status or ("absent" if item.place in facts.whole else "unknown")
        return found

    def dropped(self, run: PastRun, platform: str) -> list[Item]:
        """Gives the tests that stopped running on a platform with this run of its line."""
        self._follow(run, platform)
        return self._dropped.get((run.run_id, platform), [])

    def _of_jobs(self, run: PastRun, _: str, jobs: Sequence[Item]) -> list[str]:
        if (known := self._facts(run).jobs) is None:
            known = self._jobs(run.run_id)
            self.learned[run.run_id] = replace(self._facts(run), jobs=known)
        return [known.get(job.name, known.get("", "unknown")) for job in jobs]

    def _of_benchmarks(self, run: PastRun, platform: str, items: Sequence[Item]) -> list[str]:
        if platform not in run.measured:
            return [""] * len(items)
        if (points := self._rows(run, POINTS, platform, items)) is None:
            return ["unknown"] * len(items)
        worked = [Item("benchmark", key) for key in points.select(Series._fields).rows()]
        names = {(item.place, item.names) for item in worked}
        return ["passed" if (item.place, item.names) in names else "" for item in items]

    def _of_tests(self, run: PastRun, platform: str, tests: Sequence[Item]) -> list[str]:
        if platform not in run.tested:
            return [""] * len(tests)
        self._follow(run, platform)
        at, stretch = self._places[run.run_id, platform]
        unchanged = [test for test in tests if test.key not in stretch]
        if unchanged and (rows := self._rows(run, STATUSES, platform, unchanged)) is not None:
            read = dict(zip(rows.select(IDENTITY).rows(), rows["status"], strict=True))
            stretch |= {test.key: [(at, read.get(test.key, ""))] for test in unchanged}
        known = (stretch.get(test.key, [(at, "unknown")]) for test in tests)
        return [own[max(bisect_right(own, at, key=itemgetter(0)) - 1, 0)][1] for own in known]

    def _rows(
        self, run: PastRun, table: str, platform: str, items: Sequence[Item] = ()
    ) -> pl.DataFrame | None:
        wanted = pl.col("platform") == platform
        named = pl.col("name").is_in([item.name for item in items])
        return self._read([run], table, wanted & named if items else wanted)[0]

    def _facts(self, run: PastRun) -> RunFacts:
        return self.learned.get(run.run_id) or self._stored[run.run_id]

    def _follow(self, run: PastRun, platform: str) -> None:
        """Goes through the changes of this run's line, unless that has been done."""
        if (run.run_id, platform) in self._places:
            return
        line = [f.run for f in self.runs if f.run.line == run.line and platform in f.run.tested]
        stretch: _Stretch = {}
        for at, (each, changes) in enumerate(self._changes(line, platform)):
            earlier, stretch = stretch, stretch if changes and changes.is_all else {}
            self._places[each.run_id, platform] = at, stretch
            dropped = self._dropped[each.run_id, platform] = []
            for *names, before, after in changes.tests if changes else ():
                key = (platform, *names)
                earlier.setdefault(key, []).append((at - 1, before))
                stretch.setdefault(key, []).append((at, after))
                if before in RAN and after not in RAN:
                    dropped.append(Item("parity", key))

    def _changes(
        self, line: Sequence[PastRun], platform: str
    ) -> Iterator[tuple[PastRun, Changes | None]]:
        """Works out again those that were stored against another run, as after a late one."""
        before: PastRun | None = None
        old = None
        for run in line:
            facts, new = self._facts(run), None
            changes = facts.changes.get(platform) if before else None
            if before and not (changes and changes.between == (before.folder, run.folder)):
                old = self._rows(before, STATUSES, platform) if old is None else old
                new, changes = self._rows(run, STATUSES, platform), None
                if old is not None and new is not None:
                    changes = _changes_between((before.folder, run.folder), old, new)
                    every = {**facts.changes, platform: changes}
                    self.learned[run.run_id] = replace(facts, changes=every)
            yield run, changes
            before, old = run, new


def _changes_between(folders: tuple[str, str], old: pl.DataFrame, new: pl.DataFrame) -> Changes:
    before, after = pl.col("status"), pl.col("status_right")
    if old.select(KEY).equals(new.select(KEY)):
        both = old.with_columns(status_right=new["status"]).filter(before != after)
    else:
        was, now = (hashes(rows, [*KEY, "status"]) for rows in (old, new))
        old, new = old.filter(~was.is_in(now.implode())), new.filter(~now.is_in(was.implode()))
        both = old.join(new, KEY, "full", coalesce=True)
    both = both.select(*KEY, pl.col("status", "status_right").cast(pl.String).fill_null(""))
    # Where there are too many to keep, those that may open a breakage come first.
    kept = both.sort(~before.is_in(RAN), after.is_in(RAN), *KEY).head(_MOST_CHANGES)
    return Changes(folders, tuple(kept.rows()), kept.height == both.height)
