"""One suite's evidence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.compare.evidence import SuiteEvidence
from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors
from bot.gather.background import background_inputs, changed_files, earlier_remarks, with_past
from bot.gather.baselines import BaselineSearch, telling_runs
from bot.gather.context import Context
from bot.gather.lapses import lapses_of
from bot.gather.past import with_listed_past
from bot.gather.reuse import EarlierReport, Trail, inputs_key, interim_listings, run_inputs
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import feeds, is_trusted
from bot.model.ci import Run
from bot.model.notices import Gap
from bot.model.report import SuiteReport
from bot.model.results import Results
from bot.model.tests import failing
from bot.results.attempts import RunListing, promised_shards
from bot.results.completeness.runs import (
    rival_runs,
    setup_gaps,
    stopped_runs,
    workflows_not_run,
)
from bot.results.uploading_jobs import measuring_jobs, uploading_jobs

_LONGEST_BASELINE_WAIT = timedelta(hours=2)
_BASELINE_RECHECK = timedelta(minutes=10)


@dataclass(frozen=True)
class GatheredSuite:
    # None where the suite does not apply, though a run that is still going may yet bring it.
    evidence: SuiteEvidence | None
    waiting: Sequence[str]
    look_again: datetime | None = None
    # With the inputs that it led to. Set where all was gathered anew, and may be used again.
    trail: tuple[str, Trail] | None = None


def gather_suite(
    reader: RunReader,
    anchors: Anchors,
    target: Target,
    name: str,
    suite: SuiteConfig,
    earlier: EarlierReport | None = None,
) -> GatheredSuite:
    context = reader.context
    runs = [run for run in target.runs if feeds(run, suite)]
    if not runs or target.subject.run_id not in (None, runs[0].id):
        return _without_results(target, name, suite, ())
    if target.subject.run_id:
        suite = _without_other_workflows(suite, runs[0])
    waiting = [awaited(run) for run in runs if not reader.has_delivered(run, suite)]
    not_run = list(workflows_not_run(runs, suite)) if _is_required(target, suite) else []
    waiting += [awaited(run) for run in target.runs if not_run and not run.finished]
    is_waiting = bool(waiting)
    involved = [run for run in runs if _is_involved(reader, anchors, run, suite)]
    listings = [reader.listing(run, suite) for run in involved]

    def lapses(usual: Collection[int]) -> list[Gap]:
        """Finding them costs calls, which can wait for as long as the verdict does."""
        return [] if is_waiting else lapses_of(reader, runs, usual, suite)

    def inputs_of(trail: Trail, listings: Sequence[RunListing] | None) -> str:
        if listings is None:
            return ""
        of_runs = run_inputs(reader, anchors, listings, suite, trail)
        background = background_inputs(context, target, name, suite, trail)
        return inputs_key(context, suite, [of_runs, not_run, lapses(trail.usual), background])

    interim = interim_listings(listings, suite) if is_waiting else None
    if earlier and (kept := earlier.trail(name)):
        inputs, trail = kept
        will_do = bool(trail.interim) and trail.interim == inputs_of(trail, interim)
        will_do = will_do or inputs == inputs_of(trail, listings)
        if will_do and not trail.applies:
            return _without_results(target, name, suite, waiting)
        if will_do and (report := earlier.suite(name, inputs)):
            reader.with_failing_tests.update(trail.runs_with_failing_tests)
            return GatheredSuite(
                _reused(report, suite, trail, [*waiting, *context.late.waiting]), waiting
            )

    uploaded = reader.artifacts_of(involved, name, suite)
    # First, since merging takes the most memory for a moment, and the baseline is not loaded yet.
    head = uploaded.results(suite)
    search = BaselineSearch(reader, anchors, name, suite)
    search.search([run for run in involved if run.finished or uploaded.platforms(run)], uploaded)
    owing = [
        run
        for run in runs
        if suite.workflows() or uploaded.platforms(run) or search.usual.get(run.id)
    ]
    trail = Trail(search.depths, [run for run, platforms in search.usual.items() if platforms])
    lapsed = lapses(trail.usual)
    if not owing and not lapsed:
        nothing = _without_results(target, name, suite, waiting)
        return replace(nothing, trail=(inputs_of(trail, listings), trail) if earlier else None)

    look_again = _wait_for_baseline(context, target, search.awaited)
    waiting += [f"the baseline run of {run.name}" for run in search.awaited if look_again]
    waiting += context.late.waiting
    base = search.results()
    uploaders, measuring = uploading_jobs(uploaded, head), measuring_jobs(uploaded)
    inputs = ""
    if earlier and not search.awaited:
        trail = replace(
            trail,
            applies=True,
            baselines=search.baselines,
            failing=sorted(set(head.tests.filter(failing())["name"])),
            runs_with_failing_tests=sorted(reader.with_failing_tests),
            has_tests=bool(base.tests.height),
            uploaders=uploaders,
            measuring_jobs=measuring,
        )
        # Before any background is read: should that change in between, the next look sees it.
        inputs, trail = (
            inputs_of(trail, listings),
            replace(trail, interim=inputs_of(trail, interim)),
        )
    remarks, notes = earlier_remarks(context, suite)
    gaps = [
        *lapsed,
        *not_run,
        *(gap for run in runs for gap in stopped_runs(run, uploaded.platforms(run), suite)),
        *setup_gaps(context.live.lost, None if reader.bucket(suite) else suite.store),
        *rival_runs(owing, target.rivals),
    ]
    evidence = SuiteEvidence(
        name,
        suite,
        replace(head, gaps=[*head.gaps, *gaps], notes=[*head.notes, *notes, *reader.notes(runs)]),
        base,
        search.baselines,
        partial=bool(owing) and all(_may_cover_a_part(context, run, suite) for run in owing),
        waiting=waiting,
        remarks=remarks,
        uploaders=uploaders,
        measuring_jobs=measuring,
        quarantines=context.store.quarantines.active(context.now)
        if context.store and not context.home
        else (),
        reruns_flakes="flaky" in context.live.config.rerun,
        changed_files=changed_files(context, target, search.baselines)
        if base.tests.height
        else None,
    )
    if context.past_runs:
        evidence = with_listed_past(context, anchors, uploaded, evidence)
    evidence = with_past(context, target, evidence)
    # Files that are lost may be restored, with no trace in the inputs.
    if not inputs or evidence.history.lost or evidence.past_failures.lost:
        return GatheredSuite(evidence, waiting, look_again)
    return GatheredSuite(replace(evidence, inputs=inputs), waiting, look_again, (inputs, trail))


def _reused(
    report: SuiteReport, suite: SuiteConfig, trail: Trail, waiting: Sequence[str]
) -> SuiteEvidence:
    return SuiteEvidence(
        report.name,
        suite,
        Results(),
        baselines=trail.baselines,
        waiting=waiting,
        uploaders=trail.uploaders,
        measuring_jobs=trail.measuring_jobs,
        evaluated=report,
    )


def _without_results(
    target: Target, name: str, suite: SuiteConfig, waiting: Sequence[str]
) -> GatheredSuite:
    """A run that is still going may yet start a required suite's workflow."""
    if not _is_required(target, suite):
        return GatheredSuite(None, waiting)
    going = [awaited(run) for run in target.runs if not run.finished]
    head = Results(gaps=list(workflows_not_run((), suite)))
    return GatheredSuite(SuiteEvidence(name, suite, head, baselines=(), waiting=going), going)


