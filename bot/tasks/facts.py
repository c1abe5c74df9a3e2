"""Reading a run for what its branch's breakages are derived from."""

from collections.abc import Mapping
from dataclasses import replace

from bot.compare.breakages.statuses import facts_of, job_failures
from bot.compare.evidence import JobEvidence
from bot.compare.jobs import judge_jobs
from bot.config.schema import SuiteConfig
from bot.gather.jobs import failed_job
from bot.gather.past import as_past_run
from bot.gather.runs import RunReader
from bot.github.errors import RefusedError
from bot.model.breakages import RunFacts
from bot.model.ci import Run
from bot.model.globs import matches
from bot.model.results import Results
from bot.results.attempts import RunListing
from bot.results.manifest import uploading_jobs
from bot.tasks.context import TaskContext

_MOST_LOGS = 5


def read_run(
    reader: RunReader, run: Run, suites: Mapping[str, SuiteConfig], live: bool = False
) -> dict[str, tuple[Results, RunFacts]]:
    """Gives a run's results and facts by suite. Jobs belong to none, so they go with the first."""
    uploads = {name: reader.artifacts_of([run], name, suite) for name, suite in suites.items()}
    results = {name: uploads[name].results(suite) for name, suite in suites.items()}
    uploaders = [each for name in suites for each in uploading_jobs(uploads[name])]
    troubled = suites and (run.attempt > 1 or run.conclusion == "failure")
    excluded = [glob for suite in suites.values() for glob in suite.exclude_jobs]
    every = [job for job in reader.jobs(run) if not matches(excluded, job.name)] if troubled else []
    latest = RunListing(run, (), every).latest_jobs()
    failed = sorted((job for job in every if job.failed), key=lambda job: job not in latest)
    read = {job: failed_job(reader, run, job, n < _MOST_LOGS) for n, job in enumerate(failed)}
    jobs = judge_jobs(
        [JobEvidence(read[job], job.id) for job in failed if job in latest], uploaders
    )
    earlier = [read[job] for job in failed if job not in latest]
    # Another repository's builds and lints are not ours to explain.
    own = () if reader.context.home else tuple(job_failures(jobs, earlier))
    is_explained = run.conclusion == "success" or bool(jobs and all(j.explained for j in jobs))
    found: dict[str, tuple[Results, RunFacts]] = {}
    for name, suite in suites.items():
        facts = facts_of(as_past_run(run, live), suite, results[name], is_explained)
        found[name] = results[name], facts if found else replace(facts, faults=facts.faults + own)
    return found


def job_statuses(context: TaskContext, run_id: int) -> dict[str, str]:
    """Gives the statuses of a run's jobs, as `RunFacts.jobs` has them."""
    try:
        jobs = sorted(context.github.actions.jobs(run_id), key=lambda job: (job.attempt, job.id))
    except RefusedError:
        return {}
    found = {job.name: "passed" if job.conclusion == "success" else "unknown" for job in jobs}
    return found | {"": "absent" if set(found.values()) == {"passed"} else "unknown"}
