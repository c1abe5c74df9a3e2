"""The tests that stopped agreeing with the reference in one run."""

from collections.abc import Sequence

from bot.compare.breakages.streaks import Statuses, Streaks, statuses_in
from bot.model.breakages import Fault, Part, RunFacts

_NOT_RUN = ("skipped", "absent")


def disagreements(
    facts: RunFacts, before: Streaks, twins: Sequence[RunFacts], reference: str
) -> tuple[list[Fault], list[Part]]:
    """With the open ones that the reference no longer runs either. `twins` are of its commit."""
    standing = [part for part in before.open if part.kind == "parity"]
    dropped = [
        Part("parity", tuple(key))
        for platform in facts.platforms
        if platform != reference
        for earlier in _to_compare(before.runs, platform)
        for key in before.statuses.dropped(earlier, facts, platform)
    ]
    own = statuses_in(facts, list(dict.fromkeys([*standing, *dropped])), before.statuses)
    lacking = [part for part, status in own.items() if status in _NOT_RUN]
    there = on_reference(lacking, twins, reference, before.statuses)
    error = "no longer runs, and passes on the reference"
    return (
        [Fault(part, error) for part in lacking if there.get(part) == "passed"],
        [part for part in standing if there.get(part) in _NOT_RUN],
    )


def on_reference(
    parts: Sequence[Part], twins: Sequence[RunFacts], reference: str, statuses: Statuses
) -> dict[Part, str]:
    theirs = {part: Part("parity", (reference, *part.key[1:])) for part in parts}
    found: dict[Part, str] = {}
    for twin in twins:
        known = statuses_in(twin, sorted(set(theirs.values())), statuses)
        found |= {
            part: s for part, s in known.items() if s != "unknown" and found.get(part) != "passed"
        }
    return {part: found[twin] for part, twin in theirs.items() if twin in found}


def _to_compare(runs: Sequence[RunFacts], platform: str) -> list[RunFacts]:
    """The last two, since a gap or a missing reference may have hidden the drop in one."""
    return [facts for facts in runs if platform in facts.platforms and facts.run.workflow][-2:]
