"""The tasks that bring the report on a commit or a run up to date."""

from bot.gather.target import Target, pull_of, subject_of, target_of
from bot.gather.trust import is_dispatched_by_us
from bot.model.report import Report
from bot.model.tasks import SubjectKey, Task
from bot.tasks.builds import releases_builds, review_builds, with_held_builds
from bot.tasks.context import TaskContext
from bot.tasks.history import paused_runs, remember_flakes
from bot.tasks.notify import track
from bot.tasks.reports import Evaluation, report_on
from bot.tasks.requests import with_reruns
from bot.tasks.status import (
    Replaced,
    Reported,
    Unneeded,
    heads_open_pull,
    is_waiting,
    show,
    withdraw_outdated,
)


def update_pull(context: TaskContext, task: Task) -> list[Task]:
    pull, seen = pull_of(context, int(task.ref)), context.store.seen
    seen.saw_pull(pull.number, pull.head_sha, context.now)
    # The heads that it has left may still have checks in progress.
    left = [sha for sha in seen.heads_of(pull.number) if sha != pull.head_sha]
    waiting = [sha for sha in left if is_waiting(context, SubjectKey("commit", sha))]
    # Nothing need have told us that the merge queue has moved its base.
    landed = [task.then("landed")] if seen.has_merge_queue() else []
    return [*landed, *(task.then("commit", sha) for sha in (pull.head_sha, *waiting))]


def update_commit(context: TaskContext, task: Task) -> list[Task]:
    for_builds = review_builds(context, task)
    target = target_of(context, task.subject)
    if target.superseded:
        show(context, task.subject, task.ref, Replaced("A newer push replaced this commit"))
        return for_builds
    return [*for_builds, *update_report(context, task, target)[1]]


def update_run(context: TaskContext, task: Task) -> list[Task]:
    run, key = context.runs.get(int(task.ref)), task.subject
    subject, before = subject_of(context, run), context.store.reports.find(key)
    tasks = []
    if subject != key:
        # It had a report of its own if it began before its pull request was opened.
        if is_waiting(context, key):
            taken_over = Replaced("This run is now part of its pull request's report")
            show(context, key, run.sha, taken_over)
        tasks.append(task.look_at(subject))
    # What these ran need not be the commit that they sit on.
    elif not (is_dispatched_by_us(run, context.own_login) or run.forked):
        target = target_of(context, key)
        tasks += update_report(context, task, target)[1]
        if run.finished and (stored := context.store.reports.find(key)) and stored.archived:
            tasks.append(task.then("archive", run.id))
        # Started by hand on another ref, it speaks for the pull request as well.
        if run.manual and heads_open_pull(context, run.sha):
            tasks.append(task.then("commit", run.sha))
        # Reports on the commit's other nightlies may have been waiting for this one's platforms.
        if run.finished and context.store.reports.find(key) != before:
            tasks += [task.then("run", each.id) for each in target.runs[1:] if each.event != "push"]
    if key in context.inbox.given_up(task.repo_id) and not context.store.reports.find(key):
        show(context, key, run.sha, Unneeded())
    return tasks


def update_report(
    context: TaskContext, task: Task, target: Target
) -> tuple[Evaluation, list[Task]]:
    """Makes the report and shows it. Gives it with the tasks that follow."""
    key, is_ours = target.key, not context.home
    if is_ours:
        withdraw_outdated(context, target)
    evaluation = report_on(context, target, reuse=is_ours)
    if is_ours and releases_builds(context, evaluation.report):
        return evaluation, [task.look_at(key)]
    # Most scheduled workflows have nothing to do with tests.
    is_wanted = key.kind == "commit" or bool(evaluation.report.suites)
    if is_wanted and is_ours:
        evaluation = with_reruns(context, evaluation)
    report, due = with_held_builds(context, evaluation.report), evaluation.due_again
    tasks = [task.look_at(key, due)] if due and is_ours else []
    tasks += paused_runs(context, task, target.own_runs) if is_ours else []
    if is_wanted or (is_ours and context.store.reports.find(key)):
        show(context, key, target.subject.sha, Reported(target, report))
        # Whoever holds a pull request's token can send anything.
        if target.pull and not any(run.is_sent for run in target.runs):
            remember_flakes(context, target.pull, report)
        tasks += [task.then("comment", pull.number) for pull in target.pulls]
        tasks += track(context, task, target, report)
        tasks += _backfills(context, task, report) if is_ours else []
    return evaluation, tasks


def _backfills(context: TaskContext, task: Task, report: Report) -> list[Task]:
    """A branch's history is kept from the first time that it is a pull request's base."""
    default = context.github.repo.default_branch
    branches = {b.branch for suite in report.suites for b in suite.baselines}
    wanted = [b for b in sorted(branches) if report.subject.pull_request or b == default]
    return [task.then("backfill", b) for b in wanted if not context.store.history.keeps(b)]
