"""Which jobs are worth running again: those that findings name, when nothing else fails."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from bot.compare.evidence import Evidence, SuiteEvidence
from bot.model.ci import Job, Run
from bot.model.findings import FAILS, Finding, Rerun, RerunReason, State, waived
from bot.model.report import Report

# A job that has several reasons is run again for the first.
_MOST_TIMES: dict[RerunReason, int] = {"infrastructure": 1, "flaky": 1, "suspects": 2}
# Faults that only a person can mend.
_NO_USE = ("missing tool", "credentials")


def worth_rerunning(
    report: Report, evidence: Evidence, allowed: Collection[RerunReason], done: Sequence[Rerun]
) -> list[Rerun]:
    """Gives the jobs to run again. There are none while results are awaited."""
    failing = [finding for finding in report.findings if finding.effect == FAILS]
    broke_a_job = any(job.reason == "unrequired_job" and not job.is_unproven for job in report.jobs)
    if report.state == State.WAITING or broke_a_job or not all(each.rerun for each in failing):
        return []
    # While something fails, only what may clear it is worth a run.
    useful = {each.rerun for each in failing} or _MOST_TIMES.keys()
    named = [f.job for f in with_jobs(report, evidence) if f.job and f.waived_by != "acceptance"]
    times = Counter((each.run_id, each.job, each.why == "suspects") for each in done)
    wanted: dict[tuple[int, str], Rerun] = {}
    for each in sorted(named, key=lambda each: list(_MOST_TIMES).index(each.why)):
        used = times[each.run_id, each.job, each.why == "suspects"]
        if each.why in allowed and each.why in useful and used < _MOST_TIMES[each.why]:
            wanted.setdefault((each.run_id, each.job), each)
    return list(wanted.values())


def with_jobs(report: Report, evidence: Evidence) -> Iterator[Finding]:
    """Yields the findings that a re-run could settle, once with each job that could."""
    explained: dict[int, Run] = {}
    for job, failed in zip(report.jobs, evidence.jobs, strict=True):
        if not (run := failed.run) or job.diagnosis.category in _NO_USE:
            continue
        if job.explained:
            explained[failed.id] = run
        elif (finding := job.finding) and finding.rerun:
            rerun = Rerun(run.id, run.attempt, job.name, finding.rerun, job_id=failed.id)
            yield replace(waived(finding, report.acceptances), job=rerun)
    gathered = {suite.name: suite for suite in evidence.suites}
    for finding in (each for suite in report.suites for each in suite.findings):
        if why := finding.rerun:
            for run, ran in _jobs_that_ran(finding, gathered[finding.suite], explained):
                yield replace(finding, job=Rerun(run.id, run.attempt, ran.name, why, job_id=ran.id))


def _jobs_that_ran(
    finding: Finding, suite: SuiteEvidence, explained: Mapping[int, Run]
) -> Iterator[tuple[Run, Job]]:
    """Yields the jobs of a test or benchmark. A test's must have failed only through its tests."""
    platform, name = finding.item
    if finding.kind == "benchmark":
        for each in suite.measuring_jobs:
            if each.platform in ("", platform) and name in each.benchmarks:
                yield each.run, each.job
        return
    for uploader in suite.uploaders:
        run = explained.get(uploader.job.id)
        if run and uploader.label.platform in ("", platform) and name in uploader.failures:
            yield run, uploader.job
