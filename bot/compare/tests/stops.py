"""Runs that ended before their last test. What they never reached is unknown."""

from collections.abc import Iterator

import polars as pl

from bot.compare.tests.sources import source, within
from bot.model.masking import shortened
from bot.model.notices import Gap
from bot.model.results import in_part
from bot.model.tests import IDENTITY, failing, in_place, where_both

_NOT_LOADED = (
    r"(?i)^(collection (failure|skipped)|test suite failed to run)|\[(build|setup) failed\]"
    r"|forked VM terminated|failed to (import test module|load url|resolve import)"
)
_STANDS_FOR_A_FILE = (
    r"^(initializationError|classMethod|\(suite \w+\)|\(whole file\)|)$|_NOT_BUILT$|\.[cm]?[jt]sx?$"
    r'|"before (all|each)" hook'
)
_JAVA_CLASS = r"^([a-z_]\w*\.)+[A-Z][\w$]*$"
# It ends the process, and so the tests of its package.
_GO_PANIC = r"(?m)^(panic|fatal error): "
_FEWEST_UNREACHED = 10
# What 64 workers may have been handed already when their run stops.
_IN_FLIGHT = 128
_PLACE = ["platform", "group"]


def stands_for_a_file(prefix: str = "") -> pl.Expr:
    """No test, but the report's way to say that a file of them could not be loaded."""
    message, text = pl.col(f"{prefix}message"), pl.col(f"{prefix}text").str.head(2000)
    said = message.str.contains(_NOT_LOADED) | text.str.contains(_NOT_LOADED)
    name = pl.col("name")
    # Surefire gives a class's failed set-up the name of the class.
    of_a_class = (name == pl.col("class")) & name.str.contains(_JAVA_CLASS)
    of_a_class &= pl.col(f"{prefix}framework").is_null()
    named = (name.str.contains(_STANDS_FOR_A_FILE) | of_a_class) & failing(f"{prefix}status")
    return said.fill_null(False) | named


def _panics(rows: pl.DataFrame, prefix: str = "") -> pl.DataFrame:
    of_go = rows.filter(failing(f"{prefix}status"), pl.col(f"{prefix}framework") == "go")
    said = pl.col(f"{prefix}message", f"{prefix}text").str.contains(_GO_PANIC)
    return of_go.filter(pl.any_horizontal(said))


def head_stops(rows: pl.DataFrame, last: pl.DataFrame, selects_tests: bool) -> Iterator[Gap]:
    """`rows` is both sides, and `last` the failures with which one of the head's reports ends."""
    unreached = rows.filter(pl.col("status") == "missed", "base_executed", ~pl.col("touched"))
    if unreached.is_empty():
        return
    broken = rows.filter(failing(), ~failing("base_status")).filter(stands_for_a_file())
    followed = unreached.select(*_PLACE, base_position=pl.col("base_position") - 1)
    stopped = _among(rows, last).join(followed, [*_PLACE, "base_position"], "semi")
    panicked = _panics(rows).join(unreached, [*_PLACE, "class"], "semi")
    among_workers = () if selects_tests else _stops_among_workers(rows, unreached, "", "base_")
    causes = pl.concat(
        each.select(*_PLACE, "name") for each in (broken, stopped, panicked, *among_workers)
    )
    causes = causes.unique(_PLACE, keep="first", maintain_order=True)
    counts = causes.join(unreached.group_by(_PLACE).len(), _PLACE).sort(_PLACE)
    for platform, group, name, count in counts.select(*_PLACE, "name", "len").rows():
        message = (
            f"the run stopped early at {shortened(name, 100) or 'an error'}, and never reached "
            f"{count:,} of the baseline's tests{in_part(platform, group)}"
        )
        yield Gap(None, message, platform, group, about="interrupted", kind="interrupted")


def unreached_on_base(rows: pl.DataFrame, last: pl.DataFrame, selects_tests: bool) -> pl.Series:
    """The tests that the base lacks because it stopped, and not because they are new."""
    absent = pl.col("base_status") == "missed"
    new = rows.filter(absent)
    hidden = [pl.lit(False)]
    if new.is_empty():
        return rows.select(absent).to_series()
    unloaded = rows.filter(pl.col("status") == "missed").filter(stands_for_a_file("base_"))
    for (platform, group), files in unloaded.group_by(_PLACE):
        here = in_place(platform, group)
        names = [
            name
            for row in files.select("name", "class", source("base_")).rows()
            for name in row
            if name
        ]
        own = within(new.filter(here).select(source()).to_series().unique(), names)
        # pytest runs nothing at all after a collection error, unless it is told to go on.
        went_on = rows.filter(here, "base_executed").height
        hidden.append(here & source().is_in(own) if own and went_on else here)
    for (platform, group), panics in _panics(rows, "base_").group_by(_PLACE):
        hidden.append(in_place(platform, group) & pl.col("class").is_in(panics["class"].implode()))
    hidden += [in_place(*place) for place in _mostly_unreached(rows)]
    unseen = new.filter(~pl.col("touched"))
    for stop in () if selects_tests else _stops_among_workers(rows, unseen, "base_", ""):
        hidden.append(in_place(*stop.select(_PLACE).row(0)) & ~pl.col("touched"))
    follows = new.select(*_PLACE, position=pl.col("position") - 1)
    ends = _among(rows, last).join(follows, [*_PLACE, "position"], "semi")
    order = rows.select(*_PLACE, "status", "base_status", "position")
    for platform, group, still_fails in ends.group_by(_PLACE).agg(failing().all()).rows():
        here = in_place(platform, group)
        if not still_fails or not _goes_on_after_failures(order.filter(here)):
            hidden.append(here)
    return where_both(rows, absent, pl.any_horizontal(hidden) & ~stands_for_a_file())


def _among(rows: pl.DataFrame, few: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("name").is_in(few["name"].implode())).join(few, IDENTITY, "semi")


def _stops_among_workers(
    rows: pl.DataFrame, absent: pl.DataFrame, side: str, other: str
) -> Iterator[pl.DataFrame]:
    """For each place, the failure at which `side` may have stopped before it reached `absent`.

    The other workers finish what they hold, so that failure is only near the report's end. With a
    file to each worker, it is in the class of what is absent.
    """
    position, there = pl.col(f"{side}position"), pl.col(f"{other}position")
    red = rows.filter(failing(f"{side}status")).select(_PLACE)
    narrow = rows.select("class", "name", position, there, f"{side}status", f"{side}shard")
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
            yield stops.tail(1).with_columns(platform=pl.lit(platform), group=pl.lit(group))


def _not_renamed(absent: pl.DataFrame, instead: pl.DataFrame) -> pl.DataFrame:
    """Without those whose name is now elsewhere, or whose class gained as many as it lost."""
    gained = instead.group_by("class").len("gained")
    counted = absent.join(instead, "name", "anti").join(gained, "class", "left")
    return counted.filter(pl.len().over("class") > pl.col("gained").fill_null(0))


def _mostly_unreached(rows: pl.DataFrame) -> list[tuple[str, str]]:
    """The base failed, and lacks most of the tests. With workers, no order shows such a stop."""
    status = pl.col("base_status")
    new = (status == "missed") & ~pl.col("touched")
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


def _goes_on_after_failures(rows: pl.DataFrame) -> bool:
    """Whether the head ran on after as many failures as the base has, so no limit stopped it."""
    on_base = rows.filter(failing("base_status")).height
    return rows.filter(failing(), pl.col("position") < pl.col("position").max()).height >= on_base
