"""Runs that ended before their last test. What they never reached is unknown."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl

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
_TOUCHED, _ALL = pl.col("touched"), pl.lit(True)
# A Python module or a Java class, without the classes inside it, or a Go package.
_MODULE = (
    r"^((?:[a-z_]\w*\.)*(?:test\w*|\w*_test)|(?:[a-z_]\w*\.)+[A-Z]\w*|[\w.@-]+(?:/[\w.@-]+)+)"
    r"(?:[.$][A-Z]\w*)*$"
)
_SUFFIX = re.compile(
    r"\.(?:py|java|kt|scala|go|rs|cs|rb|php|[cm]?[jt]sx?|c|cc|cpp|cu|hip)$|_dist-.*"
)


class Stop(NamedTuple):
    platform: str
    group: str
    # The name of the failure at which the run stopped.
    at: str
    # Which of the absent tests it would have run next.
    hides: pl.Expr


def stands_for_a_file(prefix: str = "") -> pl.Expr:
    """Tells whether a row is no test, but a report's way to say that a file did not load."""
    message, text = pl.col(f"{prefix}message"), pl.col(f"{prefix}text").str.head(2000)
    said = message.str.contains(_NOT_LOADED) | text.str.contains(_NOT_LOADED)
    name = pl.col("name")
    # Surefire gives a class's failed set-up the name of the class.
    of_a_class = (name == pl.col("class")) & name.str.contains(_JAVA_CLASS)
    of_a_class &= pl.col(f"{prefix}framework").is_null()
    named = (name.str.contains(_STANDS_FOR_A_FILE) | of_a_class) & failing(f"{prefix}status")
    return said.fill_null(False) | named


def never_reached(
    rows: pl.DataFrame, side: str, last: pl.DataFrame, selects_tests: bool
) -> Iterator[Stop]:
    """Yields the signs that one side stopped early, the clearest first.

    `rows` is both sides, and `side` the prefix of one's columns. `last` is the failures with which
    that side's reports end.
    """
    is_base, other = bool(side), "" if side else "base_"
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

    before_absent = absent.select(*_PLACE, pl.col(there) - 1)
    ends = _among(rows, last).join(before_absent, [*_PLACE, there], "semi")
    for (platform, group), own_ends in ends.group_by(_PLACE):
        if not (is_base and _head_goes_on(rows, in_place(platform, group), own_ends)):
            yield Stop(platform, group, own_ends["name"][0], _ALL)

    of_go = rows.filter(failing(f"{side}status"), pl.col(f"{side}framework") == "go")
    said = pl.col(f"{side}message", f"{side}text").str.contains(_GO_PANIC)
    panics = of_go.filter(pl.any_horizontal(said)).join(absent, [*_PLACE, "class"], "semi")
    for platform, group, name, package in panics.select(*_PLACE, "name", "class").rows():
        yield Stop(platform, group, name, pl.col("class") == package)

    if is_base:
        yield from (Stop(*place, "", _ALL) for place in _mostly_unreached(rows))
    if not selects_tests:
        yield from _stops_among_workers(rows, absent.filter(~_TOUCHED), side, other)


def head_stops(rows: pl.DataFrame, last: pl.DataFrame, selects_tests: bool) -> Iterator[Gap]:
    """Yields a gap for each platform and group in which the head stopped early."""
    stops: dict[tuple[str, str], str] = {}
    for stop in never_reached(rows, "", last, selects_tests):
        stops.setdefault((stop.platform, stop.group), stop.at)
    absent = (pl.col("status") == "missed") & pl.col("base_executed") & ~_TOUCHED
    for (platform, group), name in sorted(stops.items()):
        if count := rows.select((absent & in_place(platform, group)).sum()).item():
            message = (
                f"the run stopped early at {shortened(name, 100) or 'an error'}, and never reached "
                f"{count:,} of the baseline's tests{in_part(platform, group)}"
            )
            yield Gap(None, message, platform, group, about="interrupted", kind="interrupted")


def unreached_on_base(rows: pl.DataFrame, last: pl.DataFrame, selects_tests: bool) -> pl.Series:
    """Tells which tests the base lacks because it stopped, and not because they are new."""
    stops = never_reached(rows, "base_", last, selects_tests)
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
            yield Stop(platform, group, stops["name"][-1], ~_TOUCHED)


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


def source(prefix: str = "") -> pl.Expr:
    """Gives the file in which a test is written, or null where its report does not tell."""
    path = pl.col(f"{prefix}path").cast(pl.String)
    # Node's runner gives every test this class.
    module = pl.col("class").str.extract(_MODULE).replace("test", None)
    return pl.when(pl.col("file") != "").then("file").otherwise(pl.coalesce(path, module))


def within(sources: Iterable[str | None], files: Collection[str]) -> list[str]:
    """Gives the sources that are one of these files. Either may be named from another folder."""
    paths = {_parts(file) for file in files}
    paths |= {_parts(file)[:-1] for file in files if file.endswith("_test.go")}
    tails = {path[start:] for path in paths for start in range(len(path))}

    def is_among(parts: tuple[str, ...]) -> bool:
        return parts in tails or any(parts[start:] in paths for start in range(len(parts)))

    return [each for each in sources if each and is_among(_parts(each))]


def _parts(name: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"[./\\]", _SUFFIX.sub("", name))))
