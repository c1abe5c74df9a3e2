"""A subject's status, and how it shows. Nothing else changes its checks or its comment.

A verdict is taken back before the work on the next begins, since that work can fail. Every status
but `Reported` reaches GitHub without the config and before the database, since either may be what
fails.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy.exc import SQLAlchemyError

from bot.config.load import CONFIG_PATH, ConfigError, load_config
from bot.gather.evidence import own_suites
from bot.gather.target import Target, pull_of
from bot.gather.trust import BRANCH_EVENTS, PULL_EVENTS, feeds, is_trusted
from bot.model.ci import Check, PullRequest, Run, SeenRun
from bot.model.findings import State
from bot.model.limits import variable
from bot.model.report import Report
from bot.model.stored import digest
from bot.model.tasks import PREFIX, SubjectKey, Task
from bot.render.checks import (
    CONFIG_CHECK,
    MARKER,
    MAX_BYTES,
    ROLL_UP,
    as_comment,
    checks_of,
    config_check,
)
from bot.render.document import Code, Heading, Paragraph
from bot.render.headline import headline
from bot.render.writers.markdown import fitted, remasked
from bot.store.reports import SUPERSEDED, Rendering
from bot.tasks.context import TaskContext
from bot.tasks.publish import (
    Checks,
    checks_about,
    end_check,
    has_news,
    publish_checks,
    publish_comment,
    publish_report_comment,
    wants_comment,
)

SEE_THE_LOG = "Whoever runs the bot will find the cause in its log, under "
# It ends the reference of a task under which processes kept dying.
OUT_OF_MEMORY = "-memory"
_KILLED = (
    "Its worker died on every try, most likely for lack of memory. Whoever runs the bot can give "
    f"it more, or lower {variable('run_bytes')}. "
)
_READING = "No verdict yet: there are newer runs to read"
_CLICKED = "Looking again"
_GAVE_UP = "No verdict: paritybot could not finish its report"
_WITHDRAWN = fitted(
    [Heading(f"⏳ {_READING}"), Paragraph("The earlier verdict no longer holds.")], 1, MAX_BYTES
)
# Those of a check that has been retired, or whose commit has been replaced.
_NO_VERDICT = (None, "skipped", "cancelled")
_MOST_SEEN_RUNS = 1000


@dataclass(frozen=True)
class Reported:
    target: Target
    report: Report


@dataclass(frozen=True)
class Reading:
    """The next report is being made, and some checks wait for it."""

    # None stands for all that hold a verdict.
    names: Collection[str] | None = None
    # Somebody clicked "Re-run". GitHub then waits for a new check, but the verdict still holds.
    clicked: bool = False


@dataclass(frozen=True)
class GaveUp:
    # It leads to the failure in our log.
    reference: str

    @property
    def text(self) -> str:
        killed = _KILLED if self.reference.endswith(OUT_OF_MEMORY) else ""
        cause = ["This says nothing about the commit. ", killed, SEE_THE_LOG]
        cure = Paragraph(["To try again, re-run this check or comment ", Code(PREFIX), "."])
        blocks = [Paragraph([*cause, Code(self.reference), "."]), cure]
        return fitted([Heading(f"⚠️ {_GAVE_UP}"), *blocks], 1, MAX_BYTES)


@dataclass(frozen=True)
class Replaced:
    """Another subject's report has taken its place."""

    reason: str


class Unneeded:
    """We gave up on a run, which then turned out to need no report."""


Status = Reported | Reading | GaveUp | Replaced | Unneeded


def show(context: TaskContext, subject: SubjectKey, sha: str, status: Status) -> None:
    """Brings the subject's checks and its stored report to this status.

    Several commits share a comment, so `update_comment` follows in a task of its own.
    """
    match status:
        case Reported(target, report):
            _show_report(context, target, report)
        case Reading():
            _show_reading(context, subject, sha, status)
        case GaveUp():
            try:
                _show_gave_up(context, subject, sha, status)
            finally:
                context.store.reports.mark(subject, State.ACTION_REQUIRED.value, _GAVE_UP)
        case Replaced(reason):
            # A check in progress would otherwise spin for two weeks.
            for check in checks_about(context, sha, subject):
                if not check.conclusion:
                    end_check(context, check, "cancelled", reason)
            if is_waiting(context, subject):
                context.store.reports.mark(subject, SUPERSEDED, reason)
        case Unneeded():
            for check in checks_about(context, sha, subject):
                if check.title == _GAVE_UP:
                    end_check(context, check, "skipped", "This run has no report of its own")


