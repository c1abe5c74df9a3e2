"""Jobs with one cause share one row."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from bot.model.diagnosis import NOT_READ, FailedJob, JobGroup


def group_jobs(jobs: Sequence[FailedJob]) -> list[JobGroup]:
    """Gives the jobs by cause: first those that the change may have caused, larger before smaller.

    A knock-on failure joins the first group of its workflow, or stands alone if there is none.
    """

    def follows(job: FailedJob) -> bool:
        return job.consequence or (job.diagnosis.knock_on and not job.required)

    workflows = {job.workflow for job in jobs if not (follows(job) or job.diagnosis.knock_on)}
    by_cause: dict[Hashable, list[FailedJob]] = {}
    knock_ons: dict[str, list[FailedJob]] = {}
    for index, job in enumerate(jobs):
        if follows(job) and job.workflow in workflows:
            knock_ons.setdefault(job.workflow, []).append(job)
        else:
            by_cause.setdefault(_key(job) or index, []).append(job)
    groups = [JobGroup(tuple(members)) for members in by_cause.values()]
    groups.sort(key=lambda group: (group.excuse is not None, group.explained, -len(group.jobs)))
    for index, group in enumerate(groups):
        followers = [each for job in group.jobs for each in knock_ons.pop(job.workflow, [])]
        groups[index] = replace(group, knock_ons=tuple(followers))
    return groups


def _key(job: FailedJob) -> Hashable:
    diagnosis = job.diagnosis
    if diagnosis.cause == "infrastructure" or diagnosis.knock_on or diagnosis.category == NOT_READ:
        # These lines name the runner or the file that happened to be hit; the advice is the cause.
        same = diagnosis.next_step
    else:
        same = diagnosis.fingerprint
    return (same, diagnosis.category, job.excuse, job.reason) if same else None
