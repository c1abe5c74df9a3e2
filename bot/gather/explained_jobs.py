"""Whether a failed job's report accounts for its failure, and what follows where it does not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.model.ci import Job
from bot.model.diagnosis import Diagnosis, FailedJob
from bot.model.notices import Gap
from bot.model.results import Label, Results
from bot.model.tests import failing
from bot.results.names import names_results
from bot.results.run_artifacts import RunArtifacts

# These end a test run, so that its report is short.
_FATAL = ("crash", "timeout", "out of memory", "gpu fault")
# Beside a failing test these do not set the category, but the run still ended there.
_DEATH = re.compile(r"Segmentation fault|core dumped|Fatal Python error|exit code (124|13[4-9])\b")
_MOST_NAMES = 1000


@dataclass(frozen=True)
class UploadingJob:
    """A job that may have written an artifact."""

    job: Job
    label: Label
    # What fails in the artifact.
    failures: frozenset[str]
    # No other failed job could have written it.
    alone: bool
    # Its log was read for failures, which are in the report too.
    logged: bool = False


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


def explains(uploader: UploadingJob, diagnosis: Diagnosis) -> bool:
    """A failing test in its artifact does not explain a job that broke somewhere else."""
    if uploader.logged:
        return True
    if not uploader.failures or _broke_down(diagnosis):
        return False
    said = "\n".join(diagnosis.excerpt)
    if not uploader.alone and not any(name and name in said for name in uploader.failures):
        return False
    step = uploader.job.failed_step
    if diagnosis.cause == "code":
        return diagnosis.category == "test" or names_results(step)
    return names_results(step or uploader.job.name)


def breakdowns(uploaders: Sequence[UploadingJob], jobs: Sequence[FailedJob]) -> Iterator[Gap]:
    """The tests that such a job never reached are not removed."""
    unexplained = {job.url: job.diagnosis for job in jobs if not job.explained}
    for uploader in uploaders:
        diagnosis, job = unexplained.get(uploader.job.url), uploader.job
        in_tests = names_results(job.failed_step or job.name)
        if diagnosis and (_broke_down(diagnosis) or in_tests):
            message = "the job broke down, and some of the baseline's tests have no result"
            platform, group = uploader.label.platform or None, uploader.label.group or None
            yield Gap(job.name, message, platform, group, about="broke down")


def _broke_down(diagnosis: Diagnosis) -> bool:
    fatal = diagnosis.category in _FATAL or any(map(_DEATH.search, diagnosis.excerpt))
    return fatal or diagnosis.cause == "infrastructure"
