"""Telling people outside a report: in a tracking issue, on a culprit, by the operator's webhook."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

import requests

from bot.gather.target import Target
from bot.gather.trust import is_trusted
from bot.github.errors import RefusedError, UnavailableError
from bot.model.breakages import Breakage
from bot.model.ci import Check
from bot.model.report import Report
from bot.model.stored import digest
from bot.model.tasks import SubjectKey, Task
from bot.render.checks import MARKER, MAX_BYTES, ROLL_UP, suite_alone, tracking_body
from bot.render.document import Block, Code, Heading, Paragraph
from bot.render.notifications import CULPRIT_MARKER, News, chat_text, culprit_comment, issue_parts
from bot.render.writers.markdown import fitted, remasked
from bot.store.requests import StoredRequest
from bot.tasks.context import TaskContext
from bot.tasks.publish import is_ours, publish_checks, publish_comment
from bot.tasks.requests import ask_once, next_turn

log = logging.getLogger(__name__)

# To connect, and to be answered.
_TIMEOUTS = 3, 5
_FIRST_TRIES, _LAST_TRY = timedelta(minutes=10), timedelta(days=1)
# A report leaves this much room under GitHub's limit.
_NOTICE_BYTES = 480
_RECENT = timedelta(days=14)
_NO_WEBHOOK = "notify.webhook is %r, and the operator has defined no such webhook"
_NOT_TAKEN = "webhook %s did not take a message for a day, so it is dropped"
_NOT_WATCHED = "This suite is not being watched"
_NO_ISSUE = "The tracking issue needs issues turned on, and the App's issues: write permission"


def announce(
    context: TaskContext, task: Task, found: Sequence[Breakage], recorded: Sequence[Breakage]
) -> tuple[list[Breakage], list[Task]]:
    """Writes down what is news. Tasks of their own send it, so that nothing waits for that."""
    notify, before = context.live.config.notify, {each.id: each for each in recorded}
    if not (notify.culprit or notify.webhook):
        return list(found), []
    fresh = [each for each in found if _is_news(each, before.get(each.id))]
    found = [replace(each, announced=True) if each in fresh else each for each in found]
    over = {each.id for each in recorded if each.ending}
    ids, broken = {b.id for b in found}, {p for b in found if not b.ending for p in b.parts}
    news: dict[News, list[Breakage]] = {
        "confirmed": fresh,
        "ended": [b for b in found if b.announced and b.ending and b.id not in over],
        "withdrawn": [
            b
            for b in recorded
            if b.announced and not b.ending and b.id not in ids and broken.isdisjoint(b.parts)
        ],
    }
    tasks = []
    if notify.webhook:
        for turn, (what, these) in enumerate(news.items()):
            if these:
                purpose = f"message {turn}:{digest([each.id for each in these])}"
                text = chat_text(what, these, context.github.repo.url)
                context.store.requests.add(
                    StoredRequest(purpose, "message", context.now, {"text": text})
                )
        tasks += [task.then("notify")] if context.store.requests.unsent_messages() else []
    if notify.culprit and not context.home:
        blamed = (b.culprit for b in (*found, *recorded) if b.announced and b.id not in over)
        pulls = {commit.pull_request for commit in blamed if commit and commit.pull_request}
        tasks += [task.then("culprit", number) for number in sorted(pulls)]
    return list(found), tasks


def tell_culprit(context: TaskContext, task: Task) -> list[Task]:
    """Keeps one comment on all that a pull request broke, true as they are mended."""
    number = int(task.ref)
    its_own = [
        each
        for each in context.store.breakages.listed()
        if each.announced and each.culprit and each.culprit.pull_request == number
        if not (suite := context.live.config.suites.get(each.suite)) or not suite.repo
    ]
    create = context.live.config.notify.culprit and any(not each.ending for each in its_own)
    try:
        publish_comment(context, number, culprit_comment(its_own), create, CULPRIT_MARKER)
    except RefusedError as error:
        log.warning("pull request %s takes no comment: %s", number, error)
    return []


def post_messages(context: TaskContext, task: Task) -> list[Task]:
    name = context.live.config.notify.webhook or ""
    url = context.policy.webhooks.get(name.lower().replace("_", "-"))
    for message in context.store.requests.unsent_messages():
        waited = context.now - message.created_at
        if url is None or waited > _LAST_TRY:
            log.warning(_NO_WEBHOOK if url is None else _NOT_TAKEN, name)
            context.store.requests.put(replace(message, state="refused"))
            continue
        try:
            ask_once(context, [message], partial(_post, name, url, message.details["text"]))
        except UnavailableError as error:
            log.warning("%s", error)
            pause = timedelta(minutes=1 if waited < _FIRST_TRIES else 15)
            return [task.then("notify", at=next_turn(context.now, pause))]
    return []


def _is_news(new: Breakage, old: Breakage | None) -> bool:
    if (
        new.announced
        or not (new.confirmed and new.last_good)
        or (old and old.confirmed and old.last_good)
    ):
        return False
    seen_live = new.confirmed_by is None or new.confirmed_by.live
    return seen_live and not (
        new.ending and (new.ending.how == "accepted" or not new.ending.run.live)
    )


def _post(name: str, url: str, text: str) -> None:
    """Raises if it is worth another try. An error's own text holds the URL, so it is left out."""
    body = {"text": remasked(text)}
    try:
        with requests.post(
            url, json=body, timeout=_TIMEOUTS, allow_redirects=False, stream=True
        ) as answer:
            status = answer.status_code
    except requests.ReadTimeout:
        # It has the message, and would show it twice.
        return
    except (requests.RequestException, ValueError) as error:
        cause = type(error).__name__
        raise UnavailableError(f"webhook {name} cannot be reached: {cause}") from None
    if status >= 500 or status in (408, 429):
        raise UnavailableError(f"webhook {name} answered {status}")
    if status >= 300:
        log.warning("webhook %s answered %s", name, status)


def track(context: TaskContext, task: Task, target: Target, report: Report) -> list[Task]:
    """Keeps a trusted run's report for its issue. A trial run must not hide a red nightly."""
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
    """Notes why the suite cannot be polled. An empty reason ends the trouble."""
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
        notice: list[Block] = [Heading(f"⚠️ {_NOT_WATCHED}"), Paragraph(Code(trouble, 300))]
        body = f"{fitted(notice, 1, _NOTICE_BYTES)}\n\n{body}"
    try:
        if suite.tracking_issue:
            _write_issue(context, name, body)
        problem = _NOT_WATCHED if trouble and not suite.tracking_issue else ""
    except RefusedError as error:
        log.warning("%s (%s)", _NO_ISSUE, error)
        problem = _NO_ISSUE
    _show_on_branch(context, name, problem, body)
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
    """Puts the problem in a check on the default branch, for want of an issue to write in."""
    github = context.github
    if sha := next(github.code.first_parents(github.repo.default_branch), None):
        check = Check(f"{ROLL_UP} / {suite} (tracking)", "neutral", problem, body)
        publish_checks(
            context, sha, SubjectKey("issue", suite), [(check, [])] if problem else [], on_top=False
        )


def _marker(suite: str) -> str:
    return MARKER.replace(" -->", f" tracking {suite} -->")
