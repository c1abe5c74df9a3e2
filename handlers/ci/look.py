"""From a job to its report and exit status."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from bot.config.schema import Config
from bot.gather.context import LiveConfig
from bot.github.errors import GitHubError
from bot.github.from_job import ActionsFromInside, OwnJob, trusted_keys
from bot.model.notices import UserError
from bot.store.copy_folder import CopyFolder
from bot.tasks.ci import look_from_job, withdraw_comment
from handlers.ci import runner
from handlers.ci.cache import key_to_save
from handlers.ci.delivery import deliver, job_verdict
from handlers.ci.variables import Job
from handlers.report_files import EXIT_STATUS, write_whole_report
from handlers.storeless import storeless_context


def report(job: Job, out: Path | None, cache: Path, cache_key: str, wait: float, past: int) -> int:
    """Returns the exit status."""
    github, env = job.open_repository(), job.env
    subject = github.actions.run(job.subject_id)
    own = OwnJob(job.run_id, env.get("GITHUB_JOB", ""), env.get("RUNNER_NAME", ""))
    github.actions = ActionsFromInside(github.api, github.actions.path, own=own, subject=subject)
    try:
        copies = _copies(cache, bool(cache_key) and cache_key in trusted_keys(github, job.ref))
        context = storeless_context(github, env)
        waits_until = context.now + timedelta(seconds=wait)
        context = replace(context, copies=copies, past_runs=past, waits_until=waits_until)
        merge_sha = env.get("GITHUB_SHA", "") if job.is_in_subject else ""
        outcome = look_from_job(context, subject.id, job.pull, merge_sha, runner.log)
    except (GitHubError, UserError):
        with suppress(GitHubError):
            context = storeless_context(github, env, LiveConfig(Config()))
            withdraw_comment(context, job.pull, subject.sha, job.url)
        raise
    if outcome is None:
        text = "This commit is no longer a pull request's head, so it was not compared."
        runner.add_summary(env, text)
        runner.annotate("warning", text)
        runner.set_outputs(env, {"verdict": "incomplete"})
        return EXIT_STATUS["incomplete"]
    deliver(job, context, outcome)
    if out:
        write_whole_report(outcome.report, out)
    if key := key_to_save(job, github.repo, subject):
        copies.trim()
        runner.set_outputs(env, {"save-key": key})
    verdict = job_verdict(outcome.report)
    if not (outcome.report.suites or outcome.report.not_run or outcome.report.concerns):
        raise UserError("nothing to compare: no artifact holds test or benchmark results")
    return EXIT_STATUS[verdict]


def _copies(folder: Path, trusted: bool) -> CopyFolder:
    try:
        return CopyFolder(folder, trusted)
    except OSError as error:
        raise UserError(f"{folder}: cannot write: {error.strerror or error}") from None
