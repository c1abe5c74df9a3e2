"""Jobs that never began, and so have no failure of their own to show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from bot.compare.evidence import JobEvidence
from bot.config.schema import SuiteConfig
from bot.config.workflows import WORKFLOWS, name_globs
from bot.gather.anchors import Anchors
from bot.gather.change import Change
from bot.gather.runs import RunReader
from bot.gather.trust import BRANCH_EVENTS, STANDALONE_EVENTS
from bot.model.ci import Job, Run
from bot.model.diagnosis import Diagnosis, FailedJob
from bot.model.globs import matches
from bot.model.paths import has_workflow_or_action
from bot.triage import diagnose

_INVALID = "The workflow could not start; its file is probably not valid."
_INVALID_ON_BASE = "The workflow could not start, here or on the base branch."
_STOPPED = "The run was stopped before its required jobs began."
_SKIPPED = Diagnosis(
    True,
    "unknown",
    "skipped",
    next_step="It never ran. Mend the job that it needs, or run that again.",
    knock_on=True,
)
# A job may have a condition that holds for only some changes.
_GREEN_RUNS = 3


def jobs_not_run(
    change: Change,
    anchors: Anchors,
    run: Run,
    suite: SuiteConfig,
    failed: Sequence[JobEvidence],
) -> Iterator[JobEvidence]:
    """For a run that did not end green. It stands in for the jobs that GitHub does not list."""
    reader = change.reader
    if _could_not_start(reader, run, suite):
        yield _invalid_workflow(change, anchors, run, suite)
        return
    required = reader.context.live.config.required_jobs
    jobs = reader.latest_jobs(run)
    if not required or not (run.finished or any(job.failed for job in jobs)):
        return
    # A required job that only collects others' results stands for all of them.
    gates = (each.job.name for each in failed if each.job.is_gate)
    due = ["*"] if any(matches(required, name) for name in gates) else required
    kept_back = [
        job
        for job in jobs
        if job.conclusion == "skipped" and change.why_skipped(run, job) is None
        if _was_due(reader, run, job, jobs, due)
    ]
    for job in kept_back:
        skipped = FailedJob(job.name, job.url, _SKIPPED, "", run.workflow, required=True)
        yield JobEvidence(skipped)
    listed = kept_back or any(matches(required, job.name) for job in jobs)
    if run.cut_short and not listed and _holds_required_jobs(reader, anchors, run, suite):
        stopped = FailedJob(run.name, run.url, _said(_STOPPED), "", run.workflow, stopped=True)
        yield JobEvidence(replace(stopped, required=True))


def _could_not_start(reader: RunReader, run: Run, suite: SuiteConfig) -> bool:
    """A file that is not even YAML gives a plain failure, with nothing in it."""
    if run.conclusion != "failure":
        return run.conclusion == "startup_failure"
    return not (reader.jobs(run) or reader.listing(run, suite).artifacts)


def _invalid_workflow(
    change: Change, anchors: Anchors, run: Run, suite: SuiteConfig
) -> JobEvidence:
    """The change is to blame if it edits a workflow, and this one did not fail so on the base."""
    reader = change.reader
    context, anchor = reader.context, anchors.anchor(run, suite)
    runs = context.runs.of_commit(anchor, (*BRANCH_EVENTS, *STANDALONE_EVENTS)) if anchor else []
    on_base = [each for each in runs if each.workflow_id == run.workflow_id and not each.forked]
    standing = any(_could_not_start(reader, each, suite) for each in on_base)
    edits_it = bool(change.pull) and WORKFLOWS + run.workflow in (change.files or ())
    blamed = not standing and (
        edits_it or bool(on_base and has_workflow_or_action(change.files or ()))
    )
    required = _holds_required_jobs(reader, anchors, run, suite)
    diagnosis = _said(_INVALID_ON_BASE if standing else _INVALID)
    job = FailedJob(
        run.name, run.url, diagnosis, "", run.workflow, required=required, stopped=not blamed
    )
    # The base excuses no required job that never ran.
    excused = standing and not required
    return JobEvidence(job, on_base=[diagnosis] if excused else [])


def _said(reason: str) -> Diagnosis:
    return diagnose(b"", annotations=[reason], failed=True)


def _was_due(
    reader: RunReader, run: Run, skipped: Job, jobs: Sequence[Job], required: Sequence[str]
) -> bool:
    """Whether it is a required job that green runs do not skip. GitHub does not give the reason."""
    # A skipped matrix or reusable workflow is listed once, under the name that its file gives.
    globs, others = name_globs(skipped.name), {j.name for j in jobs} - {skipped.name}
    usual = [
        job
        for green in islice(reader.green_runs_like(run), _GREEN_RUNS)
        for job in reader.jobs(green)
        if matches(globs, job.name) and job.name not in others
    ]
    if not usual:
        return matches(required, skipped.name)
    return any(job.conclusion != "skipped" and matches(required, job.name) for job in usual)


def _holds_required_jobs(reader: RunReader, anchors: Anchors, run: Run, suite: SuiteConfig) -> bool:
    """By its workflow's latest green run, on the base or else for the same event."""
    required = reader.context.live.config.required_jobs
    if not required or matches(required, run.name):
        return bool(required)
    on_base = (each.run for each in anchors.candidates(run, suite, other_workflows=False))
    greens = chain((r for r in on_base if r.trustworthy_green), reader.green_runs_like(run))
    green = next(greens, None)
    return green is not None and any(matches(required, job.name) for job in reader.jobs(green))
