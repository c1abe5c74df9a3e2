"""The commit's failed jobs, and those that never began, each with what the base says of it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice

from bot.compare.evidence import JobEvidence
from bot.config.schema import Config, SuiteConfig
from bot.config.workflows import WORKFLOWS, name_globs
from bot.gather.baselines import Anchors
from bot.gather.change import Change
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import BRANCH_EVENTS, JOB_EVENTS, PULL_EVENTS, STANDALONE_EVENTS
from bot.model.ci import Job, Run
from bot.model.diagnosis import NOT_READ, Diagnosis, FailedJob
from bot.model.globs import matches
from bot.model.paths import has_workflow_or_action
from bot.triage import diagnose
from bot.triage.errors import log_errors, same_errors

# Past this many, a job is listed with its failed step and its log is not fetched.
_MOST_LOGS = 60
_UNREAD = Diagnosis(
    True,
    "unknown",
    NOT_READ,
    next_step=f"Open the job: only the logs of {_MOST_LOGS} failed jobs are read.",
)
_CANCELLED = Diagnosis(
    True,
    "unknown",
    "cancelled",
    next_step="It was cancelled when another job failed. Mend that one, or run this again.",
    knock_on=True,
)
_RUNS_BACK = 5
_SHARD = re.compile(r"(?<=[(,]) ?\d+, \d+(?=[,)]).*")


def failed_jobs(change: Change, anchors: Anchors, target: Target) -> list[JobEvidence]:
    reader, config = change.reader, change.reader.context.live.config
    excluded = [glob for each in config.all_suites().values() for glob in each.exclude_jobs]
    suite = SuiteConfig(dispatched_by=config.trusted_actors())
    found: list[JobEvidence] = []
    for run in (*target.own_runs, *further_runs(change, target)):
        if run.id in reader.unopened:
            continue
        if run.conclusion == "success":
            jobs, cancelled = _newly_tolerated(change, run), list[Job]()
        else:
            jobs, cancelled = _failed(reader, run)
        # A workflow that ran for the push too has its failure judged once.
        judged = {e.job.name for e in found if e.run and e.run.workflow_id == run.workflow_id}
        judged = judged if run not in target.own_runs else set()
        jobs = [job for job in jobs if not matches(excluded, job.name) and job.name not in judged]
        own = list(_of_run(reader, anchors, run, suite, jobs, _MOST_LOGS - len(found)))
        for job in cancelled if run in target.own_runs else ():
            stopped = FailedJob(job.name, job.url, _CANCELLED, "", run.workflow, stopped=True)
            own.append(JobEvidence(stopped, job.id, run))
        if run.conclusion != "success" and run in target.own_runs:
            own += jobs_not_run(change, anchors, run, suite, own)
        if _tests_only_optional_platforms(run, config):
            own = [each for each in own if not each.job.is_unproven]
        for each in (each for each in own if not matches(excluded, each.job.name)):
            name = each.job.name
            optional = change.may_fail(run, name)
            required = (each.job.required or config.requires(name)) and not optional
            found.append(replace(each, job=replace(each.job, required=required, optional=optional)))
    return found


def further_runs(change: Change, target: Target) -> list[Run]:
    """Finds a pull request's runs whose results are not read, but whose jobs count."""
    if not (change.pull and change.reader.context.awaits_all):
        return []
    events = (*PULL_EVENTS, "push", *JOB_EVENTS)
    runs = change.reader.context.runs.of_commit(change.sha, events)
    newest = {(run.workflow_id, run.event): run for run in reversed(runs)}
    read = {(run.workflow_id, run.event) for run in target.runs}
    return [
        run
        for key, run in newest.items()
        if key not in read and run.conclusion not in ("cancelled", "skipped")
        if run.event in JOB_EVENTS or any(run.workflow_id == own for own, _ in read)
    ]


