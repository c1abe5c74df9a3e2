"""The issue that shows a suite's latest report, or why there is none."""

import logging
from datetime import timedelta

from bot.gather.target import Target
from bot.gather.trust import is_trusted
from bot.github.errors import RefusedError
from bot.model.ci import Check
from bot.model.report import Report
from bot.model.tasks import SubjectKey, Task
from bot.render.checks import MARKER, MAX_BYTES, ROLL_UP, suite_alone, tracking_body
from bot.render.document import Block, Code, Heading, Paragraph
from bot.render.notifications import issue_parts
from bot.render.writers.markdown import fitted, remasked
from bot.tasks.context import TaskContext
from bot.tasks.publish import is_ours, publish_checks

log = logging.getLogger(__name__)

# A report leaves this much room under GitHub's limit.
_NOTICE_BYTES = 480
_RECENT = timedelta(days=14)
_NO_ISSUE = "The tracking issue needs issues turned on, and the App's issues: write permission"


def track(context: TaskContext, task: Task, target: Target, report: Report) -> list[Task]:
    """Only the default branch's trusted runs, so that a trial run cannot hide a red nightly."""
    suites, tasks = context.live.config.suites, []
    for shown in report.suites if not target.pull else ():
        suite, run = suites.get(shown.name), target.runs[0]
        if suite is None or not suite.tracking_issue or shown.waiting:
            continue
        on_default = run.branch == context.github.repo.default_branch
        if on_default and is_trusted(run, suite.dispatched_by, context.own_login):
            url = context.link_to(target.key)
            body = tracking_body(suite_alone(report, shown), url, _marker(shown.name))
            context.store.reports.track(shown.name, body, target.created_at or context.now)
            tasks.append(task.then("issue", shown.name))
    return tasks


def set_trouble(context: TaskContext, task: Task, suite: str, reason: str) -> list[Task]:
    """Why the suite cannot be polled. An empty reason ends the trouble."""
    if reason:
        log.warning("suite %s is not polled: %s", suite, reason)
    if (context.store.values.trouble(suite).get() or "") == reason:
        return []
    context.store.values.trouble(suite).set(reason, context.now)
    return [task.then("issue", suite)]


def update_issue(context: TaskContext, task: Task) -> list[Task]:
    name, suite = task.ref, context.live.config.suites.get(task.ref)
    if suite is None:
        return []
    body = context.store.reports.tracked(name) or f"Nothing is reported yet.\n\n{_marker(name)}"
    body = _with_breakages(context, name, remasked(body))
    if trouble := context.store.values.trouble(name).get():
        notice: list[Block] = [
            Heading("⚠️ This suite is not being watched"),
            Paragraph(Code(trouble, 300)),
        ]
        body = f"{fitted(notice, 1, _NOTICE_BYTES)}\n\n{body}"
    if not suite.tracking_issue:
        _show_on_branch(context, name, "This suite is not being watched" * bool(trouble), body)
        return []
    try:
        _write_issue(context, name, body)
    except RefusedError as error:
        log.warning("%s (%s)", _NO_ISSUE, error)
        _show_on_branch(context, name, _NO_ISSUE, body)
    else:
        _show_on_branch(context, name, "", body)
    return []


def _with_breakages(context: TaskContext, suite: str, report: str) -> str:
    watched = context.live.config.suites[suite].repo
    listed = [
        each
        for each in context.store.breakages.listed(context.now - _RECENT, suite=suite)
        if watched or each.branch == context.github.repo.default_branch
    ]
    lead, tail = issue_parts(listed, max(MAX_BYTES - len(report.encode()), _NOTICE_BYTES) - 20)
    return "\n\n".join(filter(None, (lead, lead and "---", report, tail)))


def _write_issue(context: TaskContext, suite: str, body: str) -> None:
    issues = context.github.issues
    opened = issues.opened_by(context.own_login)
    ours = [issue for issue in opened if is_ours(context, issue) and _marker(suite) in issue.body]
    if not ours:
        issues.open(f"paritybot: {suite}", body)
    elif ours[0].body.strip() != body:
        issues.edit(ours[0].id, body)


def _show_on_branch(context: TaskContext, suite: str, problem: str, body: str) -> None:
    """With no issue to write in, a check on the default branch is the one place that people see."""
    github = context.github
    if sha := next(github.code.first_parents(github.repo.default_branch), None):
        check = Check(f"{ROLL_UP} / {suite} (tracking)", "neutral", problem, body)
        publish_checks(
            context, sha, SubjectKey("issue", suite), [(check, [])] if problem else [], on_top=False
        )


def _marker(suite: str) -> str:
    return MARKER.replace(" -->", f" tracking {suite} -->")
