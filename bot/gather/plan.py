"""What a suite's report is worked out from. It is planned first, and only then loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.compare.absences import not_run_of
from bot.compare.evidence import SuiteEvidence
from bot.config.schema import SuiteConfig
from bot.formats.pytorch.reports import read_remarks
from bot.formats.source import File
from bot.gather.baselines import Anchors, BaselineSearch
from bot.gather.change import Change
from bot.gather.context import Context
from bot.gather.expected import (
    RUNS_TO_SEE,
    absences_of,
    is_for,
    missing_platforms,
    not_started,
    usual_on_pulls,
)
from bot.gather.past import past_inputs, with_past
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import feeds, is_trusted
from bot.model.ci import Run
from bot.model.findings import Quarantine
from bot.model.limits import MIB
from bot.model.manifest import Label, Manifest, Part
from bot.model.notices import Gap, Note, UserError
from bot.model.report import Baseline, NotRun, Subject, SuiteReport, Unbased
from bot.model.results import Results
from bot.results.attempts import choose_artifacts, promised_shards
from bot.results.gaps import runs_for_other_bases, setup_gaps, stopped_runs, workflows_not_run
from bot.results.merge import side_by_side
from bot.results.run_artifacts import RunArtifacts

_LONGEST_BASELINE_WAIT, _BASELINE_RECHECK = timedelta(hours=2), timedelta(minutes=10)
# A suite is large from so many zipped bytes, which is some 80,000 tests, or so many artifacts.
_LARGE_BYTES, _MANY_ARTIFACTS = MIB, 15


@dataclass(frozen=True)
class Plan:
    """All that `load` reads. Equal plans give equal reports."""

    subject: Subject
    name: str
    suite: SuiteConfig
    head: Sequence[Run]
    # Each baseline's run, with the platform that is taken from it.
    base: Sequence[tuple[Run, str]]
    # The ids of those that are read whole, since their packages may be listed in any artifact.
    whole: Sequence[int]
    baselines: Sequence[Baseline]
    unbased: Sequence[Unbased]
    # For each of those runs, what stands for its artifacts and jobs.
    listings: Sequence[object]
    # What the workflows usually upload.
    usual: Sequence[Label]
    # Those that show without opening an artifact.
    gaps: Sequence[Gap]
    base_gaps: Sequence[Gap]
    notes: Sequence[Note]
    partial: bool
    changed_files: Sequence[str] | None
    changed_on_base: Sequence[str] | None
    xfail_markers: Mapping[str, int]
    quarantines: Sequence[Quarantine]
    # The `previous_status` file.
    remarks: bytes | None
    past: Sequence[object]


@dataclass(frozen=True)
class Planned:
    """A suite on one commit. Without `evidence` it does not apply, or not yet."""

    # All that may change while the plan stays the same, such as what is awaited. No results yet.
    evidence: SuiteEvidence | None
    waiting: Sequence[str]
    # None where there is nothing to read.
    plan: Plan | None = None
    zipped_bytes: int = 0
    look_again: datetime | None = None
    # Why a suite that does not apply has not run, where it was left out on purpose.
    not_run: Sequence[NotRun] = ()


def plan_suite(
    change: Change, anchors: Anchors, target: Target, name: str, suite: SuiteConfig, is_final: bool
) -> Planned:
    """Plans a suite's report from manifests. `is_final` says that it cannot wait any longer."""
    reader, context = change.reader, change.reader.context
    runs = [run for run in target.runs if feeds(run, suite)]
    if target.subject.run_id not in (None, *(run.id for run in runs[:1])):
        return Planned(None, ())
    if target.subject.run_id:
        suite = _without_other_workflows(suite, runs[0])
    waiting = [awaited(run) for run in runs if not reader.has_delivered(run, suite)]
    idle_gaps, absences = not_started(change, target, name, suite)
    # A run that is still going may yet start a workflow.
    waiting += [awaited(run) for run in target.runs if idle_gaps and not run.finished]
    chosen = choose_artifacts([reader.listing(run, suite) for run in runs], suite)
    zipped_bytes = sum(choice.artifact.size for choice in chosen)
    is_large = zipped_bytes > _LARGE_BYTES or len(chosen) > _MANY_ARTIFACTS
    if waiting and is_large and not is_final:
        runs = _up_to_the_last_failure(runs)
        if not runs and any(is_for(choice.artifact.name, name, suite) for choice in chosen):
            empty = SuiteEvidence(name, suite, Results(), baselines=(), evaluated=SuiteReport(name))
            return Planned(replace(empty, waiting=waiting), waiting)

    manifests = {run: reader.manifest(run, name, suite) for run in runs}
    search = BaselineSearch(reader, anchors, name, suite)
    search.search({run: own for run, own in manifests.items() if run.finished or own.uploaded})
    # These cost calls, which can wait for as long as the verdict does.
    on_pulls = {
        run: usual_on_pulls(reader, run, name, suite)
        for run in runs
        if not (waiting or search.usual.get(run))
    }
    absent_platforms = missing_platforms(manifests, on_pulls, suite)
    owing = [r for r in runs if suite.workflows() or manifests[r].uploaded or search.usual.get(r)]
    if not (owing or absent_platforms):
        gaps = idle_gaps or _nothing_uploaded(change, target, suite, bool(absences))
        if not gaps:
            return Planned(None, waiting, not_run=[not_run_of(name, absences)] if absences else [])
        going = [awaited(run) for run in target.runs if not run.finished]
        evidence = SuiteEvidence(name, suite, Results(gaps=gaps), baselines=())
        return Planned(replace(evidence, waiting=going, absences=absences), going)

    usual = search.usual | on_pulls
    for run in (run for run in runs if run in owing or usual.get(run)):
        absences += absences_of(change, run, usual.get(run, {}), manifests, suite)
    lacking = {(absence.workflow, absence.label.platform) for absence in absences}
    look_again = _wait_for_baseline(context, target, search.awaited)
    waiting += [f"the baseline run of {run.name}" for run in search.awaited if look_again]
    waiting += context.late.waiting
    evidence = SuiteEvidence(
        name,
        suite,
        Results(),
        baselines=search.baselines,
        merged_into=anchors.merged_into(owing),
        waiting=waiting,
        uploaders=[each for own in manifests.values() for each in own.uploaders],
        measuring_jobs=[each for own in manifests.values() for each in own.measuring_jobs],
        absences=absences,
        owed={place for run, place in search.places if (run.workflow, place[0]) not in lacking},
        failing={test for own in manifests.values() for test in own.failing},
    )
    plan = _plan(
        change, anchors, target, evidence, manifests, search, [*absent_platforms, *idle_gaps], owing
    )
    return Planned(evidence, waiting, plan, zipped_bytes, look_again)


