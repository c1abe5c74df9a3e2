"""The one path: gather, evaluate, record, publish."""

from dataclasses import replace

from bot.compare.evaluate import evaluate
from bot.config.load import CONFIG_PATH, ConfigError, load_config
from bot.gather.evidence import gather, own_suites
from bot.gather.target import Target, commit_behind, commit_target, run_target
from bot.gather.trust import STANDALONE_EVENTS, is_dispatched_by_us, is_trusted
from bot.model.ci import Check, PullRequest
from bot.model.findings import State
from bot.model.report import Report
from bot.model.stored import digest
from bot.model.tasks import SubjectKey, Task
from bot.render.checks import PendingAnnotation, as_comment, checks_of, config_check
from bot.render.headline import headline
from bot.render.writers.markdown import remasked
from bot.store.reports import Rendering
from bot.tasks.context import TaskContext
from bot.tasks.flakes import remember_flakes
from bot.tasks.issue import track
from bot.tasks.publish import close_checks, has_news, publish_checks, publish_comment
from bot.tasks.reruns import with_reruns
from bot.tasks.withdrawal import withdraw_outdated

_GRACE_REASON = "other workflows to start"
_REPLACED = "A newer push replaced this commit"
_TAKEN_OVER = "This run is now part of its pull request's report"


def look_at_pull(context: TaskContext, task: Task) -> list[Task]:
    pull = context.github.code.pull(int(task.ref))
    context.store.seen.saw_pull(pull.number, pull.head_sha, context.now)
    # The heads that it has left may still have checks in progress.
    left = [sha for sha in context.store.seen.heads_of(pull.number) if sha != pull.head_sha]
    waiting = [sha for sha in left if _is_waiting(context, SubjectKey("commit", sha))]
    # Nothing need have told us that the merge queue has moved its base.
    landed = [task.then("landed")] if context.store.seen.has_merge_queue() else []
    return [*landed, *(task.then("commit", sha) for sha in (pull.head_sha, *waiting))]


def look_at_commit(context: TaskContext, task: Task) -> list[Task]:
    target = commit_target(context, task.ref)
    if target.superseded:
        close_checks(context, task.ref, target.key, "cancelled", _REPLACED)
        context.store.reports.abandon(target.key, _REPLACED)
        return []
    withdraw_outdated(context, target)
    gathered = gather(context, target, own_suites(context), reuse=True)
    report, again = evaluate(gathered.evidence), [gathered.look_again]
    settled = context.store.seen.first_seen(task.ref, context.now) + context.policy.grace
    if context.now < settled and _may_be_early(report):
        report = replace(report, waiting=(_GRACE_REASON,))
        again.append(settled)
    report, begun_by = with_reruns(context, target, gathered.evidence, report)
    again.append(begun_by)

    checks = record(context, target, report)
    if target.pull:
        remember_flakes(context, target.pull, report)
        checks = [*_config_checks(context, target.pull), *checks]
    publish_checks(context, task.ref, target.key, checks, on_top=bool(target.pull))
    return [
        *(task.then("comment", pull.number) for pull in target.pulls),
        *(task.then("commit", task.ref, at) for at in again if at),
        *track(context, task, target, report),
        *_backfills(context, task, report),
    ]


def look_at_run(context: TaskContext, task: Task) -> list[Task]:
    run = context.runs.get(int(task.ref))
    if sha := commit_behind(context, run):
        # It had a report of its own if it began before its pull request was opened.
        if _is_waiting(context, task.subject):
            close_checks(context, run.sha, task.subject, "cancelled", _TAKEN_OVER)
            context.store.reports.abandon(task.subject, _TAKEN_OVER)
        return [task.then("commit", sha)]
    if run.event not in STANDALONE_EVENTS:
        return [task.then("commit", run.sha)]
    # What these ran need not be the commit that they sit on.
    if is_dispatched_by_us(run, context.own_login) or run.forked:
        return []
    target = run_target(context, run)
    withdraw_outdated(context, target)
    gathered = gather(context, target, own_suites(context), reuse=True)
    report = evaluate(gathered.evidence)
    report, begun_by = (
        with_reruns(context, target, gathered.evidence, report) if report.suites else (report, None)
    )
    again = [task.then("run", run.id, at) for at in (gathered.look_again, begun_by) if at]
    heads_pull = _heads_open_pull(context, run.sha)
    # Started by hand on another ref, it speaks for the pull request as well.
    again += [task.then("commit", run.sha)] if heads_pull and run.manual else []
    before = context.store.reports.find(target.key)
    # Most scheduled workflows have nothing to do with tests.
    if not report.suites and not before:
        return again
    checks = record(context, target, report)
    if heads_pull:
        # Under the usual names these would take the place of the pull request's own.
        checks = [(replace(c, name=f"{c.name} (run {run.id})", buttons=()), f) for c, f in checks]
    publish_checks(context, run.sha, target.key, checks, on_top=False)
    # Reports on the commit's other nightlies may have been waiting for this one's platforms.
    changed = run.finished and context.store.reports.find(target.key) != before
    companions = [other for other in target.runs[1:] if changed and other.event != "push"]
    return [
        *track(context, task, target, report),
        *again,
        *(task.then("run", other.id) for other in companions),
        *_backfills(context, task, report),
    ]


