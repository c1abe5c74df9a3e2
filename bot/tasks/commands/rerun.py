"""`/parity rerun`. It looks before it repeats what an earlier try began."""

from bot.github.errors import RefusedError
from bot.model.ci import Run
from bot.render.document import Code, Link, Paragraph, Span, joined
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, lacks_permission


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
            if error.is_about_permission:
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
    asked_at = invocation.context.store.values.attempt_at_command(run.id, invocation.task.ref)
    return asked_at.first(run.attempt, invocation.context.now)
