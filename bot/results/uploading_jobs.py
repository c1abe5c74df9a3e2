"""The jobs that may have written each artifact."""

from dataclasses import dataclass

from bot.model.ci import Job, Run
from bot.model.manifest import Label
from bot.model.results import Results
from bot.model.tests import failing
from bot.results.names import names_benchmarks, words
from bot.results.run_artifacts import RunArtifacts

_MOST_NAMES = 1000


@dataclass(frozen=True)
class UploadingJob:
    job: Job
    label: Label
    # What fails in the artifact.
    failures: frozenset[str]
    # No other failed job could have written it.
    alone: bool
    # Its log was read for failures, which are in the report too.
    logged: bool = False


@dataclass(frozen=True)
class MeasuringJob:
    run: Run
    job: Job
    platform: str
    benchmarks: frozenset[str]


def measuring_jobs(uploaded: RunArtifacts) -> list[MeasuringJob]:
    """Only where names leave no doubt, since running the wrong job again costs as much."""
    found = []
    for choice, parsed in zip(uploaded.chosen, uploaded.parsed, strict=True):
        if choice.age or not (names := frozenset(m.name for m in parsed.contents.measurements)):
            continue
        jobs = [job for job in choice.jobs if names_benchmarks(job.name)] or list(choice.jobs)
        for word in words(choice.artifact.name):
            jobs = [job for job in jobs if word in words(job.name)] or jobs
        if len(jobs) == 1:
            found.append(MeasuringJob(choice.run, jobs[0], choice.label.platform, names))
    return found


def uploading_jobs(uploaded: RunArtifacts, head: Results) -> list[UploadingJob]:
    logged = {log.label.job for log in head.logs if log.log.failures}
    uploaders = []
    for choice, parsed in zip(uploaded.chosen, uploaded.parsed, strict=True):
        red = [job for job in choice.jobs if job.failed]
        if red and not choice.age:
            contents = parsed.contents
            names = {*contents.cases.filter(failing())["name"].head(_MOST_NAMES)}
            names |= {m.name for m in contents.measurements if m.status in ("failed", "wrong")}
            alone = len(red) == 1
            uploaders += [
                UploadingJob(j, choice.label, frozenset(names), alone, j.id in logged) for j in red
            ]
    return uploaders
