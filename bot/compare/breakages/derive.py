"""A branch's breakages, and what each keeps from one derivation to the next.

They depend on which runs there are, and not on when each arrived.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import polars as pl

from bot.compare.benchmarks.history import slowdowns
from bot.compare.benchmarks.noise.steps import SIDE
from bot.compare.benchmarks.rows import compare_platform_versions
from bot.compare.breakages.bisection import side_of
from bot.compare.breakages.statuses import Statuses, words_of
from bot.compare.breakages.streaks import Streaks
from bot.compare.flakes import Row
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Series, Slowdown
from bot.model.breakages import Breakage, Ending, RunFacts
from bot.model.findings import key_of
from bot.model.history import NO_HISTORY, Item, PastRun, PastValues
from bot.model.stored import digest
from bot.model.tasks import SubjectKey
from bot.model.units import convert
from bot.results.names import platform_named

# A slowdown's hardware is taken to be gone once this many runs in a row were on another.
_RUNS_TO_RETIRE_HARDWARE = 20


def derive(
    statuses: Statuses,
    suite: SuiteConfig,
    values: PastValues = NO_HISTORY,
    pull_flakes: Mapping[tuple[str, ...], Sequence[Row]] = {},
) -> list[Breakage]:
    """Gives the breakages in the runs of `statuses`, oldest first."""
    runs = statuses.runs
    single = list(_failures(statuses, suite, pull_flakes))
    single += _slowdowns(values, runs, suite) if values.runs else ()
    places = {each.run.run_id: place for place, each in enumerate(runs)}
    groups = defaultdict(list)
    for each in single:
        good = each.last_good.sha if each.last_good else ""
        groups[each.kind, good, each.first_bad.sha, words_of(each.error), each.flaky].append(each)
    found = [_joined(group, places) for group in groups.values()]
    return sorted(found, key=lambda each: (places[each.first_bad.run_id], each.parts))


def in_order(facts: Iterable[RunFacts], commits: Sequence[str]) -> list[RunFacts]:
    """Gives the runs by commit, since an old commit can be run late, and otherwise by time.

    `commits` is the branch's first parents, newest first, as far as they are known.
    """
    ages = {sha: age for age, sha in enumerate(commits)}
    runs = sorted(facts, key=lambda each: (each.run.created_at, each.run.run_id))
    known = iter(sorted((r for r in runs if r.run.sha in ages), key=lambda r: -ages[r.run.sha]))
    return [next(known) if each.run.sha in ages else each for each in runs]


def reference_among(runs: Iterable[RunFacts], suite: SuiteConfig) -> str | None:
    return platform_named(suite.reference, {each for facts in runs for each in facts.platforms})


def _failures(
    statuses: Statuses, suite: SuiteConfig, pull_flakes: Mapping[tuple[str, ...], Sequence[Row]]
) -> Iterator[Breakage]:
    """Each workflow goes by itself, since a pass in one says nothing of another's set-up."""
    reference, by_commit = reference_among(statuses.runs, suite), defaultdict(list)
    for facts in statuses.runs:
        by_commit[facts.run.sha].append(facts)
    streaks: dict[str, Streaks] = defaultdict(lambda: Streaks(statuses, reference))
    for facts in (each for each in statuses.runs if each.run.workflow):
        streaks[facts.run.workflow].add(facts, by_commit[facts.run.sha])
    for workflow in sorted(streaks):
        yield from streaks[workflow].breakages(pull_flakes)


def _slowdowns(
    values: PastValues, runs: Sequence[RunFacts], suite: SuiteConfig
) -> Iterator[Breakage]:
    """`runs` gives the order. Imported history teaches the noise, and opens nothing."""
    places = {facts.run.run_id: place for place, facts in enumerate(runs)}
    order = sorted(range(len(values.runs)), key=lambda i: places.get(values.runs[i].run_id, -1))
    moved = pl.col("run").replace({old: new for new, old in enumerate(order)})
    points = values.points.with_columns(moved).sort("run", maintain_order=True)
    values = PastValues([values.runs[i] for i in order], points)
    ours = {
        i: runs[places[run.run_id]] for i, run in enumerate(values.runs) if run.run_id in places
    }
    for slowdown in slowdowns(values, threshold=suite.threshold, better=suite.better):
        if slowdown.first_bad in ours and (found := _of_slowdown(slowdown, ours, points)):
            yield found


