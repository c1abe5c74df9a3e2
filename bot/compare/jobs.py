"""Whose failure a job's is, and whether a test report accounts for it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.compare.blame import Failure, OnBase, Past, blame
from bot.compare.evidence import Ending, JobEvidence
from bot.compare.flakes import fails_by_chance
from bot.compare.unreported import unreported
from bot.model.diagnosis import NO_OUTPUT, Diagnosis, FailedJob
from bot.model.findings import FAILS, Acceptance, waived
from bot.model.manifest import UploadingJob
from bot.model.notices import Gap, Scope
from bot.results.names import names_results
from bot.triage.causes import UNKNOWN
from bot.triage.errors import log_errors
from bot.triage.ranking import EXCERPT_LINES
from bot.triage.rules import causes

# These end a test run, so that its report is short.
_FATAL = ("crash", "timeout", "out of memory", "gpu fault")
_NO_TEST = ("build", "lint", "merge conflict")
# Beside a failing test these do not set the category, but the run still ended there.
_DEATH = re.compile(r"Segmentation fault|core dumped|Fatal Python error|exit code (124|13[4-9])\b")
_BESIDE_TESTS = replace(
    UNKNOWN, next_step="No test report has this, and neither has the base's log. Read the log."
)


def judge_jobs(
    failed: Sequence[JobEvidence],
    uploaders: Sequence[UploadingJob],
    acceptances: Sequence[Acceptance] = (),
) -> tuple[FailedJob, ...]:
    """A required job that only collects others' results hands its requirement on to them."""
    jobs = [_judged(evidence, uploaders) for evidence in failed]
    causes = {job.workflow for job in jobs if not job.is_gate}
    gated = {job.workflow for job in jobs if job.required and job.is_gate} & causes
    jobs = [
        replace(
            job,
            required=not (job.is_gate or job.optional),
            explained=job.explained or job.is_gate,
        )
        if job.workflow in gated
        else job
        for job in jobs
    ]
    broken = {job.workflow for job in blamed_jobs(jobs, acceptances)}
    return tuple(
        replace(job, consequence=job.diagnosis.knock_on and job.workflow in broken) for job in jobs
    )


def blamed_jobs(jobs: Sequence[FailedJob], acceptances: Sequence[Acceptance]) -> list[FailedJob]:
    """Those that fail the check."""
    return [j for j in jobs if j.finding and waived(j.finding, acceptances).effect == FAILS]


def _judged(evidence: JobEvidence, uploaders: Sequence[UploadingJob]) -> FailedJob:
    job = evidence.job
    diagnosis = job.diagnosis
    now = Failure(
        "job",
        log_errors(diagnosis.excerpt),
        fault="host" if diagnosis.cause == "infrastructure" else None,
        has_result=not job.is_unproven,
        is_status=job.is_status,
    )
    # Unlike an excerpt, a fingerprint covers every error in the log.
    candidates = [
        Failure("job", log_errors(other.excerpt))
        for other in evidence.on_base
        if other.fingerprint and other.fingerprint == diagnosis.fingerprint
    ]
    on_base = OnBase("failed" if evidence.on_base else "passed", candidates)
    reason = blame(
        now, on_base, Past(evidence.passes_on_base and fails_by_chance(evidence.earlier_runs))
    )
    own = [each for each in uploaders if each.job.id == evidence.id]
    explained = not job.stopped and any(_explains(each, evidence) for each in own)
    failures, doubts = unreported(evidence, own) if explained else ([], [])
    if lines := (*failures, *doubts)[:EXCERPT_LINES]:
        reason = "failed_job" if failures else "unreported_error"
        diagnosis = _beside_tests(diagnosis, lines)
    return replace(
        job,
        diagnosis=replace(diagnosis, test_runs=None),
        blame=reason,
        also_on_base=reason in ("unrelated_job", "red_on_base"),
        flaky=reason == "flaky_job",
        explained=explained and not lines,
    )


def _beside_tests(diagnosis: Diagnosis, lines: Sequence[str]) -> Diagnosis:
    """Gives the diagnosis of the failures that are no test's. The report has the others."""
    rules = (rule for line in lines for rule in causes().matching(line))
    rule = next((r for r in rules if r.cause == "code" and r.category != "test"), _BESIDE_TESTS)
    return replace(
        diagnosis,
        cause=rule.cause,
        category=rule.category,
        excerpt=tuple(lines),
        next_step=rule.next_step,
        line=None,
    )


def _explains(uploader: UploadingJob, evidence: JobEvidence) -> bool:
    """A failing test in its artifact does not explain a job that broke somewhere else."""
    diagnosis = evidence.job.diagnosis
    if uploader.logged:
        return True
    if not uploader.failures or _broke_down(diagnosis):
        return False
    said = "\n".join(diagnosis.excerpt)
    doubtful = not uploader.alone or diagnosis.category in _NO_TEST
    said += "\n".join(diagnosis.test_runs.failed_tests if diagnosis.test_runs else ())
    if doubtful and not any(name and name in said for name in uploader.failures):
        return False
    # A script may say little, but then it said no more when it failed on the base.
    if not diagnosis.fingerprint and any(not other.fingerprint for other in evidence.on_base):
        return True
    step = uploader.job.failed_step
    if diagnosis.test_runs and diagnosis.test_runs.failed_tests:
        return True
    if diagnosis.cause == "code":
        return diagnosis.category == "test" or names_results(step)
    return names_results(step or uploader.job.name)


def breakdowns(uploaders: Sequence[UploadingJob], jobs: Sequence[FailedJob]) -> Iterator[Gap]:
    """The tests that such a job never reached are not removed. One with no log may be such."""
    unexplained = {
        job.url: job.diagnosis
        for job in jobs
        if not job.explained or job.diagnosis.category == NO_OUTPUT
    }
    for uploader in uploaders:
        diagnosis, job = unexplained.get(uploader.job.url), uploader.job
        in_tests = names_results(job.failed_step or job.name)
        if diagnosis and (_broke_down(diagnosis) or in_tests):
            how = "left no log" if diagnosis.category == NO_OUTPUT else "broke down"
            message = f"the job {how}, and some of the baseline's tests have no result"
            platform, group = uploader.label.platform or None, uploader.label.group or None
            yield Gap(job.name, message, platform, group, about="broke down")


def endings(uploaders: Sequence[UploadingJob], failed: Sequence[JobEvidence]) -> Iterator[Ending]:
    """Gives what the logs of the jobs that uploaded results say of stopping early."""
    by_id = {evidence.id: evidence for evidence in failed}
    # PyTorch stops at each failure, and goes on in a new process.
    for uploader in (each for each in uploaders if not each.label.pytorch):
        if evidence := by_id.get(uploader.job.id):
            scope = Scope(uploader.label.platform or None, uploader.label.group or None)
            yield Ending("head", scope, _stopped(evidence.job.diagnosis))
            yield from (Ending("base", scope, _stopped(other)) for other in evidence.on_base)


def _stopped(diagnosis: Diagnosis) -> bool | None:
    return diagnosis.test_runs.stopped_early if diagnosis.test_runs else None


def _broke_down(diagnosis: Diagnosis) -> bool:
    fatal = diagnosis.category in _FATAL or any(map(_DEATH.search, diagnosis.excerpt))
    return fatal or diagnosis.cause == "infrastructure"
