"""The buttons for a branch's breakages: bisect them, or accept them."""

from bot.compare.breakages.records import concern, subject_of
from bot.model.breakages import Breakage
from bot.model.findings import Acceptance
from bot.model.tasks import Task
from bot.render.document import Paragraph, counted
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation

EVERY_SUITE = "*"


def bisect(invocation: Invocation) -> Answer:
    wanted = [
        each for each in _on_show(invocation, invocation.command.rest) if each.offers_bisection
    ]
    if not wanted:
        raise DeclinedError("Nothing was done: there is no breakage here to bisect.")
    context = invocation.context
    for each in wanted:
        context.store.values.bisection_asked(each.id).set(invocation.task.ref, context.now)
    started = f"Bisecting {counted(len(wanted), 'breakage')}. The check shows how far it has got."
    return Answer([Paragraph(started)], True)


def accept_breakages(invocation: Invocation, suite: str, reason: str) -> Answer:
    shown = _on_show(invocation, suite)
    if not shown:
        raise DeclinedError("There is no finding or gap to accept.")
    context = invocation.context
    for each in shown:
        concerns = frozenset(map(concern, each.parts))
        acceptance = Acceptance(invocation.request.actor, reason, concerns)
        name, subject = f"{invocation.task.ref}:{each.id}", subject_of(each.last_bad)
        context.store.commands.accept(name, subject, each.suite, acceptance, context.now)
    return Answer(
        [Paragraph(f"Accepted {counted(len(shown), 'breakage')} as the new normal.")], True
    )


def derivations(invocation: Invocation) -> list[Task]:
    """After a click on a branch's check, which may have accepted a breakage or asked for more."""
    target, task = invocation.target, invocation.task
    tracks = () if target.pull else invocation.context.store.breakages.tracks()
    return [task.then("breakages", f"{s}:{on}") for s, on in tracks if on == target.subject.branch]


def _on_show(invocation: Invocation, suite: str) -> list[Breakage]:
    """As they are now, and not as the report has them."""
    store = invocation.context.store
    report = store.reports.load_if_whole(invocation.target.key)
    shown = {each.id for each in report.still_broken} if report else set()
    listed = store.breakages.listed(invocation.context.now, branch=invocation.target.subject.branch)
    return [
        b for b in listed if b.id in shown and not b.ending and suite in (EVERY_SUITE, "", b.suite)
    ]
