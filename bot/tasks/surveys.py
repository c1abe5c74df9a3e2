"""What only the dashboard needs from GitHub. It is read when a page asks, and never by the page."""

import re
from datetime import timedelta

from bot.github.errors import RefusedError
from bot.github.repository import RepoApi
from bot.model.ci import Job, Run
from bot.model.diagnosis import JobReading
from bot.model.parity import LinkedIssue
from bot.model.tasks import Task
from bot.tasks.context import TaskContext
from bot.triage import diagnose

FAULT_DAYS = 30
# The share of the hour's API calls that is left to reports.
_RESERVE = 0.75
# A task ends after about this many, and the next one goes on.
_READS_PER_TASK = 30
_ISSUE = re.compile(r"/([\w-]+/(?!\.\.?/)[\w.-]+)/issues/(\d{1,10})", re.ASCII)


def read_failed_jobs(context: TaskContext, task: Task) -> list[Task]:
    """Diagnoses the jobs that no report has: those of replaced commits and green runs, and more."""
    seen, actions, reads = context.store.seen, context.github.actions, 0
    for run_id, stage in seen.unsurveyed(context.now - timedelta(days=FAULT_DAYS)):
        try:
            failed = [job for job in actions.jobs(run_id) if job.failed]
            unread = [job for job in failed if not context.store.diagnoses.get(job)]
            for job in unread[:_READS_PER_TASK]:
                _diagnose(context, actions.run(run_id), job)
        except RefusedError:
            unread = []
        if len(unread) <= _READS_PER_TASK:
            seen.surveyed(run_id, stage)
        reads += 1 + len(unread)
        if _is_short(context):
            break
        if reads >= _READS_PER_TASK:
            return [task]
    return []


def _diagnose(context: TaskContext, run: Run, job: Job) -> None:
    """Stores it under no rules and as untrusted, so that no verdict depends on a page's visit."""
    diagnosis = diagnose(
        context.github.actions.log(job.id, context.policy.limits.log_bytes) or b"",
        annotations=context.github.checks.failure_messages(job.id),
        step=job.failed_step,
        step_ended=job.failed_at,
        failed=True,
        rules=context.live.config.triage.rules,
    )
    if not context.store.diagnoses.get(job):
        context.store.diagnoses.put(run, job, "", JobReading(diagnosis), trusted=False)


def read_linked_issues(context: TaskContext, task: Task) -> list[Task]:
    """Finds out which of the issues that the backlogs' skips name have closed."""
    stored = context.store.values.linked_issues()
    before = stored.get() or {}
    issues = {url: before.get(url, LinkedIssue()) for url in context.store.backlogs.issues()}
    due = [url for url, issue in issues.items() if issue.is_due(context.now)]
    for url in sorted(due, key=lambda url: issues[url].read_at)[:_READS_PER_TASK]:
        issues[url] = _read_issue(context, url)
        if _is_short(context):
            break
    stored.set(issues, context.now)
    return [task] if len(due) > _READS_PER_TASK and not _is_short(context) else []


def _read_issue(context: TaskContext, url: str) -> LinkedIssue:
    """The App may read private repositories that this one's readers may not, so it reads none."""
    ours, unknown = context.github.repo, LinkedIssue(context.now)
    server = ours.url.removesuffix(f"/{ours.full_name}")
    if not (url.startswith(server) and (found := _ISSUE.fullmatch(url, len(server)))):
        return unknown
    try:
        theirs = RepoApi(context.github.api, found[1])
        if theirs.repo.private and theirs.repo.id != ours.id:
            return unknown
        return LinkedIssue(context.now, theirs.issues.is_closed(int(found[2])), theirs.repo.private)
    except RefusedError:
        return unknown


def _is_short(context: TaskContext) -> bool:
    budget = context.github.api.budget
    return bool(budget and budget.is_below(_RESERVE))
