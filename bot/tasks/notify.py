"""Telling people: the pull request that brought a breakage, and the operator's webhook."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import requests

from bot.github.errors import RefusedError
from bot.model.breakages import Breakage
from bot.model.stored import digest
from bot.model.tasks import Task
from bot.render.notifications import CULPRIT_MARKER, News, chat_text, culprit_comment
from bot.render.writers.markdown import remasked
from bot.tasks.context import TaskContext
from bot.tasks.publish import publish_comment
from bot.tasks.turns import next_turn

log = logging.getLogger(__name__)

# To connect, and to be answered.
_TIMEOUTS = 3, 5
_FIRST_TRIES, _LAST_TRY = timedelta(minutes=10), timedelta(days=1)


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
                name = f"{turn}:{digest([each.id for each in these])}"
                text = chat_text(what, these, context.github.repo.url)
                context.store.messages.add(name, text, context.now)
        tasks += [task.then("notify")] if context.store.messages.unsent() else []
    if notify.culprit and not context.home:
        blamed = (b.culprit for b in (*found, *recorded) if b.announced and b.id not in over)
        pulls = {commit.pull_request for commit in blamed if commit and commit.pull_request}
        tasks += [task.then("culprit", number) for number in sorted(pulls)]
    return list(found), tasks


def tell_culprit(context: TaskContext, task: Task) -> list[Task]:
    """One comment for all that a pull request broke, kept true as they are mended."""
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
    name, messages = context.live.config.notify.webhook or "", context.store.messages
    url = context.policy.webhooks.get(name.lower().replace("_", "-"))
    for message in messages.unsent():
        waited = context.now - message.written_at
        if url is None:
            log.warning("notify.webhook is %r, and the operator has defined no such webhook", name)
        elif waited > _LAST_TRY:
            log.warning("webhook %s did not take a message for a day, so it is dropped", name)
        elif not _post(name, url, remasked(message.text)):
            pause = timedelta(minutes=1 if waited < _FIRST_TRIES else 15)
            return [task.then("notify", at=next_turn(context.now, pause))]
        messages.done(message.id)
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


def _post(name: str, url: str, text: str) -> bool:
    """Whether to leave it at that. An error's own text holds the URL, so it is never logged."""
    try:
        with requests.post(
            url, json={"text": text}, timeout=_TIMEOUTS, allow_redirects=False, stream=True
        ) as answer:
            status = answer.status_code
    except requests.ReadTimeout:
        # It has the message, and would show it twice.
        return True
    except (requests.RequestException, ValueError) as error:
        log.warning("webhook %s cannot be reached: %s", name, type(error).__name__)
        return False
    if status >= 300:
        log.warning("webhook %s answered %s", name, status)
    return status < 500 and status not in (408, 429)
