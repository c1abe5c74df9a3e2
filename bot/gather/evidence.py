"""Everything that a report needs, read from GitHub and the store."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, partial

from bot.compare.breakages.derive import shown_on
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import SuiteConfig
from bot.gather.approvals import as_base, as_head, paused_jobs
from bot.gather.baselines import Anchors
from bot.gather.change import Change, change_of
from bot.gather.context import TO_REUSE, Context
from bot.gather.expected import unclaimed_artifacts
from bot.gather.jobs import failed_jobs, further_runs
from bot.gather.other_checks import (
    Wait,
    failed_checks,
    other_checks,
    statuses_of_red_builds,
    waits_for,
)
from bot.gather.plan import Planned, awaited, load, plan_suite
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import feeds, queued_pull
from bot.model.breakages import Breakage
from bot.model.ci import PullRequest, Run
from bot.model.diagnosis import OpenCheck
from bot.model.findings import JOBS, Acceptance
from bot.model.globs import matches
from bot.model.notices import Gap
from bot.model.report import FEW_AWAITED, Report
from bot.model.results import Results
from bot.model.tasks import SubjectKey

# For so long after a push, its events only say that runs have started.
_NEW = timedelta(minutes=1)
_LAG = timedelta(minutes=5)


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
    reader = reader or RunReader(context)
    if against:
        suites = {name: s.model_copy(update={"baseline": "auto"}) for name, s in suites.items()}
    lagging = _lagging_from(context, target, suites) if reuse else None
    most_awaited = 0 if lagging else FEW_AWAITED
    many = _left_until_they_end(target, suites, most_awaited) if reuse else []
    reader.unopened.update(many, _just_begun(context, target, suites) if reuse else ())
    change = change_of(reader, target)
    target = replace(target, runs=[as_head(change, suites, run) for run in target.runs])
    anchors = Anchors(context, target, against, partial(as_base, reader, suites))
    found = [plan_suite(change, anchors, target, *each, not reuse) for each in suites.items()]
    waiting = [what for each in found if not each.evidence for what in each.waiting]
    # Another repository's builds and lints are not ours to explain.
    jobs = [] if context.home else failed_jobs(change, anchors, target)
    further = further_runs(change, target)
    going = [run for run in (*target.own_runs, *further) if _has_required_jobs_left(change, run)]
    if context.live.config.required_jobs and not context.home:
        waiting += map(awaited, going)
    waits: list[Wait] = []
    if not (context.home or target.subject.run_id or many):
        others = other_checks(context, target.subject.sha)
        doubtful = statuses_of_red_builds(change, target.runs, others)
        waits += [Wait(OpenCheck(each.name, "red_build", each.url)) for each in doubtful]
        rest = replace(others, checks=[each for each in others.checks if each not in doubtful])
        jobs += failed_checks(context, rest, _base_commits(anchors, target, found))
        waits += () if going else waits_for(change, target.runs, others)
    waits += [Wait(job) for run in target.own_runs for job in paused_jobs(reader, run)]
    awaited_until = {w.check.name: w.until for w in waits if w.until and context.now < w.until}
    # Most scheduled workflows have nothing to do with the suites.
    is_ours = not context.home and (not target.subject.run_id or any(s.evidence for s in found))
    unclaimed = list(unclaimed_artifacts(reader, target.own_runs, suites)) if is_ours else []
    earlier = cache(partial(context.store.reports.load_if_whole, target.key))
    gathered = [
        _with_results(reader, anchors, target, each, each.evidence, earlier if reuse else None)
        for each in found
        if each.evidence
    ]
    accepted = _acceptances(context, target, gathered)
    evidence = Evidence(
        target.subject,
        [replace(suite, acceptances=accepted.get(suite.name, ())) for suite in gathered],
        jobs,
        list(dict.fromkeys([*waiting, *context.late.waiting])),
        list(filter(None, [context.live.problem, _base_warning(target)])),
        _breakages(context, target, suites, gathered),
        open_checks=[wait.check for wait in waits],
        awaited_checks=list(awaited_until),
        gaps=unclaimed,
        not_run=[each for suite in found for each in suite.not_run],
        acceptances=accepted.get(JOBS, ()),
        most_awaited=most_awaited,
    )
    again = [context.late.look_again(), *(s.look_again for s in found), *awaited_until.values()]
    return Gathered(evidence, min(filter(None, (*again, lagging)), default=None))


def _with_results(
    reader: RunReader,
    anchors: Anchors,
    target: Target,
    planned: Planned,
    evidence: SuiteEvidence,
    earlier: Callable[[], Report | None] | None,
) -> SuiteEvidence:
    """The evidence with the earlier report if that came from an equal plan, and else loaded."""
    if (plan := planned.plan) is None:
        return evidence
    context = reader.context
    inputs = context.inputs_key(plan.suite, plan) if earlier and reader.is_settled else ""
    if earlier and inputs:
        context.memory.reserve(TO_REUSE * planned.zipped_bytes)
        for suite in report.suites if (report := earlier()) else ():
            if (suite.name, suite.inputs) == (plan.name, inputs):
                return replace(evidence, evaluated=suite)
    evidence = load(reader, anchors, target, plan, evidence)
    # Files that are lost may be restored, with no trace in the plan.
    is_whole = reader.is_settled and not (evidence.history.lost or evidence.past_failures.lost)
    return replace(evidence, inputs=inputs if is_whole else "")


def _has_required_jobs_left(change: Change, run: Run) -> bool:
    """Whether it is going, and may not be left to its optional jobs, such as a deployment's."""
    config = change.reader.context.live.config
    if run.finished or not config.optional_jobs or run.id in change.reader.unopened:
        return not run.finished
    left = [job.name for job in change.reader.latest_jobs(run) if not job.finished]
    return not all(matches(config.optional_jobs, name) for name in left or [run.name])


