"""What happened before: the one reader of a branch's past runs, stored or held in memory."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import polars as pl

from bot.model.history import (
    FAILURES,
    PastResults,
    PastRun,
    PastValues,
    Window,
    history_of,
    history_points,
    past_rows,
)
from bot.model.results import Results
from bot.model.tests import IDENTITY, KEY, STATUS, distinct, ever_failed, failing
from bot.model.volatile import is_named, stable
from bot.triage.errors import error_of
from bot.triage.failures import error_lines
from bot.triage.fingerprints import error_fingerprint

# A run's tables. It has only those that are not empty.
POINTS, STATUSES, FAILED, MESSAGES = "points", "statuses", "failures", "errors"
_MESSAGES = pl.Schema(dict.fromkeys([*IDENTITY, "message", "text", "job_url"], pl.String))
_PLACES = pl.Schema(
    {"run": pl.Int32, "line": pl.Int32, "is_lost": pl.Boolean}
    | dict.fromkeys(["platform", "sha", "url"], pl.String)
)

Tables = dict[str, pl.DataFrame]
# Gives the wanted rows of one table of each run, or None where its file is lost.
Reader = Callable[[Sequence[PastRun], str, pl.Expr], list[pl.DataFrame | None]]


@dataclass(frozen=True)
class History:
    """One suite's trusted runs on one branch, oldest first."""

    runs: Sequence[PastRun]
    read: Reader

    @staticmethod
    def of(runs: Iterable[tuple[PastRun, Tables]]) -> "History":
        """Gives a history that is held in memory. Each run is as `to_remember` gives it."""
        held = {str(number): each for number, each in enumerate(runs)}
        return History(
            [replace(run, folder=folder) for folder, (run, _) in held.items()],
            lambda runs, table, wanted: [held[r.folder][1][table].filter(wanted) for r in runs],
        )

    def results(self, items: pl.Expr, window: Window) -> PastResults:
        """Gives how these tests did in each run that covered them."""
        # Only the statuses have paths.
        failures = pl.lit(True) if "path" in items.meta.root_names() else items
        return self._results(window.tested(self.runs), failures, lambda _: items)

    def failures(
        self,
        window: Window,
        tests: pl.DataFrame | None = None,
        pull_flakes: pl.DataFrame | None = None,
    ) -> PastResults:
        """Gives the same for the tests that ever failed, of these `tests` or of all.

        `pull_flakes` has rows from pull requests, which are added.
        """
        items = pl.lit(True) if tests is None else is_named(set(tests["name"]))
        past = self._results(window.tested(self.runs), items, _ever_failed, pull_flakes)
        return replace(past, rows=_with_errors(past.rows, tests))

    def values(self, window: Window) -> PastValues:
        """Gives what every benchmark measured."""
        runs = window.measured(self.runs)
        pairs = list(zip(runs, self.read(runs, POINTS, pl.lit(True)), strict=True))
        found = [(run, _only(points, run.measured)) for run, points in pairs if points is not None]
        return replace(history_of(found), lost=[run for run, points in pairs if points is None])

    def messages(self, items: pl.Expr, runs: Sequence[PastRun]) -> pl.DataFrame:
        """Gives these tests' whole failures, where they were kept. `run` is an index of `runs`."""
        empty = _MESSAGES.to_frame().with_columns(run=pl.lit(0, pl.Int32))
        found = self._of_red_runs(runs, MESSAGES, items)
        parts = (f.cast(_MESSAGES).with_columns(run=n) for n, f in found.items() if f is not None)
        return pl.concat([empty, *parts])

    def _results(
        self,
        runs: Sequence[PastRun],
        items: pl.Expr,
        to_read: Callable[[list[pl.DataFrame]], pl.Expr | None],
        pull_flakes: pl.DataFrame | None = None,
    ) -> PastResults:
        """`to_read` chooses, by the items' failures, whose statuses are worth reading."""
        failed = self._of_red_runs(runs, FAILED, items)
        lost = {number for number, rows in failed.items() if rows is None}
        wanted = to_read([rows for rows in failed.values() if rows is not None])
        parts = [] if pull_flakes is None else [pull_flakes]
        for number, rows in enumerate([] if wanted is None else self.read(runs, STATUSES, wanted)):
            if rows is None:
                lost.add(number)
                continue
            if (errors := failed.get(number)) is not None:
                rows = rows.join(errors, IDENTITY, "left")
            parts.append(_only(rows, runs[number].tested).with_columns(run=number))
        hiding = {number for number, rows in failed.items() if rows is None or rows.height}
        return PastResults(
            runs,
            _in_covering_runs(_under_stable_names(past_rows(*parts)), runs, lost),
            [replace(runs[number], has_failures=number in hiding) for number in sorted(lost)],
        )

    def _of_red_runs(
        self, runs: Sequence[PastRun], table: str, items: pl.Expr
    ) -> dict[int, pl.DataFrame | None]:
        red = {number: run for number, run in enumerate(runs) if run.has_failures}
        return dict(zip(red, self.read(list(red.values()), table, items), strict=True))


