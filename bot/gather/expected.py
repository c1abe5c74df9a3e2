"""What a commit's workflows usually upload, and what is absent or left over this time."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

from bot.compare.evidence import Absence
from bot.config.schema import SuiteConfig, sorts_by_content
from bot.config.workflows import WORKFLOWS
from bot.gather.change import Change
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import PULL_EVENTS, feeds
from bot.model.ci import Run
from bot.model.globs import matches
from bot.model.manifest import Label, Manifest
from bot.model.notices import Gap, GapKind
from bot.model.tasks import SubjectKey
from bot.results.attempts import choose_artifacts
from bot.results.gaps import absent_shards, absent_usual_platforms, workflows_not_run
from bot.results.missing import gaps_for_lack_of
from bot.results.names import artifact_captures, label_artifacts, names_benchmarks, role_of

# How far to look for what a workflow usually uploads, or for a part that the nearest run lacks.
RUNS_TO_SEE = 3
# And how much further for the artifact of a job that has not delivered since. Each costs two calls.
_MOST_RUNS_BACK = 30
# By what each stands for, the names of artifacts.
Uploads = Mapping[Label, str]


def landed(reader: RunReader, run: Run) -> Change:
    """Gives the commit that a run of the base branch tested."""
    return Change(reader, run.sha, run.branch, is_whole=run.event != "push" and not run.landed)


def usual_on_base(reader: RunReader, runs: Iterator[Run], name: str, suite: SuiteConfig) -> Uploads:
    """Finds what a workflow uploads on the base branch, from its `runs` there, nearest first.

    A red run may have lost an artifact, so the nearest few count, back to a green one. For as long
    as a job has failed or been left out in all of them, older runs speak for its artifacts.
    """
    usual: dict[Label, str] = {}
    seen: list[Run] = []
    for run in itertools.islice(runs, RUNS_TO_SEE):
        seen.append(run)
        usual = reader.manifest(run, name, suite).uploads | usual
        if run.conclusion == "success" and not run.is_paused:
            break
    if not seen:
        return usual
    last, change = seen[-1], landed(reader, seen[-1])
    silent = change.silent_jobs(last, suite)
    for run in itertools.islice(runs, _MOST_RUNS_BACK if silent else 0):
        seen.append(run)
        for label, artifact in results_of(reader, run, name, suite).items():
            if label not in usual and change.absence(last, artifact, label, suite).reason:
                usual[label] = artifact
        if not (silent := silent & landed(reader, run).silent_jobs(run, suite)):
            break
    return _without_accepted(reader, usual, seen, name, suite)


def _without_accepted(
    reader: RunReader, usual: Uploads, runs: Sequence[Run], name: str, suite: SuiteConfig
) -> Uploads:
    """Leaves out what the nearest run lacks, if that gap was accepted on one of these runs."""
    subjects = [SubjectKey(*key) for r in runs for key in (("run", str(r.id)), ("commit", r.sha))]
    if len(runs) < 2 or not (accepted := reader.context.store.commands.accepted(subjects, name)):
        return usual
    nearest = reader.manifest(runs[0], name, suite).uploads
    return {
        label: artifact
        for label, artifact in usual.items()
        if label in nearest
        or not any(a.covers(gap.finding) for a in accepted for gap in gaps_for_lack_of(label))
    }


def absences_of(
    change: Change, run: Run, usual: Uploads, head: Mapping[Run, Manifest], suite: SuiteConfig
) -> list[Absence]:
    """Lists what the run lacks of its usual artifacts. With none known, it owes at least one."""
    here = head[run].uploads
    platforms = {
        k.platform for uploads in (usual, *(m.uploads for m in head.values())) for k in uploads
    }
    listed = [Label(platform) for platform in suite.platforms_of(run) if platform not in platforms]
    owed = dict.fromkeys([*listed, *absent_shards(here)], "") | dict(usual)
    owed = owed or ({} if here else {Label(): ""})
    absent = {label: name for label, name in owed.items() if run.finished and label not in here}
    return [change.absence(run, name, label, suite) for label, name in absent.items()]


def usual_on_pulls(reader: RunReader, run: Run, name: str, suite: SuiteConfig) -> Uploads:
    """Finds what a workflow's last green runs all uploaded, for one that runs only on changes."""
    if not (run.finished and run.event in PULL_EVENTS):
        return {}
    green = (
        other
        for other in reader.green_runs_like(run)
        if other.sha != run.sha and other.created_at < run.created_at
    )
    uploads = [results_of(reader, r, name, suite) for r in itertools.islice(green, RUNS_TO_SEE)]
    # A run that left the tests out, as this one may have, does not make them unusual.
    if any(uploads) and any(job.conclusion == "skipped" for job in reader.latest_jobs(run)):
        uploads = list(filter(None, uploads))
    platforms = [{label.platform for label in each} for each in uploads]
    always = set.intersection(*platforms) if uploads else set()
    return {
        k: artifact for each in uploads[:1] for k, artifact in each.items() if k.platform in always
    }


def missing_platforms(
    head: Mapping[Run, Manifest], usual: Mapping[Run, Uploads], suite: SuiteConfig
) -> list[Gap]:
    """Gives the gaps for the platforms that `usual_on_pulls` expects, and that no run has."""
    arrived = {label.platform for manifest in head.values() for label in manifest.labels}
    return [
        gap
        for run, uploads in usual.items()
        for gap in absent_usual_platforms(
            run, {label.platform for label in uploads} - arrived, suite
        )
    ]


