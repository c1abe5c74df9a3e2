"""What was run again unasked, and why."""

from collections import Counter
from collections.abc import Sequence

from bot.model.findings import Rerun, RerunReason, RerunState
from bot.render.document import Block, Code, Paragraph, Span, Strong, joined

_NAMED_JOBS = 6
_WHY: dict[RerunReason, str] = {
    "infrastructure": "a fault of the infrastructure",
    "flaky": "a known flake",
    "suspects": "suspect benchmarks",
}
_NOT_RUN: dict[RerunState, list[Span]] = {
    "no permission": ["the App lacks the ", Code("actions: write"), " permission"],
    "no budget": ["the repository's daily budget of runs is spent"],
    "refused": ["GitHub refused"],
}


def rerun_blocks(reruns: Sequence[Rerun]) -> list[Block]:
    blocks: list[Block] = []
    if started := [each for each in reruns if each.state not in _NOT_RUN]:
        blocks.append(Paragraph([Strong("Run again"), " ", *_jobs(started)]))
    for state, reason in _NOT_RUN.items():
        if left := [each for each in reruns if each.state == state]:
            blocks.append(
                Paragraph([Strong("Not run again"), ", since ", *reason, ": ", *_jobs(left)])
            )
    return blocks


def _jobs(reruns: Sequence[Rerun]) -> list[Span]:
    times = Counter((each.job, each.why) for each in reruns)
    named: list[list[Span]] = [
        [Code(job, 100), " twice" * (count > 1), f", for {_WHY[why]}"]
        for (job, why), count in times.items()
    ]
    more = f"and {len(named) - _NAMED_JOBS:,} more" * (len(named) > _NAMED_JOBS)
    return joined([*named[:_NAMED_JOBS], more])
