"""Carrying out a task. Each is safe to repeat, and returns the tasks that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from bot.config.schema import Config
from bot.gather.context import Context, LiveConfig, Policy, live_config
from bot.github.app import GitHubApp
from bot.github.errors import NotFoundError, UninstalledError
from bot.github.repository import RepoApi
from bot.model.tasks import Kind, Task
from bot.store.inbox import Inbox
from bot.store.repositories import Store
from bot.tasks import foreign, giving_up, history, issue, reports
from bot.tasks.commands.obey import obey


@dataclass(frozen=True)
class Services:
    app: GitHubApp
    store: Store
    policy: Policy


def perform(services: Services, task: Task, now: datetime) -> list[Task]:
    inbox = Inbox(services.store.db)
    steps: dict[Kind, Callable[[Context, Task], list[Task]]] = {
        "commit": reports.look_at_commit,
        "run": partial(giving_up.look_at_run, inbox=inbox),
        "pull": reports.look_at_pull,
        "comment": partial(giving_up.update_comment, inbox=inbox),
        "command": obey,
        "history": history.run_ended,
        "backfill": history.backfill,
        "poll": partial(foreign.poll, app=services.app),
        "foreign": partial(foreign.look_at_foreign, app=services.app),
        "issue": issue.update_issue,
    }
    return steps[task.kind](context_for(services, task, now), task)


def give_up(services: Services, task: Task, reference: str, now: datetime) -> list[Task]:
    """Without the config, since reading it may be what fails."""
    context = context_for(services, task, now, LiveConfig(Config()))
    return giving_up.tell(context, task, reference, Inbox(services.store.db))


def context_for(
    services: Services, task: Task, now: datetime, live: LiveConfig | None = None
) -> Context:
    github = _repository(services, task)
    store, identity = services.store.of(task.repo_id), services.app.identity
    live = live or live_config(github, store, services.policy.limits)
    return Context(github, store, live, services.policy, now, identity.id, identity.login)


def _repository(services: Services, task: Task) -> RepoApi:
    installation_id: int | None = task.installation_id
    # Any token reads a public repository, so that alone must not bring a removed one back.
    if services.store.has_left(task.repo_id, task.installation_id):
        installation_id = services.app.installation_of(task.repo)
    if installation_id is None:
        raise UninstalledError("the repository is in no installation")
    try:
        github = RepoApi(services.app.installation(installation_id), task.repo, task.repo_id)
    except NotFoundError:
        raise UninstalledError("the repository is gone, or hidden from the App") from None
    services.store.saw(github.repo, installation_id)
    return github
