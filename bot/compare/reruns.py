"""Which jobs are worth running again."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import polars as pl

from bot.compare.benchmarks.unsettled import unsettled
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.model.findings import State, concern_of
from bot.model.report import Report, SuiteReport
from bot.model.reruns import Rerun, RerunReason
from bot.results.uploading_jobs import UploadingJob

_MOST_TIMES: dict[RerunReason, int] = {"infrastructure": 1, "flaky": 1, "suspects": 2}
# Faults that only a person can mend.
_NO_USE = ("missing tool", "credentials")


def worth_rerunning(
    report: Report, evidence: Evidence, allowed: Collection[RerunReason], done: Sequence[Rerun]
) -> list[Rerun]:
    """None while something may yet fail the commit, or once something has."""
    if report.state == State.WAITING or _fails_anyway(report):
        return []
    times = Counter((each.run_id, each.job, each.why == "suspects") for each in done)
    wanted: dict[tuple[int, str], Rerun] = {}
    by_chance = () if report.state == State.FAILURE else _failed_by_chance(report, evidence)
    for each in (*by_chance, *_measured_suspects(report, evidence)):
        used = times[each.run_id, each.job, each.why == "suspects"]
        if each.why in allowed and used < _MOST_TIMES[each.why]:
            wanted.setdefault((each.run_id, each.job), each)
    return list(wanted.values())


def _fails_anyway(report: Report) -> bool:
    own_jobs = [
        job for job in report.jobs if job.reason == "unrequired_job" and not job.is_unproven
    ]
    at_best = replace(report, suites=tuple(map(_if_cleared, report.suites)))
    return at_best.state == State.FAILURE or bool(own_jobs)


def _if_cleared(suite: SuiteReport) -> SuiteReport:
    doubtful = {change.series for change in unsettled(suite.benchmarks)}
    rest = tuple(change for change in suite.benchmarks.changes if change.series not in doubtful)
    return replace(suite, benchmarks=replace(suite.benchmarks, changes=rest))


def _failed_by_chance(report: Report, evidence: Evidence) -> Iterator[Rerun]:
    by_tests: dict[int, RerunReason] = {}
    for suite, gathered in _with_evidence(report, evidence):
        if suite.tests:
            flakes = suite.tests.having("known_flaky").filter(pl.col("reason").is_null())
            by_tests |= dict.fromkeys(_jobs_of(flakes, gathered.uploaders), "flaky")
            faults = suite.tests.because("host_fault")
            by_tests |= dict.fromkeys(_jobs_of(faults, gathered.uploaders), "infrastructure")
    for job, failed in zip(report.jobs, evidence.jobs, strict=True):
        why = by_tests.get(failed.id) if job.explained else None
        if job.excuse in ("infrastructure", "flaky") and not job.explained:
            why = "flaky" if job.excuse == "flaky" else "infrastructure"
        is_futile = job.diagnosis.category in _NO_USE
        if why and failed.run and not is_futile:
            yield Rerun(failed.run.id, failed.run.attempt, job.name, why, job_id=failed.id)


def _jobs_of(tests: pl.DataFrame, uploaders: Sequence[UploadingJob]) -> Iterator[int]:
    for uploader in uploaders:
        for platform, name in tests.select("platform", "name").rows():
            if uploader.label.platform in ("", platform) and name in uploader.failures:
                yield uploader.job.id


def _measured_suspects(report: Report, evidence: Evidence) -> Iterator[Rerun]:
    for suite, gathered in _with_evidence(report, evidence):
        accepted = {each.key for each in suite.findings if each.waived_by == "acceptance"}
        suspects = [
            change
            for change in unsettled(suite.benchmarks)
            if concern_of(("benchmark", "regressed", *change.series)) not in accepted
        ]
        for each in gathered.measuring_jobs:
            if any(
                each.platform in ("", s.platform) and s.name in each.benchmarks for s in suspects
            ):
                yield Rerun(
                    each.run.id, each.run.attempt, each.job.name, "suspects", job_id=each.job.id
                )


def _with_evidence(report: Report, evidence: Evidence) -> list[tuple[SuiteReport, SuiteEvidence]]:
    gathered = {suite.name: suite for suite in evidence.suites}
    return [(suite, gathered[suite.name]) for suite in report.suites]
