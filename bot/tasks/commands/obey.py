"""Slash commands and buttons: check the rights, act once, answer once."""

import logging
from collections.abc import Callable

from bot.gather.target import Target, target_of
from bot.github.errors import RefusedError
from bot.model.ci import Check, PullRequest
from bot.model.limits import variable
from bot.model.tasks import PREFIX, Request, SubjectKey, Task, parse_subject
from bot.render.checks import MAX_BYTES, ROLL_UP
from bot.render.document import Block, Code, Link, Paragraph, Span, joined
from bot.render.writers.markdown import fitted
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation
from bot.tasks.commands.parse import VERBS, nearest, parse_command
from bot.tasks.commands.quarantines import quarantine, unquarantine
from bot.tasks.commands.questions import compare, look_again, platforms, show_help, why
from bot.tasks.commands.runs import bench, bisect, rerun
from bot.tasks.commands.waivers import accept, derivations
from bot.tasks.context import TaskContext
from bot.tasks.history import look_at_red_pulls
from bot.tasks.publish import is_about, is_ours, our_checks, publish_checks
from bot.tasks.status import SEE_THE_LOG, Reading, show

log = logging.getLogger(__name__)

_REPLY_ROWS = 30
_HANDLERS: dict[str, Callable[[Invocation], Answer]] = {
    "": look_again,
    "help": show_help,
    "compare": compare,
    "platforms": platforms,
    "why": why,
    "rerun": rerun,
    "bench": bench,
    "accept": accept,
    "bisect": bisect,
    "quarantine": quarantine,
    "unquarantine": unquarantine,
}


def obey(context: TaskContext, task: Task) -> list[Task]:
    request, commands = task.request, context.store.commands
    if request is None:
        return []
    earlier = commands.begin(task.ref, request)
    excess = commands.in_last_minute(request) - context.policy.limits.commands_per_minute
    # One refusal is enough: answering a flood would spend our own rate limit on it.
    if excess > 1 and request.comment_id:
        return []
    _react(context, request)
    pull = context.github.code.pull(request.pull_request) if request.pull_request else None
    subject = parse_subject(request.subject) or SubjectKey("commit", pull.head_sha if pull else "")
    target = target_of(context, subject, [pull] if pull else [])
    pull = pull or target.pull
    invocation = Invocation(context, task, request, parse_command(request.text), target)
    ours = our_checks(context, target.subject.sha) if request.subject else []
    checks = _clicked(request, target, ours)
    if request.subject and not (request.text and checks):
        tasks = _run_again(context, task, target, checks, earlier is not None)
        return tasks or [task.look_at(target.key)]

    reply, looks_again = (earlier.reply if earlier else None), True
    if reply is None:
        try:
            _check(invocation, pull, excess > 0)
            if checks and not earlier:
                _ensure_current(request, target, ours, checks[0])
            answer = _HANDLERS[invocation.command.verb](invocation)
        except DeclinedError as declined:
            answer = Answer([Paragraph(declined.text)])
        reply, looks_again = _reply(invocation, answer), answer.looks_again
        commands.keep_reply(task.ref, reply)
    if pull is None:
        # A nightly has no pull request to reply on.
        check = Check(f"{ROLL_UP} / last click", "neutral", "The answer to a button", reply)
        publish_checks(context, target.subject.sha, "click", [(check, [])], on_top=False)
    elif not (earlier and _was_posted(context, pull, reply)):
        context.github.issues.add_comment(pull.number, reply)
    if not looks_again:
        return []
    verb = VERBS.get(invocation.command.verb)
    others = look_at_red_pulls(context, task) if verb and verb.affects_all else []
    return list(dict.fromkeys([*derivations(invocation), task.look_at(target.key), *others]))