def _plan(
    change: Change,
    anchors: Anchors,
    target: Target,
    evidence: SuiteEvidence,
    manifests: Mapping[Run, Manifest],
    search: BaselineSearch,
    gaps: Sequence[Gap],
    owing: Sequence[Run],
) -> Plan:
    reader, context, suite = change.reader, change.reader.context, evidence.config
    home, baselines = context.home or context.github, search.baselines
    promising = {
        run for run, _, _ in promised_shards([reader.listing(r, suite) for r in manifests], suite)
    }
    head = [run for run, own in manifests.items() if own.parts or run in (*owing, *promising)]
    files, on_base = (
        _changed(change, anchors, head, baselines, suite) if search.has_tests else (None, None)
    )
    return Plan(
        target.subject,
        evidence.name,
        suite,
        head,
        search.taken,
        [each.run_id for each in baselines if each.distance < RUNS_TO_SEE],
        baselines,
        list(search.unbased(manifests, target.pull.base_branch)) if target.pull else [],
        [reader.listed_state(run, suite) for run in (*head, *(run for run, _ in search.taken))],
        [label for uploads in search.usual.values() for label in uploads],
        [
            *gaps,
            *(g for run, own in manifests.items() for g in stopped_runs(run, own.uploaded, suite)),
            *setup_gaps(context.live.lost, None if reader.bucket(suite) else suite.store),
            *runs_for_other_bases(owing, target.for_other_bases),
        ],
        search.gaps,
        list(dict.fromkeys(note for own in manifests.values() for note in own.notes)),
        bool(owing) and all(_may_cover_a_part(context, run, suite) for run in owing),
        files,
        on_base,
        change.xfail_markers if search.has_tests else {},
        () if context.home else context.store.quarantines.active(context.now),
        home.code.file(suite.previous_status, home.repo.default_branch)
        if suite.previous_status
        else None,
        past_inputs(context, target, evidence.name, baselines, sorted(evidence.failing)),
    )


