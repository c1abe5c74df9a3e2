"""What a commit's workflows usually upload, and what is absent or left over this time."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bot.compare.evidence import Absence
from bot.config.schema import SuiteConfig, sorts_by_content
from bot.config.workflows import WORKFLOWS
from bot.gather.anchors import MOST_COMMITS, Candidate
from bot.gather.change import Change
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import PULL_EVENTS, feeds
from bot.model.ci import Run
from bot.model.globs import matches
from bot.model.manifest import Label
from bot.model.notices import Gap, GapKind
from bot.results.attempts import choose_artifacts
from bot.results.completeness.artifacts import absent_shards
from bot.results.completeness.runs import lapsed_platforms, workflows_not_run
from bot.results.names import artifact_captures, label_artifacts, names_benchmarks
from bot.results.run_artifacts import RunArtifacts
from bot.results.suites import is_by_product, promises_results

# How far to look for what a workflow usually uploads, or for a part that the nearest run lacks.
RUNS_TO_SEE = 3
# By what each stands for, the names of artifacts.
Uploads = Mapping[Label, str]


@dataclass(frozen=True)
class NotStarted:
    """What follows for one suite from the workflows that have no run on this commit."""

    gaps: Sequence[Gap] = field(default_factory=list)
    absences: Sequence[Absence] = field(default_factory=list)


def uploads_in(artifacts: RunArtifacts) -> Uploads:
    return {a.label.slot: a.name for a in artifacts.parsed if a.contents.has_results}


def landed(reader: RunReader, run: Run) -> Change:
    """The commit that a run of the base branch tested."""
    return Change(reader, run.sha, run.branch, is_whole=run.event != "push" and not run.landed)


def telling_runs(
    reader: RunReader, candidates: Iterable[Candidate]
) -> Iterator[tuple[Run, Run | None]]:
    """The base's runs that show what a workflow usually uploads, nearest first.

    A red run may have lost a platform, so they go back to a green one. Where a filter skipped
    some of its jobs, older runs follow, each with that green run, to speak for those jobs alone.
    """
    runs = (candidate.run for candidate in candidates if candidate.run.finished)
    for green in itertools.islice(runs, RUNS_TO_SEE):
        yield green, None
        if green.conclusion == "success":
            break
    else:
        return
    unseen = landed(reader, green).filtered_jobs(green)
    for run in itertools.islice(runs, MOST_COMMITS if unseen else 0):
        yield run, green
        if not (unseen := unseen & landed(reader, run).filtered_jobs(run)):
            return


def absences_of(
    change: Change, run: Run, usual: Uploads, uploaded: RunArtifacts, suite: SuiteConfig
) -> list[Absence]:
    """What the run lacks of its usual artifacts. With none known, it owes at least one."""
    here = uploads_in(uploaded.of(run))
    listed = {Label(platform): "" for platform in suite.platforms_of(run)}
    platforms = {label.platform for label in (*usual, *uploads_in(uploaded))}
    owed = {**{k: name for k, name in listed.items() if k.platform not in platforms}, **usual}
    owed |= {label: "" for label in absent_shards(here) if label not in owed}
    owed = owed or ({} if here else {Label(): ""})
    absent = {label: name for label, name in owed.items() if run.finished and label not in here}
    return [change.absence(run, name, label, suite) for label, name in absent.items()]


def usual_on_pulls(reader: RunReader, run: Run, name: str, suite: SuiteConfig) -> Uploads:
    """What its last green runs all uploaded. Of a workflow for pull requests, only they tell."""
    if not (run.finished and run.event in PULL_EVENTS):
        return {}
    green = (
        other
        for other in reader.green_runs_like(run)
        if other.sha != run.sha and other.created_at < run.created_at
    )
    uploads = [_results_of(reader, r, name, suite) for r in itertools.islice(green, RUNS_TO_SEE)]
    # A run that left the tests out, as this one may have, does not make them unusual.
    if any(uploads) and any(job.conclusion == "skipped" for job in reader.latest_jobs(run)):
        uploads = list(filter(None, uploads))
    platforms = [{label.platform for label in each} for each in uploads]
    always = set.intersection(*platforms) if uploads else set()
    return {
        k: artifact for each in uploads[:1] for k, artifact in each.items() if k.platform in always
    }


def lapses_of(
    reader: RunReader, runs: Sequence[Run], usual: Mapping[int, Uploads], suite: SuiteConfig
) -> list[Gap]:
    """The gaps for the platforms that `usual_on_pulls` expects, and that no run has."""
    arrived = {platform for run in runs for platform in reader.listed_platforms(run, suite)}
    return [
        gap
        for run in runs
        for gap in lapsed_platforms(
            run, {k.platform for k in usual.get(run.id, ())} - arrived, suite
        )
    ]


def not_started(change: Change, target: Target, name: str, suite: SuiteConfig) -> NotStarted:
    """Goes by the config, and by what recent runs uploaded."""
    reader, gaps, absences = change.reader, list[Gap](), list[Absence]()
    if not (change.is_gated or not target.runs) or target.subject.run_id:
        return NotStarted()
    runs = [run for run in target.runs if feeds(run, suite)]
    idle = _idle_workflows(change, target, suite)
    for file, recent in idle.items():
        starts = change.starts(file)
        skipped = _skipped_run(change, file)
        if starts == "no" and (change.workflow(file) or not skipped):
            continue
        uploads = (_results_of(reader, run, name, suite) for run in recent[:RUNS_TO_SEE])
        usual = dict(next(filter(None, uploads), {}))
        listed = {p: own for p, own in suite.platforms_of(recent[0]).items() if own.workflow}
        if starts == "filtered" or not change.concerns(suite):
            labels = [*usual, *map(Label, listed)] or ([Label()] if suite.workflows() else [])
            absences += [Absence(label, file, "not_applicable") for label in labels]
            continue
        if all(suite.is_optional(label.platform) for label in usual):
            continue
        if WORKFLOWS + file in (change.files or ()):
            # A workflow that was renamed has delivered under its new name.
            arrived = {label for run in runs for label in _results_of(reader, run, name, suite)}
            if usual.keys() <= arrived:
                continue
        if skipped:
            own = [change.absence(skipped, usual[label], label, suite) for label in usual]
            absences += own
            gaps += _idle_gaps(file, usual, "all of its jobs were skipped", "absent")
        else:
            message = "it usually gives results, but has not run for this commit: start it"
            gaps += _idle_gaps(file, usual, message, "not_started")
    if suite.required and change.concerns(suite):
        told = [
            recent[0] for file, recent in idle.items() if file in {a.workflow for a in absences}
        ]
        required = list(workflows_not_run([*runs, *told], suite))
        filtered = [g for g in required if g.file and change.starts(g.file) == "filtered"]
        absences += [Absence(Label(), gap.file or "", "not_applicable") for gap in filtered]
        required = [gap for gap in required if gap not in filtered]
        gaps = required + [gap for gap in gaps if gap.kind == "absent" or not required]
    elif suite.paths and not (runs or absences or change.concerns(suite)):
        absences.append(Absence(Label(), "", "not_applicable"))
    return NotStarted(gaps, absences)


def _idle_gaps(file: str, usual: Uploads, message: str, kind: GapKind) -> list[Gap]:
    platforms = {label.platform for label in usual}
    platform = platforms.pop() if len(platforms) == 1 else None
    return [Gap(file, message, platform, hides_nothing=True, about="not run", kind=kind)]


def _idle_workflows(change: Change, target: Target, suite: SuiteConfig) -> dict[str, list[Run]]:
    """By file, the recent runs of the workflows that have none here, once all others have ended."""
    context = change.reader.context
    if (
        not change.is_gated
        or not all(r.finished for r in target.runs)
        or context.is_early(change.sha)
    ):
        return {}
    events = ("merge_group",) if change.is_queued else ("pull_request", "push")
    here = {run.workflow for run in target.runs} | context.github.actions.disabled_workflows()
    idle: dict[str, list[Run]] = {}
    for run in (run for event in events for run in context.runs.of_event(event, None)):
        has_run = run.conclusion in ("success", "failure") and run.sha != change.sha
        if has_run and run.workflow not in here and feeds(run, suite):
            idle.setdefault(run.workflow, []).append(run)
    return idle


def _skipped_run(change: Change, file: str) -> Run | None:
    """GitHub calls a run skipped when all of its jobs were."""
    runs = change.reader.context.runs.of_commit(change.sha)
    return next((run for run in runs if (run.workflow, run.conclusion) == (file, "skipped")), None)


def _results_of(reader: RunReader, run: Run, name: str, suite: SuiteConfig) -> Uploads:
    """A run's artifacts for the suite. They are opened only where their names do not tell."""
    chosen = choose_artifacts([reader.listing(run, suite)], suite)
    named = [c for c in chosen if suite.artifact or promises_results(c.artifact.name)]
    if named or all(is_by_product(choice.artifact.name) for choice in chosen):
        return {
            c.label.slot: c.artifact.name for c in named if _is_for(c.artifact.name, name, suite)
        }
    return uploads_in(reader.artifacts_of([run], name, suite))


