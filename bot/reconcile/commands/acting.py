"""The commands that change something. Each looks before it repeats what an earlier try began."""

from bot.config.schema import Dispatch, Suite
from bot.gather import own_suites
from bot.github.errors import RefusedError
from bot.model.ci import PullRequest
from bot.model.report import Acceptance
from bot.reconcile.commands.order import (
    Answer,
    DeclinedError,
    Order,
    lacks_permission,
    unknown,
    usage,
)
from bot.render.document import Code, Link, Paragraph, Span, counted, joined

EVERY_SUITE = "*"


def rerun(order: Order) -> Answer:
    runs = order.target.runs
    failed = [
        run for run in runs if run.finished and (run.conclusion == "failure" or run.cut_short)
    ]
    begun = [run for run in runs if order.resumed and run.attempt > 1 and not run.finished]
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
            order.context.github.actions.rerun_failed_jobs(run.id)
            begun.append(run)
        except RefusedError as error:
            if _is_about_permission(error):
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


def accept(order: Order) -> Answer:
    context, subject = order.context, order.target.key
    name, reason = [*order.command.rest.split(maxsplit=1), "", ""][:2]
    if not reason:
        raise usage("accept")
    stored = context.store.reports.find(subject)
    if stored is None or stored.concerns_since > order.request.received_at:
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
        acceptance = Acceptance(order.request.actor, reason, frozenset(found))
        context.store.commands.accept(order.task.ref, subject, suite, acceptance, context.now)
    count = counted(sum(map(len, shown.values())), "finding or gap", "findings and gaps")
    where: list[Span] = [f"Accepted {count} in {', '.join(shown)} on ", Code(stored.sha[:7])]
    return Answer([Paragraph([*where, ". This covers no new finding, and a push ends it."])], True)


def bench(order: Order) -> Answer:
    context, pull = order.context, order.target.pull
    words = order.command.words
    named = words[0] if words and "=" not in words[0] else None
    name, rules, dispatch = _dispatchable(own_suites(context), named)
    if pull is None:
        raise DeclinedError("This only works on a pull request.")
    inputs = _inputs(dispatch, words[1:] if named else words, pull)
    ref = pull.head_branch
    if pull.head_repo_id != context.github.repo.id:
        if not dispatch.sha_input:
            raise DeclinedError(
                "GitHub cannot run a workflow on a fork's branch. To measure forks, let the "
                "workflow take the commit as an input, and name that in ",
                Code(f"suites.{name}.dispatch.sha_input"),
                ".",
            )
        ref = context.github.repo.default_branch
    workflows = [glob.rpartition("/")[2] for glob in dict.fromkeys(rules.workflows())]
    if not workflows or any(set(workflow) & set("*?") for workflow in workflows):
        raise DeclinedError(
            "The config must give the file name in ", Code(f"suites.{name}.workflow"), "."
        )
    for workflow in workflows:
        _dispatch(order, workflow, ref, inputs)
    started: list[Span] = ["Started ", *joined([Code(workflow) for workflow in workflows], ", ")]
    ending: list[Span] = [
        " for ",
        Code(pull.head_sha[:7]),
        ". Its result will join the report here.",
    ]
    return Answer([Paragraph([*started, *ending])], True)


def _dispatchable(suites: dict[str, Suite], name: str | None) -> tuple[str, Suite, Dispatch]:
    able = {name: rules for name, rules in suites.items() if rules.dispatch is not None}
    able = able or {name: rules for name, rules in suites.items() if rules.workflows()}
    if not able:
        raise DeclinedError("No suite in the config has a ", Code("workflow"), " to start.")
    if name is None and len(able) > 1:
        raise DeclinedError("Say which suite: ", *joined([Code(each) for each in able], ", "), ".")
    name = name or next(iter(able))
    if name not in able:
        raise unknown("suite to start named", name, able)
    return name, able[name], able[name].dispatch or Dispatch()


def _inputs(dispatch: Dispatch, words: list[str], pull: PullRequest) -> dict[str, str]:
    inputs = {
        k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in dispatch.inputs.items()
    }
    allowed = {*inputs, *dispatch.allow} - {dispatch.sha_input}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise usage("bench")
        if key not in allowed:
            raise unknown("allowed input", key, allowed)
        inputs[key] = value
    return inputs | ({dispatch.sha_input: pull.head_sha} if dispatch.sha_input else {})


def _dispatch(order: Order, workflow: str, ref: str, inputs: dict[str, str]) -> None:
    context, command_id = order.context, order.task.ref
    actions, dispatches = context.github.actions, context.store.dispatches
    if not dispatches.begin(command_id, workflow, order.target.subject.sha, ref, context.now):
        recent = actions.runs(workflow=workflow, branch=ref, event="workflow_dispatch", most=100)
        dispatches.claim(run for run in recent if run.actor == context.own_login)
        if dispatches.run_of(command_id, workflow):
            return
    try:
        if run_id := actions.dispatch(workflow, ref, inputs):
            dispatches.tie(command_id, workflow, run_id)
    except RefusedError as error:
        dispatches.abandon(command_id, workflow)
        if _is_about_permission(error):
            raise lacks_permission("start a workflow") from None
        raise DeclinedError(
            "GitHub would not start ", Code(workflow), ": ", Code(error.message), "."
        ) from None


def _is_about_permission(error: RefusedError) -> bool:
    """GitHub names the permission that a call needs even when it refuses for another reason."""
    return error.status == 403 and "not accessible" in error.message.lower()
