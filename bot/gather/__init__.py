"""Everything that a report needs, read from GitHub and the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from bot.config.schema import Suite
from bot.evidence import Evidence
from bot.gather.anchors import Anchors
from bot.gather.context import Context
from bot.gather.jobs import failed_jobs
from bot.gather.runs import RunReader
from bot.gather.suites import gather_suite
from bot.gather.target import Target


@dataclass(frozen=True)
class Gathered:
    evidence: Evidence
    look_again: datetime | None


def own_suites(context: Context) -> dict[str, Suite]:
    """Those that do not watch another repository."""
    return {name: s for name, s in context.live.config.all_suites().items() if not s.repo}


def gather(
    context: Context, target: Target, suites: Mapping[str, Suite], against: str | None = None
) -> Gathered:
    """`against` overrules the baseline: a SHA, a branch, or "nightly"."""
    reader, anchors = RunReader(context), Anchors(context, target, against)
    found = [gather_suite(reader, anchors, target, name, rules) for name, rules in suites.items()]
    with_failures = {job for suite in found for job in suite.jobs_with_failures}
    evidence = Evidence(
        target.subject,
        [suite.evidence for suite in found if suite.evidence],
        # Another repository's builds and lints are not ours to explain.
        [] if context.home else failed_jobs(reader, anchors, target, with_failures),
        list(dict.fromkeys(w for suite in found if not suite.evidence for w in suite.waiting)),
        [context.live.problem] if context.live.problem else [],
    )
    return Gathered(evidence, min((s.look_again for s in found if s.look_again), default=None))
