"""The one path from a target to its report, for the App, the Action and `paritybot report`."""

from dataclasses import dataclass, replace
from datetime import datetime

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence
from bot.gather.context import Context
from bot.gather.evidence import gather, own_suites
from bot.gather.runs import RunReader
from bot.gather.target import Target, watching_suite
from bot.gather.trust import feeds
from bot.model.ci import Job, Run
from bot.model.findings import State
from bot.model.report import Report
from bot.results.manifest import measuring_jobs


@dataclass(frozen=True)
class Evaluation:
    target: Target
    evidence: Evidence
    report: Report
    # When the report may change although no event comes.
    due_again: datetime | None

    def again_by(self, time: datetime | None) -> "Evaluation":
        return replace(self, due_again=min(filter(None, (self.due_again, time)), default=None))


def report_on(
    context: Context,
    target: Target,
    reader: RunReader | None = None,
    reuse: bool = False,
    against: str | None = None,
) -> Evaluation:
    """Gives the target's report, and posts nothing. The options are as for `gather`."""
    suites = watching_suite(context, target.key) if context.home else own_suites(context)
    reader = reader or RunReader(context)
    gathered = gather(context, target, suites, against, reader, reuse)
    report = evaluate(gathered.evidence)
    report = replace(report, can_rerun=_can_rerun(reader, target, report))
    evaluation = Evaluation(target, gathered.evidence, report, gathered.look_again)
    if target.key.kind == "commit":
        settled = context.store.seen.first_seen(target.key.ref, context.now) + context.policy.grace
        if context.now < settled and _may_be_early(report):
            early = replace(report, waiting=("other workflows to start",))
            return replace(evaluation, report=early).again_by(settled)
    return evaluation


def _can_rerun(reader: RunReader, target: Target, report: Report) -> bool:
    if any(run.has_failed and not run.is_sent for run in target.own_runs):
        return True
    # Finding a benchmark's job costs a request, and only a finished comment offers the command.
    is_offered = target.pull and report.state != State.WAITING
    slowed = slowed_jobs(reader, target, report) if is_offered else []
    return any(not run.is_sent for run, _ in slowed)


def slowed_jobs(reader: RunReader, target: Target, report: Report) -> list[tuple[Run, Job]]:
    """Gives the ended jobs that measured a slower or suspect benchmark, the longest ago first."""
    found, suites = {}, own_suites(reader.context)
    for suite in (each for each in report.suites if each.name in suites):
        if not (slowed := {(change.platform, change.name) for change in suite.benchmarks.slowed}):
            continue
        config = suites[suite.name]
        runs = [run for run in target.own_runs if run.finished and feeds(run, config)]
        for each in measuring_jobs(reader.artifacts_of(runs, suite.name, config, with_jobs=True)):
            if any(each.platform in ("", on) and name in each.benchmarks for on, name in slowed):
                found[each.job.id] = each.run, each.job
    return sorted(found.values(), key=lambda pair: pair[1].attempt)


def _may_be_early(report: Report) -> bool:
    """Runs appear one by one, so both a pass and a workflow that has not run may be premature."""
    not_run = any(gap.kind == "not_started" for gap in report.all_gaps)
    return not_run or report.state in (State.NEUTRAL, State.SUCCESS)