def _of_slowdown(
    slowdown: Slowdown, runs: dict[int, RunFacts], points: pl.DataFrame
) -> Breakage | None:
    item = Item("creep" if slowdown.kind == "creep" else "slowdown", tuple(slowdown.series))
    first = runs[slowdown.first_bad]
    confirmed = runs[slowdown.confirmed_at] if slowdown.confirmed_at is not None else None
    confirmed = first if _was_as_slow(slowdown, first) else confirmed
    last = slowdown.last_measured
    ending: Ending | None
    if slowdown.returned_at is not None:
        ending, last = Ending("mended", runs[slowdown.returned_at].run), slowdown.returned_at - 1
    elif not confirmed and last - slowdown.first_bad >= SIDE:
        return None
    else:
        later = {i: f for i, f in runs.items() if i > last and f.run.line == first.run.line}
        ending = _removal(item, later, points) if later else None
    good = runs.get(slowdown.last_good)
    return Breakage(
        (item,),
        "",
        good.run if good else None,
        first.run,
        runs[last].run,
        confirmed.run if confirmed else None,
        ending,
        slowdown=slowdown,
    )


def _removal(item: Item, later: Mapping[int, RunFacts], points: pl.DataFrame) -> Ending | None:
    """Gives the run from which a benchmark, or its hardware, is gone. `later` lack it there."""
    measured = set(points.filter(**Series(*item.key)._asdict())["run"])
    on_other_hardware = 0
    for index, facts in later.items():
        on_other_hardware += index in measured
        failed = any((f.part.place, f.part.names) == (item.place, item.names) for f in facts.faults)
        is_absent = item.place in facts.whole and index not in measured and not failed
        if is_absent or on_other_hardware == _RUNS_TO_RETIRE_HARDWARE:
            return Ending("removed", facts.run)
    return None


def _was_as_slow(slowdown: Slowdown, facts: RunFacts) -> bool:
    """Tells whether an earlier attempt of that run shows the step too."""
    values = [
        convert(value, unit, slowdown.unit) or 0
        for series, value, unit in facts.earlier_values
        if series == slowdown.series
    ]
    side = side_of(values, good=slowdown.before, bad=slowdown.after, noise=slowdown.noise)
    return slowdown.kind == "step" and side == "bad"


def _joined(group: list[Breakage], places: dict[int, int]) -> Breakage:
    """It is open until the last of its items has ended, and one that failed once is no proof."""
    group.sort(key=lambda each: (places[each.first_bad.run_id], each.parts))
    counted = [each for each in group if each.confirmed or not each.ending] or group
    shown = [each for each in counted if not each.ending] or counted
    lead = max(shown, key=lambda each: (each.confirmed, _size(each)))
    endings = [each.ending for each in shown if each.ending]
    confirmations = [each.confirmed_by for each in counted if each.confirmed_by]
    before = {p: v for b in group if b.last_good for p, v in b.last_good.versions.items()}
    after = {p: v for b in group for p, v in b.first_bad.versions.items()}
    platforms = None if lead.kind == "job" else {each.parts[0].platform for each in group}
    return replace(
        lead,
        parts=tuple(dict.fromkeys(each.parts[0] for each in (lead, *shown))),
        last_bad=max((each.last_bad for each in shown), key=lambda run: places[run.run_id]),
        confirmed_by=min(confirmations, key=lambda run: places[run.run_id], default=None),
        ending=max(endings, key=lambda ending: places[ending.run.run_id], default=None),
        versions=tuple(compare_platform_versions(before, after, platforms)),
    )


def _size(breakage: Breakage) -> float:
    return breakage.slowdown.factor if breakage.slowdown else 0


def carried_over(derived: Sequence[Breakage], recorded: Sequence[Breakage]) -> Iterator[Breakage]:
    """A late run may move a breakage's ends, and it is still the one that people were told of."""
    left, places = dict(enumerate(recorded)), defaultdict(list)
    for place, old in left.items():
        for mark in _marks(old):
            places[mark].append(place)
    for new in derived:
        alike = [
            place
            for place in sorted({place for mark in _marks(new) for place in places[mark]})
            if place in left
            if left[place].first_bad.created_at <= new.last_bad.created_at
            if new.first_bad.created_at <= left[place].last_bad.created_at
        ]
        if not alike:
            yield replace(new, id=digest([new.kind, new.parts[0].key, new.first_bad.run_id], 12))
            continue
        old = left.pop(
            min(alike, key=lambda at: (left[at].first_bad != new.first_bad, not left[at].announced))
        )
        same_range = _ends(old) == _ends(new)
        accepted = old.ending if old.ending and old.ending.how == "accepted" else None
        yield replace(
            new,
            id=old.id,
            announced=old.announced,
            ending=accepted or new.ending,
            commits=old.commits if same_range else None,
            mends=old.mends if (old.last_bad, old.ending) == (new.last_bad, new.ending) else None,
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


def _marks(breakage: Breakage) -> list[Hashable]:
    """Gives what it is known again by: any of its items, or after a rename its error and start."""
    start = breakage.kind, breakage.error, breakage.first_bad.run_id
    return [*breakage.parts, *([start] if breakage.error else [])]


def _ends(breakage: Breakage) -> tuple[str | None, str]:
    return breakage.last_good.sha if breakage.last_good else None, breakage.first_bad.sha
