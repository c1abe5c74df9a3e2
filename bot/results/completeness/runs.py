"""The gaps that show in the runs and the set-up rather than in any artifact."""

from collections.abc import Iterator, Sequence, Set

from bot.config.load import CONFIG_PATH
from bot.config.schema import SuiteConfig, is_of
from bot.model.ci import Run
from bot.model.globs import matches
from bot.model.notices import Gap, GapKind
from bot.model.results import on_platform
from bot.results.attempts import ChosenArtifact

NOT_RUN = "not run"


def stopped_runs(run: Run, uploaded: Set[str], suite: SuiteConfig) -> Iterator[Gap]:
    """`uploaded` is the platforms of its artifacts."""
    platforms: list[str | None] = [*sorted(uploaded)]
    # Where the config lists platforms, their absence is a gap already, or else allowed.
    if not platforms and suite.workflows() and not suite.platforms_of(run):
        platforms = [None]
    ending = (run.conclusion or "").replace("_", " ")
    for platform in platforms if run.cut_short else ():
        message = f"the run did not reach its end ({ending}){on_platform(platform or '')}"
        kind: GapKind = "gap" if uploaded else "absent"
        yield Gap(run.workflow, message, platform, about="stopped", kind=kind)


def stopped_jobs(chosen: Sequence[ChosenArtifact]) -> Iterator[Gap]:
    stopped = {
        (choice.jobs[0].name, choice.label.platform, choice.label.group)
        for choice in chosen
        if not choice.age and len(choice.jobs) == 1 and not choice.run.cut_short
        if choice.jobs[0].conclusion in ("cancelled", "timed_out")
    }
    message = "the job was stopped before its end"
    for job, platform, group in sorted(stopped):
        yield Gap(job, message, platform, group or None, about="stopped")


def lapsed_platforms(run: Run, absent: Set[str], suite: SuiteConfig) -> Iterator[Gap]:
    """`absent` is what this commit lacks of the platforms that its workflow always uploads."""
    for platform in sorted(absent):
        if not suite.is_optional(platform) and not matches(suite.exclude_platforms, platform):
            message = f"no results{on_platform(platform)}, though its last green runs had them"
            yield Gap(run.workflow, message, platform, about="absent", kind="absent")


def workflows_not_run(runs: Sequence[Run], suite: SuiteConfig) -> Iterator[Gap]:
    """For a required suite. `runs` is those that feed it."""
    optional = {w for p in suite.platforms.values() if p.optional for w in p.workflow}
    workflows = [each for each in dict.fromkeys(suite.workflows()) if each not in optional]
    for workflow in workflows:
        if not any(is_of(run, [workflow]) for run in runs):
            message = "the suite is required, but this workflow has not run: start it"
            yield Gap(
                workflow, message, about=NOT_RUN, kind="not_started", hides_nothing=bool(runs)
            )
    if not workflows and not runs:
        message = "the suite is required, but no workflow uploaded its results"
        yield Gap(None, message, about=NOT_RUN, kind="not_started")


def rival_runs(runs: Sequence[Run], rivals: Sequence[Run]) -> Iterator[Gap]:
    """One commit has one check, which must not be green for a base on which the tests failed."""
    for run in (run for run in runs if run.finished):
        same = [other for other in rivals if other.workflow_id == run.workflow_id]
        if any(other.finished and other.conclusion != run.conclusion for other in same):
            message = "its run for another base branch ended differently, and is not compared here"
            yield Gap(run.workflow, message, about="other base", hides_nothing=True)


def setup_gaps(config_is_lost: bool, unknown_store: str | None) -> Iterator[Gap]:
    if config_is_lost:
        message = "it is not valid, so what should be here is not known"
        yield Gap(CONFIG_PATH, message, about="not valid", hides_nothing=True)
    if unknown_store:
        message = f"the operator has defined no store named {unknown_store}"
        yield Gap(CONFIG_PATH, message, about="no store", hides_nothing=True)
