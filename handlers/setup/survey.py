"""What the bot would find in a repository's latest runs, for `init` and `doctor --repo`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.compare.evaluate import evaluate
from bot.config.workflows import Workflow
from bot.gather.context import Context
from bot.gather.evidence import gather, own_suites
from bot.gather.runs import RunReader
from bot.gather.target import Target, commit_behind, commit_target, run_target
from bot.gather.trust import (
    BRANCH_EVENTS,
    PULL_EVENTS,
    STANDALONE_EVENTS,
    feeds,
    is_trusted,
    target_branch,
)
from bot.github.errors import RefusedError, UnavailableError
from bot.model.ci import Artifact, Run
from bot.model.report import Report, Unbased
from bot.model.results import ParsedArtifact
from bot.render.document import counted
from bot.render.headline import headline
from handlers.setup.advice import Seen
from handlers.setup.findings import Finding

# Superseded heads and runs that are still going say little, so a few are tried.
_COMMITS_TO_TRY = 5
_MOST_NIGHTLIES = 3
# What a push costs beside its downloads, fitted to the two pushes of benchmarks/big_push.py.
_CALLS_PER_PUSH, _CALLS_PER_RUN = 11, 4


@dataclass(frozen=True)
class Found:
    """An artifact that a suite takes."""

    run: Run
    suite: str
    parsed: ParsedArtifact


@dataclass(frozen=True)
class _Evaluation:
    target: Target
    report: Report
    found: Sequence[Found]
    # The artifacts that no suite takes, each with the reason.
    unused: Sequence[tuple[Artifact, str]]


def _latest_runs(context: Context) -> list[Run]:
    """Gives runs, newest first. On a busy repository the newest may hold none of the branch's."""
    lists, default = context.runs, context.github.repo.default_branch
    runs = [
        *context.github.actions.runs(most=100),
        *lists.of_branch(default, None),
        *(run for event in ("pull_request", "merge_group") for run in lists.of_event(event, None)),
    ]
    return sorted({run.id: run for run in runs}.values(), key=lambda r: r.created_at, reverse=True)


def _targets(context: Context, runs: Sequence[Run]) -> Iterator[Target]:
    """Gives a pull request, a commit of the default branch, and nightlies with artifacts."""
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


def _evaluated(context: Context, target: Target) -> _Evaluation:
    # Afresh, as each of the bot's evaluations is.
    context, suites = replace(context), own_suites(context)
    reader = RunReader(context)
    report = evaluate(gather(context, target, suites, reader=reader).evidence)
    found: list[Found] = []
    unused: list[tuple[Artifact, str]] = []
    for run in target.runs:
        fed = {name: suite for name, suite in suites.items() if feeds(run, suite)}
        own = [
            Found(run, name, parsed)
            for name, suite in fed.items()
            for parsed in reader.artifacts_of([run], name, suite).parsed
        ]
        reasons = {
            note.file: note.message
            for note in (n for each in fed.items() for n in reader.manifest(run, *each).notes)
        }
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
    return _Evaluation(target, report, found, unused)


def _tells_little(target: Target) -> tuple[bool, int]:
    # A change to the docs alone runs few workflows.
    return not all(run.finished for run in target.runs), -len(target.runs)


def survey(context: Context, seen: Seen, with_cost: bool) -> Iterator[str]:
    """Gives the lines that tell of the runs, and notes in `seen` what advice can be built on."""
    runs, evaluations = _latest_runs(context), []
    yield from _section(
        f"Workflows in the latest {counted(len(runs), 'run')}", _workflows(context, runs)
    )
    for target in _targets(context, runs):
        subject = target.subject
        title = f"Run {subject.run_id}" if subject.run_id else f"Commit {subject.sha[:7]}"
        title += f", pull request #{target.pull.number}" if target.pull else f" of {subject.branch}"
        try:
            evaluations.append(_evaluated(context, target))
        except (RefusedError, UnavailableError) as error:
            yield from _section(title, [f"It could not be read: {error}"])
            seen.unread.append(Finding("FAILED", f"{title} could not be read", "try again"))
        else:
            yield from _section(title, _described(evaluations[-1], runs))
            _note(context, evaluations[-1], seen)
    if passed_over := list(_passed_over(context, runs)):
        yield from _section("Runs passed over", passed_over)
    if with_cost:
        yield from _section("API calls", _cost(context, evaluations))


def workflows_of(context: Context) -> dict[str, Workflow]:
    """Gives the workflows as the default branch has them, but for those that are turned off."""
    actions, reader = context.github.actions, RunReader(context)
    files = sorted({*actions.workflow_files()} - actions.disabled_workflows())
    branch = context.github.repo.default_branch
    return {file: each for file in files if (each := reader.workflow(file, branch))}


def _note(context: Context, evaluation: _Evaluation, seen: Seen) -> None:
    seen.has_runs = True
    suites, default = evaluation.report.suites, context.github.repo.default_branch
    unbased = [
        (suite.name, each) for suite in suites for each in suite.unbased if suite.without_baseline
    ]
    based = {suite.name for suite in suites if suite.baselines and evaluation.target.pull}
    for found in (each for each in evaluation.found if each.parsed.contents.has_results):
        run = found.run
        seen.uploading.add(run.workflow)
        if found.suite in based and all(each.workflow != run.workflow for _, each in unbased):
            seen.based.add(run.workflow)
        if found.parsed.contents.cases.height:
            seen.test_platforms.add(found.parsed.label.platform)
        if run.manual and run.branch == default and run.actor != context.own_login:
            seen.dispatchers.setdefault(found.suite, set()).add(run.actor)
    for suite, each in unbased:
        seen.unbased.setdefault(each.workflow, _why_unbased(context, evaluation, suite, each))


