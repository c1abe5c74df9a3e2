"""The commit's failed jobs and checks, each with its cause and what the base says of it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors
from bot.gather.explained_jobs import UploadingJob, explains
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.model.ci import Check, Job, Run
from bot.model.diagnosis import Diagnosis, FailedJob
from bot.model.globs import matches
from bot.results.attempts import RunListing
from bot.triage import diagnose, diagnose_check

# Past this many, a job is listed with its failed step and its log is not fetched.
_MOST_LOGS = 60
_ACTIONS_APP = "github-actions"
_SHARD = re.compile(r"(?<=[(,]) ?\d+, \d+(?=[,)]).*")


def failed_jobs(
    reader: RunReader, anchors: Anchors, target: Target, uploaders: Sequence[UploadingJob]
) -> list[FailedJob]:
    suites = reader.context.live.config.all_suites().values()
    excluded = [glob for each in suites for glob in each.exclude_jobs]
    suite = SuiteConfig(dispatched_by=reader.context.live.config.trusted_actors())
    found: list[FailedJob] = []
    for run in target.runs:
        if run.conclusion == "success" or target.subject.run_id not in (None, run.id):
            continue
        if run.conclusion == "startup_failure":
            reason = ["The workflow could not start; its file is probably not valid."]
            found.append(
                FailedJob(run.name, run.url, diagnose(b"", annotations=reason, failed=True))
            )
            continue
        jobs = [job for job in _failed(reader, run) if not matches(excluded, job.name)]
        found += _of_run(reader, anchors, run, suite, jobs, uploaders, _MOST_LOGS - len(found))
    return found + ([] if target.subject.run_id else _other_checks(reader, anchors, target, suite))


def _failed(reader: RunReader, run: Run) -> list[Job]:
    """A job that ran out of time is "cancelled", as are those of a run that someone stopped."""
    jobs = RunListing(run, (), reader.jobs(run)).latest_jobs()
    return [job for job in jobs if job.failed] or [
        job for job in jobs if job.conclusion == "cancelled" and job.failed_step
    ]


def _of_run(
    reader: RunReader,
    anchors: Anchors,
    run: Run,
    suite: SuiteConfig,
    jobs: Sequence[Job],
    uploaders: Sequence[UploadingJob],
    logs_left: int,
) -> Iterator[FailedJob]:
    @cache
    def base() -> RunListing:
        same = (
            c.run for c in anchors.candidates(run, suite) if c.run.workflow_id == run.workflow_id
        )
        nearest = next((other for other in same if other.finished), None)
        return RunListing(nearest or run, (), reader.jobs(nearest) if nearest else [])

    def on_base(job: Job) -> list[Job]:
        return [other for other in base().latest_jobs() if _family(other.name) == _family(job.name)]

    def passing(job: Job) -> Job | None:
        green = [other for other in on_base(job) if other.conclusion == "success"]
        return max(green, key=lambda other: other.name == job.name, default=None)

    for number, job in enumerate(jobs):
        diagnosis = diagnose(b"", step=job.failed_step, failed=True)
        if number < logs_left:
            diagnosis = reader.logs.read(run, job, partial(passing, job)).diagnosis
        standing = flaky = False
        if fingerprint := diagnosis.fingerprint:
            red = (reader.logs.read(base().run, other) for other in on_base(job) if other.failed)
            standing = any(reading.diagnosis.fingerprint == fingerprint for reading in red)
            past = reader.context.store.diagnoses.jobs_that_failed_so(
                fingerprint, base().run.branch, run
            )
            flaky = bool(passing(job)) and _family(job.name) in map(_family, past)
        yield FailedJob(
            job.name,
            job.url,
            diagnosis,
            job.runner,
            run.workflow,
            also_on_base=standing,
            flaky=flaky and not standing,
            explained=any(explains(w, diagnosis) for w in uploaders if w.job.id == job.id),
        )


def _other_checks(
    reader: RunReader, anchors: Anchors, target: Target, suite: SuiteConfig
) -> list[FailedJob]:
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
    standing = {(c.name, d.fingerprint) for c, d in failed(anchor) if d.fingerprint}
    return [
        FailedJob(
            c.name, c.url, d, workflow=c.name, also_on_base=(c.name, d.fingerprint) in standing
        )
        for c, d in here
    ]


def _family(name: str) -> str:
    """A job's name without its shard and runner."""
    return _SHARD.sub("", name)