def update_comment(context: TaskContext, task: Task, gave_up: GaveUp | None = None) -> list[Task]:
    """Shows the status of the pull request's head, whichever commit asked for it.

    `gave_up` is for when this task itself keeps failing.
    """
    number, config = int(task.ref), context.live.config
    pull = context.github.code.pull(number) if gave_up else pull_of(context, number)
    head = SubjectKey("commit", pull.head_sha)
    try:
        if reference := context.inbox.given_up(task.repo_id).get(head):
            gave_up = GaveUp(reference)
    except SQLAlchemyError:
        if not gave_up:
            raise
    if gave_up:
        publish_comment(context, pull.number, f"{gave_up.text}\n\n{MARKER}", create=False)
    elif head in context.inbox.failing(task.repo_id) and not _has_verdict(context, head):
        publish_comment(context, pull.number, f"{_WITHDRAWN}\n\n{MARKER}", create=False)
    elif (stored := context.store.reports.find(head)) is None:
        return [task.then("pull", pull.number)]
    elif config.comment != "never":
        create = stored.wants_comment and wants_comment(config, stored.state)
        waits = stored.state == State.WAITING
        publish_report_comment(context, pull.number, remasked(stored.comment), create, waits)
    return []


def is_waiting(context: TaskContext, subject: SubjectKey) -> bool:
    stored = context.store.reports.find(subject)
    return stored is not None and stored.state == State.WAITING


def heads_open_pull(context: TaskContext, sha: str) -> bool:
    pulls = map(context.github.code.pull, context.store.seen.pulls_once_at(sha))
    return any(pull.is_open and pull.head_sha == sha for pull in pulls)


def sha_of(context: TaskContext, subject: SubjectKey) -> str:
    """Gives the commit that holds the subject's checks, without the database."""
    if subject.kind == "run":
        return context.github.actions.run(int(subject.ref)).sha
    return subject.ref


def comment_tasks(context: TaskContext, task: Task) -> list[Task]:
    pulls = context.store.seen.pulls_once_at(task.ref) if task.kind == "commit" else ()
    return [task.then("comment", number) for number in pulls]


def withdraw_outdated(context: TaskContext, target: Target) -> None:
    """Takes back the checks that a new run, or a new attempt of one, has a say in."""
    notes = context.store.values.runs_of(target.key)
    noted = notes.get() or {}
    counted = noted.get("counted", [])
    new = [run for run in target.own_runs if _attempt(run.sighting) not in counted]
    if not noted:
        # A report can outlast its notes, and then its age has to tell.
        stored = context.store.reports.find(target.key)
        new = [r for r in new if stored and (r.updated_at or context.now) > stored.updated_at]
    if names := _checks_fed_by(context, new):
        show(context, target.key, target.subject.sha, Reading(names))
    now = {
        "counted": sorted({*counted, *(_attempt(run.sighting) for run in target.own_runs)}),
        "heard": sorted(_heard_of(context, target.key)),
    }
    if now != noted:
        notes.set(now, context.now)


def withdraw_unread(context: TaskContext, task: Task) -> list[Task]:
    """Takes the verdict back after a failed try, unless it is known to cover every run."""
    subject = task.subject
    try:
        noted = context.store.values.runs_of(subject).get() or {}
        # A list may show a run before its event comes, so one can be counted and not yet heard of.
        known = {*noted.get("heard", ()), *noted.get("counted", ())}
        heard = _heard_of(context, subject) if noted else {}
        sha = next((sha for attempt, sha in heard.items() if attempt not in known), None)
    except SQLAlchemyError:
        sha = sha_of(context, subject)
    if sha:
        show(context, subject, sha, Reading())
    return [] if _has_verdict(context, subject) else comment_tasks(context, task)


def _show_report(context: TaskContext, target: Target, report: Report) -> None:
    key, sha = target.key, target.subject.sha
    checks = checks_of(report, context.link_to(key))
    _record(context, target, report, checks)
    if target.pull:
        checks = [*_config_checks(context, target.pull), *checks]
    elif key.kind == "run" and heads_open_pull(context, sha):
        # Under the usual names these would take the place of the pull request's own.
        checks = [(replace(c, name=_for_run(c.name, key), buttons=()), f) for c, f in checks]
    # A watched repository takes no checks of ours.
    if key.is_reported:
        # Such a check would only say that it waits, as the roll-up does.
        silent = [
            s
            for s in report.suites
            if len(s.waiting) > report.most_awaited and s.verdict != "findings"
        ]
        unneeded = [f"{ROLL_UP} / {suite.name}" for suite in silent]
        publish_checks(context, sha, key, checks, bool(target.pull), unneeded)


