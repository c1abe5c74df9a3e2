"""The commit's failed jobs and checks, each with its cause and what the base says of it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from bot.compare.evidence import JobEvidence
from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors
from bot.gather.jobs_not_run import jobs_not_run
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.model.ci import Check, Job, Run
from bot.model.diagnosis import NOT_READ, Diagnosis, FailedJob
from bot.model.globs import matches
from bot.results.attempts import RunListing
from bot.triage import diagnose, diagnose_check

# Past this many, a job is listed with its failed step and its log is not fetched.
_MOST_LOGS = 60
_UNREAD = Diagnosis(
    True,
    "unknown",
    NOT_READ,
    next_step=f"Open the job: only the logs of {_MOST_LOGS} failed jobs are read.",
)
_ACTIONS_APP = "github-actions"
_SHARD = re.compile(r"(?<=[(,]) ?\d+, \d+(?=[,)]).*")


def failed_jobs(reader: RunReader, anchors: Anchors, target: Target) -> list[JobEvidence]:
    suites = reader.context.live.config.all_suites().values()
    excluded = [glob for each in suites for glob in each.exclude_jobs]
    suite = SuiteConfig(dispatched_by=reader.context.live.config.trusted_actors())
    found: list[JobEvidence] = []
    for run in target.runs:
        if run.conclusion == "success" or run not in target.own_runs or run.id in reader.unopened:
            continue
        jobs = [job for job in _failed(reader, run) if not matches(excluded, job.name)]
        failed = list(_of_run(reader, anchors, run, suite, jobs, _MOST_LOGS - len(found)))
        not_run = jobs_not_run(reader, anchors, target, run, suite, failed)
        found += failed + [each for each in not_run if not matches(excluded, each.job.name)]
    if not (target.subject.run_id or reader.unopened):
        found += _other_checks(reader, anchors, target, suite)
    required = reader.context.live.config.required_jobs
    return [
        replace(e, job=replace(e.job, required=True)) if matches(required, e.job.name) else e
        for e in found
    ]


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


def _failed(reader: RunReader, run: Run) -> list[Job]:
    """A job that ran out of time is "cancelled", as are those that another's failure stopped."""
    jobs, context = RunListing(run, (), reader.jobs(run)).latest_jobs(), reader.context
    failed = [job for job in jobs if job.failed]

    def counts(job: Job) -> bool:
        if matches(context.live.config.required_jobs, job.name) or (job.failed_step and not failed):
            return True
        said = context.github.checks.failure_messages(job.id) if job.failed_step else ()
        return bool(said) and diagnose(b"", annotations=said, failed=True).category == "timeout"

    return failed + [job for job in jobs if job.conclusion == "cancelled" and counts(job)]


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
    def base() -> RunListing:
        nearest = next(base_runs(), None)
        return RunListing(nearest or run, (), reader.jobs(nearest) if nearest else [])

    def on_base(job: Job) -> list[Job]:
        return [other for other in base().latest_jobs() if _family(other.name) == _family(job.name)]

    def passing(job: Job) -> Job | None:
        green = [other for other in on_base(job) if other.conclusion == "success"]
        return max(green, key=lambda other: other.name == job.name, default=None)

    for number, job in enumerate(jobs):
        failed = failed_job(reader, run, job, number < logs_left, partial(passing, job))
        evidence = JobEvidence(failed, job.id, run)
        if fingerprint := failed.diagnosis.fingerprint:
            red = (reader.logs.read(base().run, other) for other in on_base(job) if other.failed)
            store, branch = reader.context.store, base().run.branch
            past = store.diagnoses.jobs_that_failed_so(fingerprint, branch, run) if store else []
            alike = {run_id for run_id, name in past if _family(name) == _family(job.name)}
            evidence = replace(
                evidence,
                base_errors=frozenset(reading.diagnosis.fingerprint for reading in red),
                passes_on_base=bool(passing(job)),
                earlier_runs=[(r.id in alike, r.conclusion == "success") for r in base_runs()]
                if alike
                else (),
            )
        yield evidence


def _other_checks(
    reader: RunReader, anchors: Anchors, target: Target, suite: SuiteConfig
) -> list[JobEvidence]:
    """Other Apps' checks are read from their own output. Their links are never followed."""
    context = reader.context

    def failed(sha: str | None) -> list[tuple[Check, Diagnosis]]:
        triage = context.live.config.triage.rules
        return [
            (check, diagnose_check(check.title, check.summary, check.text, triage))
            for check in (context.github.checks.latest(sha) if sha else ())
            if check.conclusion in ("failure", "timed_out") and check.app_slug != _ACTIONS_APP
            if check.app_id != context.app_id and check.name.partition(" / ")[0] != "paritybot"
        ]

    here = sorted(failed(target.subject.sha), key=lambda pair: pair[0].name)
    anchor = anchors.anchor(next(iter(target.runs), None), suite) if here else None
    on_base = failed(anchor)
    return [
        JobEvidence(
            FailedJob(
                check.name,
                check.url,
                diagnosis,
                workflow=check.name,
                stopped=check.conclusion != "failure",
            ),
            base_errors=frozenset(d.fingerprint for c, d in on_base if c.name == check.name),
        )
        for check, diagnosis in here
    ]


def _family(name: str) -> str:
    """A job's name without its shard and runner."""
    return _SHARD.sub("", name)
