"""Learning flakes from pull requests, and ending the quarantine of tests that have recovered."""

from dataclasses import replace
from datetime import timedelta

import polars as pl

from bot.compare.history import failures_of
from bot.model.ci import PullRequest
from bot.model.findings import CLEAN_RUNS, Quarantine, State
from bot.model.history import TEST_RUNS, Window
from bot.model.report import Report
from bot.model.tasks import SubjectKey, Task
from bot.model.tests import RAN, ever_failed
from bot.tasks.context import TaskContext

_RECENT = timedelta(days=14)


def remember_flakes(context: TaskContext, pull: PullRequest, report: Report) -> None:
    """A fork could write any report, so it teaches nothing."""
    for suite in report.suites if pull.head_repo_id == context.github.repo.id else ():
        if suite.tests:
            failures = failures_of(suite.tests.having("flaky"))
            context.store.history.remember_flakes(
                suite.name, pull.number, pull.head_sha, failures, context.now
            )


def look_at_red_pulls(context: TaskContext, task: Task) -> list[Task]:
    """Gives the tasks for the recent pull requests whose verdict a quarantine may change."""
    observations, tasks = context.store.seen, []
    for number in observations.pulls_seen_since(context.now - _RECENT):
        heads = (SubjectKey("commit", sha) for sha in observations.heads_of(number))
        reports = filter(None, map(context.store.reports.find, heads))
        latest = max(reports, key=lambda report: report.created_at, default=None)
        if latest and latest.state != State.SUCCESS:
            tasks.append(task.look_at(latest.subject))
    return tasks


def end_quarantines(context: TaskContext) -> None:
    history, branch = context.store.history, context.github.repo.default_branch
    active = context.store.quarantines.active(context.now)
    if not active:
        return
    since = min(each.since for each in active)
    named = pl.col("name").is_in([each.name for each in active])
    results = []
    for suite in (suite for suite, on in history.suites() if on == branch):
        whole = history.of(suite, branch)
        recent = [run for run in whole.runs if run.tested and run.created_at > since]
        if len(recent) >= CLEAN_RUNS:
            past = replace(whole, runs=recent).results(named, Window(TEST_RUNS))
            times = pl.Series([run.created_at for run in past.runs]).gather(past.rows["run"])
            # A lost run may be the one in which they failed.
            results += [] if past.lost else [past.rows.with_columns(created_at=times)]
    for each in active if results else ():
        if _has_recovered(each, pl.concat(results)):
            context.store.quarantines.end(each, context.now)


def _has_recovered(quarantine: Quarantine, results: pl.DataFrame) -> bool:
    """Tells whether the test has been clean for long enough on every platform that runs it."""
    rows = results.filter(
        pl.col("created_at") > quarantine.since,
        pl.col("status").is_in(RAN),
        pl.col("class") == quarantine.class_name,
        file=quarantine.file,
        name=quarantine.name,
    )
    unclean = ever_failed().sort_by("created_at").tail(CLEAN_RUNS).any()
    places = rows.group_by("platform", "group").agg(clean=(pl.len() >= CLEAN_RUNS) & ~unclean)
    return bool(places.height) and places["clean"].all()
