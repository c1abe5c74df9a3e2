"""The runs and pull requests of which no event has reached us."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import takewhile

from bot.gather.trust import BRANCH_EVENTS, JOB_EVENTS, PULL_EVENTS, STANDALONE_EVENTS
from bot.github.actions import Actions
from bot.github.listings import heads_since
from bot.github.transport import Transport
from bot.model.ci import SeenRun
from bot.model.tasks import Task
from bot.store.inbox import Inbox
from bot.store.repositories import Installed, Store

_WINDOW = timedelta(days=3)
# Runs that were going when the App was installed count, and the repository's past does not.
_BEFORE_INSTALLATION = timedelta(hours=2)
# GitHub itself ends a check that has been in progress for this long.
_LONGEST_WAIT = timedelta(days=14)


def run_tasks(here: Task, run: SeenRun) -> list[Task]:
    if run.event in STANDALONE_EVENTS:
        look = here.then("run", run.run_id)
    elif run.event in (*PULL_EVENTS, *BRANCH_EVENTS, *JOB_EVENTS):
        look = here.then("commit", run.sha)
    else:
        return []
    tasks = [replace(look, sighting=run)]
    may_be_trusted = run.event not in (*PULL_EVENTS, *JOB_EVENTS)
    return [here.then("history", run.run_id), *tasks] if run.ended and may_be_trusted else tasks


def run_receipt(run: SeenRun) -> str:
    return f"run:{run.run_id}:{run.attempt}:{'ended' if run.ended else 'going'}"


def first_sent_receipt(guid: str) -> str:
    """The sweep keeps this before it asks for a redelivery."""
    return f"first sent:{guid}"


def missed(
    api: Transport, store: Store, installed: Installed, patience: timedelta, now: datetime
) -> tuple[list[Task], list[str]]:
    """The tasks, and the receipts to keep with them. A waiting report is left for `patience`."""
    repo, inbox = installed.repo, Inbox(store.db)
    here = Task("poll", installed.installation_id, repo.id, repo.full_name)
    since = max(now - _WINDOW, store.known_since(repo.id, now) - _BEFORE_INSTALLATION)
    runs = Actions(api, f"/repos/{repo.full_name}", names_workflows=False).runs()
    found = {
        run_receipt(r.sighting): run_tasks(here, r.sighting)
        for r in takewhile(lambda run: run.created_at >= since, runs)
    }
    for number, sha in heads_since(api, repo, since).items():
        if number not in store.of(repo.id).seen.pulls_once_at(sha):
            found[f"pull:{repo.id}:{number}:{sha}"] = [here.then("pull", number)]
    received = inbox.received(list(found))
    new = [name for name, tasks in found.items() if tasks and name not in received]
    tasks = [task for name in new for task in found[name]]
    # Equal tasks are queued once, and each may tell of another run.
    store.of(repo.id).seen.saw_runs([task.sighting for task in tasks if task.sighting], now)
    waiting = inbox.waiting(repo.id, now - _LONGEST_WAIT, now - patience)
    tasks += [here.look_at(subject) for subject in waiting if subject.is_reported]
    return list(dict.fromkeys(tasks)), new