def update_comment(context: TaskContext, task: Task) -> list[Task]:
    """Always from the current head, whichever commit's report asked for it."""
    pull, mode = context.github.code.pull(int(task.ref)), context.live.config.comment
    stored = context.store.reports.find(SubjectKey("commit", pull.head_sha))
    if stored is None:
        return [task.then("pull", pull.number)]
    needs_action = stored.state in (State.FAILURE, State.ACTION_REQUIRED)
    if mode != "never":
        create = stored.wants_comment and (mode == "always" or needs_action)
        publish_comment(context, pull.number, remasked(stored.comment), create)
    return []


def record(
    context: TaskContext, target: Target, report: Report
) -> list[tuple[Check, list[PendingAnnotation]]]:
    """Stores the report, and returns the checks that show it."""
    url = context.link_to(target.key)
    checks = checks_of(report, url)
    comment = as_comment(checks[-1][0])
    shown = [[c.name, c.conclusion, c.summary, [f.message for f in found]] for c, found in checks]
    actors = context.live.config.trusted_actors()
    runs = target.runs
    trusted = bool(runs) and all(is_trusted(run, actors, context.own_login) for run in runs)
    context.store.reports.record(
        target.key,
        report,
        Rendering(
            headline(report),
            comment,
            has_news(report),
            digest([shown, comment, [s.inputs for s in report.suites]], 64),
        ),
        trusted=trusted
        and not (target.pull and target.pull.head_repo_id != context.github.repo.id),
        created_at=target.created_at or context.now,
        now=context.now,
        archiving=[name for name, suite in context.live.config.suites.items() if suite.archive],
    )
    if (outdated := context.store.values.outdated(target.key)).get():
        outdated.set("", context.now)
    return checks


def _may_be_early(report: Report) -> bool:
    """Runs appear one by one, so both a pass and a workflow that has not run may be premature."""
    not_run = any(gap.kind == "not_started" for gap in report.all_gaps)
    return not_run or report.state in (State.NEUTRAL, State.SUCCESS)


def _heads_open_pull(context: TaskContext, sha: str) -> bool:
    pulls = map(context.github.code.pull, context.store.seen.pulls_once_at(sha))
    return any(pull.is_open and pull.head_sha == sha for pull in pulls)


def _is_waiting(context: TaskContext, subject: SubjectKey) -> bool:
    stored = context.store.reports.find(subject)
    return stored is not None and stored.state == State.WAITING


def _config_checks(
    context: TaskContext, pull: PullRequest
) -> list[tuple[Check, list[PendingAnnotation]]]:
    """A pull request's edit is validated, never obeyed."""
    code = context.github.code
    edited = code.file(CONFIG_PATH, pull.head_sha)
    if edited is None or edited == context.live.data:
        return []
    merge_base = code.merge_base(pull.base_branch, pull.head_sha)
    if merge_base and edited == code.file(CONFIG_PATH, merge_base):
        return []
    try:
        load_config(edited, limits=context.policy.limits)
    except ConfigError as error:
        return [config_check(error)]
    return [config_check(None)]


def _backfills(context: TaskContext, task: Task, report: Report) -> list[Task]:
    """A branch's history is kept from the first time that it is a pull request's base."""
    default = context.github.repo.default_branch
    branches = {b.branch for suite in report.suites for b in suite.baselines}
    wanted = [b for b in sorted(branches) if report.subject.pull_request or b == default]
    return [task.then("backfill", b) for b in wanted if not context.store.history.keeps(b)]
