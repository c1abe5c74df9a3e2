"""`/parity accept`: the findings and gaps on show stop blocking."""

from bot.model.findings import JOBS, Acceptance
from bot.render.document import Code, Paragraph, Span, counted
from bot.tasks.commands.breakages import EVERY_SUITE, accept_breakages
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, unknown, usage


def accept(invocation: Invocation) -> Answer:
    context, subject = invocation.context, invocation.target.key
    name, reason = [*invocation.command.rest.split(maxsplit=1), "", ""][:2]
    if not reason:
        raise usage("accept")
    invocation.ensure_no_push_since()
    stored = context.store.reports.find(subject)
    if stored is None or stored.concerns_since > invocation.request.received_at:
        raise DeclinedError("The report has changed since you asked. Read it, then accept again.")
    if name not in (EVERY_SUITE, JOBS) and name not in stored.concerns:
        raise unknown("suite", name, stored.concerns)
    shown = {
        suite: found
        for suite, found in stored.concerns.items()
        if name in (suite, EVERY_SUITE) and found
    }
    if not shown:
        return accept_breakages(invocation, name, reason)
    if not context.store.reports.blobs.is_whole(stored.folder):
        raise DeclinedError("The stored report is lost. Ask for a new look, then accept again.")
    findings = context.store.reports.load(stored).findings
    for suite, found in shown.items():
        slowdowns = {f.key: f.ratio for f in findings if f.suite == suite and f.key and f.ratio}
        acceptance = Acceptance(invocation.request.actor, reason, frozenset(found), slowdowns)
        context.store.commands.accept(invocation.task.ref, subject, suite, acceptance, context.now)
    count = counted(sum(map(len, shown.values())), "finding or gap", "findings and gaps")
    where: list[Span] = [f"Accepted {count} in {', '.join(shown)} on ", Code(stored.sha[:7])]
    ending = (
        "its findings outlive a push" if context.live.config.keep_acceptances else "a push ends it"
    )
    return Answer([Paragraph([*where, f". This covers no new finding, and {ending}."])], True)
