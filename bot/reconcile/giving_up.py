"""Saying that a task keeps failing, with as few calls as can do it."""

from dataclasses import replace

from bot.commands import PREFIX
from bot.gather.context import Context
from bot.model.ci import Check
from bot.model.report import State
from bot.model.tasks import Request, Task
from bot.publish import is_ours, publish_comment
from bot.reconcile import reports
from bot.render.checks import MARKER, MAX_BYTES, ROLL_UP
from bot.render.document import Code, Heading, Paragraph
from bot.render.markdown import fitted
from bot.store.inbox import Inbox

_TITLE = "No verdict: paritybot could not finish its report"
_WHERE = "Whoever runs the bot will find the cause in its log, under "


def tell(context: Context, task: Task, reference: str, inbox: Inbox) -> list[Task]:
    """The kinds that nobody waits for on GitHub are only logged."""
    github, sightings = context.github, context.store.sightings
    if task.kind == "pull":
        # The commit's own task either succeeds or tells.
        pull = github.code.pull(int(task.ref))
        sightings.saw_pull(pull.number, pull.head_sha, context.now)
        return [task.then("commit", pull.head_sha)]
    if task.kind == "comment":
        pull = github.code.pull(int(task.ref))
        of_head = inbox.given_up(task.repo_id).get(f"commit:{pull.head_sha}")
        _edit_comment(context, pull.number, of_head or reference)
    if task.request:
        _reply(context, task.request, reference)
    if task.kind not in ("commit", "run"):
        return []
    sha = task.ref if task.kind == "commit" else github.actions.run(int(task.ref)).sha
    inbox.void_report(task, _TITLE)
    _end_checks(context, sha, task.subject, reference)
    return [task.then("comment", n) for n in sightings.pulls_once_at(sha) if task.kind == "commit"]


def update_comment(context: Context, task: Task, inbox: Inbox) -> list[Task]:
    """An earlier verdict must not stand for a head that we have given up on."""
    if references := inbox.given_up(task.repo_id):
        pull = context.github.code.pull(int(task.ref))
        if reference := references.get(f"commit:{pull.head_sha}"):
            _edit_comment(context, pull.number, reference)
            return []
    return reports.update_comment(context, task)


def _edit_comment(context: Context, number: int, reference: str) -> None:
    publish_comment(context, number, f"{_text(reference)}\n\n{MARKER}", False)


def _text(reference: str) -> str:
    cause = Paragraph(["This says nothing about the commit. ", _WHERE, Code(reference), "."])
    cure = Paragraph(["To try again, re-run this check or comment ", Code(PREFIX), "."])
    return fitted([Heading(f"⚠️ {_TITLE}"), cause, cure], 1, MAX_BYTES)


def _end_checks(context: Context, sha: str, subject: str, reference: str) -> None:
    """The roll-up whatever it shows, since that may be out of date, and any that still spins."""
    checks = context.github.checks
    ended = Check(
        ROLL_UP, State.ACTION_REQUIRED.value, _TITLE, _text(reference), external_id=f"{subject}|"
    )
    ours = {
        check.name: check
        for check in checks.of_app(sha, context.app_id or 0)
        if check.external_id.partition("|")[0] == subject
    }
    for check in ours.values():
        if (check.name == ROLL_UP or not check.conclusion) and reference not in check.summary:
            checks.update(check.id, replace(ended, name=check.name, external_id=check.external_id))
    if ROLL_UP not in ours:
        checks.create(sha, ended)


def _reply(context: Context, request: Request, reference: str) -> None:
    if (number := request.pull_request) is None:
        return
    issues = context.github.issues
    if not any(is_ours(context, c) and reference in c.body for c in issues.comments(number)):
        asked = Code(f"{PREFIX} {request.text}".strip(), 100)
        reply = Paragraph([asked, " could not be finished. ", _WHERE, Code(reference), "."])
        issues.add_comment(number, fitted([reply], 1, MAX_BYTES))
