"""Carrying out a task. Each is safe to repeat, and returns the tasks that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from bot.gather.context import Context, Policy, live_config
from bot.github.app import GitHubApp
from bot.github.repository import RepoApi
from bot.model.tasks import Kind, Task
from bot.reconcile import commands, history, reports, watching
from bot.store.repositories import Store


@dataclass(frozen=True)
class Services:
    app: GitHubApp
    store: Store
    policy: Policy


def perform(services: Services, task: Task, now: datetime) -> list[Task]:
    steps: dict[Kind, Callable[[Context, Task], list[Task]]] = {
        "commit": reports.look_at_commit,
        "run": reports.look_at_run,
        "pull": reports.look_at_pull,
        "comment": reports.update_comment,
        "command": commands.obey,
        "history": history.run_ended,
        "backfill": history.backfill,
        "poll": partial(watching.poll, app=services.app),
        "foreign": partial(watching.look_at_foreign, app=services.app),
        "issue": watching.update_issue,
    }
    return steps[task.kind](context_for(services, task, now), task)


def context_for(services: Services, task: Task, now: datetime) -> Context:
    github = RepoApi(services.app.installation(task.installation_id), task.repo, task.repo_id)
    services.store.saw(github.repo, task.installation_id)
    store, identity = services.store.of(task.repo_id), services.app.identity
    live = live_config(github, store)
    return Context(github, store, live, services.policy, now, identity.id, identity.login)
