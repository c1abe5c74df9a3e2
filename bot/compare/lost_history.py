"""What was lost of the base branch's history may have been the excuse, so it bars blame."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bot.model.benchmarks import Change
from bot.model.history import PastResults, PastRun, PastValues
from bot.model.notices import Gap, Note
from bot.model.results import on_platform

_MOST_NAMED = 5


def may_be_a_flake(past: PastResults, test: Mapping[str, Any], has_failed: bool) -> bool:
    """A run in which nothing failed matters only as a pass beside another run's failure."""
    lost = (run for run in past.lost if test["platform"] in run.tested)
    return test["base_status"] != "missed" and any(run.has_failures or has_failed for run in lost)


def without_unproven(
    changes: Sequence[Change], history: PastValues
) -> tuple[list[Change], list[Gap]]:
    """A slowdown is only a suspect where too little is left to tell it from noise."""
    platforms = {platform for run in history.lost for platform in run.measured}
    mostly = len(history.lost) >= len(history.runs)

    def is_unproven(change: Change) -> bool:
        unlearned = mostly or change.noise is None
        return change.outcome == "regressed" and change.platform in platforms and unlearned

    message = "the history that would tell these slowdowns from noise is lost"
    gaps = [
        Gap(None, message + on_platform(platform), platform, about="lost history")
        for platform in sorted({change.platform for change in changes if is_unproven(change)})
    ]
    kept = [replace(c, outcome="suspect", reason=None) if is_unproven(c) else c for c in changes]
    return kept, gaps


def loss_notes(lost: Sequence[PastRun]) -> list[Note]:
    if not (shas := list(dict.fromkeys(run.sha[:7] for run in reversed(lost)))):
        return []
    more = f" and {len(shas) - _MOST_NAMED} more" if len(shas) > _MOST_NAMED else ""
    message = (
        f"the bot's stored history of {', '.join(shas[:_MOST_NAMED])}{more} is lost. "
        "What GitHub still has is read again, and this report is then brought up to date"
    )
    return [Note(None, message)]
