"""Whether a test run stopped early, and which tests it then never reached.

What the runner's log says decides. Where it says nothing, the order of the reports gives a guess.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl

from bot.compare.evidence import SuiteEvidence
from bot.compare.tests.not_run import source, stands_for_a_file, within
from bot.model.manifest import Place
from bot.model.masking import shortened
from bot.model.notices import Gap, Scope
from bot.model.results import Results, in_part
from bot.model.tests import IDENTITY, failing, in_place, where_both

# It ends the process, and so the tests of its package.
_GO_PANIC = r"(?m)^(panic|fatal error): "
_FEWEST_UNREACHED = 10
# What 64 workers may have been handed already when their run stops.
_IN_FLIGHT = 128
_PLACE = ["platform", "group"]
_TOUCHED, _ALL = pl.col("touched"), pl.lit(True)


class Stop(NamedTuple):
    platform: str
    group: str
    # The name of the failure at which the run stopped.
    at: str
    # Which of the absent tests it would have run next.
    hides: pl.Expr
    is_certain: bool = False


def never_reached(
    rows: pl.DataFrame, side: str, results: Results, evidence: SuiteEvidence
) -> Iterator[Stop]:
    """Yields the signs that one side stopped early, the clearest first.

    `rows` is both sides, `side` the prefix of one's columns, and `results` that side.
    """
    is_base, other = bool(side), "" if side else "base_"
    said = _said(results, evidence, "base" if is_base else "head")
    for place in (place for place, stopped in said.items() if stopped):
        red = rows.filter(failing(f"{side}status"), in_place(*place)).sort(f"{side}position")
        yield Stop(*place, red["name"][-1] if red.height else "", _ALL, is_certain=True)
    status, there = pl.col(f"{side}status"), f"{other}position"
    # What the change deleted is not absent from the head for want of a run.
    absent = rows.filter(status == "missed", is_base | (pl.col("base_executed") & ~_TOUCHED))
    if absent.is_empty():
        return

    # A file that the head skips whole is lost, which is another gap.
    differing = rows.filter(status != pl.col(f"{other}status"), ~failing(f"{other}status"))
    unloaded = differing.filter(status != "missed", is_base | failing()).filter(
        stands_for_a_file(side)
    )
    for (platform, group), files in unloaded.group_by(_PLACE):
        names = filter(None, chain(*files.select("name", "class", source(side)).rows()))
        sources = (
            absent.filter(in_place(platform, group)).select(source(other)).to_series().unique()
        )
        own = within(sources, list(names))
        # pytest runs nothing at all after a collection error, unless it is told to go on.
        went_on = own and rows.filter(in_place(platform, group), f"{side}executed").height
        yield Stop(platform, group, files["name"][0], source(other).is_in(own) if went_on else _ALL)

    of_go = rows.filter(failing(f"{side}status"), pl.col(f"{side}framework") == "go")
    has_panic = pl.col(f"{side}message", f"{side}text").str.contains(_GO_PANIC)
    panics = of_go.filter(pl.any_horizontal(has_panic)).join(absent, [*_PLACE, "class"], "semi")
    for platform, group, name, package in panics.select(*_PLACE, "name", "class").rows():
        yield Stop(platform, group, name, pl.col("class") == package)

    absent = absent.filter(~pl.any_horizontal(False, *(in_place(*place) for place in said)))
    before_absent = absent.select(*_PLACE, pl.col(there) - 1)
    ends = _among(rows, results.last_failures).join(before_absent, [*_PLACE, there], "semi")
    for (platform, group), own_ends in ends.group_by(_PLACE):
        if not (is_base and _head_goes_on(rows, in_place(platform, group), own_ends)):
            yield Stop(platform, group, own_ends["name"][0], _ALL)
    if is_base:
        yield from (Stop(*p, "", _ALL) for p in _mostly_unreached(rows) if p not in said)
    if not evidence.config.selects_tests:
        yield from _stops_among_workers(rows, absent.filter(~_TOUCHED), side, other)


def _said(results: Results, evidence: SuiteEvidence, side: str) -> dict[Place, bool]:
    """Tells whether the run stopped early, for each place of which the logs say so."""
    endings = [ending for ending in evidence.endings if ending.side == side]
    said = {
        place: {each.stopped_early for each in endings if each.scope.covers(Scope(*place))}
        for place in (results.test_groups() if endings else ())
    }
    return {place: True in own for place, own in said.items() if True in own or own == {False}}


def head_stops(rows: pl.DataFrame, head: Results, evidence: SuiteEvidence) -> Iterator[Gap]:
    """Yields a gap for each platform and group in which the head stopped early."""
    stops: dict[Place, Stop] = {}
    for stop in never_reached(rows, "", head, evidence):
        stops.setdefault((stop.platform, stop.group), stop)
    absent = (pl.col("status") == "missed") & pl.col("base_executed") & ~_TOUCHED
    for place in sorted(stops):
        count, stop = rows.select((absent & in_place(*place)).sum()).item(), stops[place]
        # A base that stopped at the same failure lacks the same tests.
        what = f"{count:,} of the baseline's tests" if count else "the rest of its tests"
        at = shortened(stop.at, 100) or "an error"
        message = f"the run stopped early at {at}, and never reached {what}{in_part(*place)}"
        if count or stop.is_certain:
            yield Gap(None, message, *place, about="interrupted", kind="interrupted")


def unreached_on_base(rows: pl.DataFrame, evidence: SuiteEvidence) -> pl.Series:
    """Tells which tests the base lacks because it stopped, and not because they are new."""
    stops = never_reached(rows, "base_", evidence.base, evidence)
    hidden = pl.any_horizontal(False, *(in_place(s.platform, s.group) & s.hides for s in stops))
    return where_both(rows, pl.col("base_status") == "missed", hidden & ~stands_for_a_file())


def _among(rows: pl.DataFrame, few: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("name").is_in(few["name"].implode())).join(few, IDENTITY, "semi")


def _stops_among_workers(
    rows: pl.DataFrame, absent: pl.DataFrame, side: str, other: str
) -> Iterator[Stop]:
    """Yields each place's failure at which `side` may have stopped before it reached `absent`.

    The other workers finish what they hold, so that failure is only near the report's end. With a
    file to each worker, it is in the class of what is absent.
    """
    position, there = pl.col(f"{side}position"), pl.col(f"{other}position")
    red = rows.filter(failing(f"{side}status")).select(_PLACE)
    narrow = rows.select("class", "name", position, there, f"{side}status", f"{side}shard")
    absent = absent.select(*_PLACE, "class", "name", there)
    for (platform, group), lacking in absent.join(red, _PLACE, "semi").group_by(_PLACE):
        here = rows.select(in_place(platform, group)).to_series()
        own = narrow.filter(here, position.is_not_null())
        lacking = _not_renamed(lacking, own.filter(there.is_null()))
        later = (position.rank(descending=True) - 1).over(f"{side}shard")
        near = (later <= lacking.height + _IN_FLIGHT) | pl.col("class").is_in(
            lacking["class"].implode()
        )
        stops = own.filter(failing(f"{side}status") & near).sort(position)
        if lacking.is_empty() or stops.is_empty():
            continue
        in_order = own.select(there.sort_by(position).drop_nulls()).to_series().is_sorted()
        # New tests may stand anywhere, so only the head's can show a stop by where they are absent.
        next_or_last = [
            *stops.select(there + 1).to_series(),
            narrow.select(there.filter(here).max()).item(),
        ]
        if not in_order or (not side and lacking.select(there.is_in(next_or_last).any()).item()):
            # So weak a guess only spares a failure the blame. A test that passes is listed as new.
            hides = ~_TOUCHED & failing() if side else ~_TOUCHED
            yield Stop(platform, group, stops["name"][-1], hides)


def _not_renamed(absent: pl.DataFrame, instead: pl.DataFrame) -> pl.DataFrame:
    """Leaves out those whose name is now elsewhere, or whose class gained as many as it lost."""
    gained = instead.group_by("class").len("gained")
    counted = absent.join(instead, "name", "anti").join(gained, "class", "left")
    return counted.filter(pl.len().over("class") > pl.col("gained").fill_null(0))


def _mostly_unreached(rows: pl.DataFrame) -> list[tuple[str, str]]:
    """Gives the places where the base failed and lacks most tests. With workers, no order tells."""
    status = pl.col("base_status")
    new = (status == "missed") & ~_TOUCHED
    counts = (
        rows.lazy()
        .group_by(_PLACE)
        .agg(
            red=(failing("base_status") & pl.col("base_executed")).any(),
            new=new.sum(),
            classes=pl.col("class").filter(new).n_unique(),
            before=(status != "missed").sum(),
        )
        .collect(engine="streaming")
    )
    most = (pl.col("new") >= _FEWEST_UNREACHED) & (pl.col("new") > pl.col("before"))
    return counts.filter("red", most, pl.col("classes") > 1).select(_PLACE).rows()


def _head_goes_on(rows: pl.DataFrame, here: pl.Expr, ends: pl.DataFrame) -> bool:
    """Tells whether the head ran on after the base's failures, so that no limit stopped that."""
    own = rows.select(*_PLACE, "status", "base_status", "position").filter(here)
    passed_over = own.filter(failing(), pl.col("position") < pl.col("position").max()).height
    still_fail = ends.filter(~failing()).is_empty()
    return still_fail and passed_over >= own.filter(failing("base_status")).height
