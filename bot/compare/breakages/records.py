"""What a breakage keeps from one derivation to the next, and what ends it besides history."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from bot.model.breakages import Breakage, Ending
from bot.model.findings import key_of
from bot.model.history import Item, PastRun
from bot.model.stored import digest
from bot.model.tasks import SubjectKey


def carried_over(derived: Sequence[Breakage], recorded: Sequence[Breakage]) -> Iterator[Breakage]:
    """A late run may move a breakage's ends, and it is still the one that people were told of."""
    left = {old.id: (old, set(old.parts)) for old in recorded}
    for new in derived:
        alike = [
            old
            for old, parts in left.values()
            if old.first_bad.created_at <= new.last_bad.created_at
            if new.first_bad.created_at <= old.last_bad.created_at
            if not parts.isdisjoint(new.parts) or _is_renamed(old, new)
        ]
        if not alike:
            yield replace(new, id=digest([new.kind, new.parts[0].key, new.first_bad.run_id], 12))
            continue
        old = min(alike, key=lambda old: (old.first_bad != new.first_bad, not old.announced))
        del left[old.id]
        same_range = _ends(old) == _ends(new)
        accepted = old.ending if old.ending and old.ending.how == "accepted" else None
        yield replace(
            new,
            id=old.id,
            announced=old.announced,
            ending=accepted or new.ending,
            commits=old.commits if same_range else None,
            bisection=old.bisection if same_range else None,
        )


def with_acceptances(
    breakage: Breakage, runs: Sequence[PastRun], accepted: Mapping[SubjectKey, frozenset[str]]
) -> Breakage:
    """Ends a breakage that was accepted on one of its runs, or on a pull request of its range."""
    if breakage.ending or not accepted:
        return breakage
    left = set(map(concern, breakage.parts))
    for commit in breakage.commits or ():
        left -= accepted.get(SubjectKey("commit", commit.head_sha), frozenset())
    for run in (run for run in runs if breakage.stood_at(run.created_at)):
        left -= accepted.get(subject_of(run), frozenset())
        if not left:
            return replace(breakage, ending=Ending("accepted", run))
    return breakage


def shown_on(
    breakages: Sequence[Breakage], run_ids: Collection[int], moment: datetime
) -> list[Breakage]:
    """Gives those that add something to the report on these runs, which has their failures."""

    def is_shown(each: Breakage) -> bool:
        if each.first_bad.run_id in run_ids:
            return each.stood_at(moment) and (
                each.can_bisect or bool(each.slowdown and each.confirmed)
            )
        if not each.confirmed and each.bisection and each.bisection.state == "not repeated":
            return False
        good = [run.run_id for run in (each.last_good, each.ending and each.ending.run) if run]
        return each.stood_at(moment) and not any(run_id in run_ids for run_id in good)

    return list(filter(is_shown, breakages))


def concern(item: Item) -> str:
    """Gives its key among a report's findings."""
    return key_of(item.kind, item.key)


def subject_of(run: PastRun) -> SubjectKey:
    return SubjectKey("run", str(run.run_id)) if run.standalone else SubjectKey("commit", run.sha)


def _is_renamed(old: Breakage, new: Breakage) -> bool:
    return (old.kind, old.error, old.first_bad) == (new.kind, new.error, new.first_bad) and bool(
        new.error
    )


def _ends(breakage: Breakage) -> tuple[str | None, str]:
    return breakage.last_good.sha if breakage.last_good else None, breakage.first_bad.sha
