"""Slash commands and buttons: check the rights, act once, answer once."""

import logging
from collections.abc import Callable

from bot.gather.target import target_of
from bot.github.errors import RefusedError
from bot.model.ci import PullRequest
from bot.model.tasks import PREFIX, Request, SubjectKey, Task, parse_subject
from bot.render.checks import MAX_BYTES
from bot.render.document import Block, Code, Link, Paragraph, Span, joined
from bot.render.writers.markdown import fitted
from bot.tasks.commands import clicks
from bot.tasks.commands.accept import accept
from bot.tasks.commands.bench import bench
from bot.tasks.commands.breakages import bisect, derivations
from bot.tasks.commands.compare import compare
from bot.tasks.commands.help import look_again, show_help
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation
from bot.tasks.commands.parse import VERBS, nearest, parse_command
from bot.tasks.commands.platforms import platforms
from bot.tasks.commands.quarantine import quarantine, unquarantine
from bot.tasks.commands.rerun import rerun
from bot.tasks.commands.why import why
from bot.tasks.context import TaskContext
from bot.tasks.flakes import look_at_red_pulls
from bot.tasks.publish import is_ours
from bot.tasks.status import SEE_THE_LOG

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
    checks = clicks.clicked(context, request, target) if request.subject else []
    if request.subject and not (request.text and checks):
        tasks = clicks.run_again(context, task, target, checks, earlier is not None)
        return tasks or [invocation.look_again()]

    reply, looks_again = (earlier.reply if earlier else None), True
    if reply is None:
        try:
            _check(invocation, pull, excess > 0)
            if checks and not earlier:
                clicks.ensure_current(context, request, target, checks[0])
            answer = _HANDLERS[invocation.command.verb](invocation)
        except DeclinedError as declined:
            answer = Answer([Paragraph(declined.text)])
        reply, looks_again = _reply(invocation, answer), answer.looks_again
        commands.keep_reply(task.ref, reply)
    if pull is None:
        clicks.answer_on_commit(context, target, reply)
    elif not (earlier and _was_posted(context, pull, reply)):
        context.github.issues.add_comment(pull.number, reply)
    if not looks_again:
        return []
    verb = VERBS.get(invocation.command.verb)
    others = look_at_red_pulls(context, task) if verb and verb.affects_all else []
    return list(dict.fromkeys([*derivations(invocation), invocation.look_again(), *others]))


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
        raise DeclinedError(f"That is more than {most} commands in a minute. Please wait a little.")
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
    """Its first line links to what it answers, which is how a lost answer is found again."""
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