def to_remember(
    run: PastRun, results: Results, names: Collection[str] | None = None
) -> tuple[PastRun, Tables]:
    """Gives a run's tables, and the run with what they hold. `names` keeps only those tests."""
    own = _test_tables(results.tests, names) if results.tests.height else _no_test_tables()
    tables = {POINTS: history_points(results.measurements), **own}
    described = replace(
        run,
        tested=sorted(distinct(results.tests["platform"])),
        measured=sorted(distinct(tables[POINTS]["platform"])),
        has_failures=bool(tables[FAILED].height),
        versions={platform: dict(own) for platform, own in results.platform_versions.items()},
    )
    return described, tables


def _test_tables(tests: pl.DataFrame, names: Collection[str] | None) -> Tables:
    tests = tests if names is None else tests.filter(is_named(names))
    red = tests.filter(ever_failed())
    statuses = tests.select(*IDENTITY, "status", "flaky", "seconds", pl.col("path").cast(pl.String))
    return {
        STATUSES: statuses.sort(*KEY, "platform"),
        FAILED: failures_of(red),
        MESSAGES: red.select(_MESSAGES.names()),
    }


@cache
def _no_test_tables() -> Tables:
    return _test_tables(Results().tests, None)


def failures_of(tests: pl.DataFrame) -> pl.DataFrame:
    """Gives the rows of `FAILURES` for the tests that failed, if only at first."""
    red = tests.filter(ever_failed())
    errors = red.select(pl.col("message").fill_null(""), pl.col("text").fill_null("")).rows()
    known = {
        (m, t): (error_fingerprint(m) or error_fingerprint(t), error_lines(m, t))
        for m, t in set(errors)
    }
    described = pl.DataFrame(
        [known[error] for error in errors], list(FAILURES.items())[-2:], orient="row"
    )
    return red.select(IDENTITY).hstack(described)


def _ever_failed(failures: list[pl.DataFrame]) -> pl.Expr | None:
    names = {name for rows in failures for name in rows["name"]}
    return is_named(names) if names else None


def _only(rows: pl.DataFrame, platforms: Sequence[str]) -> pl.DataFrame:
    is_all = distinct(rows["platform"]) <= set(platforms)
    return rows if is_all else rows.filter(pl.col("platform").is_in(platforms))


def _under_stable_names(rows: pl.DataFrame) -> pl.DataFrame:
    """A name that only one run has may be volatile. Of several that coincide, the worst counts."""
    once = pl.len().over(IDENTITY) == 1
    renamed = [
        pl.when(once).then(stable(part)).otherwise(part).alias(part) for part in ("class", "name")
    ]
    rows = rows.with_columns(renamed).sort(~failing(), ~pl.col("flaky"), maintain_order=True)
    return rows.unique([*IDENTITY, "run", "pull_request"], keep="first", maintain_order=True)


def _in_covering_runs(rows: pl.DataFrame, runs: Sequence[PastRun], lost: set[int]) -> pl.DataFrame:
    """Gives a row for each run that covered a test: those of the lines that have ever run it.

    So a nightly test has no rows for pushes, and `missed` or `unknown` for a night that lacks it.
    """
    lines = {run.line: number for number, run in enumerate(runs)}
    held = [
        (number, lines[run.line], number in lost, platform, run.sha, run.url)
        for number, run in enumerate(runs)
        for platform in run.tested
    ]
    places = pl.DataFrame(held, _PLACES, orient="row")
    ran_in = rows.drop("line").join(places, ["run", "platform"]).select(*IDENTITY, "line").unique()
    covered = ran_in.join(places, ["platform", "line"]).join(
        rows.drop("sha", "url", "line"), [*IDENTITY, "run"], "left"
    )
    absent = pl.when("is_lost").then(pl.lit("unknown", STATUS)).otherwise(pl.lit("missed", STATUS))
    covered = covered.with_columns(
        pl.col("status").fill_null(absent), pl.col("flaky").fill_null(False)
    )
    return past_rows(rows.filter(pl.col("run").is_null()), covered.sort("run"))


def _with_errors(rows: pl.DataFrame, tests: pl.DataFrame | None) -> pl.DataFrame:
    """Gives the failures that the first release stored the error behind their fingerprint.

    A fingerprint cannot tell how large an error was, so one of today's `tests` lends its error
    only if that has no size.
    """
    fingerprint, error = pl.col("fingerprint"), pl.col("error")
    if not rows.select(((fingerprint != "") & error.is_null()).any()).item():
        return rows
    known = rows.filter(error.is_not_null()).select(FAILURES.names()).reverse()
    if tests is not None:
        today = failures_of(tests)
        known = known.vstack(today.filter(pl.Series(map(_has_no_size, today["error"]))))
    key = [*IDENTITY, "fingerprint"]
    known = known.filter(fingerprint != "").unique(key, keep="first")
    found = rows.join(known, key, "left", maintain_order="left")
    return found.with_columns(error.fill_null(pl.col("error_right"))).drop("error_right")


def _has_no_size(lines: str) -> bool:
    error = error_of(lines)
    return "" not in error.exact_values and all(name.startswith("value") for name, _ in error.sizes)
