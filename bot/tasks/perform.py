"""Carrying out a task of each kind, and what is said when one fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.exc import SQLAlchemyError

from bot.config.schema import Config
from bot.gather.builds import ActionsAndBuilds
from bot.gather.context import LiveConfig, MemoryBudget, Policy, live_config
from bot.github.app import GitHubApp
from bot.github.errors import NotFoundError, UninstalledError
from bot.github.repository import RepoApi
from bot.model.tasks import Kind, Task
from bot.store.inbox import Inbox
from bot.store.repositories import Store
from bot.tasks import breakages, foreign, history, notify, status, subjects, surveys
from bot.tasks.archive import keep_raw_files
from bot.tasks.commands.obey import obey, reply_on_giving_up
from bot.tasks.context import TaskContext
from bot.tasks.history import rebuild, rebuilds


@dataclass(frozen=True)
class Services:
    app: GitHubApp
    store: Store
    policy: Policy
    memory: MemoryBudget


@dataclass(frozen=True)
class TaskKind:
    # It is safe to repeat, and returns the tasks that follow from it.
    perform: Callable[[TaskContext, Task], list[Task]]
    # Lowest first: finish what was begun before beginning more.
    priority: int = 3
    # Nobody waits for it, so it goes in a queue of its own and holds nobody up.
    background: bool = False


KINDS: dict[Kind, TaskKind] = {
    "command": TaskKind(obey, priority=1),
    "comment": TaskKind(status.update_comment, priority=1),
    "commit": TaskKind(subjects.update_commit),
    "run": TaskKind(subjects.update_run),
    "pull": TaskKind(subjects.update_pull),
    "history": TaskKind(history.run_ended),
    "breakages": TaskKind(breakages.look_at_breakages, priority=2, background=True),
    "culprit": TaskKind(notify.tell_culprit, priority=2, background=True),
    "notify": TaskKind(notify.post_messages, background=True),
    "issue": TaskKind(notify.update_issue, priority=1, background=True),
    "poll": TaskKind(foreign.poll, priority=2, background=True),
    "foreign": TaskKind(foreign.update_foreign, background=True),
    "landed": TaskKind(history.queue_moved, background=True),
    "rebuild": TaskKind(rebuild, background=True),
    "archive": TaskKind(keep_raw_files, background=True),
    "backfill": TaskKind(history.backfill, priority=4, background=True),
    "faults": TaskKind(surveys.read_failed_jobs, priority=4, background=True),
    "links": TaskKind(surveys.read_linked_issues, priority=4, background=True),
}


def perform(services: Services, task: Task, now: datetime) -> list[Task]:
    with services.memory.share(task.key, now) as memory:
        context = replace(context_for(services, task, now), memory=memory)
        follow_ups = KINDS[task.kind].perform(context, task)
    return [*follow_ups, *rebuilds(context, task)]


def before_retry(services: Services, task: Task, now: datetime) -> list[Task]:
    """Takes back a verdict that the failed try may have left outdated."""
    if not task.subject.is_reported:
        return []
    return status.withdraw_unread(_context_after_failure(services, task, now), task)


def give_up(services: Services, task: Task, reference: str, now: datetime) -> list[Task]:
    """Says that the task keeps failing, if somebody waits for it on GitHub."""
    context, gave_up = _context_after_failure(services, task, now), status.GaveUp(reference)
    if task.kind == "pull":
        # The commit's own task either succeeds or tells.
        pull = context.github.code.pull(int(task.ref))
        context.store.seen.saw_pull(pull.number, pull.head_sha, now)
        return [task.then("commit", pull.head_sha)]
    if task.kind == "comment":
        status.update_comment(context, task, gave_up)
    elif task.request:
        reply_on_giving_up(context, task.request, reference)
    elif task.subject.is_reported:
        status.show(context, task.subject, status.sha_of(context, task.subject), gave_up)
    return status.comment_tasks(context, task)


def context_for(services: Services, task: Task, now: datetime) -> TaskContext:
    github = installed_repository(services, task, now)
    live = live_config(github, services.store.of(task.repo_id), services.policy.limits)
    return _context(services, github, live, now)


def _context_after_failure(services: Services, task: Task, now: datetime) -> TaskContext:
    """Gives one that needs neither the config nor the database, since either may be what fails."""
    try:
        github = installed_repository(services, task, now)
    except SQLAlchemyError:
        github = RepoApi(services.app.installation(task.installation_id), task.repo, task.repo_id)
    return _context(services, github, LiveConfig(Config()), now)


def _context(services: Services, github: RepoApi, live: LiveConfig, now: datetime) -> TaskContext:
    app, store = services.app, services.store
    own = store.of(github.repo.id)
    github.actions = ActionsAndBuilds(github.api, github.actions.path, builds=own.builds)
    parts = github, own, live, services.policy, now
    return TaskContext(*parts, app.identity.id, app.identity.login, app=app, inbox=Inbox(store.db))


def installed_repository(services: Services, task: Task, now: datetime) -> RepoApi:
    """Gives its API, or raises UninstalledError. A hidden one that is back is shown again."""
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
