"""The bot's own look at the newest subject of each kind, with what it saw on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.compare.evaluate import evaluate
from bot.gather.context import Context
from bot.gather.evidence import gather, own_suites
from bot.gather.runs import RunReader
from bot.gather.target import Target, commit_behind, commit_target, run_target
from bot.gather.trust import BRANCH_EVENTS, PULL_EVENTS, STANDALONE_EVENTS, feeds, target_branch
from bot.model.ci import Artifact, Run
from bot.model.report import Report
from bot.model.results import ParsedArtifact

# Superseded heads and runs that are still going say little, so a few are tried.
_COMMITS_TO_TRY = 5
_MOST_NIGHTLIES = 3


@dataclass(frozen=True)
class Found:
    """An artifact that a suite takes."""

    run: Run
    suite: str
    parsed: ParsedArtifact


@dataclass(frozen=True)
class Look:
    target: Target
    report: Report
    found: Sequence[Found]
    # The artifacts that no suite takes, each with the reason.
    unused: Sequence[tuple[Artifact, str]]
    # The API calls that it took, with nothing stored.
    calls: int


def latest_runs(context: Context) -> list[Run]:
    """Newest first. On a busy repository the newest of all may hold none of the branch's."""
    lists, default = context.runs, context.github.repo.default_branch
    runs = [
        *context.github.actions.runs(most=100),
        *lists.of_branch(default, None),
        *(run for event in ("pull_request", "merge_group") for run in lists.of_event(event, None)),
    ]
    return sorted({run.id: run for run in runs}.values(), key=lambda r: r.created_at, reverse=True)


def targets(context: Context, runs: Sequence[Run]) -> Iterator[Target]:
    """A pull request, a commit of the default branch, and the nightlies that upload anything."""
    default = context.github.repo.default_branch
    ended = [run for run in runs if run.finished and run.conclusion != "skipped"]
    of_commits = [run for run in ended if run.event in (*PULL_EVENTS, *BRANCH_EVENTS)]
    on_branch = [r for r in of_commits if r.event in BRANCH_EVENTS and target_branch(r) == default]
    proposed = [run for run in of_commits if run not in on_branch]
    for some, of_pull in ((proposed, True), (on_branch, False)):
        shas = islice(dict.fromkeys(run.sha for run in some), _COMMITS_TO_TRY)
        tried = [commit_target(context, sha) for sha in shas]
        fitting = [target for target in tried if target.runs and bool(target.pull) == of_pull]
        yield from sorted(fitting, key=_tells_little)[:1]
    newest = {r.workflow_id: r for r in reversed(ended) if r.event in STANDALONE_EVENTS}
    uploading = (run for run in newest.values() if context.github.actions.artifacts(run.id))
    nightlies = (run for run in uploading if not commit_behind(context, run))
    yield from (run_target(context, run) for run in islice(nightlies, _MOST_NIGHTLIES))


def look_at(context: Context, target: Target) -> Look:
    # Afresh, as each of the bot's looks is.
    context, suites = replace(context), own_suites(context)
    reader, before = RunReader(context), context.github.api.counted
    report = evaluate(gather(context, target, suites, reader=reader).evidence)
    calls = context.github.api.counted - before
    found: list[Found] = []
    unused: list[tuple[Artifact, str]] = []
    for run in target.runs:
        fed = {name: suite for name, suite in suites.items() if feeds(run, suite)}
        own = [
            Found(run, name, parsed)
            for name, suite in fed.items()
            for parsed in reader.artifacts_of([run], name, suite).parsed
        ]
        reasons = {note.file: note.message for note in reader.notes([run])}
        if not fed:
            usual = f"no suite's `workflow` names {run.workflow}"
        elif all(suite.artifact for suite in fed.values()):
            usual = "no suite's `artifact` matches it, or its platform or job is left out"
        else:
            usual = "it holds no results in a format that paritybot reads"
        taken = {each.parsed.name for each in own}
        found += own
        unused += [
            (artifact, reasons.get(artifact.name, usual).removeprefix("passed over: "))
            for artifact in context.github.actions.artifacts(run.id)
            if artifact.name not in taken
        ]
    return Look(target, report, found, unused, calls)


def _tells_little(target: Target) -> tuple[bool, int]:
    """A change to the docs alone runs few workflows."""
    return not all(run.finished for run in target.runs), -len(target.runs)
