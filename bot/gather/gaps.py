"""The gaps that show in the runs and the set-up rather than in any artifact."""

import itertools
from collections.abc import Iterator, Sequence

from bot.config.load import CONFIG_PATH
from bot.config.schema import SuiteConfig
from bot.gather.baselines import RUNS_TO_SEE, BaselineSearch
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import PULL_EVENTS
from bot.model.ci import Run
from bot.model.globs import matches
from bot.model.notices import Gap
from bot.model.results import on_platform
from bot.results.attempts import choose_artifacts
from bot.results.run_artifacts import RunArtifacts


def stopped_runs(runs: Sequence[Run], uploaded: RunArtifacts, suite: SuiteConfig) -> Iterator[Gap]:
    for run in (run for run in runs if run.cut_short):
        platforms: list[str | None] = [*sorted(uploaded.platforms(run))]
        # Where the config lists platforms, their absence is a gap already, or else allowed.
        if not platforms and suite.workflows() and not suite.platforms_of(run):
            platforms = [None]
        ending = (run.conclusion or "").replace("_", " ")
        for platform in platforms:
            message = f"the run did not reach its end ({ending}){on_platform(platform or '')}"
            yield Gap(run.workflow, message, platform, about="stopped")


def lapsed_platforms(
    reader: RunReader, runs: Sequence[Run], uploaded: RunArtifacts, search: BaselineSearch
) -> Iterator[Gap]:
    """Of a workflow that only pull requests run, only other pull requests tell what to expect."""
    suite = search.suite
    for run in runs if suite.artifact else ():
        if not run.finished or run.event not in PULL_EVENTS or search.usual[run.id]:
            continue
        green = (
            other
            for other in reader.runs_like(run)
            if other.conclusion == "success" and other.head_repo_id == other.repo_id
            if other.sha != run.sha and other.created_at < run.created_at
        )
        uploads = [
            {p.label.platform for p in choose_artifacts([reader.listing(other, suite)], suite)}
            for other in itertools.islice(green, RUNS_TO_SEE)
        ]
        always = set.intersection(*uploads) if uploads else set()
        for platform in sorted(always - {choice.label.platform for choice in uploaded.chosen}):
            if not suite.is_optional(platform) and not matches(suite.exclude_platforms, platform):
                message = f"no results{on_platform(platform)}, though its last green runs had them"
                yield Gap(run.workflow, message, platform, about="absent")


def rival_runs(target: Target, runs: Sequence[Run]) -> Iterator[Gap]:
    """One commit has one check, which must not be green for a base on which the tests failed."""
    for run in (run for run in runs if run.finished):
        rivals = [other for other in target.rivals if other.workflow_id == run.workflow_id]
        if any(other.finished and other.conclusion != run.conclusion for other in rivals):
            message = "its run for another base branch ended differently, and is not compared here"
            yield _hiding_nothing(run.workflow, message)


def setup_gaps(reader: RunReader, suite: SuiteConfig) -> Iterator[Gap]:
    if reader.context.live.lost:
        yield _hiding_nothing(CONFIG_PATH, "it is not valid, so what should be here is not known")
    if suite.store and not reader.bucket(suite):
        yield _hiding_nothing(CONFIG_PATH, f"the operator has defined no store named {suite.store}")


def _hiding_nothing(file: str, message: str) -> Gap:
    """A `test_file` that no test has keeps every test in the counts."""
    return Gap(file, message, test_file=file)
