"""Taking a bisection as far as its runs allow. Each run has one purpose, so none starts twice."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from bot.compare.breakages.bisection import advance, with_answer, without_answer
from bot.compare.breakages.statuses import Statuses
from bot.compare.history import History, to_remember
from bot.config.schema import Dispatch, SuiteConfig
from bot.gather.runs import RunReader
from bot.github.errors import NotFoundError, RefusedError
from bot.model.breakages import Bisection, Breakage
from bot.model.stored import digest
from bot.store.requests import BISECTING
from bot.tasks.context import TaskContext
from bot.tasks.facts import job_statuses, read_run
from bot.tasks.requests import OverBudgetError, dispatch_once, next_turn

log = logging.getLogger(__name__)

# For a lost event, and for the next day's budget.
_RECHECK = timedelta(minutes=30)
_LONGEST_RUN = timedelta(days=1)


def bisect(
    context: TaskContext, breakage: Breakage, suite: SuiteConfig, reference: str | None
) -> Breakage:
    good, commits, dispatch = breakage.last_good, breakage.commits or (), suite.dispatch
    in_doubt = len(commits) > 1 or (commits and breakage.versions)
    wanted = in_doubt and not (breakage.ending or breakage.flaky or suite.repo)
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


def next_look(context: TaskContext, breakages: Sequence[Breakage]) -> datetime | None:
    is_going = any(b.bisection and b.bisection.is_going for b in breakages if b.can_bisect)
    return next_turn(context.now, _RECHECK) if is_going else None


def _test(
    context: TaskContext,
    breakage: Breakage,
    suite: SuiteConfig,
    dispatch: Dispatch,
    reference: str | None,
) -> Bisection:
    """With one more answer, if the run for `testing` has ended."""
    bisection = breakage.bisection
    assert bisection
    sha, workflow = bisection.testing, breakage.first_bad.workflow
    turn = len(bisection.answers.get(sha, ()))
    purpose = f"{BISECTING}{breakage.suite}:{breakage.branch}:{bisection.name}:{sha}:{turn}"
    request = context.store.requests.find(f"{purpose}:{workflow}")
    if not (request and request.run_id):
        inputs = dispatch.inputs_for(sha)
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
    if not run.finished:
        waited = context.now - (request.asked_at or run.created_at)
        return without_answer(bisection) if waited > _LONGEST_RUN else bisection
    reader = RunReader(context)
    results, facts = read_run(reader, run, {breakage.suite: suite})[breakage.suite]
    if run.id in reader.undelivered:
        return bisection
    alone = History.of([to_remember(facts.run, results, [breakage.parts[0].name])])
    facts = replace(facts, run=alone.runs[0])
    statuses = Statuses([facts], alone.read, partial(job_statuses, context))
    return with_answer(breakage, statuses, results, reference)
