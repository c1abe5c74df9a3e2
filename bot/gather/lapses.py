"""Platforms that a workflow has stopped uploading, where the base branch cannot show it."""

import itertools
from collections.abc import Collection, Sequence

from bot.config.schema import SuiteConfig
from bot.gather.baselines import RUNS_TO_SEE
from bot.gather.runs import RunReader
from bot.gather.trust import PULL_EVENTS
from bot.model.ci import Run
from bot.model.notices import Gap
from bot.results.completeness.runs import lapsed_platforms


def lapses_of(
    reader: RunReader, runs: Sequence[Run], usual: Collection[int], suite: SuiteConfig
) -> list[Gap]:
    """`usual` is the ids of the runs whose workflow has results on the base branch."""
    if not suite.artifact:
        return []
    arrived = {platform for run in runs for platform in reader.listed_platforms(run, suite)}
    return [
        gap
        for run in runs
        if run.finished and run.event in PULL_EVENTS and run.id not in usual
        for gap in lapsed_platforms(run, _always_uploaded(reader, run, suite) - arrived, suite)
    ]


def _always_uploaded(reader: RunReader, run: Run, suite: SuiteConfig) -> set[str]:
    """Of a workflow that only pull requests run, only other pull requests tell what to expect."""
    green = (
        other
        for other in reader.green_runs_like(run)
        if other.sha != run.sha and other.created_at < run.created_at
    )
    uploads = [reader.listed_platforms(r, suite) for r in itertools.islice(green, RUNS_TO_SEE)]
    return set.intersection(*uploads) if uploads else set()
