"""A job's report, in each of the places where it shows."""

from bot.gather.context import Context
from bot.github.errors import GitHubError, RefusedError
from bot.model.findings import FAILS, Verdict, verdict_of
from bot.model.report import Report
from bot.render.checks import annotations_of
from bot.render.report import report_blocks
from bot.render.writers.markdown import fitted
from bot.render.writers.terminal import terminal
from bot.tasks.ci import Outcome, comment_from_job
from bot.tasks.publish import placed_annotations
from handlers.ci import runner
from handlers.ci.variables import Job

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


def job_verdict(report: Report) -> Verdict:
    """The job is the check, so a waived finding does not fail it. Silence does."""
    is_silent = not (report.suites or report.not_run)
    return verdict_of((finding.effect for finding in report.findings), is_silent)


def deliver(job: Job, context: Context, outcome: Outcome) -> None:
    report = outcome.report
    blocks = report_blocks(report, full=True)
    runner.add_summary(job.env, fitted(blocks, _SUMMARY_ROWS, _SUMMARY_BYTES))
    runner.set_outputs(job.env, _outputs(report))
    runner.log(terminal(blocks, _LOG_ROWS))
    for run in outcome.left_out:
        runner.log(f"Not waiting for {run.workflow}, since it brings no results.")
    _comment(job, context, outcome)
    # Under `workflow_run` they would land on the default branch's commit.
    if job.is_in_subject:
        _annotate(context, report)


def _outputs(report: Report) -> dict[str, str | int]:
    suites = report.suites
    slower = (change for suite in suites for change in suite.benchmarks.having("regressed"))
    return {
        "verdict": job_verdict(report),
        "new-failures": sum(suite.test_count("new_failures") for suite in suites),
        "slower-benchmarks": len({change.benchmark for change in slower}),
        "findings": len({f.key for f in report.findings if f.key and f.own_effect == FAILS}),
        "gaps": len(report.all_gaps),
        "failed-jobs": sum(not job.consequence for job in report.unexplained_jobs),
    }


def _comment(job: Job, context: Context, outcome: Outcome) -> None:
    if outcome.target.pulls and job.token.startswith(_PERSONAL_TOKENS):
        _not_posted(job, "GITHUB_TOKEN is a person's, and only a job's own token comments")
        return
    try:
        for reason in comment_from_job(context, outcome, job.url):
            runner.log(f"No comment was added: {reason}.")
    except GitHubError as error:
        lacks = isinstance(error, RefusedError) and error.is_about_permission
        runner.log(str(error))
        _not_posted(job, _READ_ONLY if lacks else "GitHub did not take it. The log says why")


def _not_posted(job: Job, reason: str) -> None:
    text = f"The comment could not be posted: {reason}."
    runner.annotate("warning", text)
    runner.add_summary(job.env, f"> {text}")


def _annotate(context: Context, report: Report) -> None:
    pending = [each for suite in report.suites for each in annotations_of(suite)]
    level = "warning" if job_verdict(report) == "clean" else "error"
    try:
        placed = placed_annotations(context, report.subject.sha, pending[:_MOST_ANNOTATIONS])
    except GitHubError as error:
        runner.annotate("warning", f"The failures could not be annotated: {error}")
        return
    for each in placed:
        runner.annotate(level, each.message, file=each.path, line=each.line, title=each.title)