def _base_commits(anchors: Anchors, target: Target, suites: Sequence[Planned]) -> Iterator[str]:
    """The commit that the change is on top of, and those of its baselines."""
    if anchor := anchors.anchor(next(iter(target.runs), None), SuiteConfig()):
        yield anchor
    yield from (b.sha for s in suites if s.evidence for b in s.evidence.baselines or ())


def _lagging_from(
    context: Context, target: Target, suites: Mapping[str, SuiteConfig]
) -> datetime | None:
    """Tells when the last few of many runs begin to lag behind, if that is yet to come.

    They may well end before, and then a word on them would only have cost calls.
    """
    runs, going = target.runs, sum(not run.finished for run in target.runs)
    needs_a_word = any(run.is_paused or run.is_sent or run.awaits_approval for run in runs)
    are_last = 0 < going <= FEW_AWAITED < len(runs) - going
    if not are_last or needs_a_word or _goes_by_job(context, suites):
        return None
    since = context.store.values.last_runs_since(target.key)
    lagging = datetime.fromisoformat(since.first(context.now.isoformat(), context.now)) + _LAG
    return lagging if context.now < lagging else None


def _left_until_they_end(target: Target, suites: Mapping[str, SuiteConfig], few: int) -> list[int]:
    """With many runs to wait for, looking into each would cost calls and settle nothing."""
    going = [
        r.id for r in target.runs if not r.finished and any(feeds(r, s) for s in suites.values())
    ]
    return going if len(going) > few and not _waits_by_job(suites) else []


def _just_begun(context: Context, target: Target, suites: Mapping[str, SuiteConfig]) -> list[int]:
    """Lists the runs of a new commit, which have nothing to show yet but that they are going."""
    is_new = context.now < context.store.seen.first_seen(target.subject.sha, context.now) + _NEW
    if not is_new or _goes_by_job(context, suites):
        return []
    runs = target.runs
    are_going = all(r.attempt == 1 and not (r.finished or r.is_paused or r.is_sent) for r in runs)
    return [run.id for run in runs if are_going and not run.awaits_approval]


def _goes_by_job(context: Context, suites: Mapping[str, SuiteConfig]) -> bool:
    """Tells whether a verdict may be due before a run has ended."""
    return _waits_by_job(suites) or bool(context.live.config.optional_jobs)


def _waits_by_job(suites: Mapping[str, SuiteConfig]) -> bool:
    return any(p.job for suite in suites.values() for p in suite.platforms.values())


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


