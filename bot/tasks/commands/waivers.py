"""The command that accepts findings and breakages."""

from bot.compare.breakages.derive import concern, subject_of
from bot.model.breakages import Breakage
from bot.model.findings import JOBS, Acceptance
from bot.model.history import Item
from bot.model.tasks import Task
from bot.render.document import Code, Paragraph, Span, counted
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, unknown, usage

_EVERY_SUITE = "*"


def accept(invocation: Invocation) -> Answer:
    context, subject = invocation.context, invocation.target.key
    name, reason = [*invocation.command.rest.split(maxsplit=1), "", ""][:2]
    if not reason:
        raise usage("accept")
    invocation.ensure_no_push_since()
    stored = context.store.reports.find(subject)
    if stored is None or stored.concerns_since > invocation.request.received_at:
        raise DeclinedError("The report has changed since you asked. Read it, then accept again.")
    if name not in (_EVERY_SUITE, JOBS) and name not in stored.concerns:
        raise unknown("suite", name, stored.concerns)
    shown = {
        suite: found
        for suite, found in stored.concerns.items()
        if name in (suite, _EVERY_SUITE) and found
    }
    if not shown:
        return _accept_breakages(invocation, name, reason)
    if not context.store.reports.blobs.is_whole(stored.folder):
        raise DeclinedError("The stored report is lost. Ask for a new look, then accept again.")
    report = context.store.reports.load(stored)
    findings = report.findings
    # A job's breakage goes by its name alone, and its finding also by its error.
    jobs = (job for job in report.jobs if job.finding and job.finding.key in shown.get(JOBS, ()))
    broken = {JOBS: {concern(Item("job", (job.workflow, job.name))) for job in jobs}}
    for suite, found in shown.items():
        slowdowns = {f.key: f.ratio for f in findings if f.suite == suite and f.key and f.ratio}
        concerns = frozenset({*found, *broken.get(suite, ())})
        acceptance = Acceptance(invocation.request.actor, reason, concerns, slowdowns)
        context.store.commands.accept(invocation.task.ref, subject, suite, acceptance, context.now)
    count = counted(sum(map(len, shown.values())), "finding or gap", "findings and gaps")
    where: list[Span] = [f"Accepted {count} in {', '.join(shown)} on ", Code(stored.sha[:7])]
    ending = (
        "its findings outlive a push" if context.live.config.keep_acceptances else "a push ends it"
    )
    return Answer([Paragraph([*where, f". This covers no new finding, and {ending}."])], True)


def _accept_breakages(invocation: Invocation, suite: str, reason: str) -> Answer:
    shown = breakages_on_show(invocation, suite)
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
    """Gives the tasks that follow a click on a branch's check, which may concern a breakage."""
    target, task = invocation.target, invocation.task
    suites = () if target.pull else invocation.context.store.history.suites()
    return [task.then("breakages", f"{s}:{on}") for s, on in suites if on == target.subject.branch]


def breakages_on_show(invocation: Invocation, suite: str) -> list[Breakage]:
    """Gives the open breakages that the report shows, as they are now."""
    store = invocation.context.store
    report = store.reports.load_if_whole(invocation.target.key)
    shown = {each.id for each in report.still_broken} if report else set()
    listed = store.breakages.listed(invocation.context.now, branch=invocation.target.subject.branch)
    return [
        b for b in listed if b.id in shown and not b.ending and suite in (_EVERY_SUITE, "", b.suite)
    ]
