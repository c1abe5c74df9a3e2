"""Reporting from inside a CI job, which has to wait by itself and has only a comment to write."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from time import sleep
from typing import TypeVar

from bot.compare.evaluate import evaluate
from bot.gather.context import Context
from bot.gather.evidence import own_suites, without_waiting
from bot.gather.expected import unrelated_workflows
from bot.gather.runs import RunReader
from bot.gather.target import Target, target_around
from bot.github.errors import RateLimitedError, UnavailableError
from bot.model.ci import Run
from bot.model.diagnosis import OpenCheck
from bot.model.report import Report
from bot.render.checks import MARKER, comment_body
from bot.render.document import Block, Code, Heading, Link, Paragraph
from bot.render.writers.markdown import markdown
from bot.tasks.publish import has_news, our_comment, publish_comment, wants_comment
from bot.tasks.reports import report_on

JOB_LOGIN = "github-actions[bot]"
_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 60.0
# Waiting ends here too, to leave the rest of the hour's 1,000 calls to other jobs.
_MOST_CALLS = 400
# Waiting for results may have used all of the time, and an outage still gets this much.
_LAST_CHANCE = timedelta(seconds=30)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Patience:
    """The time that a job may spend waiting."""

    began: datetime
    allowed: timedelta
    tell: Callable[[str], None]

    @property
    def until(self) -> datetime:
        return self.began + self.allowed

    def outlast(self, step: Callable[[], Result]) -> Result:
        """Gives the step's result, repeating it through GitHub's outages and requests to pause."""
        pause, until = _FIRST_PAUSE, None
        while True:
            try:
                return step()
            except (UnavailableError, RateLimitedError) as error:
                now = datetime.now(UTC)
                until = until or max(self.until, now + min(self.allowed, _LAST_CHANCE))
                left = (until - now).total_seconds()
                seconds = error.seconds if isinstance(error, RateLimitedError) else min(pause, left)
                if left <= 0 or seconds > left:
                    raise
                self.tell(f"Trying again in {seconds:.0f} s: {error}")
            sleep(seconds)
            pause = min(2 * pause, _LONGEST_PAUSE)


@dataclass(frozen=True)
class Outcome:
    target: Target
    report: Report
    # The other workflows that were still going, and were not waited for.
    left_out: list[Run]


def report_from_job(
    context: Context,
    run_id: int,
    pull: int | None,
    merge_sha: str,
    tell: Callable[[str], None],
) -> Outcome | None:
    """Gives the report once nothing is awaited or time is up, or None if it is superseded."""
    pause, suites = _FIRST_PAUSE, own_suites(context)
    while True:
        # A context keeps its lists, so each evaluation has a new one.
        context = replace(context, now=datetime.now(UTC))
        run, reader = context.runs.get(run_id), RunReader(context)
        target = target_around(context, run, pull, merge_sha)
        if target.superseded:
            return None
        left_out = unrelated_workflows(reader, target, run, suites)
        target = replace(target, runs=[each for each in target.runs if each not in left_out])
        evaluation = report_on(context, target, reader)
        report, awaited = evaluation.report, evaluation.report.all_waiting
        left = ((context.waits_until or context.now) - context.now).total_seconds()
        is_settled = not (awaited or context.late.is_recent)
        if is_settled or left <= 0 or context.github.api.counted >= _MOST_CALLS:
            evidence = evaluation.evidence
            if awaited or evidence.awaited_checks or left_out:
                going = [OpenCheck(each.name, "pending", each.url) for each in left_out]
                evidence = replace(evidence, open_checks=[*evidence.open_checks, *going])
                report = evaluate(without_waiting(evidence))
            return Outcome(target, replace(report, takes_commands=False), left_out)
        tell(f"Waiting for {', '.join(awaited) or 'a log or a file that GitHub has yet to give'}")
        sleep(min(pause, left))
        pause = min(2 * pause, _LONGEST_PAUSE)


def comment_from_job(context: Context, outcome: Outcome, url: str) -> list[str]:
    """Comments, and gives why a pull request got none where the config asks for one."""
    report, config, reasons = outcome.report, context.live.config, []
    create = has_news(report) and wants_comment(config, report.state)
    for pull in outcome.target.pulls if config.comment != "never" else ():
        if context.github.code.pull(pull.number).head_sha != report.subject.sha:
            reasons.append(f"pull request {pull.number} has a newer commit")
            continue
        # Anyone can paste the marker, but only an App has such a login.
        by_app = any(
            c.author.endswith("[bot]") and c.author != JOB_LOGIN and c.body.endswith(MARKER)
            for c in context.github.issues.comments(pull.number)
        )
        if by_app:
            reasons.append(f"the App has a comment on pull request {pull.number}")
        as_job = replace(context, own_login=JOB_LOGIN)
        body = comment_body(report, url)
        if added := publish_comment(as_job, pull.number, body, create and not by_app):
            _give_way(as_job, pull.number, added, body)
    return reasons


def _give_way(context: Context, number: int, added: int, body: str) -> None:
    """Moves our new comment into that of a job that ended together with ours, and came first."""
    if (first := our_comment(context, number)) and first.id != added:
        context.github.issues.edit_comment(first.id, body)
        context.github.issues.delete_comment(added)


def withdraw_comment(context: Context, pull: int | None, sha: str, url: str) -> None:
    """Replaces the verdict on an earlier commit, which an error would otherwise leave standing."""
    if pull and context.github.code.pull(pull).head_sha == sha:
        blocks: list[Block] = [
            Heading("⚠️ No verdict: the job that makes this report failed"),
            Paragraph([Code(sha[:7]), " · ", Link("Its log", url), " says why. Run it again."]),
        ]
        as_job = replace(context, own_login=JOB_LOGIN)
        publish_comment(as_job, pull, f"{markdown(blocks).strip()}\n\n{MARKER}", create=False)