def _tests_only_optional_platforms(run: Run, config: Config) -> bool:
    # Their results may be absent, so their jobs may have none.
    own = [p for s in config.suites.values() for p in s.platforms_of(run).values() if p.workflow]
    return bool(own) and all(platform.optional for platform in own)


def _newly_tolerated(change: Change, run: Run) -> list[Job]:
    """Finds jobs that failed in a green run because the change added `continue-on-error`."""
    if not (change.reader.context.live.config.required_jobs and change.edits_workflows):
        return []
    jobs = change.reader.latest_jobs(run)
    return [job for job in jobs if job.failed and not change.may_fail(run, job.name)]


def failed_job(
    reader: RunReader,
    run: Run,
    job: Job,
    reads_log: bool,
    passing: Callable[[], Job | None] = lambda: None,
) -> FailedJob:
    diagnosis = replace(_UNREAD, step=job.failed_step)
    if reads_log:
        diagnosis = reader.logs.read(run, job, passing).diagnosis
    stopped = job.conclusion != "failure"
    return FailedJob(job.name, job.url, diagnosis, job.runner, run.workflow, stopped=stopped)


def _failed(reader: RunReader, run: Run) -> tuple[list[Job], list[Job]]:
    """Finds the jobs whose logs are worth reading, and required ones that a failure cancelled."""
    jobs, context = reader.latest_jobs(run), reader.context
    failed = [job for job in jobs if job.failed]
    cancelled = [job for job in jobs if job.conclusion == "cancelled"]
    required = [job for job in cancelled if context.live.config.requires(job.name)]
    if not failed:
        return [job for job in cancelled if job.failed_step or job in required], []

    # GitHub calls a job that ran out of time cancelled too.
    def ran_out_of_time(job: Job) -> bool:
        said = context.github.checks.failure_messages(job.id) if job.failed_step else ()
        return bool(said) and diagnose(b"", annotations=said, failed=True).category == "timeout"

    late = list(filter(ran_out_of_time, cancelled))
    return failed + late, [job for job in required if job not in late]


def _of_run(
    reader: RunReader,
    anchors: Anchors,
    run: Run,
    suite: SuiteConfig,
    jobs: Sequence[Job],
    logs_left: int,
) -> Iterator[JobEvidence]:
    def base_runs() -> Iterator[Run]:
        runs = (candidate.run for candidate in anchors.candidates(run, suite))
        return (other for other in runs if other.workflow_id == run.workflow_id and other.finished)

    @cache
    def on_base(job: Job) -> tuple[Run, list[Job]]:
        """Finds the same job on the base, going back past runs that skipped or cancelled it."""
        for other in islice(base_runs(), _RUNS_BACK):
            same = [j for j in reader.latest_jobs(other) if _family(j.name) == _family(job.name)]
            if not same or any(each.failed or each.conclusion == "success" for each in same):
                return other, same
        return run, []

    def passing(job: Job) -> Job | None:
        """Finds the job where it last passed, whose log shows what is usual."""
        latest = islice((other for other in base_runs() if other.conclusion == "success"), 1)
        earlier = (reader.latest_jobs(other) for other in latest)
        for listed in chain([on_base(job)[1]], earlier):
            same = [other for other in listed if _family(other.name) == _family(job.name)]
            if green := [other for other in same if other.conclusion == "success"]:
                return max(green, key=lambda other: other.name == job.name)
        return None

    for number, job in enumerate(jobs):
        failed = failed_job(reader, run, job, number < logs_left, partial(passing, job))
        evidence = JobEvidence(failed, job.id, run)
        fingerprint = failed.diagnosis.fingerprint
        if number < logs_left:
            base, same = on_base(job)
            red = (reader.logs.read(base, other) for other in same if other.failed)
            store, branch = reader.context.store, base.branch
            past = (
                store.diagnoses.jobs_that_failed_so(fingerprint, branch, run) if fingerprint else []
            )
            errors = log_errors(failed.diagnosis.excerpt)
            alike = {
                run_id
                for run_id, name, other in past
                if _family(name) == _family(job.name)
                and same_errors(errors, log_errors(other.excerpt))
            }
            evidence = replace(
                evidence,
                on_base=[reading.diagnosis for reading in red],
                passes_on_base=any(other.conclusion == "success" for other in same),
                earlier_runs=[(r.id in alike, r.conclusion == "success") for r in base_runs()]
                if alike
                else (),
            )
        yield evidence


