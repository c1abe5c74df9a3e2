"""What the commands that only read have in common."""

from dataclasses import replace

from bot.compare.evidence import Evidence
from bot.gather.evidence import gather, own_suites
from bot.model.report import Report
from bot.render.report import report_blocks
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation


def evidence_of(invocation: Invocation, against: str | None = None) -> Evidence:
    suites = own_suites(invocation.context)
    if against:
        suites = {
            name: suite.model_copy(update={"baseline": "auto"}) for name, suite in suites.items()
        }
    evidence = gather(invocation.context, invocation.target, suites, against).evidence
    if not evidence.suites and invocation.command.verb != "why":
        raise DeclinedError("This commit has no test or benchmark results yet.")
    return evidence


def report_answer(report: Report, *, full: bool) -> Answer:
    """It is no verdict on the pull request, so it does not offer the next steps of one."""
    return Answer(
        report_blocks(
            replace(report, subject=replace(report.subject, pull_request=None)), full=full
        )
    )
