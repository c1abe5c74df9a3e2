"""What the survey prints."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from bot.config.load import CONFIG_PATH
from bot.gather.context import Context
from bot.gather.trust import BRANCH_EVENTS, PULL_EVENTS, STANDALONE_EVENTS, feeds, is_trusted
from bot.github.errors import RefusedError, UnavailableError
from bot.model.ci import Run
from bot.render.document import counted
from bot.render.headline import headline
from handlers.setup.survey.looks import Found, Look, latest_runs, look_at, targets
from handlers.setup.survey.starter import starter_config

# What a look costs when one more run has begun or ended: the lists that changed, and the writes.
# Fitted to pushes of 1 and 12 workflows against the stand-in.
_CALLS_PER_EVENT = 9


def survey(context: Context, who: str) -> Iterator[str]:
    repo, live = context.github.repo, context.live
    yield f"{repo.full_name}, read {who}. The default branch is {repo.default_branch}."
    state = "none, so the defaults are in use" if live.data is None else "valid"
    yield f"Config ({CONFIG_PATH}): {live.problem or state}"
    runs, looks = latest_runs(context), []
    yield from _section(f"Workflows in the latest {len(runs)} runs", _workflows(context, runs))
    for target in targets(context, runs):
        subject = target.subject
        title = f"Run {subject.run_id}" if subject.run_id else f"Commit {subject.sha[:7]}"
        title += f", pull request #{target.pull.number}" if target.pull else f" of {subject.branch}"
        try:
            looks.append(look_at(context, target))
        except (RefusedError, UnavailableError) as error:
            yield from _section(title, [f"It could not be read: {error}"])
        else:
            yield from _section(title, _look(looks[-1], runs))
    yield from _section("Runs passed over", _passed_over(context, runs))
    yield from _section("API calls", _cost(context, looks))
    yield from ("", f"A config to start from, for {CONFIG_PATH}:", "")
    yield from starter_config(each for look in looks for each in look.found)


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


def _look(look: Look, latest: Sequence[Run]) -> Iterator[str]:
    yield f"Verdict: {headline(look.report)}"
    for run in look.target.runs:
        yield f"Run {run.id}: {run.workflow}, {run.event}, {run.conclusion or run.status}"
        yield from (f"  {_artifact(each)}" for each in look.found if each.run.id == run.id)
    for suite in look.report.suites:
        for base in suite.baselines:
            on = f" on {base.platform}" if base.platform else ""
            back = f", {base.distance} further back than the anchor" if base.distance else ""
            where = f"{base.branch} at {base.sha[:7]}, run {base.run_id}{back}"
            yield f"Baseline of {suite.name}{on}: {where}"
        if not suite.baselines:
            yield f"Baseline of {suite.name}: none. No trusted run of the base has complete results"
        for gap in suite.gaps:
            yield f"Gap in {suite.name}: {': '.join(filter(None, [gap.file, gap.message]))}"
    yield from (f"Passed over {artifact.name}: {why}" for artifact, why in look.unused)
    taken = {run.id for run in look.target.runs}
    for run in latest if look.target.key.kind == "commit" else ():
        same = run.sha == look.target.subject.sha and run.event in (*PULL_EVENTS, *BRANCH_EVENTS)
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


def _cost(context: Context, looks: Sequence[Look]) -> Iterator[str]:
    if look := next((each for each in looks if each.target.key.kind == "commit"), None):
        events = 2 * len(look.target.runs) + 1
        push = look.calls + events * _CALLS_PER_EVENT
        yield (
            f"A push costs about {push} API calls: {look.calls} to read it and its baseline, as "
            f"counted here, and an estimated {_CALLS_PER_EVENT} for each of its {events} events"
        )
        if budget := context.github.api.budget:
            pushes = budget.limit // push
            yield f"The limit of {budget.limit:,} an hour allows about {pushes:,} pushes"
    yield f"This survey took {context.github.api.counted}"
