"""Another repository's runs. It sends us no events, so we poll, and we report in an issue here."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from bot.artifacts.bucket import BucketError
from bot.config.schema import SuiteConfig, file_name
from bot.gather.runs import RunReader
from bot.gather.target import is_watched, target_of, watched_runs
from bot.github.errors import NotFoundError, RefusedError
from bot.github.repository import RepoApi
from bot.model.ci import Run
from bot.model.globs import matches
from bot.model.stored import digest
from bot.model.tasks import Task
from bot.tasks.context import TaskContext
from bot.tasks.history import remember
from bot.tasks.notify import set_trouble
from bot.tasks.subjects import update_report

_WINDOW = timedelta(hours=72)
# Each commit costs all its artifacts, so a poll takes the newest few of each workflow.
_COMMITS_PER_WORKFLOW = 10


class NotReadableError(Exception):
    pass


def poll(context: TaskContext, task: Task) -> list[Task]:
    tasks = []
    for name, suite in context.live.config.suites.items():
        if not suite.repo:
            continue
        try:
            changed = _commits_with_news(their_context(context, suite), name, suite)
        except (NotReadableError, BucketError, RefusedError) as reason:
            tasks += set_trouble(context, task, name, str(reason))
            continue
        _note_first_poll(context, name, changed)
        reports = [task.then("foreign", f"{name}:{sha}") for sha in changed]
        tasks += [*set_trouble(context, task, name, _trouble_with(context, reports)), *reports]
    return tasks


def update_foreign(context: TaskContext, task: Task) -> list[Task]:
    name, _, sha = task.ref.partition(":")
    suite = context.live.config.suites.get(name)
    if suite is None or not suite.repo:
        return []
    try:
        theirs = their_context(context, suite)
    except NotReadableError:
        return []
    reader, target = RunReader(theirs), target_of(theirs, task.subject)
    stages = {run.id: _stage(reader, run, suite) for run in watched_runs(theirs, task.subject)}
    # A platform that is optional holds nothing up: the commit is reported again when it arrives.
    runs = [run for run in target.runs if stages[run.id] or _is_required(run, suite)]
    tasks: list[Task] = []
    if runs and all(stages[run.id] for run in runs):
        evaluation, tasks = update_report(theirs, task, replace(target, runs=runs))
        live = not context.store.values.at_first_poll(name, sha).get()
        for run in (run for run in runs if run.finished):
            derivations = remember(theirs, task, run, {name: suite}, live)
            tasks += derivations if evaluation.report.suites else []
        if evaluation.due_again:
            # Its baseline is still running, so the next poll must come back to it.
            return tasks
    for run_id, stage in stages.items():
        context.store.values.polled_stage(name, run_id).set(stage, context.now)
    return tasks


def their_context(context: TaskContext, suite: SuiteConfig) -> TaskContext:
    ours, name = context.github, suite.repo or ""
    if (ours.repo.full_name.lower(), name.lower()) not in context.policy.allowed_repos:
        raise NotReadableError(f"the operator has not allowed this repository to read {name}")
    installation = context.app.installation_of(name)
    try:
        theirs = RepoApi(context.app.installation(installation) if installation else ours.api, name)
    except NotFoundError:
        raise NotReadableError(f"{name} does not exist, or the App may not read it") from None
    context.store.watched.read(theirs.repo, context.now)
    return replace(context, github=theirs, home=ours)


def _commits_with_news(theirs: TaskContext, name: str, suite: SuiteConfig) -> list[str]:
    """Gives them oldest first, so that each finds the ones before it in the history."""
    reader, values = RunReader(theirs), theirs.store.values
    runs = sorted(_recent_runs(theirs, suite), key=lambda run: run.created_at)
    if not runs:
        repo = theirs.github.repo
        raise NotReadableError(f"{repo.full_name} has no trusted run of this suite's workflows")
    if bucket := reader.bucket(suite):
        bucket.artifacts(theirs.github.repo.full_name, runs[-1].id)
    elif suite.store:
        raise NotReadableError(f"the operator has defined no store named {suite.store}")
    changed = (
        run.sha
        for run in runs
        if _stage(reader, run, suite) not in ("", values.polled_stage(name, run.id).get())
    )
    return list(dict.fromkeys(changed))


def _note_first_poll(context: TaskContext, name: str, changed: list[str]) -> None:
    """Notes the commits of the first poll, which came before us and make no news."""
    if changed:
        values = context.store.values
        for sha in () if values.at_first_poll(name).get() else changed:
            values.at_first_poll(name, sha).set("yes", context.now)
        values.at_first_poll(name).set("yes", context.now)


def _trouble_with(context: TaskContext, reports: list[Task]) -> str:
    """Gives a warning while a newer report cannot be made, lest the last pass for current."""
    failing = context.inbox.failing(context.github.repo.id) if reports else set()
    if any(task.subject in failing for task in reports):
        return "newer runs could not be reported, and the bot's log says why"
    return ""


def _stage(reader: RunReader, run: Run, suite: SuiteConfig) -> str:
    """Gives "" until its test jobs end, then a text that changes with a re-run or the config."""
    if not reader.has_delivered(run, suite):
        return ""
    # Without the defaults, so that a release that adds a setting changes nothing.
    config = digest(suite.model_dump(mode="json", exclude_defaults=True), 12)
    return f"attempt {run.attempt}, {'ended' if run.finished else 'tested'}, config {config}"


def _is_required(run: Run, suite: SuiteConfig) -> bool:
    own = suite.platforms_of(run).values()
    return not own or not all(platform.optional for platform in own)


def _recent_runs(theirs: TaskContext, suite: SuiteConfig) -> Iterator[Run]:
    actions, branch = theirs.github.actions, theirs.github.repo.default_branch
    for workflow in _workflows(theirs, suite):
        try:
            listed = list(actions.runs(workflow=workflow, branch=branch, most=100))
        except NotFoundError:
            continue
        runs = [run for run in listed if is_watched(theirs, run, suite)]
        # On a busy branch the newest are all still going, so those are counted apart.
        ended = [run for run in runs if run.finished]
        going = [run for run in runs if not run.finished and run.created_at > theirs.now - _WINDOW]
        # The newest is taken however old it is, so that a quiet repository has a report too.
        recent = [run for run in ended if run.created_at > theirs.now - _WINDOW] or ended[:1]
        yield from (*recent[:_COMMITS_PER_WORKFLOW], *going[-_COMMITS_PER_WORKFLOW:])


def _workflows(theirs: TaskContext, suite: SuiteConfig) -> list[str | None]:
    """Gives the workflows' file names. None stands for all of them at once."""
    globs = list(dict.fromkeys(map(file_name, suite.workflows())))
    named = [
        glob for glob in globs if glob.endswith((".yml", ".yaml")) and not set(glob) & set("*?")
    ]
    if globs and named == globs:
        return [*named]
    files: list[str | None] = [*named]
    with suppress(NotFoundError):
        files += [file for file in theirs.github.actions.workflow_files() if matches(globs, file)]
    every_glob_found = globs and all(any(matches([g], f or "") for f in files) for g in globs)
    return list(dict.fromkeys(files if every_glob_found else [*files, None]))
