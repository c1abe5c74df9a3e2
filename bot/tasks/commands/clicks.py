"""Clicks on a check. The event names a check, but only GitHub's own list is believed."""

from bot.gather.target import Target
from bot.model.ci import Check
from bot.model.tasks import Request, Task, parse_subject
from bot.render.checks import ROLL_UP
from bot.tasks.commands.invocation import DeclinedError
from bot.tasks.context import TaskContext
from bot.tasks.publish import is_about, publish_checks
from bot.tasks.status import Reading, show


def clicked(context: TaskContext, request: Request, target: Target) -> list[Check]:
    """Our checks that the click is on. None if it is on another App's."""
    checks = context.github.checks.of_app(target.subject.sha, context.app_id or 0)
    if request.check_id is None:
        return list({(parse_subject(c.external_id), c.name): c for c in checks}.values())
    return [c for c in checks if c.id == request.check_id and is_about(c, target.key)]


def ensure_current(context: TaskContext, request: Request, target: Target, check: Check) -> None:
    """GitHub leaves the buttons on a check that a newer one has replaced."""
    checks = context.github.checks.of_app(target.subject.sha, context.app_id or 0)
    same = [c for c in checks if c.name == check.name and is_about(c, target.key)]
    if target.superseded or same[-1].id != request.check_id:
        raise DeclinedError("Nothing was done: a newer check has replaced that one.")


def run_again(
    context: TaskContext, task: Task, target: Target, checks: list[Check], repeated: bool
) -> list[Task]:
    """Has the clicked checks wait, and gives the tasks that bring them up to date."""
    subjects = dict.fromkeys(parse_subject(check.external_id) for check in checks)
    reported = [subject for subject in subjects if subject and subject.is_reported]
    for subject in reported if not repeated else ():
        names = [check.name for check in checks if is_about(check, subject)]
        show(context, subject, target.subject.sha, Reading(names, clicked=True))
    return [task.look_at(subject) for subject in reported]


def answer_on_commit(context: TaskContext, target: Target, reply: str) -> None:
    """A nightly has no pull request to reply on."""
    check = Check(f"{ROLL_UP} / last click", "neutral", "The answer to a button", reply)
    publish_checks(context, target.subject.sha, "click", [(check, [])], on_top=False)
