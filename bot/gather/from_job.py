"""What a CI job reports on, and what it has to wait for."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import SuiteConfig
from bot.gather.context import Context
from bot.gather.expected import RUNS_TO_SEE
from bot.gather.runs import RunReader
from bot.gather.target import Target, commit_behind, commit_target, run_target
from bot.gather.trust import STANDALONE_EVENTS, feeds
from bot.model.ci import Run
from bot.model.notices import Gap
from bot.model.results import Results


def job_target(context: Context, run: Run, pull: int | None, merge_sha: str) -> Target:
    """`merge_sha` is what a pull request's run checked out. Only its job is told that."""
    behind = commit_behind(context, run)
    if run.event in STANDALONE_EVENTS and not behind:
        return run_target(context, run)
    known = [context.github.code.pull(pull)] if pull else []
    target = commit_target(context, behind or run.sha, known)
    if not target.runs and not target.superseded:
        return run_target(context, run)
    if run.event == "pull_request" and merge_sha not in ("", run.sha):
        for merged in context.branches.shas(merge_sha, 2)[1:]:
            target = replace(target, tips={**target.tips, run.id: merged})
    return target


def bystanders(
    reader: RunReader, target: Target, own: Run, suites: Mapping[str, SuiteConfig]
) -> list[Run]:
    """Other workflows that are still going, and are known to bring no results, such as a lint."""

    def may_feed(run: Run, name: str, suite: SuiteConfig) -> bool:
        if not feeds(run, suite) or suite.workflows():
            return feeds(run, suite)
        earlier = list(itertools.islice(reader.green_runs_like(run), RUNS_TO_SEE))
        uploads = (reader.artifacts_of([each], name, suite).chosen for each in (run, *earlier))
        return not earlier or any(uploads)

    if reader.context.awaits_all:
        return []
    going = [run for run in target.runs if not run.finished and run.id != own.id]
    return [run for run in going if not any(may_feed(run, *each) for each in suites.items())]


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
