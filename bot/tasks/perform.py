"""Carrying out a task."""

from dataclasses import dataclass, replace
from datetime import datetime

from bot.config.schema import Config
from bot.gather.context import LiveConfig, Policy, live_config
from bot.gather.memory import MemoryBudget
from bot.github.app import GitHubApp
from bot.github.errors import NotFoundError, UninstalledError
from bot.github.repository import RepoApi
from bot.model.tasks import Task
from bot.store.inbox import Inbox
from bot.store.repositories import Store
from bot.tasks.context import TaskContext
from bot.tasks.giving_up import tell
from bot.tasks.kinds import KINDS
from bot.tasks.rebuild import rebuilds
from bot.tasks.withdrawal import withdraw_unread


@dataclass(frozen=True)
class Services:
    app: GitHubApp
    store: Store
    policy: Policy
    memory: MemoryBudget


def perform(services: Services, task: Task, now: datetime) -> list[Task]:
    with services.memory.share(task.key, now) as memory:
        context = replace(context_for(services, task, now), memory=memory)
        follow_ups = KINDS[task.kind].perform(context, task)
    return [*follow_ups, *rebuilds(context, task)]


def falter(services: Services, task: Task, now: datetime) -> list[Task]:
    """After a try that failed and will be repeated."""
    if not task.subject.is_reported:
        return []
    return withdraw_unread(context_for(services, task, now, LiveConfig(Config())), task)


def give_up(services: Services, task: Task, reference: str, now: datetime) -> list[Task]:
    """Without the config, since reading it may be what fails."""
    context = context_for(services, task, now, LiveConfig(Config()))
    return tell(context, task, reference)


def context_for(
    services: Services, task: Task, now: datetime, live: LiveConfig | None = None
) -> TaskContext:
    github = installed_repository(services, task, now)
    store, identity = services.store.of(task.repo_id), services.app.identity
    live = live or live_config(github, store, services.policy.limits)
    return TaskContext(
        github,
        store,
        live,
        services.policy,
        now,
        identity.id,
        identity.login,
        app=services.app,
        inbox=Inbox(services.store.db),
    )


def installed_repository(services: Services, task: Task, now: datetime) -> RepoApi:
    """Its API, or UninstalledError. A hidden one that GitHub has installed is shown again."""
    app, has_left = services.app, services.store.has_left(task.repo_id, task.installation_id)
    # Any token reads a public repository, so that alone must not bring a removed one back.
    installation_id = app.installation_of(task.repo) if has_left else task.installation_id
    if installation_id is None:
        raise UninstalledError("the repository is in no installation")
    try:
        github = RepoApi(app.installation(installation_id), task.repo, task.repo_id)
    except NotFoundError:
        raise UninstalledError("the repository is gone, or hidden from the App") from None
    # The installation that we found may be that of another repository, which has taken the name.
    if has_left and github.repo.full_name != task.repo:
        return installed_repository(services, replace(task, repo=github.repo.full_name), now)
    services.store.saw(github.repo, installation_id, now)
    return github