def _family(name: str) -> str:
    """Strips the shard and the runner from a job's name."""
    return _SHARD.sub("", name)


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
_STEP_SKIPPED = replace(
    _SKIPPED, next_step="This step never ran, since an earlier one failed. Mend that one first."
)
# Steps that only pass on what the job made, or tidy up, check nothing.
_NO_CHECK = re.compile(
    r"(?i)^(post|complete|stop) |upload|publish|report|cover|codecov|coveralls|cache|archive|save"
    r"|notif|comment|summar|deploy|release|push|clean"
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
    """Stands in for the jobs that GitHub does not list, of a run that did not end green."""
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
    yield from _steps_not_run(change, anchors, run, suite, failed)
    listed = kept_back or any(matches(required, job.name) for job in jobs)
    if run.cut_short and not listed and _holds_required_jobs(reader, anchors, run, suite):
        stopped = FailedJob(run.name, run.url, _said(_STOPPED), "", run.workflow, stopped=True)
        yield JobEvidence(replace(stopped, required=True))


def _steps_not_run(
    change: Change, anchors: Anchors, run: Run, suite: SuiteConfig, failed: Sequence[JobEvidence]
) -> Iterator[JobEvidence]:
    """Stands in for the first step that each failed job never reached, and that usually runs.

    The failure may be excused, and the steps after it have then still checked nothing.
    """
    reader, config = change.reader, change.reader.context.live.config
    excusable = {
        each.id
        for each in failed
        if not each.job.is_unproven and each.job.diagnosis.cause != "infrastructure"
    }
    for job in (job for job in reader.latest_jobs(run) if job.id in excusable):
        steps = [step for step in job.skipped_steps if not _NO_CHECK.search(step)]
        if not steps or not config.requires(job.name) or change.may_fail(run, job.name):
            continue
        green = _last_green(reader, anchors, run, suite)
        same = [other for other in (reader.jobs(green) if green else ()) if other.name == job.name]
        conditional = {step for other in same for step in other.skipped_steps}
        names = (f"{job.name} / {step}" for step in steps if step not in conditional)
        if name := next((each for each in names if not matches(config.optional_jobs, each)), None):
            skipped = FailedJob(name, run.url, _STEP_SKIPPED, "", run.workflow, required=True)
            yield JobEvidence(skipped)


def _could_not_start(reader: RunReader, run: Run, suite: SuiteConfig) -> bool:
    # A file that is not even YAML gives a plain failure, with nothing in it.
    if run.conclusion != "failure":
        return run.conclusion == "startup_failure"
    return not (reader.jobs(run) or reader.listing(run, suite).artifacts)


def _invalid_workflow(
    change: Change, anchors: Anchors, run: Run, suite: SuiteConfig
) -> JobEvidence:
    # The change is to blame if it edits a workflow, and this one did not fail so on the base.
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
    """Whether its workflow's latest green run, on the base or for the same event, had any."""
    required = reader.context.live.config.required_jobs
    if not required or matches(required, run.name):
        return bool(required)
    green = _last_green(reader, anchors, run, suite)
    return green is not None and any(matches(required, job.name) for job in reader.jobs(green))


def _last_green(reader: RunReader, anchors: Anchors, run: Run, suite: SuiteConfig) -> Run | None:
    on_base = (each.run for each in anchors.candidates(run, suite, other_workflows=False))
    greens = chain((r for r in on_base if r.trustworthy_green), reader.green_runs_like(run))
    return next(greens, None)