# How far back towards the baseline other pull requests' acceptances are looked for.
_MOST_COMMITS = 20


def _acceptances(
    context: Context, target: Target, suites: Sequence[SuiteEvidence]
) -> dict[str, list[Acceptance]]:
    """By suite, those that hold. They follow a pull request onto the base branch."""
    store = context.store
    if not store.commands.any_accepted():
        return {}
    pulls = [target.pull] if target.pull else list(_merged_since_baseline(context, target, suites))
    current = {target.key, *(SubjectKey("commit", pull.head_sha) for pull in pulls)}
    heads = (sha for pull in pulls for sha in store.seen.heads_of(pull.number))
    earlier = {SubjectKey("commit", sha) for sha in heads if context.live.config.keep_acceptances}
    accepted = store.commands.accepted
    return {
        name: [
            *(replace(each, findings_only=True) for each in accepted(earlier - current, name)),
            *accepted(current, name),
        ]
        for name in (*(suite.name for suite in suites), JOBS)
    }


def _merged_since_baseline(
    context: Context, target: Target, suites: Sequence[SuiteEvidence]
) -> Iterator[PullRequest]:
    """A queued commit also holds those ahead of it, whose findings are as new to the baseline."""
    github = context.github
    baselines = {baseline.sha for suite in suites for baseline in suite.baselines or ()}
    if context.home:
        return
    commits = [target.subject.sha]
    if baselines:
        commits = context.branches.shas(commits[0], _MOST_COMMITS)
        oldest = max((commits.index(sha) for sha in baselines if sha in commits), default=None)
        commits = commits[:oldest]
    has_queue = context.store.seen.has_merge_queue()
    for sha in commits:
        runs = target.runs
        if sha != target.subject.sha:
            runs = context.runs.of_commit(sha, ["merge_group"]) if has_queue else ()
        if queued := set(filter(None, map(queued_pull, runs))):
            yield from map(github.code.pull, sorted(queued))
        else:
            yield from (pull for pull in github.code.pulls_with(sha) if not pull.is_open)


def _breakages(
    context: Context, target: Target, names: Collection[str], suites: Sequence[SuiteEvidence]
) -> list[Breakage]:
    store, runs = context.store, target.own_runs
    if not runs:
        return []
    if target.pull:
        return [each for suite in suites for each in _at_baseline(context, suite)]
    if any(run.event == "merge_group" for run in runs):
        return []
    moment = max(run.created_at for run in runs)
    listed = store.breakages.listed(moment, branch=target.subject.branch)
    return shown_on([each for each in listed if each.suite in names], [r.id for r in runs], moment)


def _at_baseline(context: Context, suite: SuiteEvidence) -> list[Breakage]:
    """Those with a test that fails here too."""
    red = suite.failing
    if not (red and suite.baselines):
        return []
    times = [baseline.created_at for baseline in suite.baselines]
    listed = context.store.breakages.listed(
        min(times), suite=suite.name, branch=suite.baselines[0].branch
    )
    return [
        each
        for each in listed
        if each.kind == "test" and any(map(each.stood_at, times))
        if any(part.name in red for part in each.parts)
    ]


def without_waiting(evidence: Evidence) -> Evidence:
    """Nothing looks again once the job has ended, so what has not come is a gap."""
    suites = [
        replace(s, waiting=(), head=replace(s.head, gaps=[*s.head.gaps, *_gaps(s.waiting)]))
        for s in evidence.suites
    ]
    told = {what for s in evidence.suites if not s.config.advisory for what in s.waiting}
    if rest := [what for what in evidence.waiting if what not in told]:
        head = Results(gaps=_gaps(rest))
        suites.append(SuiteEvidence("other workflows", SuiteConfig(), head, baselines=()))
    return replace(evidence, suites=suites, waiting=(), awaited_checks=())


def _gaps(awaited: Sequence[str]) -> list[Gap]:
    advice = "Run this job again later, and have all of its workflow's test jobs in its `needs`"
    return [
        Gap(
            None,
            f"gave up waiting for {what}. {advice}",
            about=f"awaited {what}",
            hides_nothing=True,
        )
        for what in dict.fromkeys(awaited)
    ]