def _show_reading(context: TaskContext, subject: SubjectKey, sha: str, status: Reading) -> None:
    def waits(check: Check) -> bool:
        name = check.name.removesuffix(_for_run("", subject))
        if status.clicked:
            return bool(check.conclusion) and check.name in (status.names or ())
        is_named = name != CONFIG_CHECK if status.names is None else name in status.names
        return is_named and check.conclusion not in _NO_VERDICT

    ours = {check.name: check for check in checks_about(context, sha, subject)}.values()
    title, text = (_CLICKED, _CLICKED) if status.clicked else (_READING, _WITHDRAWN)
    # The roll-up has the shortest name, and is the one that a merge waits for.
    for name in (names := sorted((check.name for check in ours if waits(check)), key=len)):
        # A check that has ended cannot be reopened.
        blank = Check(name, None, title, text, external_id=f"{subject}|")
        context.github.checks.create(sha, replace(blank, details_url=context.link_to(subject)))
    if not status.clicked and (names or any(check.title == _READING for check in ours)):
        context.store.reports.mark(subject, State.WAITING.value, _READING, updated_at=context.now)


def _show_gave_up(context: TaskContext, subject: SubjectKey, sha: str, status: GaveUp) -> None:
    """Ends the roll-up whatever it shows, which may be outdated, and any check that still spins."""
    checks = context.github.checks
    # A run's must not take the place of its commit's, which a pull request may require.
    name = ROLL_UP if subject.kind == "commit" else _for_run(ROLL_UP, subject)
    ended = Check(name, State.ACTION_REQUIRED.value, _GAVE_UP, status.text)
    ours = {check.name: check for check in checks_about(context, sha, subject)}
    roll_ups = ours.keys() & {ROLL_UP, name}
    for old in ours.values():
        if (old.name in roll_ups or not old.conclusion) and status.reference not in old.summary:
            checks.update(old.id, replace(ended, name=old.name, external_id=old.external_id))
    if not roll_ups:
        checks.create(sha, replace(ended, external_id=f"{subject}|"))


def _record(context: TaskContext, target: Target, report: Report, checks: Checks) -> None:
    config, pull, runs = context.live.config, target.pull, target.runs
    comment = as_comment(checks[-1][0])
    shown = [[c.name, c.conclusion, c.summary, [f.message for f in found]] for c, found in checks]
    version = digest([shown, comment, [suite.inputs for suite in report.suites]], 64)
    from_fork = pull is not None and pull.head_repo_id != context.github.repo.id
    trusted = all(is_trusted(run, config.trusted_actors(), context.own_login) for run in runs)
    context.store.reports.record(
        target.key,
        report,
        Rendering(headline(report), comment, has_news(report), version),
        trusted=bool(runs) and trusted and not from_fork,
        created_at=target.created_at or context.now,
        now=context.now,
        archiving=[name for name, suite in config.suites.items() if suite.archive],
    )
    if (outdated := context.store.values.outdated(target.key)).get():
        outdated.set("", context.now)


def _config_checks(context: TaskContext, pull: PullRequest) -> Checks:
    """Gives the check on the pull request's edit of the config, which is never obeyed."""
    code = context.github.code
    # The report needs this list anyway, and asking for a file that is not there is never free.
    if (files := code.patches_of(pull.number)) is not None and CONFIG_PATH not in files:
        return []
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


def _has_verdict(context: TaskContext, subject: SubjectKey) -> bool:
    stored = context.store.reports.find(subject)
    return bool(stored and stored.digest)


def _checks_fed_by(context: TaskContext, runs: Sequence[Run]) -> set[str]:
    fed = {
        f"{ROLL_UP} / {name}"
        for name, suite in own_suites(context).items()
        if any(feeds(run, suite) for run in runs)
    }
    return {*fed, ROLL_UP} if fed or (runs and context.live.config.required_jobs) else set()


def _heard_of(context: TaskContext, subject: SubjectKey) -> dict[str, str]:
    """Gives the SHA of each attempt that an event or an upload has told of."""
    store, events = context.store, (*PULL_EVENTS, *BRANCH_EVENTS)
    if subject.kind == "run":
        seen = store.seen.runs(1, run_id=int(subject.ref))
        builds = store.builds.listed(id=int(subject.ref))
    else:
        seen = store.seen.runs(_MOST_SEEN_RUNS, events, sha=subject.ref)
        builds = [each for each in store.builds.listed(sha=subject.ref) if each.event in events]
    # A held build is news again once it counts.
    sent = {f"{each.id}/{each.attempt}{' held' * each.held}": each.sha for each in builds}
    return {_attempt(run): run.sha for run in seen} | sent


def _for_run(name: str, subject: SubjectKey) -> str:
    return f"{name} (run {subject.ref})"


def _attempt(run: SeenRun) -> str:
    return f"{run.run_id}/{run.attempt}"
