"""What a CI job has to wait for."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import SuiteConfig
from bot.gather.expected import RUNS_TO_SEE
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import feeds
from bot.model.ci import Run
from bot.model.notices import Gap
from bot.model.results import Results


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