def _is_required(target: Target, suite: SuiteConfig) -> bool:
    """Only where it gates: a workflow for pull requests need not run on a push, or every night."""
    pushed = bool(target.runs) and all(run.event != "merge_group" for run in target.runs)
    return suite.required and not target.subject.run_id and (bool(target.pull) or not pushed)


def _is_involved(reader: RunReader, anchors: Anchors, run: Run, suite: SuiteConfig) -> bool:
    """Whether it, or its workflow on the base branch, lists anything that the suite may want."""
    if suite.workflows() or reader.listed_platforms(run, suite):
        return True
    if any(promised_shards([reader.listing(run, suite)], suite)):
        return True
    on_base = telling_runs(anchors.candidates(run, suite, other_workflows=False))
    return run.finished and any(reader.listed_platforms(other, suite) for other in on_base)


def awaited(run: Run) -> str:
    return f"approval of {run.name}" if run.awaits_approval else f"the {run.name} workflow"


def _without_other_workflows(suite: SuiteConfig, run: Run) -> SuiteConfig:
    """A run that is reported by itself does not answer for other workflows' platforms."""
    own = suite.platforms_of(run)
    platforms = {
        name: platform if name in own else platform.model_copy(update={"optional": True})
        for name, platform in suite.platforms.items()
    }
    return suite.model_copy(update={"platforms": platforms})


def _may_cover_a_part(context: Context, run: Run, suite: SuiteConfig) -> bool:
    """Whoever starts a run by hand chooses what it covers, unless it failed. A nightly does not."""
    is_nightly = is_trusted(run, suite.dispatched_by, context.own_login)
    return run.manual and run.conclusion == "success" and not is_nightly


def _wait_for_baseline(context: Context, target: Target, going: Sequence[Run]) -> datetime | None:
    """When to look again, should the event for its end be lost. None once we have waited enough."""
    if not going:
        return None
    if not context.store:
        until = context.waits_until
        return until if until and context.now < until else None
    since = max(
        context.store.observations.waiting_since(target.key, r.id, context.now) for r in going
    )
    waited = context.now - since
    if waited >= _LONGEST_BASELINE_WAIT:
        return None
    return since + _BASELINE_RECHECK * (waited // _BASELINE_RECHECK + 1)
