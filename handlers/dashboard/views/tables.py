"""A report's tables in full: parity, test changes, benchmarks and failed jobs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar, get_args

import polars as pl
from flask import abort

from bot.model.changes import Change
from bot.model.parity import DISAGREES, FAILS_ONLY_HERE
from bot.model.report import SuiteReport, TestChange
from bot.model.tasks import SubjectKey
from bot.model.tests import failing
from bot.render.document import joined
from bot.render.sections.benchmark_cells import largest_first, movement, problem, remark
from bot.render.sections.benchmarks import change_json
from bot.render.sections.jobs import diagnosis_json
from handlers.dashboard.paging import Query, paged, paged_list
from handlers.dashboard.views.masking import masked_text, test_rows
from handlers.dashboard.views.report import heading
from handlers.dashboard.visit import Json, Visit

Thing = TypeVar("Thing")

# Never the messages: a search of those would spell out what masking hides.
_NAMES = ("file", "path", "class", "name")
_TEST_COLUMNS = ("group", *_NAMES, "status", "flaky", "seconds", "message", "text", "job_url")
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
_URGENT = ("broken", "regressed", "unexcused", "suspect", "still_failing", "improved")


def parity(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored = visit.report(subject)
    files = visit.files(stored)
    suites = {s.name: s.parity for s in files.outline.suites if s.parity and s.parity.platforms}
    suite, compared = _pick(suites, query, "suite")
    sides = {side.platform: side for side in compared.platforms}
    platform, side = _pick(sides, query, "platform")
    disagrees = pl.when(_DISAGREES).then(pl.lit("unclassified", pl.Categorical))
    extra = ("reference_status", "reference_seconds", "reference_job_url", "reason", "novelty")
    table = files.scan(side.rows).with_columns(
        path=pl.coalesce("path", "reference_path"), reason=pl.coalesce("reason", disagrees)
    )
    rows, about = paged(
        table.select(*_TEST_COLUMNS, *extra).collect(),
        query,
        search=_NAMES,
        filters=("status", "reference_status", "group", "reason"),
        rank=_rank(_WORST_FIRST),
        also=_pick(_SHOWN, query, "show")[1],
    )
    return {
        "report": heading(visit, stored, files.outline),
        "suite": suite,
        "suites": list(suites),
        "platform": platform,
        "platforms": list(sides),
        "reference": compared.reference,
        "counts": stored.parity[suite][platform],
        "base_branch": _base_branch(files.outline.suites, suite),
        **about,
        "rows": test_rows(rows.with_columns(platform=pl.lit(platform)), *extra),
    }


def tests(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored = visit.report(subject)
    files = visit.files(stored)
    suites = {s.name: s.tests for s in files.outline.suites if s.tests}
    suite, compared = _pick(suites, query, "suite")
    table = files.scan(compared.changes).collect()
    rank = _rank([pl.col("change") == change for change in get_args(TestChange)])
    rows, about = paged(
        table, query, search=_NAMES, filters=("change", "platform", "group"), rank=rank
    )
    return {
        "report": heading(visit, stored, files.outline),
        "suite": suite,
        "suites": list(suites),
        "totals": compared.totals,
        "base_branch": _base_branch(files.outline.suites, suite),
        **about,
        "rows": test_rows(rows, "change", "past_failures", "past_runs"),
    }


def benchmarks(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored = visit.report(subject)
    outline = visit.files(stored).outline
    suites = {s.name: found for s in outline.suites if (found := dict(_comparisons(s)))}
    suite, comparisons = _pick(suites, query, "suite")
    against, changes = _pick(comparisons, query, "against")
    # These are `broken` too, but nothing says that this commit broke them.
    unexcused = {id(change) for s in outline.suites for change in s.benchmarks.unexcused}
    rows = [
        {**c.series._asdict(), "outcome": "unexcused" if id(c) in unexcused else c.outcome, "of": c}
        for c in largest_first(changes)
    ]
    rows.sort(key=lambda row: _urgency(row["outcome"]))
    search = ("name", "case", "variant", "metric")
    page = paged_list(rows, query, search=search, filters=("outcome", "platform", "group"))
    return {
        "report": heading(visit, stored, outline),
        "suite": suite,
        "suites": list(suites),
        "against": against,
        "comparisons": list(comparisons),
        "base_branch": _base_branch(outline.suites, suite),
        **page,
        "rows": [{**_benchmark(row["of"]), "outcome": row["outcome"]} for row in page["rows"]],
    }


def jobs(visit: Visit, query: Query, subject: SubjectKey) -> Json:
    stored = visit.report(subject)
    outline = visit.files(stored).outline
    rows = [
        {
            **{key: getattr(job, key) for key in ("name", "url", "runner", "excuse", "explained")},
            **diagnosis_json(job.diagnosis),
        }
        for job in sorted(outline.jobs, key=lambda job: bool(job.excuse))
    ]
    page = paged_list(rows, query, search=("name", "runner", "category"), filters=("cause",))
    return {"report": heading(visit, stored, outline), **page}


def _pick(things: Mapping[str, Thing], query: Query, name: str) -> tuple[str, Thing]:
    """The first, unless the query names another."""
    if not things:
        abort(404, "This report has no such table.")
    if (chosen := query.get(name) or next(iter(things))) not in things:
        abort(400, f"{name} must be one of: {', '.join(things)}.")
    return chosen, things[chosen]


def _rank(tests: Sequence[pl.Expr]) -> pl.Expr:
    ranks = [pl.when(test).then(pl.lit(rank, pl.UInt8)) for rank, test in enumerate(tests)]
    return pl.coalesce(*ranks, pl.lit(len(tests), pl.UInt8))


def _base_branch(suites: Sequence[SuiteReport], name: str) -> str:
    return next((b.branch for s in suites if s.name == name for b in s.baselines), "")


def _comparisons(suite: SuiteReport) -> Iterator[tuple[str, Sequence[Change]]]:
    if changes := (*suite.benchmarks.changes, *suite.benchmarks.unexcused):
        yield "baseline", changes
    if suite.platform_benchmarks.changes:
        yield f"platform {suite.platform_benchmarks.reference}", suite.platform_benchmarks.changes
    yield from ((f"variant {name}", rows) for name, rows in suite.benchmarks.against.items())


def _urgency(outcome: object) -> int:
    if outcome in _URGENT:
        return _URGENT.index(outcome)
    return len(_URGENT) + (outcome == "unchanged")


def _benchmark(change: Change) -> Json:
    note = problem(change) if change.status not in ("ok", None) else remark(change)
    words = "".join(span if isinstance(span, str) else span.text for span in joined([note]))
    return {
        **change_json(change),
        "movement": movement(change),
        "command": masked_text(change.command),
        "detail": masked_text(change.detail),
        "note": masked_text(words),
        "recent": change.recent,
    }
