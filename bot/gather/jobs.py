"""The commit's failed jobs and checks, each with its cause and what the base says of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from bot.compare.evidence import JobEvidence
from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors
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


def failed_jobs(reader: RunReader, anchors: Anchors, target: Target) -> list[JobEvidence]:
    suites = reader.context.live.config.all_suites().values()
    excluded = [glob for each in suites for glob in each.exclude_jobs]
    suite = SuiteConfig(dispatched_by=reader.context.live.config.trusted_actors())
    found: list[JobEvidence] = []
    for run in target.runs:
        if run.conclusion == "success" or target.subject.run_id not in (None, run.id):
            continue
        if run.conclusion == "startup_failure":
            reason = ["The workflow could not start; its file is probably not valid."]
            diagnosis = diagnose(b"", annotations=reason, failed=True)
            found.append(JobEvidence(FailedJob(run.name, run.url, diagnosis)))
            continue
        jobs = [job for job in _failed(reader, run) if not matches(excluded, job.name)]
        found += _of_run(reader, anchors, run, suite, jobs, _MOST_LOGS - len(found))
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
    logs_left: int,
) -> Iterator[JobEvidence]:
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
        evidence = JobEvidence(
            FailedJob(job.name, job.url, diagnosis, job.runner, run.workflow), job.id
        )
        if fingerprint := diagnosis.fingerprint:
            red = (reader.logs.read(base().run, other) for other in on_base(job) if other.failed)
            store, branch = reader.context.store, base().run.branch
            past = store.diagnoses.jobs_that_failed_so(fingerprint, branch, run) if store else []
            evidence = replace(
                evidence,
                base_errors=frozenset(reading.diagnosis.fingerprint for reading in red),
                passes_on_base=bool(passing(job)),
                earlier_failures=[*map(_family, past)].count(_family(job.name)),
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
            FailedJob(check.name, check.url, diagnosis, workflow=check.name),
            base_errors=frozenset(d.fingerprint for c, d in on_base if c.name == check.name),
        )
        for check, diagnosis in here
    ]


def _family(name: str) -> str:
    """A job's name without its shard and runner."""
    return _SHARD.sub("", name)
