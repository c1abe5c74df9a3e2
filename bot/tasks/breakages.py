"""Bringing one suite's breakages on one branch up to date, and taking their bisections further."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import islice

from bot.compare.breakages.bisection import advance, with_answer, without_answer
from bot.compare.breakages.derive import (
    carried_over,
    derive,
    in_order,
    reference_among,
    shown_on,
    subject_of,
    with_acceptances,
)
from bot.compare.breakages.statuses import Statuses, with_early_failures
from bot.compare.flakes import chance_failures
from bot.compare.history import History, to_remember
from bot.config.schema import Dispatch, SuiteConfig
from bot.gather.approvals import as_base
from bot.gather.runs import RunReader
from bot.github.errors import NotFoundError, RefusedError
from bot.github.transport import PAGE_SIZE
from bot.model.breakages import Bisection, Breakage, Merged, RunFacts
from bot.model.ci import is_sent
from bot.model.history import BREAKAGE_RUNS, PastRun, Window, past_rows
from bot.model.stored import digest
from bot.model.tasks import SubjectKey, Task
from bot.store.requests import BISECTING
from bot.tasks.context import TaskContext
from bot.tasks.foreign import NotReadableError, their_context
from bot.tasks.history import job_statuses, read_run
from bot.tasks.notify import announce
from bot.tasks.requests import OverBudgetError, dispatch_once, next_turn, would_displace

# So long after its end, a breakage still has its runs read, and so its range.
_RECENT = timedelta(days=7)
_LISTED_RUNS = 20_000
_LONGEST_RANGE = 500
# Each costs a call.
_NAMED_COMMITS = 30
# The checks of older runs stay as they are.
_CORRECTED_RUNS = 20
# For a lost event, and for the next day's budget.
_RECHECK = timedelta(minutes=30)
_LONGEST_RUN = timedelta(days=1)

log = logging.getLogger(__name__)


def look_at_breakages(context: TaskContext, task: Task) -> list[Task]:
    name, _, branch = task.ref.partition(":")
    if (suite := context.live.config.all_suites().get(name)) is None:
        return []
    try:
        context = their_context(context, suite) if suite.repo else context
    except NotReadableError:
        return []
    store = context.store
    recorded = store.breakages.listed(suite=name, branch=branch)
    history = _history(context, name, branch, recorded)
    runs = [run for run in history.runs if run.workflow]
    facts = store.history.facts([run for run in history.runs if run.run_id])
    facts = with_early_failures(facts, history)
    accepted = store.commands.concerns_accepted(name)
    brought_by = cache(partial(_merged, context, branch))
    found = []
    for each in carried_over(_derive(context, name, suite, branch, history, facts), recorded):
        each = replace(each, suite=name, branch=branch, repo=context.github.repo.full_name)
        if each.ending and each.ending.how != "accepted" and not each.confirmed:
            continue
        each = _with_range(context, each)
        each = with_acceptances(_with_pulls(each, brought_by), runs, accepted)
        each = _bisect(context, each, suite, reference_among(facts, suite))
        found.append(_with_mends(context, _with_pulls(each, brought_by), brought_by))
    # What is to follow is written down first, so that a crash loses none of it.
    found, tasks = announce(context, task, found, recorded)
    tasks += _corrections(context, task, name, runs[-_CORRECTED_RUNS:], recorded, found)
    if found != recorded:
        store.breakages.replace(name, branch, found)
    if suite.tracking_issue and store.reports.tracked(name) is not None:
        tasks.append(task.then("issue", name))
    again = _next_recheck(context, found)
    return [*tasks, *([task.look_at(task.subject, again)] if again else [])]


def _history(context: TaskContext, name: str, branch: str, recorded: Sequence[Breakage]) -> History:
    """Gives the latest runs, and those back to where the oldest current breakage began."""
    current = [
        b for b in recorded if not b.ending or context.now - b.ending.run.created_at < _RECENT
    ]
    back_to = min(((b.last_good or b.first_bad).created_at for b in current), default=None)
    whole = context.store.history.of(name, branch, _LISTED_RUNS if back_to else BREAKAGE_RUNS)
    return replace(whole, runs=Window(BREAKAGE_RUNS, back_to=back_to).every(whole.runs))


def _derive(
    context: TaskContext,
    name: str,
    suite: SuiteConfig,
    branch: str,
    history: History,
    facts: Sequence[RunFacts],
) -> list[Breakage]:
    stored, values = context.store.history, history.values(Window(len(history.runs)))
    if not (len(values.runs) > 1 or suite.reference or any(each.faults for each in facts)):
        return []
    ordered = in_order(facts, context.branches.shas(branch, PAGE_SIZE))
    statuses = Statuses(ordered, history.read, partial(job_statuses, context))
    found = derive(statuses, suite, values, chance_failures(past_rows(stored.pull_flakes(name))))
    for learned in statuses.learned.values():
        stored.add_to_facts(name, learned)
    return found


def _with_range(context: TaskContext, breakage: Breakage) -> Breakage:
    good = breakage.last_good
    is_history = breakage.ending and not breakage.ending.run.live
    if breakage.commits is not None or not good or breakage.kind == "creep" or is_history:
        return breakage
    return replace(breakage, commits=_between(context, good, breakage.first_bad))


def _with_mends(
    context: TaskContext, breakage: Breakage, brought_by: Callable[[str], Merged]
) -> Breakage:
    ending = breakage.ending
    if breakage.mends is not None or not (ending and ending.run.live) or ending.how == "accepted":
        return breakage
    commits = _between(context, breakage.last_bad, ending.run) or ()
    named = (brought_by(c.sha) if n < _NAMED_COMMITS else c for n, c in enumerate(commits))
    return replace(breakage, mends=tuple(named))


def _between(context: TaskContext, old: PastRun, new: PastRun) -> tuple[Merged, ...] | None:
    """Gives the commits after the old run's, up to the new one's, if they can be listed."""
    shas: list[str] = []
    for commit in islice(context.branches.chain(new.sha), _LONGEST_RANGE):
        if commit.sha == old.sha:
            return tuple(map(Merged, reversed(shas)))
        shas.append(commit.sha)
    return None


def _with_pulls(breakage: Breakage, brought_by: Callable[[str], Merged]) -> Breakage:
    wanted = {c.sha for c in breakage.suspects[:_NAMED_COMMITS] if not c.looked_up}
    if not wanted:
        return breakage
    commits = (brought_by(c.sha) if c.sha in wanted else c for c in breakage.commits or ())
    return replace(breakage, commits=tuple(commits))


def _merged(context: TaskContext, branch: str, sha: str) -> Merged:
    pulls = context.github.code.pulls_with(sha)
    match [pull for pull in pulls if not pull.is_open and pull.base_branch == branch]:
        case [pull]:
            return Merged(sha, True, pull.number, pull.author, pull.head_sha)
    return Merged(sha, True)


def _corrections(
    context: TaskContext,
    task: Task,
    name: str,
    runs: Sequence[PastRun],
    old: Sequence[Breakage],
    new: Sequence[Breakage],
) -> Iterator[Task]:
    """A report is made while its run is being remembered, so it may not know the latest."""
    reports = context.store.reports
    subjects = {
        SubjectKey("foreign", f"{name}:{run.sha}") if context.home else subject_of(run): run
        for run in runs
    }
    for subject, run in subjects.items():
        in_detail = run is runs[-1] or any(each.first_bad == run for each in new)
        before, after = (
            _shown(shown_on(side, [run.run_id], run.created_at), in_detail) for side in (old, new)
        )
        if before != after and (run.live or reports.find(subject)):
            context.store.values.outdated(subject).set("yes", context.now)
        if context.store.values.outdated(subject).get():
            yield task.look_at(subject)


def _shown(breakages: Sequence[Breakage], in_detail: bool) -> list[object]:
    return [
        (b.since, b.parts, b.confirmed, b.suspects, b.bisection) if in_detail else b.since
        for b in breakages
    ]


def _bisect(
    context: TaskContext, breakage: Breakage, suite: SuiteConfig, reference: str | None
) -> Breakage:
    good, commits, dispatch = breakage.last_good, breakage.commits or (), suite.dispatch
    in_doubt = len(commits) > 1 or (commits and breakage.versions)
    wanted = in_doubt and not (breakage.ending or breakage.flaky or suite.repo)
    wanted = wanted and not is_sent(breakage.first_bad.run_id)
    if not (wanted and good and dispatch and dispatch.sha_input and breakage.first_bad.workflow):
        return breakage
    breakage, bisection = replace(breakage, can_bisect=True), breakage.bisection
    asked = context.store.values.bisection_asked(breakage.id).get() or ""
    name = digest([good.sha, breakage.first_bad.sha, asked], 12)
    unasked = suite.bisect and breakage.first_bad.live and bisection is None
    is_new = bisection is None or (not bisection.is_going and bisection.name != name)
    if unasked or (asked and is_new):
        bisection = Bisection(name)
    while bisection and bisection.is_going:
        bisection = advance(bisection, good.sha, [commit.sha for commit in commits])
        if not bisection.testing:
            break
        answered = bisection.runs
        bisection = _test(
            context, replace(breakage, bisection=bisection), suite, dispatch, reference
        )
        if bisection.runs == answered:
            break
    return replace(breakage, bisection=bisection)


def _next_recheck(context: TaskContext, breakages: Sequence[Breakage]) -> datetime | None:
    is_going = any(b.bisection and b.bisection.is_going for b in breakages if b.can_bisect)
    return next_turn(context.now, _RECHECK) if is_going else None


def _test(
    context: TaskContext,
    breakage: Breakage,
    suite: SuiteConfig,
    dispatch: Dispatch,
    reference: str | None,
) -> Bisection:
    """Gives the bisection with one more answer, if the run for `testing` has ended.

    Each run has one purpose, so none starts twice.
    """
    bisection = breakage.bisection
    assert bisection
    sha, workflow = bisection.testing, breakage.first_bad.workflow
    turn = len(bisection.answers.get(sha, ()))
    purpose = f"{BISECTING}{breakage.suite}:{breakage.branch}:{bisection.name}:{sha}:{turn}"
    request = context.store.requests.find(f"{purpose}:{workflow}")
    if not (request and request.run_id):
        inputs, earlier = dispatch.inputs_for(sha), request and request.asked_at
        if not earlier and would_displace(context, workflow, breakage.branch, dispatch.sha_input):
            return replace(bisection, state="busy")
        try:
            dispatch_once(context, f"{purpose}:{workflow}", workflow, breakage.branch, inputs)
        except OverBudgetError:
            return replace(bisection, state="no budget")
        except RefusedError as error:
            log.warning("%s cannot be started for a bisection: %s", workflow, error)
            return replace(bisection, state="refused", testing="")
        return bisection
    try:
        run = context.runs.get(request.run_id)
    except NotFoundError:
        return without_answer(bisection)
    reader = RunReader(context)
    run = as_base(reader, {breakage.suite: suite}, run)
    if not run.finished:
        waited = context.now - (request.asked_at or run.created_at)
        return without_answer(bisection) if waited > _LONGEST_RUN else bisection
    results, facts = read_run(reader, run, {breakage.suite: suite})[breakage.suite]
    if run.id in reader.undelivered:
        return bisection
    alone = History.of([to_remember(facts.run, results, [breakage.parts[0].name])])
    facts = replace(facts, run=alone.runs[0])
    statuses = Statuses([facts], alone.read, partial(job_statuses, context))
    answered = with_answer(breakage, statuses, results, reference)
    is_lost = run.conclusion == "cancelled" and answered.answers[sha][-1] in ("no result", "absent")
    return without_answer(bisection, "cancelled") if is_lost else answered