def _why_unbased(
    context: Context, evaluation: _Evaluation, name: str, unbased: Unbased
) -> Finding | None:
    """Tells a branch that has no results from a pull request that is older than they are."""
    branch, suite, reader = unbased.branch, own_suites(context)[name], RunReader(context)
    ids = {run.workflow: run.workflow_id for run in evaluation.target.runs}
    ran = [
        run
        for run in context.runs.of_branch(branch, ids[unbased.workflow])
        if run.finished and run.conclusion != "skipped" and not run.cut_short
        if is_trusted(run, suite.dispatched_by, context.own_login)
    ]
    if not ran:
        return None
    manifests = (
        reader.manifest(run, name, suite, on)
        for run in ran[:_COMMITS_TO_TRY]
        for on in unbased.platforms
    )
    if any(each.platforms and not each.gaps for each in manifests):
        message = f"pull request #{evaluation.report.subject.pull_request} has no baseline"
        return Finding("warning", f"{message}, though {branch} has results now", "rebase it")
    return Finding(
        "FAILED",
        f"it runs on {branch} but leaves no complete results for the suite {name} there, "
        "so pull requests have nothing to be compared with",
        f"have it upload the same results on {branch} as for a pull request. Once it has, rebase "
        "the open pull requests",
    )


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield from ("", title)
    yield from [f"  {line}" for line in lines] or ["  None"]


def _workflows(context: Context, runs: Sequence[Run]) -> Iterator[str]:
    by_file: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        by_file[run.workflow].append(run)
    for file, own in sorted(by_file.items()):
        events = Counter(run.event for run in own).most_common()
        yield f"{file} ({own[0].name}): " + ", ".join(f"{n} {event}" for event, n in events)
    for name, suite in context.live.config.suites.items():
        if suite.repo:
            yield f"The suite {name} watches {suite.repo}, which is not looked at here"
        elif not any(feeds(run, suite) for run in runs):
            yield f"The suite {name} names no workflow that is among these"


def _described(evaluation: _Evaluation, latest: Sequence[Run]) -> Iterator[str]:
    yield f"Verdict: {headline(evaluation.report)}"
    for run in evaluation.target.runs:
        yield f"Run {run.id}: {run.workflow}, {run.event}, {run.conclusion or run.status}"
        yield from (f"  {_artifact(each)}" for each in evaluation.found if each.run.id == run.id)
    for suite in evaluation.report.suites:
        for base in suite.baselines:
            on = f" on {base.platform}" if base.platform else ""
            back = f", {base.distance} further back than the anchor" if base.distance else ""
            where = f"{base.branch} at {base.sha[:7]}, run {base.run_id}{back}"
            yield f"Baseline of {suite.name}{on}: {where}"
        if not suite.baselines:
            yield f"Baseline of {suite.name}: none"
        for gap in suite.gaps:
            yield f"Gap in {suite.name}: {': '.join(filter(None, [gap.file, gap.message]))}"
    yield from (f"Passed over {artifact.name}: {why}" for artifact, why in evaluation.unused)
    taken = {run.id for run in evaluation.target.runs}
    for run in latest if evaluation.target.key.kind == "commit" else ():
        same = run.sha == evaluation.target.subject.sha and run.event in (
            *PULL_EVENTS,
            *BRANCH_EVENTS,
        )
        if same and run.id not in taken and run.conclusion != "skipped":
            yield f"Passed over run {run.id}: another run of {run.workflow} speaks for the commit"


def _artifact(found: Found) -> str:
    label, contents = found.parsed.label, found.parsed.contents
    parts = {"suite": found.suite, "platform": label.platform, "group": label.group}
    said = [f"{what} {name}" for what, name in {**parts, "shard": label.slice}.items() if name]
    counts = {"test": contents.cases.height, "measurement": len(contents.measurements)}
    held = [counted(n, what) for what, n in counts.items() if n] or ["no results"]
    return f"{found.parsed.name}: {', '.join([*said, *held])}"


def _passed_over(context: Context, runs: Sequence[Run]) -> Iterator[str]:
    actors, default = context.live.config.trusted_actors(), context.github.repo.default_branch

    def why(run: Run) -> str:
        if run.event not in (*PULL_EVENTS, *BRANCH_EVENTS, *STANDALONE_EVENTS):
            return f"a run for {run.event} need not test the commit that it sits on"
        if run.conclusion == "skipped":
            return "skipped"
        if run.branch != default or run.event in PULL_EVENTS:
            return ""
        if run.manual and not is_trusted(run, actors, context.own_login):
            return f"no baseline, since {run.actor} started it and is not in `dispatched_by`"
        return f"no baseline, since it ended as {run.conclusion}" if run.cut_short else ""

    reasons = Counter((run.workflow, why(run)) for run in runs)
    return (f"{n} of {file}: {reason}" for (file, reason), n in sorted(reasons.items()) if reason)


def _cost(context: Context, evaluations: Sequence[_Evaluation]) -> Iterator[str]:
    if evaluation := next((one for one in evaluations if one.target.key.kind == "commit"), None):
        runs = len(evaluation.target.runs)
        downloads = len({(each.run.id, each.parsed.name) for each in evaluation.found})
        push = _CALLS_PER_PUSH + runs * _CALLS_PER_RUN + downloads
        size = f"{counted(runs, 'workflow')} and {counted(downloads, 'artifact')} of results"
        yield f"A push costs about {push} API calls, with {size}"
        if budget := context.github.api.budget:
            pushes = budget.limit // push
            yield f"The limit of {budget.limit:,} an hour allows about {pushes:,} pushes"
    yield f"This survey took {context.github.api.counted}"
