"""From a job to its exit status and its report, in each of the places where that shows."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from bot.config.schema import Config
from bot.gather.context import Context, LiveConfig
from bot.github.errors import GitHubError, RefusedError
from bot.github.from_job import ActionsFromInside, OwnJob, trusted_keys
from bot.model.findings import FAILS, Verdict, verdict_of
from bot.model.notices import UserError
from bot.model.report import Report
from bot.render.checks import annotations_of
from bot.render.report import report_blocks
from bot.render.writers.markdown import fitted
from bot.render.writers.terminal import terminal
from bot.store.in_memory import CopyFolder
from bot.tasks.ci import Outcome, Patience, comment_from_job, report_from_job, withdraw_comment
from bot.tasks.publish import placed_annotations
from handlers.ci import runner
from handlers.ci.runner import Job, key_to_save
from handlers.report_files import EXIT_STATUS, write_whole_report
from handlers.storeless import storeless_context

# A step's summary holds 1 MiB, and GitHub shows ten of its errors.
_SUMMARY_ROWS, _SUMMARY_BYTES = 200, 950_000
_MOST_ANNOTATIONS = 10
_LOG_ROWS = 50
# Their comments would be a person's, which a later job could not tell from a pasted one.
_PERSONAL_TOKENS = ("ghp_", "gho_", "ghu_", "github_pat_")
_READ_ONLY = (
    "the token may not write to pull requests. Give the job `pull-requests: write`. "
    "A fork's token never may, so comment on those from a `workflow_run` workflow"
)


def report(job: Job, out: Path | None, cache: Path, cache_key: str, wait: float, past: int) -> int:
    """Makes and delivers the report, and gives the exit status."""
    patience, env = Patience(datetime.now(UTC), timedelta(seconds=wait), runner.log), job.env
    github = patience.outlast(job.open_repository)
    subject = patience.outlast(partial(github.actions.run, job.subject_id))
    own = OwnJob(job.run_id, env.get("GITHUB_JOB", ""), env.get("RUNNER_NAME", ""))
    github.actions = ActionsFromInside(github.api, github.actions.path, own=own, subject=subject)
    try:
        copies = _copies(cache, bool(cache_key) and cache_key in trusted_keys(github, job.ref))
        context = patience.outlast(partial(storeless_context, github, env, copies=copies))
        context = replace(context, past_runs=past, waits_until=patience.until)
        merge_sha = env.get("GITHUB_SHA", "") if job.is_in_subject else ""
        outcome = patience.outlast(
            partial(report_from_job, context, subject.id, job.pull, merge_sha, runner.log)
        )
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
    _deliver(job, context, outcome, patience)
    if out:
        write_whole_report(outcome.report, out)
    if key := key_to_save(job, github.repo, subject):
        copies.trim()
        runner.set_outputs(env, {"save-key": key})
    verdict = _verdict(outcome.report)
    if not (outcome.report.suites or outcome.report.not_run or outcome.report.concerns):
        raise UserError("nothing to compare: no artifact holds test or benchmark results")
    return EXIT_STATUS[verdict]


def _copies(folder: Path, trusted: bool) -> CopyFolder:
    try:
        return CopyFolder(folder, trusted)
    except OSError as error:
        raise UserError(f"{folder}: cannot write: {error.strerror or error}") from None


def _verdict(report: Report) -> Verdict:
    """Gives the verdict after waivers, since the job is the check. Silence fails it."""
    is_silent = not (report.suites or report.not_run)
    return verdict_of((finding.effect for finding in report.findings), is_silent)


def _deliver(job: Job, context: Context, outcome: Outcome, patience: Patience) -> None:
    report = outcome.report
    blocks = report_blocks(report, full=True, is_kept_up=False)
    runner.add_summary(job.env, fitted(blocks, _SUMMARY_ROWS, _SUMMARY_BYTES))
    runner.set_outputs(job.env, _outputs(report))
    runner.log(terminal(blocks, _LOG_ROWS))
    for run in outcome.left_out:
        runner.log(f"Not waiting for {run.workflow}, since it brings no results.")
    _comment(job, context, outcome, patience)
    # Under `workflow_run` they would land on the default branch's commit.
    if job.is_in_subject:
        _annotate(context, report, patience)


def _outputs(report: Report) -> dict[str, str | int]:
    suites = report.suites
    slower = (change for suite in suites for change in suite.benchmarks.having("regressed"))
    return {
        "verdict": _verdict(report),
        "new-failures": sum(suite.test_count("new_failures") for suite in suites),
        "slower-benchmarks": len({change.benchmark for change in slower}),
        "findings": len({f.key for f in report.findings if f.key and f.own_effect == FAILS}),
        "gaps": len(report.all_gaps),
        "failed-jobs": sum(not job.consequence for job in report.unexplained_jobs),
    }


def _comment(job: Job, context: Context, outcome: Outcome, patience: Patience) -> None:
    if outcome.target.pulls and job.token.startswith(_PERSONAL_TOKENS):
        _not_posted(job, "GITHUB_TOKEN is a person's, and only a job's own token comments")
        return
    try:
        for reason in patience.outlast(partial(comment_from_job, context, outcome, job.url)):
            runner.log(f"No comment was added: {reason}.")
    except GitHubError as error:
        lacks = isinstance(error, RefusedError) and error.is_about_permission
        runner.log(str(error))
        _not_posted(job, _READ_ONLY if lacks else "GitHub did not take it. The log says why")


def _not_posted(job: Job, reason: str) -> None:
    text = f"The comment could not be posted: {reason}."
    runner.annotate("warning", text)
    runner.add_summary(job.env, f"> {text}")


def _annotate(context: Context, report: Report, patience: Patience) -> None:
    pending = [each for suite in report.suites for each in annotations_of(suite)]
    level = "warning" if _verdict(report) == "clean" else "error"
    place = partial(placed_annotations, context, report.subject.sha, pending[:_MOST_ANNOTATIONS])
    try:
        placed = patience.outlast(place)
    except GitHubError as error:
        runner.annotate("warning", f"The failures could not be annotated: {error}")
        return
    for each in placed:
        runner.annotate(level, each.message, file=each.path, line=each.line, title=each.title)