def reply_on_giving_up(context: TaskContext, request: Request, reference: str) -> None:
    if (number := request.pull_request) is None:
        return
    issues = context.github.issues
    if not any(is_ours(context, c) and reference in c.body for c in issues.comments(number)):
        asked = Code(f"{PREFIX} {request.text}".strip(), 100)
        reply = Paragraph([asked, " could not be finished. ", SEE_THE_LOG, Code(reference), "."])
        issues.add_comment(number, fitted([reply], 1, MAX_BYTES))


def _react(context: TaskContext, request: Request) -> None:
    if request.comment_id:
        try:
            context.github.issues.react(request.comment_id, "eyes")
        except RefusedError as error:
            log.info("no reaction: %s", error)


def _check(invocation: Invocation, pull: PullRequest | None, too_many: bool) -> None:
    verb, actor = invocation.command.verb, invocation.request.actor
    if too_many:
        most = invocation.context.policy.limits.commands_per_minute
        limit = f"{most} commands in a minute ({variable('commands_per_minute')})"
        raise DeclinedError(f"That is more than {limit}. Please wait a little.")
    if verb not in VERBS:
        close = nearest(verb, [known for known in VERBS if known])
        hint: list[Span] = [" Did you mean ", Code(f"{PREFIX} {close}"), "?"] if close else []
        rest = hint or [" ", Code(f"{PREFIX} help"), " lists them."]
        raise DeclinedError("There is no command ", Code(verb, 40), ".", *rest)
    if not VERBS[verb].needs_write and pull and actor == pull.author:
        return
    if invocation.context.github.code.permission(actor) not in ("admin", "write"):
        who = "" if VERBS[verb].needs_write else ", or to be the pull request's author"
        raise DeclinedError(f"Nothing was done: you need write access to this repository{who}.")


def _reply(invocation: Invocation, answer: Answer) -> str:
    """Gives the reply. It starts with a link to the command, by which it is found again."""
    request, context = invocation.request, invocation.context
    asked = Code(f"{PREFIX} {request.text}".strip(), 100)
    source: Link | str = f"(button, {request.received_at:%H:%M:%S} UTC)"
    if request.comment_id:
        page = f"{context.github.repo.url}/pull/{request.pull_request}"
        source = Link("(comment)", f"{page}#issuecomment-{request.comment_id}")
    lead: Block = Paragraph(joined(["Re:", asked, "from", Code(request.actor), source], " "))
    return fitted([lead, *answer.blocks], _REPLY_ROWS, MAX_BYTES)


def _was_posted(context: TaskContext, pull: PullRequest, reply: str) -> bool:
    lead = reply.partition("\n")[0]
    comments = context.github.issues.comments(pull.number)
    return any(is_ours(context, c) and c.body.startswith(lead) for c in comments)


def _clicked(request: Request, target: Target, ours: list[Check]) -> list[Check]:
    """Gives our checks that the click is on. The event names one, but only GitHub's list counts."""
    if request.check_id is None:
        return list({(parse_subject(c.external_id), c.name): c for c in ours}.values())
    return [c for c in ours if c.id == request.check_id and is_about(c, target.key)]


def _ensure_current(request: Request, target: Target, ours: list[Check], check: Check) -> None:
    """Declines a click on a check that a newer one has replaced. GitHub leaves its buttons."""
    same = [c for c in ours if c.name == check.name and is_about(c, target.key)]
    if target.superseded or same[-1].id != request.check_id:
        raise DeclinedError("Nothing was done: a newer check has replaced that one.")


def _run_again(
    context: TaskContext, task: Task, target: Target, checks: list[Check], repeated: bool
) -> list[Task]:
    """Has the clicked checks wait, and gives the tasks that bring them up to date."""
    subjects = dict.fromkeys(parse_subject(check.external_id) for check in checks)
    reported = [subject for subject in subjects if subject and subject.is_reported]
    for subject in reported if not repeated else ():
        names = [check.name for check in checks if is_about(check, subject)]
        show(context, subject, target.subject.sha, Reading(names, clicked=True))
    return [task.look_at(subject) for subject in reported]
