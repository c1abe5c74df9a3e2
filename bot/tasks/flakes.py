"""Learning flakes from pull requests."""

from bot.compare.tests.flakes import failures_to_remember
from bot.model.ci import PullRequest
from bot.model.report import Report
from bot.tasks.context import TaskContext


def remember_flakes(context: TaskContext, pull: PullRequest, report: Report) -> None:
    """A fork could write any report, so it teaches nothing."""
    for suite in report.suites if pull.head_repo_id == context.github.repo.id else ():
        if suite.tests:
            failures = failures_to_remember(suite.tests.having("flaky"))
            context.store.flakes.remember(
                suite.name, pull.number, pull.head_sha, failures, context.now
            )
