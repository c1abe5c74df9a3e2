"""The breakages that a report speaks of. They are only read here, and derived elsewhere."""

from collections.abc import Collection, Sequence

from bot.compare.breakages.records import shown_on
from bot.compare.evidence import SuiteEvidence
from bot.gather.context import Context
from bot.gather.target import Target
from bot.model.breakages import Breakage
from bot.model.tests import failing


def breakages_for(
    context: Context, target: Target, names: Collection[str], suites: Sequence[SuiteEvidence]
) -> list[Breakage]:
    store, runs = context.store, target.own_runs
    if store is None or not runs:
        return []
    if target.pull:
        return [each for suite in suites for each in _at_baseline(context, suite)]
    if any(run.event == "merge_group" for run in runs):
        return []
    moment = max(run.created_at for run in runs)
    listed = store.breakages.listed(moment, branch=target.subject.branch)
    return shown_on([each for each in listed if each.suite in names], [r.id for r in runs], moment)


def _at_baseline(context: Context, suite: SuiteEvidence) -> list[Breakage]:
    """Those with a test that fails here too."""
    reused = suite.evaluated.tests if suite.evaluated else None
    red = set((reused.rows if reused else suite.head.tests).filter(failing())["name"])
    if not (red and suite.baselines and context.store):
        return []
    times = [baseline.created_at for baseline in suite.baselines]
    listed = context.store.breakages.listed(
        min(times), suite=suite.name, branch=suite.baselines[0].branch
    )
    return [
        each
        for each in listed
        if each.kind == "test" and any(map(each.stood_at, times))
        if any(part.key[-1] in red for part in each.parts)
    ]
