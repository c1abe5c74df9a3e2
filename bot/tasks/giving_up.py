"""Saying that a task keeps failing, with as few calls as can do it."""

from dataclasses import replace

from bot.model.ci import Check
from bot.model.findings import State
from bot.model.tasks import Request, SubjectKey, Task
from bot.render.checks import MARKER, MAX_BYTES, ROLL_UP
from bot.render.document import Code, Heading, Paragraph
from bot.render.writers.markdown import fitted
from bot.tasks import reports
from bot.tasks.commands.parse import PREFIX
from bot.tasks.context import TaskContext
from bot.tasks.publish import checks_about, is_ours, publish_comment, retire_check
from bot.tasks.withdrawal import WITHDRAWN, has_standing_report

_TITLE = "No verdict: paritybot could not finish its report"
_WHERE = "Whoever runs the bot will find the cause in its log, under "


def tell(context: TaskContext, task: Task, reference: str) -> list[Task]:
    """The kinds that nobody waits for on GitHub are only logged."""
    github, observations = context.github, context.store.seen
    if task.kind == "pull":
        # The commit's own task either succeeds or tells.
        pull = github.code.pull(int(task.ref))
        observations.saw_pull(pull.number, pull.head_sha, context.now)
        return [task.then("commit", pull.head_sha)]
    if task.kind == "comment":
        pull = github.code.pull(int(task.ref))
        of_head = context.inbox.given_up(task.repo_id).get(SubjectKey("commit", pull.head_sha))
        _edit_comment(context, pull.number, of_head or reference)
    if task.request:
        _reply(context, task.request, reference)
    if not task.subject.is_reported:
        return []
    sha = task.ref if task.kind == "commit" else github.actions.run(int(task.ref)).sha
    context.inbox.void_report(task, _TITLE)
    _end_checks(context, sha, task, reference)
    return [
        task.then("comment", n) for n in observations.pulls_once_at(sha) if task.kind == "commit"
    ]


def look_at_run(context: TaskContext, task: Task) -> list[Task]:
    """A run that turns out to need no report has none to replace what we said on giving up."""
    tasks = reports.look_at_run(context, task)
    gave_up = task.subject in context.inbox.given_up(task.repo_id)
    if gave_up and not context.store.reports.find(task.subject):
        sha = context.github.actions.run(int(task.ref)).sha
        for check in checks_about(context, sha, task.subject):
            if check.title == _TITLE:
                retire_check(context, check, "This run has no report of its own")
    return tasks


def update_comment(context: TaskContext, task: Task) -> list[Task]:
    """An earlier verdict must not stand for a head whose report we cannot make."""
    if failing := context.inbox.failing(task.repo_id):
        pull = context.github.code.pull(int(task.ref))
        head = SubjectKey("commit", pull.head_sha)
        if reference := context.inbox.given_up(task.repo_id).get(head):
            _edit_comment(context, pull.number, reference)
            return []
        if head in failing and not has_standing_report(context, head):
            publish_comment(context, pull.number, f"{WITHDRAWN}\n\n{MARKER}", False)
            return []
    return reports.update_comment(context, task)


def _edit_comment(context: TaskContext, number: int, reference: str) -> None:
    publish_comment(context, number, f"{_text(reference)}\n\n{MARKER}", False)


def _text(reference: str) -> str:
    cause = Paragraph(["This says nothing about the commit. ", _WHERE, Code(reference), "."])
    cure = Paragraph(["To try again, re-run this check or comment ", Code(PREFIX), "."])
    return fitted([Heading(f"⚠️ {_TITLE}"), cause, cure], 1, MAX_BYTES)


def _end_checks(context: TaskContext, sha: str, task: Task, reference: str) -> None:
    """The roll-up whatever it shows, since that may be out of date, and any that still spins."""
    checks, subject = context.github.checks, task.subject
    # A run's must not take the place of its commit's, which a pull request may require.
    name = ROLL_UP if task.kind == "commit" else f"{ROLL_UP} (run {task.ref})"
    ended = Check(name, State.ACTION_REQUIRED.value, _TITLE, _text(reference))
    ours = {check.name: check for check in checks_about(context, sha, subject)}
    roll_ups = ours.keys() & {ROLL_UP, name}
    for check in ours.values():
        if (check.name in roll_ups or not check.conclusion) and reference not in check.summary:
            checks.update(check.id, replace(ended, name=check.name, external_id=check.external_id))
    if not roll_ups:
        checks.create(sha, replace(ended, external_id=f"{subject}|"))


def _reply(context: TaskContext, request: Request, reference: str) -> None:
    if (number := request.pull_request) is None:
        return
    issues = context.github.issues
    if not any(is_ours(context, c) and reference in c.body for c in issues.comments(number)):
        asked = Code(f"{PREFIX} {request.text}".strip(), 100)
        reply = Paragraph([asked, " could not be finished. ", _WHERE, Code(reference), "."])
        issues.add_comment(number, fitted([reply], 1, MAX_BYTES))
