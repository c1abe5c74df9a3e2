"""`paritybot doctor --repo`: what the bot would find in a repository's latest runs."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.compare.evaluate import evaluate
from bot.config.load import CONFIG_PATH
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
from bot.github.app import GitHubApp
from bot.github.errors import RefusedError, UnavailableError
from bot.github.repository import RepoApi
from bot.github.users import api_as
from bot.model.ci import Artifact, Run
from bot.model.notices import UserError
from bot.model.report import Report
from bot.model.results import ParsedArtifact
from bot.render.document import counted
from bot.render.headline import headline
from handlers import settings
from handlers.server_settings import load_settings
from handlers.storeless import storeless_context

# Superseded heads and runs that are still going say little, so a few are tried.
_COMMITS_TO_TRY = 5
_MOST_NIGHTLIES = 3
# The cost when one more run has begun or ended: the lists that changed, and the writes.
# Fitted to pushes of 1 and 12 workflows against the stand-in.
_CALLS_PER_EVENT = 9
# Hashes, ids, versions and shards differ from one run to the next, and a brace would be a capture.
_VARYING = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,40}\b|(?<![a-zA-Z\d.])\d+(?:[-_.]\d+)*|[{}]")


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
    # The API calls that it took, with nothing stored.
    calls: int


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
    return _Evaluation(target, report, found, unused, calls)


def _tells_little(target: Target) -> tuple[bool, int]:
    # A change to the docs alone runs few workflows.
    return not all(run.finished for run in target.runs), -len(target.runs)


def open_repository(env: settings.Environment, name: str) -> tuple[Context, str]:
    """Gives the repository as the App or else a token reads it, and says which of them it is."""
    app, installation = None, None
    if "GITHUB_APP_ID" in env and {"GITHUB_PRIVATE_KEY", "GITHUB_PRIVATE_KEY_PATH"} & env.keys():
        given = load_settings({"GITHUB_WEBHOOK_SECRET": "unused", **env})
        app = GitHubApp(given.app_id, given.private_key, given.api_url)
        # A key that GitHub turns down must not pass for an App that is not installed.
        installation = app.identity and app.installation_of(name)
    if app and installation:
        api, who = app.installation(installation), f"as the App {app.identity.slug}"
    elif token := env.get("GITHUB_TOKEN"):
        api = api_as(settings.api_url(env), token)
        who = "with GITHUB_TOKEN" + (", since the App is not installed there" if app else "")
    elif app:
        raise UserError(f"the App is not installed on {name}: install it, or set GITHUB_TOKEN")
    else:
        raise UserError("set GITHUB_TOKEN, or the App's GITHUB_APP_ID and GITHUB_PRIVATE_KEY")
    context = replace(storeless_context(RepoApi(api, name), env), past_runs=0)
    if app:
        context = replace(context, app_id=app.identity.id, own_login=app.identity.login)
    return context, who


def survey(context: Context, who: str) -> Iterator[str]:
    repo, live = context.github.repo, context.live
    yield f"{repo.full_name}, read {who}. The default branch is {repo.default_branch}."
    state = "none, so the defaults are in use" if live.data is None else "valid"
    yield f"Config ({CONFIG_PATH}): {live.problem or state}"
    runs, evaluations = _latest_runs(context), []
    yield from _section(f"Workflows in the latest {len(runs)} runs", _workflows(context, runs))
    for target in _targets(context, runs):
        subject = target.subject
        title = f"Run {subject.run_id}" if subject.run_id else f"Commit {subject.sha[:7]}"
        title += f", pull request #{target.pull.number}" if target.pull else f" of {subject.branch}"
        try:
            evaluations.append(_evaluated(context, target))
        except (RefusedError, UnavailableError) as error:
            yield from _section(title, [f"It could not be read: {error}"])
        else:
            yield from _section(title, _described(evaluations[-1], runs))
    yield from _section("Runs passed over", _passed_over(context, runs))
    yield from _section("API calls", _cost(context, evaluations))
    yield from ("", f"A config to start from, for {CONFIG_PATH}:", "")
    yield from _starter_config(each for evaluation in evaluations for each in evaluation.found)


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
            yield f"Baseline of {suite.name}: none. No trusted run of the base has complete results"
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
        events = 2 * len(evaluation.target.runs) + 1
        push = evaluation.calls + events * _CALLS_PER_EVENT
        yield (
            f"A push costs about {push} API calls: {evaluation.calls} to read it and its "
            f"baseline, as counted here, and an estimated {_CALLS_PER_EVENT} for each of its "
            f"{events} events"
        )
        if budget := context.github.api.budget:
            pushes = budget.limit // push
            yield f"The limit of {budget.limit:,} an hour allows about {pushes:,} pushes"
    yield f"This survey took {context.github.api.counted}"


def _starter_config(found: Iterable[Found]) -> Iterator[str]:
    """Gives the lines of a config with a suite for each workflow that uploads results."""
    patterns: dict[str, set[str]] = defaultdict(set)
    for each in found:
        if each.parsed.contents.has_results:
            patterns[each.run.workflow].add(_VARYING.sub("*", each.parsed.name))
    if not patterns:
        yield "# No results were found. Upload JUnit XML or benchmark results as an artifact."
    yield "suites:" if patterns else "suites: {}"
    names = {"config"}
    for workflow, globs in sorted(patterns.items()):
        name = re.sub(r"[^\w.-]", "-", workflow.rpartition(".")[0])[:50] or "tests"
        name = f"{name}-{len(names)}" if name.lower() in names else name
        names.add(name.lower())
        yield f"  {json.dumps(name)}:"
        yield f"    workflow: {json.dumps(workflow)}"
        yield "    artifact:"
        yield from (f"      - {json.dumps(glob)}" for glob in sorted(globs))