def load(
    reader: RunReader, anchors: Anchors, target: Target, plan: Plan, evidence: SuiteEvidence
) -> SuiteEvidence:
    """Opens the results that a plan names."""
    context, name, suite = reader.context, plan.name, plan.suite
    uploaded = reader.artifacts_of(plan.head, name, suite)
    # First, since merging takes the most memory for a moment, and the baseline is not loaded yet.
    head = uploaded.results(suite)
    taken = [
        reader.artifacts_of([run], name, suite, None if run.id in plan.whole else on).on(on)
        for run, on in plan.base
    ]
    base = side_by_side([each.results(suite) for each in taken])
    base = base or sum(taken, RunArtifacts()).results(suite)
    remarks, notes = None, list(plan.notes)
    try:
        if plan.remarks is not None:
            remarks = read_remarks(File(suite.previous_status or "", plan.remarks))
        elif suite.previous_status:
            absent = "the default branch has no such file, so nothing carries over"
            notes.append(Note(suite.previous_status, absent))
    except UserError as error:
        notes.append(Note(None, str(error)))
    evidence = replace(
        evidence,
        head=replace(head, gaps=[*head.gaps, *plan.gaps], notes=[*head.notes, *notes]),
        base=replace(
            base, parts=[*base.parts, *map(Part, plan.usual)], gaps=[*base.gaps, *plan.base_gaps]
        ),
        unbased=plan.unbased,
        partial=plan.partial,
        remarks=remarks,
        quarantines=plan.quarantines,
        reruns_flakes="flaky" in context.live.config.rerun,
        changed_files=plan.changed_files,
        changed_on_base=plan.changed_on_base,
        xfail_markers=plan.xfail_markers,
    )
    return with_past(context, target, anchors, uploaded, evidence)


def awaited(run: Run) -> str:
    kind = "pipeline" if run.is_sent else "workflow"
    return f"approval of {run.name}" if run.awaits_approval else f"the {run.name} {kind}"


def _up_to_the_last_failure(runs: Sequence[Run]) -> list[Run]:
    """Picks the runs that judge a large suite while it waits, so that only a red one is news."""
    ended = {run: run.updated_at or run.created_at for run in runs if run.finished}
    last = max((at for run, at in ended.items() if run.conclusion == "failure"), default=None)
    return [run for run, at in ended.items() if last and at <= last]


def _nothing_uploaded(
    change: Change, target: Target, suite: SuiteConfig, excused: bool
) -> list[Gap]:
    """Gives the gap of a required suite whose workflows ran, and gave it nothing."""
    is_gated = change.is_gated or not target.runs
    if excused or not (suite.required and is_gated and change.concerns(suite)):
        return []
    return list(workflows_not_run((), suite))


def _changed(
    change: Change,
    anchors: Anchors,
    head: Sequence[Run],
    baselines: Sequence[Baseline],
    suite: SuiteConfig,
) -> tuple[list[str] | None, list[str] | None]:
    """Lists the files that the change touched, and those that others did since its baseline."""
    between = change.reader.context.github.code.files_between
    oldest = min(baselines, key=lambda baseline: baseline.created_at).sha
    if not change.pull:
        return between(oldest, change.sha), []
    is_behind = any(baseline.distance or baseline.nightly for baseline in baselines)
    anchor = anchors.anchor(next(iter(head), None), suite) if is_behind else None
    return change.files, between(oldest, anchor) if anchor else []


def _without_other_workflows(suite: SuiteConfig, run: Run) -> SuiteConfig:
    """Narrows a suite to the platforms of a run that is reported by itself."""
    own = suite.platforms_of(run)
    platforms = {
        name: platform if name in own else platform.model_copy(update={"optional": True})
        for name, platform in suite.platforms.items()
    }
    return suite.model_copy(update={"platforms": platforms})


def _may_cover_a_part(context: Context, run: Run, suite: SuiteConfig) -> bool:
    """Whether someone chose what the run covers: it was started by hand, and is no nightly."""
    is_nightly = is_trusted(run, suite.dispatched_by, context.own_login)
    return run.manual and run.conclusion == "success" and not is_nightly


def _wait_for_baseline(context: Context, target: Target, going: Sequence[Run]) -> datetime | None:
    """Tells when to look again, should an event be lost. None once we have waited enough."""
    if not going:
        return None
    if until := context.waits_until:
        return until if context.now < until else None
    since = max(context.store.seen.waiting_since(target.key, r.id, context.now) for r in going)
    waited = context.now - since
    if waited >= _LONGEST_BASELINE_WAIT:
        return None
    return since + _BASELINE_RECHECK * (waited // _BASELINE_RECHECK + 1)
