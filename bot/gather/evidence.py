"""Everything that a report needs, read from GitHub and the store."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from bot.compare.evidence import Evidence
from bot.config.schema import SuiteConfig
from bot.gather.acceptances import acceptances_of
from bot.gather.anchors import Anchors
from bot.gather.breakages import breakages_for
from bot.gather.change import Change, change_of
from bot.gather.context import Context
from bot.gather.expected import unclaimed_artifacts
from bot.gather.jobs import failed_jobs, further_runs
from bot.gather.other_checks import Wait, failed_checks, other_checks, waits_for
from bot.gather.reuse import EarlierReport
from bot.gather.runs import RunReader
from bot.gather.suites import GatheredSuite, awaited, gather_suite
from bot.gather.target import Target
from bot.gather.trust import feeds
from bot.model.ci import Run
from bot.model.findings import JOBS
from bot.model.globs import matches
from bot.model.report import FEW_AWAITED


@dataclass(frozen=True)
class Gathered:
    evidence: Evidence
    look_again: datetime | None


def own_suites(context: Context) -> dict[str, SuiteConfig]:
    """Those that do not watch another repository."""
    return {name: s for name, s in context.live.config.all_suites().items() if not s.repo}


def gather(
    context: Context,
    target: Target,
    suites: Mapping[str, SuiteConfig],
    against: str | None = None,
    reader: RunReader | None = None,
    reuse: bool = False,
) -> Gathered:
    """`against` overrules the baseline: a SHA, a branch, or "nightly".

    With `reuse`, a suite whose inputs have not changed comes with its stored report and no results.
    """
    reader, anchors = reader or RunReader(context), Anchors(context, target, against)
    reader.unopened.update(_left_until_they_end(target, suites) if reuse else ())
    earlier = EarlierReport(context, target) if reuse else None
    change = change_of(reader, target)
    found = [
        gather_suite(change, anchors, target, name, suite, earlier)
        for name, suite in suites.items()
    ]
    waiting = [what for each in found if not each.evidence for what in each.waiting]
    # Another repository's builds and lints are not ours to explain.
    jobs = [] if context.home else failed_jobs(change, anchors, target)
    further = further_runs(change, target)
    going = [run for run in (*target.own_runs, *further) if _has_required_jobs_left(change, run)]
    if context.live.config.required_jobs and not context.home:
        waiting += map(awaited, going)
    waits: list[Wait] = []
    if not (context.home or target.subject.run_id or reader.unopened):
        others = other_checks(context, target.subject.sha)
        jobs += failed_checks(context, others, _base_commits(anchors, target, found))
        waits += () if going else waits_for(change, target.runs, others)
    awaited_until = {w.check.name: w.until for w in waits if w.until and context.now < w.until}
    # Most scheduled workflows have nothing to do with the suites.
    is_ours = not context.home and (not target.subject.run_id or any(s.evidence for s in found))
    unclaimed = list(unclaimed_artifacts(reader, target.own_runs, suites)) if is_ours else []
    is_settled = not (context.late.look_again() or reader.missed_a_download)
    gathered = []
    for name, each in zip(suites, found, strict=True):
        if each.trail and earlier and is_settled:
            earlier.keep(name, *each.trail)
        if each.evidence:
            gathered.append(each.evidence if is_settled else replace(each.evidence, inputs=""))
    accepted = acceptances_of(context, target, gathered)
    evidence = Evidence(
        target.subject,
        [replace(suite, acceptances=accepted.get(suite.name, ())) for suite in gathered],
        jobs,
        list(dict.fromkeys([*waiting, *context.late.waiting])),
        list(filter(None, [context.live.problem, _base_warning(target)])),
        breakages_for(context, target, suites, gathered),
        open_checks=[wait.check for wait in waits],
        awaited_checks=list(awaited_until),
        gaps=unclaimed,
        not_run=[each for suite in found for each in suite.not_run],
        acceptances=accepted.get(JOBS, ()),
    )
    again = [context.late.look_again(), *(s.look_again for s in found), *awaited_until.values()]
    return Gathered(evidence, min(filter(None, again), default=None))


def _has_required_jobs_left(change: Change, run: Run) -> bool:
    """Whether it is going, and may not be left to its optional jobs, such as a deployment's."""
    config = change.reader.context.live.config
    if run.finished or not config.optional_jobs or run.id in change.reader.unopened:
        return not run.finished
    left = [job.name for job in change.reader.latest_jobs(run) if not job.finished]
    return not all(matches(config.optional_jobs, name) for name in left or [run.name])


def _base_commits(
    anchors: Anchors, target: Target, suites: Sequence[GatheredSuite]
) -> Iterator[str]:
    """The commit that the change is on top of, and those of its baselines."""
    if anchor := anchors.anchor(next(iter(target.runs), None), SuiteConfig()):
        yield anchor
    yield from (b.sha for s in suites if s.evidence for b in s.evidence.baselines or ())


def _left_until_they_end(target: Target, suites: Mapping[str, SuiteConfig]) -> list[int]:
    """With many runs to wait for, looking into each would cost calls and settle nothing."""
    by_job = any(p.job for suite in suites.values() for p in suite.platforms.values())
    going = [
        r.id for r in target.runs if not r.finished and any(feeds(r, s) for s in suites.values())
    ]
    return going if len(going) > FEW_AWAITED and not by_job else []


def _base_warning(target: Target) -> str:
    if (pull := target.pull) is None:
        return ""
    if len({each.base_branch for each in target.pulls if each.is_open}) > 1:
        return (
            "Pull requests into different branches share this commit, and so its checks. "
            f"This report is for the one into {pull.base_branch}."
        )
    if former := {target.bases.get(run.id) for run in target.runs} - {None, "", pull.base_branch}:
        return (
            f"The base is now {pull.base_branch}, but this ran against {former.pop()} and is "
            "compared with that. Push, or close and reopen, to test the new base."
        )
    return ""
