"""One suite's evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.compare.evidence import SuiteEvidence
from bot.compare.not_run import not_run_of
from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors
from bot.gather.background import changed_files, changed_on_base, earlier_remarks
from bot.gather.baselines import BaselineSearch
from bot.gather.change import Change
from bot.gather.context import Context
from bot.gather.expected import absences_of, not_started
from bot.gather.past import with_listed_past, with_past
from bot.gather.reuse import EarlierReport, Trail
from bot.gather.runs import RunReader
from bot.gather.suite_runs import SuiteRuns
from bot.gather.target import Target
from bot.gather.trust import feeds, is_trusted
from bot.model.ci import Run
from bot.model.report import NotRun
from bot.model.results import Results
from bot.model.tests import failing
from bot.results.completeness.runs import (
    rival_runs,
    setup_gaps,
    stopped_runs,
    workflows_not_run,
)
from bot.results.run_artifacts import RunArtifacts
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
    # Why a suite without evidence has not run, where it was left out on purpose.
    not_run: Sequence[NotRun] = ()


def gather_suite(
    change: Change,
    anchors: Anchors,
    target: Target,
    name: str,
    suite: SuiteConfig,
    earlier: EarlierReport | None = None,
) -> GatheredSuite:
    reader, runs = change.reader, [run for run in target.runs if feeds(run, suite)]
    if target.subject.run_id not in (None, *(run.id for run in runs[:1])):
        return GatheredSuite(None, ())
    if target.subject.run_id:
        suite = _without_other_workflows(suite, runs[0])
    waiting = [awaited(run) for run in runs if not reader.has_delivered(run, suite)]
    idle = not_started(change, target, name, suite)
    # A run that is still going may yet start a workflow.
    waiting += [awaited(run) for run in target.runs if idle.gaps and not run.finished]
    own = SuiteRuns(reader, anchors, target, change, name, suite, runs, idle, waiting)
    if not runs:
        return _without_results(own)
    return (earlier and _reused(own, earlier)) or _gathered_anew(own, bool(earlier))


def _reused(own: SuiteRuns, earlier: EarlierReport) -> GatheredSuite | None:
    if not (kept := earlier.trail(own.name)):
        return None
    inputs, trail = kept
    will_do_for_now = bool(trail.interim) and trail.interim == own.interim_inputs(trail)
    if not will_do_for_now and inputs != own.inputs(trail):
        return None
    if not trail.applies:
        return _without_results(own)
    if not (report := earlier.suite(own.name, inputs, trail)):
        return None
    own.reader.with_failing_tests.update(trail.runs_with_failing_tests)
    evidence = SuiteEvidence(
        own.name,
        own.suite,
        Results(),
        baselines=trail.baselines,
        waiting=[*own.waiting, *own.reader.context.late.waiting],
        uploaders=trail.uploaders,
        measuring_jobs=trail.measuring_jobs,
        absences=[*trail.absences, *own.not_started.absences],
        evaluated=report,
    )
    return GatheredSuite(evidence, own.waiting)


def _gathered_anew(own: SuiteRuns, keeps_trail: bool) -> GatheredSuite:
    reader, target, name, suite, runs = own.reader, own.target, own.name, own.suite, own.runs
    context, waiting = reader.context, list(own.waiting)
    uploaded = reader.artifacts_of(own.involved, name, suite)
    # First, since merging takes the most memory for a moment, and the baseline is not loaded yet.
    head = uploaded.results(suite)
    search = BaselineSearch(reader, own.anchors, name, suite)
    search.search([r for r in own.involved if r.finished or uploaded.platforms(r)], uploaded)
    owing = [
        run
        for run in runs
        if suite.workflows() or uploaded.platforms(run) or search.usual.get(run.id)
    ]
    trail = Trail(search.depths, [run_id for run_id, usual in search.usual.items() if usual])
    lapsed = own.lapses(trail.usual)
    if not owing and not lapsed:
        nothing = _without_results(own)
        return replace(nothing, trail=_with_inputs(own, trail) if keeps_trail else None)

    usual = search.usual | own.usual_on_pulls(trail.usual)
    absences = [
        absence
        for run in runs
        if run in owing or usual.get(run.id)
        for absence in absences_of(own.change, run, usual.get(run.id, {}), uploaded, suite)
    ]
    trail = replace(trail, absences=absences)
    look_again = _wait_for_baseline(context, target, search.awaited)
    waiting += [f"the baseline run of {run.name}" for run in search.awaited if look_again]
    waiting += context.late.waiting
    evidence = SuiteEvidence(
        name,
        suite,
        head,
        search.results(),
        search.baselines,
        partial=bool(owing) and all(_may_cover_a_part(context, run, suite) for run in owing),
        waiting=waiting,
        uploaders=uploading_jobs(uploaded, head),
        measuring_jobs=measuring_jobs(uploaded),
        absences=[*absences, *own.not_started.absences],
    )
    inputs = ""
    if keeps_trail and not search.awaited:
        # Before any background is read: should that change in between, the next look sees it.
        inputs, trail = _with_inputs(own, _with_findings(trail, evidence, uploaded, reader))
    gaps = [
        *lapsed,
        *own.not_started.gaps,
        *(gap for run in runs for gap in stopped_runs(run, uploaded.platforms(run), suite)),
        *setup_gaps(context.live.lost, None if reader.bucket(suite) else suite.store),
        *rival_runs(owing, target.rivals),
    ]
    evidence = replace(evidence, head=replace(head, gaps=[*head.gaps, *gaps]))
    evidence = _with_background(own, uploaded, evidence)
    # Files that are lost may be restored, with no trace in the inputs.
    if not inputs or evidence.history.lost or evidence.past_failures.lost:
        return GatheredSuite(evidence, waiting, look_again)
    return GatheredSuite(replace(evidence, inputs=inputs), waiting, look_again, (inputs, trail))


def _with_inputs(own: SuiteRuns, trail: Trail) -> tuple[str, Trail]:
    return own.inputs(trail), replace(trail, interim=own.interim_inputs(trail))


def _with_findings(
    trail: Trail, evidence: SuiteEvidence, uploaded: RunArtifacts, reader: RunReader
) -> Trail:
    return replace(
        trail,
        applies=True,
        baselines=evidence.baselines or (),
        failing=sorted(set(evidence.head.tests.filter(failing())["name"])),
        runs_with_failing_tests=sorted(reader.with_failing_tests),
        has_tests=bool(evidence.base.tests.height),
        zipped_bytes=sum(choice.artifact.size for choice in uploaded.chosen),
        uploaders=evidence.uploaders,
        measuring_jobs=evidence.measuring_jobs,
    )


def _with_background(
    own: SuiteRuns, uploaded: RunArtifacts, evidence: SuiteEvidence
) -> SuiteEvidence:
    """What is known beside the results of the two commits."""
    context, head = own.reader.context, evidence.head
    remarks, notes = earlier_remarks(context, own.suite)
    evidence = replace(
        evidence,
        head=replace(head, notes=[*head.notes, *notes, *own.reader.notes(own.runs)]),
        remarks=remarks,
        quarantines=context.store.quarantines.active(context.now)
        if context.store and not context.home
        else (),
        reruns_flakes="flaky" in context.live.config.rerun,
        changed_files=changed_files(context, own.target, evidence.baselines or ())
        if evidence.base.tests.height
        else None,
        changed_on_base=changed_on_base(context, own.target, evidence.baselines or ())
        if evidence.base.tests.height
        else None,
    )
    if context.past_runs:
        evidence = with_listed_past(context, own.anchors, uploaded, evidence)
    return with_past(context, own.target, evidence)


def _without_results(own: SuiteRuns) -> GatheredSuite:
    """A suite for which nothing was uploaded applies only if something should have been."""
    gaps, absences = list(own.not_started.gaps), own.not_started.absences
    is_required = own.suite.required and (own.change.is_gated or not own.target.runs)
    if is_required and not (gaps or absences) and own.change.concerns(own.suite):
        gaps = [] if own.target.subject.run_id else list(workflows_not_run((), own.suite))
    if not gaps:
        not_run = [not_run_of(own.name, absences)] if absences else []
        return GatheredSuite(None, own.waiting, not_run=not_run)
    going = [awaited(run) for run in own.target.runs if not run.finished]
    evidence = SuiteEvidence(
        own.name, own.suite, Results(gaps=gaps), baselines=(), waiting=going, absences=absences
    )
    return GatheredSuite(evidence, going)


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
    since = max(context.store.seen.waiting_since(target.key, r.id, context.now) for r in going)
    waited = context.now - since
    if waited >= _LONGEST_BASELINE_WAIT:
        return None
    return since + _BASELINE_RECHECK * (waited // _BASELINE_RECHECK + 1)
