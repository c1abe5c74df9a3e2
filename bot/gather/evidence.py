"""Everything that a report needs, read from GitHub and the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from bot.compare.evidence import Evidence
from bot.config.schema import SuiteConfig
from bot.gather.acceptances import with_acceptances
from bot.gather.anchors import Anchors
from bot.gather.context import Context
from bot.gather.jobs import failed_jobs
from bot.gather.runs import RunReader
from bot.gather.suites import awaited, gather_suite
from bot.gather.target import Target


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
) -> Gathered:
    """`against` overrules the baseline: a SHA, a branch, or "nightly"."""
    reader, anchors = reader or RunReader(context), Anchors(context, target, against)
    found = [gather_suite(reader, anchors, target, name, suite) for name, suite in suites.items()]
    # Another repository's builds and lints are not ours to explain.
    jobs = [] if context.home else failed_jobs(reader, anchors, target)
    waiting = [what for each in found if not each.evidence for what in each.waiting]
    if context.live.config.required_jobs and not context.home:
        waiting += [awaited(run) for run in target.own_runs if not run.finished]
    evidence = Evidence(
        target.subject,
        with_acceptances(context, target, [each.evidence for each in found if each.evidence]),
        jobs,
        list(dict.fromkeys([*waiting, *context.late.waiting])),
        list(filter(None, [context.live.problem, _base_warning(target)])),
    )
    again = [context.late.look_again(), *(each.look_again for each in found)]
    return Gathered(evidence, min(filter(None, again), default=None))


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
