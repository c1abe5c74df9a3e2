"""Another repository's runs. It sends us no events, so we poll, and we report in an issue here."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from bot.config.schema import Suite
from bot.evaluate import evaluate
from bot.gather import gather
from bot.gather.context import Context
from bot.gather.target import Target
from bot.github.app import GitHubApp
from bot.github.errors import NotFoundError, RefusedError
from bot.github.repository import RepoApi
from bot.model.ci import Run
from bot.model.report import Subject
from bot.model.tasks import Task
from bot.patterns import matches
from bot.publish import is_ours
from bot.reconcile.history import remember
from bot.reconcile.reports import issue_marker, record, track
from bot.render.checks import MAX_BYTES
from bot.render.document import Code, Heading, Paragraph
from bot.render.markdown import fitted
from bot.selection import feeds, is_trusted, runs_of_commit

log = logging.getLogger(__name__)

_WINDOW = timedelta(hours=72)
# Each commit costs all its artifacts, so a poll takes the newest few of each workflow.
_COMMITS_PER_WORKFLOW = 10


def poll(context: Context, task: Task, app: GitHubApp) -> list[Task]:
    tasks = []
    for name, rules in context.live.config.suites.items():
        if not rules.repo:
            continue
        try:
            theirs = _their_context(context, rules, app)
        except _NotReadableError as reason:
            tasks += _say_why_not(context, task, name, rules, str(reason))
            continue
        changed = {run.sha for run in _recent_runs(theirs, rules) if _has_news(context, run)}
        tasks += [task.then("foreign", f"{name}:{sha}") for sha in sorted(changed)]
    return tasks


def look_at_foreign(context: Context, task: Task, app: GitHubApp) -> list[Task]:
    name, _, sha = task.ref.partition(":")
    rules = context.live.config.suites.get(name)
    if rules is None or not rules.repo:
        return []
    try:
        theirs = _their_context(context, rules, app)
    except _NotReadableError:
        return []
    repo = theirs.github.repo
    every_run = [run for run in theirs.github.actions.runs(sha=sha) if _counts(theirs, run, rules)]
    runs = runs_of_commit(every_run, repo, None) or every_run[:1]
    target = Target(Subject(repo.full_name, sha, repo.default_branch), task.subject, runs)
    # A platform that is optional holds nothing up: the commit is reported again when it arrives.
    ready = [run for run in runs if run.finished or not _only_optional(run, rules)]
    target = replace(target, runs=ready)
    gathered = gather(theirs, target, {name: rules})
    report = evaluate(gathered.evidence)
    tasks = []
    if report.suites and not report.all_waiting:
        record(theirs, target, report)
        tasks = track(theirs, task, target, report)
    for run in every_run if not gathered.look_again else ():
        if run.finished and _has_news(context, run):
            remember(theirs, run, {name: rules} if run in runs else {})
    return tasks


def update_issue(context: Context, task: Task) -> list[Task]:
    issues, marker = context.github.issues, issue_marker(task.ref)
    if (body := context.store.reports.tracked(task.ref)) is None:
        return []
    try:
        opened = issues.opened_by(context.own_login)
        ours = [issue for issue in opened if is_ours(context, issue) and marker in issue.body]
        if not ours:
            issues.open(f"paritybot: {task.ref}", body)
        elif ours[0].body.strip() != body:
            issues.edit(ours[0].id, body)
    except RefusedError as error:
        log.warning("the tracking issue needs the issues: write permission (%s)", error)
    return []


class _NotReadableError(Exception):
    pass


def _their_context(context: Context, rules: Suite, app: GitHubApp) -> Context:
    ours, name = context.github, rules.repo or ""
    if (ours.repo.full_name.lower(), name.lower()) not in context.policy.allowed_repos:
        raise _NotReadableError(f"the operator has not allowed this repository to read {name}")
    installation = app.installation_of(name)
    try:
        theirs = RepoApi(app.installation(installation) if installation else ours.api, name)
    except NotFoundError:
        raise _NotReadableError(f"{name} does not exist, or the App may not read it") from None
    return replace(context, github=theirs, home=ours)


def _say_why_not(context: Context, task: Task, name: str, rules: Suite, reason: str) -> list[Task]:
    log.warning("suite %s is not polled: %s", name, reason)
    if not rules.tracking_issue:
        return []
    text = fitted(
        [Heading("⚠️ This suite is not being watched"), Paragraph(Code(reason))], 1, MAX_BYTES
    )
    context.store.reports.track(name, f"{text}\n\n{issue_marker(name)}", context.now - _WINDOW)
    return [task.then("issue", name)]


def _counts(theirs: Context, run: Run, rules: Suite) -> bool:
    on_default = run.branch == theirs.github.repo.default_branch
    return on_default and feeds(run, rules) and is_trusted(run, rules.dispatched_by, "")


def _only_optional(run: Run, rules: Suite) -> bool:
    own = [
        p for p in rules.platforms.values() if not p.workflow or matches([p.workflow], run.workflow)
    ]
    return bool(own) and all(platform.optional for platform in own)


def _has_news(context: Context, run: Run) -> bool:
    return (run.id, run.attempt) not in context.store.history.visited([run.id])


def _recent_runs(theirs: Context, rules: Suite) -> Iterator[Run]:
    actions, globs = theirs.github.actions, rules.workflows()
    workflows: list[str | None] = [
        glob for glob in dict.fromkeys(globs) if not set(glob) & set("*?")
    ]
    if not globs or len(workflows) < len(set(globs)):
        try:
            workflows = [
                file for file in actions.workflow_files() if not globs or matches(globs, file)
            ]
        except NotFoundError:
            workflows.append(None)
    for workflow in workflows:
        try:
            runs = list(
                actions.runs(workflow=workflow, branch=theirs.github.repo.default_branch, most=100)
            )
        except NotFoundError:
            continue
        runs = [run for run in runs if _counts(theirs, run, rules)]
        # The newest is taken however old it is, so that a quiet repository has a report too.
        recent = [run for run in runs if run.created_at > theirs.now - _WINDOW] or runs[:1]
        yield from recent[:_COMMITS_PER_WORKFLOW]