def not_started(
    change: Change, target: Target, name: str, suite: SuiteConfig
) -> tuple[list[Gap], list[Absence]]:
    """Gives a suite's gaps and absences for the workflows that have no run on this commit."""
    reader, gaps, absences = change.reader, list[Gap](), list[Absence]()
    if not (change.is_gated or not target.runs) or target.subject.run_id:
        return [], []
    runs = [run for run in target.runs if feeds(run, suite)]
    idle = _idle_workflows(change, target, suite)
    for file, recent in idle.items():
        starts = change.starts(file)
        skipped = _skipped_run(change, file)
        if starts == "no" and (change.workflow(file) or not skipped):
            continue
        uploads = (results_of(reader, run, name, suite) for run in recent[:RUNS_TO_SEE])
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
            arrived = {label for run in runs for label in results_of(reader, run, name, suite)}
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
    return gaps, absences


def _idle_gaps(file: str, usual: Uploads, message: str, kind: GapKind) -> list[Gap]:
    platforms = {label.platform for label in usual}
    platform = platforms.pop() if len(platforms) == 1 else None
    return [Gap(file, message, platform, hides_nothing=True, about="not run", kind=kind)]


def _idle_workflows(change: Change, target: Target, suite: SuiteConfig) -> dict[str, list[Run]]:
    """Finds the recent runs of each workflow that has none here, once all others have ended."""
    context = change.reader.context
    if (
        not change.is_gated
        or not all(r.finished for r in target.runs)
        or context.is_early(change.sha)
    ):
        return {}
    events = ("merge_group",) if change.is_queued else ("pull_request", "push")
    here = {run.workflow for run in target.runs} | context.github.actions.disabled_workflows()
    if not _may_be_idle(change, here):
        return {}
    # An index that has this commit's runs has all earlier ones too.
    newest = max((run.id for run in target.runs if not run.is_sent), default=None)
    idle: dict[str, list[Run]] = {}
    for run in (run for e in events for run in context.runs.of_event(e, None, up_to=newest)):
        has_run = run.conclusion in ("success", "failure") and run.sha != change.sha
        if has_run and run.workflow not in here and feeds(run, suite):
            idle.setdefault(run.workflow, []).append(run)
    return idle


def _may_be_idle(change: Change, here: Collection[str]) -> bool:
    """Tells whether another workflow may have been due. Lists of runs cost calls, and files few."""
    context = change.reader.context
    files = context.github.actions.workflow_files()
    skipped = (r.workflow for r in context.runs.of_commit(change.sha) if r.conclusion == "skipped")
    return (
        not files
        or any(file not in here for file in skipped)
        or any(change.starts(file) != "no" for file in files if file not in here)
    )


def _skipped_run(change: Change, file: str) -> Run | None:
    # GitHub calls a run skipped when all of its jobs were.
    runs = change.reader.context.runs.of_commit(change.sha)
    return next((run for run in runs if (run.workflow, run.conclusion) == (file, "skipped")), None)


def results_of(reader: RunReader, run: Run, name: str, suite: SuiteConfig) -> Uploads:
    """Lists a run's artifacts for the suite, and opens only those whose names do not tell."""
    chosen = choose_artifacts([reader.listing(run, suite)], suite)
    named = [c for c in chosen if suite.artifact or role_of(c.artifact.name) == "results"]
    if named or all(role_of(choice.artifact.name) == "by_product" for choice in chosen):
        return {
            c.label.slot: c.artifact.name for c in named if is_for(c.artifact.name, name, suite)
        }
    return reader.manifest(run, name, suite).uploads


def is_for(artifact: str, name: str, suite: SuiteConfig) -> bool:
    """Whether the suite takes an artifact of results, going by its name alone."""
    if sorts_by_content(name, suite):
        return name == ("benchmarks" if names_benchmarks(artifact) else "tests")
    return not suite.artifact or artifact_captures(suite.artifact, artifact) is not None


def unclaimed_artifacts(
    reader: RunReader, runs: Collection[Run], suites: Mapping[str, SuiteConfig]
) -> Iterator[Gap]:
    """Gives a gap for each artifact that is named like results, and that no pattern claims."""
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
            if role_of(artifact) != "results" or matches(config.exclude_artifacts, artifact):
                continue
            if any(is_for(artifact, *each) or _excludes(each[1], label) for each in fed.items()):
                continue
            by_content = (each for each in fed.items() if sorts_by_content(*each))
            if not any(
                artifact in reader.manifest(run, *each).uploads.values() for each in by_content
            ):
                yield Gap(artifact, message, hides_nothing=True, about="unclaimed")


def _excludes(suite: SuiteConfig, label: Label) -> bool:
    by_group = bool(label.group) and matches(suite.exclude_groups, label.group)
    return by_group or matches(suite.exclude_platforms, label.platform)


def unrelated_workflows(
    reader: RunReader, target: Target, own: Run, suites: Mapping[str, SuiteConfig]
) -> list[Run]:
    """Finds the runs that are still going and are known to bring no results, such as a lint."""

    def may_feed(run: Run, name: str, suite: SuiteConfig) -> bool:
        if not feeds(run, suite) or suite.workflows():
            return feeds(run, suite)
        earlier = list(itertools.islice(reader.green_runs_like(run), RUNS_TO_SEE))
        uploads = (reader.manifest(each, name, suite).parts for each in (run, *earlier))
        return not earlier or any(uploads)

    if reader.context.awaits_all:
        return []
    going = [run for run in target.runs if not run.finished and run.id != own.id]
    return [run for run in going if not any(may_feed(run, *each) for each in suites.items())]