def _is_for(artifact: str, name: str, suite: SuiteConfig) -> bool:
    """Whether the suite takes an artifact of results, going by its name alone."""
    if sorts_by_content(name, suite):
        return name == ("benchmarks" if names_benchmarks(artifact) else "tests")
    return not suite.artifact or artifact_captures(suite.artifact, artifact) is not None


def unclaimed_artifacts(
    reader: RunReader, runs: Collection[Run], suites: Mapping[str, SuiteConfig]
) -> Iterator[Gap]:
    """A gap for each artifact that is named like results, and that no pattern claims."""
    config = reader.context.live.config
    message = (
        "it is named like results, but no suite reads it. "
        "In the config, add it to a suite or to exclude_artifacts"
    )
    for run in (run for run in runs if run.finished):
        fed = {name: suite for name, suite in suites.items() if feeds(run, suite)}
        if not any(suite.artifact for suite in fed.values()):
            continue
        listed = label_artifacts(each.name for each in reader.listing(run, SuiteConfig()).artifacts)
        for artifact, label in sorted(listed.items()):
            if not promises_results(artifact) or matches(config.exclude_artifacts, artifact):
                continue
            if any(_is_for(artifact, *each) or _excludes(each[1], label) for each in fed.items()):
                continue
            by_content = (each for each in fed.items() if sorts_by_content(*each))
            if not any(
                artifact in uploads_in(reader.artifacts_of([run], *each)).values()
                for each in by_content
            ):
                yield Gap(artifact, message, hides_nothing=True, about="unclaimed")


def _excludes(suite: SuiteConfig, label: Label) -> bool:
    by_group = bool(label.group) and matches(suite.exclude_groups, label.group)
    return by_group or matches(suite.exclude_platforms, label.platform)
