"""Re-running and accepting. Each looks before it repeats what an earlier try began."""

from bot.github.errors import RefusedError
from bot.model.ci import Run
from bot.model.report import Acceptance
from bot.render.document import Code, Link, Paragraph, Span, counted, joined
from bot.tasks.commands.invocation import (
    Answer,
    DeclinedError,
    Invocation,
    is_about_permission,
    lacks_permission,
    unknown,
    usage,
)

EVERY_SUITE = "*"


def rerun(invocation: Invocation) -> Answer:
    runs = invocation.target.own_runs
    begun = [run for run in runs if run.attempt > _attempt_when_asked(invocation, run)]
    failed = [
        run for run in runs if run not in begun and (run.conclusion == "failure" or run.cut_short)
    ]
    if not failed and not begun:
        going = any(not run.finished for run in runs)
        raise DeclinedError(
            "No run has failed so far, and GitHub re-runs jobs only once their run has ended."
            if going
            else "No workflow run has failed on this commit, so there is nothing to re-run."
        )
    problems: list[Span] = []
    for run in failed:
        try:
            invocation.context.github.actions.rerun_failed_jobs(run.id)
            begun.append(run)
        except RefusedError as error:
            if is_about_permission(error):
                raise lacks_permission("re-run jobs") from None
            problems += [
                " GitHub would not re-run ",
                Code(run.name),
                ": ",
                Code(error.message),
                ".",
            ]
    if not begun:
        raise DeclinedError("Nothing was re-run.", *problems)
    links = joined([Link(run.name, run.url) for run in begun], ", ")
    return Answer([Paragraph(["Re-running the failed jobs of ", *links, ".", *problems])], True)


def _attempt_when_asked(invocation: Invocation, run: Run) -> int:
    about, context = f"attempt of run {run.id} at command {invocation.task.ref}", invocation.context
    return int(context.store.observations.as_first_seen(about, str(run.attempt), context.now))


def accept(invocation: Invocation) -> Answer:
    context, subject = invocation.context, invocation.target.key
    name, reason = [*invocation.command.rest.split(maxsplit=1), "", ""][:2]
    if not reason:
        raise usage("accept")
    invocation.ensure_no_push_since()
    stored = context.store.reports.find(subject)
    if stored is None or stored.concerns_since > invocation.request.received_at:
        raise DeclinedError("The report has changed since you asked. Read it, then accept again.")
    if name != EVERY_SUITE and name not in stored.concerns:
        raise unknown("suite", name, stored.concerns)
    shown = {
        suite: found
        for suite, found in stored.concerns.items()
        if name in (suite, EVERY_SUITE) and found
    }
    if not shown:
        raise DeclinedError("There is no finding or gap to accept.")
    for suite, found in shown.items():
        acceptance = Acceptance(invocation.request.actor, reason, frozenset(found))
        context.store.commands.accept(invocation.task.ref, subject, suite, acceptance, context.now)
    count = counted(sum(map(len, shown.values())), "finding or gap", "findings and gaps")
    where: list[Span] = [f"Accepted {count} in {', '.join(shown)} on ", Code(stored.sha[:7])]
    return Answer([Paragraph([*where, ". This covers no new finding, and a push ends it."])], True)
