"""The job's side of actions/cache: what to restore, and whether to save."""

import time

from bot.gather.trust import is_trusted
from bot.github.from_job import KEY_PREFIX, trusted_keys
from bot.model.ci import Repository, Run
from handlers.ci import runner
from handlers.ci.runner import Job


def find(job: Job) -> None:
    """Names the entry to restore. That can unpack files anywhere, so the choice comes first."""
    key = next(iter(trusted_keys(job.open_repository(), job.ref)), "")
    runner.set_outputs(job.env, {"restore-key": key})
    runner.log(f"Cache to restore: {key or 'none'}")


def key_to_save(job: Job, repo: Repository, subject: Run) -> str | None:
    """Gives one only for a trusted run, since a `workflow_run` job may read a fork's artifacts."""
    on_default = job.ref == f"refs/heads/{repo.default_branch}"
    if on_default and subject.branch == repo.default_branch and is_trusted(subject, (), ""):
        return f"{KEY_PREFIX}{job.run_id}-{int(time.time())}"
    return None
