"""Taking a verdict back before the work on the next begins, since that work can fail."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from bot.gather.evidence import own_suites
from bot.gather.target import Target
from bot.gather.trust import BRANCH_EVENTS, PULL_EVENTS, feeds
from bot.model.ci import Run, SeenRun
from bot.model.tasks import SubjectKey, Task
from bot.render.checks import CONFIG_CHECK, MAX_BYTES, ROLL_UP
from bot.render.document import Heading, Paragraph
from bot.render.writers.markdown import fitted
from bot.tasks.context import TaskContext
from bot.tasks.publish import checks_about

_TITLE = "No verdict yet: there are newer runs to read"
WITHDRAWN = fitted(
    [Heading(f"⏳ {_TITLE}"), Paragraph("The earlier verdict no longer holds.")], 1, MAX_BYTES
)
# Those of a check that has been retired, or whose commit has been replaced.
_NO_VERDICT = (None, "skipped", "cancelled")
_MOST_SIGHTINGS = 1000


def withdraw_outdated(context: TaskContext, target: Target) -> None:
    """Only the checks that a new run, or a new attempt of one, has a say in."""
    noted = context.store.values.runs_of(target.key).get() or {}
    counted = noted.get("counted", [])
    new = [run for run in target.own_runs if _name(run.sighting) not in counted]
    if not noted:
        # A report from before such notes were kept, if there is one.
        stored = context.store.reports.find(target.key)
        new = [r for r in new if stored and (r.updated_at or context.now) > stored.updated_at]
    if names := _checks_fed_by(context, new):
        _withdraw(context, target.subject.sha, target.key, lambda name: name in names)
    now = {
        "counted": sorted({*counted, *(_name(run.sighting) for run in target.own_runs)}),
        "heard": _names(_sightings(context, target.key)),
    }
    if now != noted:
        context.store.values.runs_of(target.key).set(now, context.now)


def withdraw_unread(context: TaskContext, task: Task) -> list[Task]:
    """After a failed look. It may have failed before it could tell which runs count."""
    noted = context.store.values.runs_of(task.subject).get() or {}
    # A list may show a run before its event comes, so one can be counted and not yet heard of.
    known = {*noted.get("heard", ()), *noted.get("counted", ())}
    seen = _sightings(context, task.subject) if noted else []
    if new := [sighting for sighting in seen if _name(sighting) not in known]:
        _withdraw(context, new[0].sha, task.subject, lambda name: name != CONFIG_CHECK)
    if task.kind != "commit" or has_standing_report(context, task.subject):
        return []
    return [task.then("comment", n) for n in context.store.seen.pulls_once_at(task.ref)]


def has_standing_report(context: TaskContext, subject: SubjectKey) -> bool:
    stored = context.store.reports.find(subject)
    return bool(stored and stored.digest)


def _withdraw(
    context: TaskContext, sha: str, subject: SubjectKey, is_outdated: Callable[[str], bool]
) -> None:
    """GitHub first, since our own database may be what fails."""
    ours = {check.name: check for check in checks_about(context, sha, subject)}
    settled = [check for check in ours.values() if check.conclusion not in _NO_VERDICT]
    outdated = [c for c in settled if is_outdated(c.name.removesuffix(f" (run {subject.ref})"))]
    # The roll-up has the shortest name, and is the one that a merge waits for.
    for check in sorted(outdated, key=lambda check: len(check.name)):
        # A check that has ended cannot be reopened.
        blank = replace(check, conclusion=None, title=_TITLE, summary=WITHDRAWN)
        url = context.link_to(subject)
        context.github.checks.create(
            sha, replace(blank, external_id=f"{subject}|", details_url=url)
        )
    if outdated or any(check.title == _TITLE for check in ours.values()):
        context.inbox.withdraw_report(context.github.repo.id, subject, _TITLE, context.now)


def _checks_fed_by(context: TaskContext, runs: Sequence[Run]) -> set[str]:
    fed = {
        f"{ROLL_UP} / {name}"
        for name, suite in own_suites(context).items()
        if any(feeds(run, suite) for run in runs)
    }
    return {*fed, ROLL_UP} if fed or (runs and context.live.config.required_jobs) else set()


def _sightings(context: TaskContext, subject: SubjectKey) -> list[SeenRun]:
    if subject.kind == "run":
        return context.store.seen.runs(1, run_id=int(subject.ref))
    events = (*PULL_EVENTS, *BRANCH_EVENTS)
    return context.store.seen.runs(_MOST_SIGHTINGS, events, sha=subject.ref)


def _names(sightings: Iterable[SeenRun]) -> list[str]:
    return sorted(map(_name, sightings))


def _name(run: SeenRun) -> str:
    return f"{run.run_id}/{run.attempt}"
