"""A report's tables in full: parity, test changes, times, benchmarks and failed jobs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, get_args

import polars as pl
from flask import abort

from bot.model.benchmarks import Change
from bot.model.masked_data import masked_rows, secrets_in
from bot.model.parity import DISAGREES, FAILS_ONLY_HERE
from bot.model.report import SuiteReport, TestChange
from bot.model.tasks import SubjectKey
from bot.model.tests import IDENTITY, failing
from bot.render.document import unformatted
from bot.render.exports.data import platform_outcome
from bot.render.sections.benchmark_cells import (
    benchmark_counts,
    largest_first,
    movement,
    once_each,
    problem,
    remark,
)
from bot.render.sections.benchmarks import change_json
from bot.render.sections.jobs import diagnosis_json
from bot.store.blobs import ReportFiles
from bot.store.reports import StoredReport
from handlers.dashboard.query import SERIES_NAMES, Query, chosen, paged, paged_list
from handlers.dashboard.views.report import comparisons, heading
from handlers.dashboard.views.tests import test_key, test_rows
from handlers.dashboard.visit import Json, Visit

Thing = TypeVar("Thing")

# Never the messages: a search of those would spell out what masking hides.
_NAMES = ("file", "path", "class", "name")
_TEST_COLUMNS = ("group", *_NAMES, "status", "flaky", "seconds", "message", "text", "job_url")
_TIME_COLUMNS = (*IDENTITY, "shard", "seconds", "base_seconds", "tests", "base_tests")
_DISAGREES = DISAGREES.fill_null(False)
_SHOWN = {
    "all": pl.lit(True),
    "disagreements": _DISAGREES,
    "new": pl.col("novelty").is_not_null(),
    "failures": failing(),
    "differences": pl.col("status") != pl.col("reference_status"),
    "flaky": pl.col("flaky"),
}
_WORST_FIRST = (
    FAILS_ONLY_HERE,
    _SHOWN["new"],
    failing(),
    _DISAGREES,
    _SHOWN["differences"],
)
_URGENT = ("broken", "regressed", "unexcused", "suspect", "unsettled", "still_failing", "improved")


def parity(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored, files = visit.opened(subject)
    suites = {s.name: s.parity for s in files.outline.suites if s.parity and s.parity.platforms}
    novel = {
        (name, side.platform): files.scan(side.rows).select(pl.col("novelty").count())
        for name, each in suites.items()
        for side in each.platforms
    }
    trouble = visit.site.facts.get(("parity", stored.folder), lambda: _trouble(stored, novel))
    worst = sorted(trouble, key=trouble.__getitem__, reverse=True)
    # A platform's name alone is enough, whichever suite has it.
    worst.sort(key=lambda line: line[1] != query.get("platform") or bool(query.get("suite")))
    suites = {name: suites[name] for name, _ in worst}
    suite, compared = _pick(suites, query, "suite")
    sides = {side.platform: side for side in compared.platforms}
    sides = {platform: sides[platform] for name, platform in worst if name == suite}
    platform, side = _pick(sides, query, "platform")

    def page() -> Json:
        disagrees = pl.when(_DISAGREES).then(pl.lit("unclassified", pl.Categorical))
        extra = ("reference_status", "reference_seconds", "reference_job_url", "reason", "novelty")
        table = files.scan(side.rows).with_columns(
            path=pl.coalesce("path", "reference_path"), reason=pl.coalesce("reason", disagrees)
        )
        rows, about = paged(
            _searchable(
                visit, table.select(*_TEST_COLUMNS, *extra), query, stored, suite, platform
            ),
            query,
            search=_NAMES,
            filters=("status", "reference_status", "group", "reason"),
            rank=_rank(_WORST_FIRST),
            also=_pick(_SHOWN, query, "show")[1],
        )
        rows = rows.with_columns(platform=pl.lit(platform))
        return {**about, "rows": test_rows(rows, *extra)}

    return {
        **_about(visit, stored, files, suite, suites),
        "platform": platform,
        "platforms": list(sides),
        "reference": compared.reference,
        "counts": stored.parity[suite][platform],
        "suite_platforms": {n: [s.platform for s in each.platforms] for n, each in suites.items()},
        **visit.site.tables.get((stored.folder, *query.items()), page),
    }


def tests(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored, files = visit.opened(subject)
    suites = {s.name: s.tests for s in files.outline.suites if s.tests}
    kinds = get_args(TestChange)
    rank = _rank([pl.col("change") == change for change in kinds])
    worst = {
        name: files.scan(each.changes).select(rank.min().fill_null(len(kinds))).collect().item()
        for name, each in suites.items()
    }
    suites = {name: suites[name] for name in sorted(worst, key=worst.__getitem__)}
    suite, compared = _pick(suites, query, "suite")
    table = _searchable(visit, files.scan(compared.changes), query, stored, suite)
    table = replace(compared, changes=table).rows
    rows, about = paged(
        table, query, search=_NAMES, filters=("change", "platform", "group"), rank=rank
    )
    return {
        **_about(visit, stored, files, suite, suites),
        "totals": compared.totals,
        **about,
        "rows": test_rows(rows, "change", "reason", "past_failures", "past_runs"),
    }


def slowest(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored, files = visit.opened(subject)
    suites = {s.name: s.times for s in files.outline.suites if s.times is not None}
    suite, times = _pick(suites, query, "suite")
    by = chosen(("test", "file", "shard"), query, "by")
    orders = {"time": pl.col("seconds"), "growth": pl.col("seconds") - pl.col("base_seconds")}
    sort, order = _pick(orders, query, "sort")
    names = ("shard", "source", "class", "name")
    table = files.scan(times).filter(kind=by).with_columns(pl.col("file", *names).fill_null(""))
    table = table.sort(-order, "platform", *names, nulls_last=True)
    rows, about = paged(
        masked_rows(table.collect()), query, search=names, filters=("platform", "group")
    )
    return {
        **_about(visit, stored, files, suite, suites),
        "by": by,
        "sort": sort,
        **about,
        "rows": [
            {
                **{name: row[name] for name in _TIME_COLUMNS},
                "file": row["source"],
                "key": test_key(row) if by == "test" else None,
            }
            for row in rows.iter_rows(named=True)
        ],
    }


def benchmarks(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored, files = visit.opened(subject)
    worst_first = sorted(files.outline.suites, key=_worst_outcome)
    suites = {s.name: s for s in worst_first if any(comparisons(s))}
    suite, own = _pick(suites, query, "suite")
    tables = dict(comparisons(own))
    against, changes = _pick(tables, query, "against")
    # These are `broken` too, but nothing says that this commit broke them.
    unexcused = set(map(id, own.benchmarks.unexcused))

    def outcome(change: Change) -> str:
        if changes is own.platform_benchmarks.changes:
            return platform_outcome(own, change)
        return "unexcused" if id(change) in unexcused else change.outcome

    rows = [{**c.series._asdict(), "outcome": outcome(c), "of": c} for c in largest_first(changes)]
    rows.sort(key=lambda row: _urgency(row["outcome"]))
    page = paged_list(rows, query, search=SERIES_NAMES, filters=("outcome", "platform", "group"))
    counts = [
        *benchmark_counts(own.benchmarks).items(),
        ("unexcused", len(once_each(own.benchmarks.unexcused))),
    ]
    return {
        **_about(visit, stored, files, suite, suites),
        "against": against,
        "comparisons": list(tables),
        "counts": {name: count for name, count in counts if count},
        **page,
        "rows": [{**_benchmark(row["of"]), "outcome": row["outcome"]} for row in page["rows"]],
    }


def jobs(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored, files = visit.opened(subject)
    rows = [
        {
            **{key: getattr(job, key) for key in ("name", "url", "runner", "excuse", "explained")},
            **diagnosis_json(job.diagnosis),
        }
        for job in sorted(files.outline.jobs, key=lambda job: bool(job.excuse))
    ]
    page = paged_list(rows, query, search=("name", "runner", "category"), filters=("cause",))
    return {"report": heading(visit, stored, files.outline), **page}


def _about(
    visit: Visit, stored: StoredReport, files: ReportFiles, suite: str, suites: Iterable[str]
) -> Json:
    baselines = (b for each in files.outline.suites if each.name == suite for b in each.baselines)
    return {
        "report": heading(visit, stored, files.outline),
        "suite": suite,
        "suites": list(suites),
        "base_branch": next((baseline.branch for baseline in baselines), ""),
    }


def _pick(things: Mapping[str, Thing], query: Query, name: str) -> tuple[str, Thing]:
    """Gives the thing that the query names, or else the first."""
    if not things:
        abort(404, "This report has no such table.")
    key = chosen(things, query, name)
    return key, things[key]


def _searchable(
    visit: Visit, table: pl.LazyFrame, query: Query, stored: StoredReport, *which: str
) -> pl.DataFrame:
    """Gives the rows, masked if they are searched, since a search would spell out a secret."""
    rows = table.collect()
    if not query.get("q"):
        return rows
    secrets = visit.site.facts.get((stored.folder, *which), lambda: secrets_in(rows.select(_NAMES)))
    return masked_rows(rows, secrets)


def _trouble(
    stored: StoredReport, novel: Mapping[tuple[str, str], pl.LazyFrame]
) -> dict[tuple[str, str], tuple[int, ...]]:
    """Gives a rank by suite and platform, which is larger where there is more to look at."""
    trouble: dict[tuple[str, str], tuple[int, ...]] = {}
    for (suite, platform), new in zip(novel, pl.collect_all(novel.values()), strict=True):
        counts = stored.parity[suite][platform]
        worst = new.item() + counts["failures"]
        trouble[suite, platform] = worst, counts["disagree"], counts["unknown"]
    return trouble


def _rank(tests: Sequence[pl.Expr]) -> pl.Expr:
    ranks = [pl.when(test).then(pl.lit(rank, pl.UInt8)) for rank, test in enumerate(tests)]
    return pl.coalesce(*ranks, pl.lit(len(tests), pl.UInt8))


def _worst_outcome(suite: SuiteReport) -> int:
    outcomes = {change.outcome for change in suite.benchmarks.changes}
    return min(
        map(_urgency, [*outcomes, "unexcused" if suite.benchmarks.unexcused else "unchanged"])
    )


def _urgency(outcome: object) -> int:
    if outcome in _URGENT:
        return _URGENT.index(outcome)
    return len(_URGENT) + (outcome == "unchanged")


def _benchmark(change: Change) -> Json:
    note = problem(change) if change.status not in ("ok", None) else remark(change)
    return {
        **change_json(change),
        "movement": movement(change),
        "note": unformatted(note),
        "recent": change.recent,
    }
