"""Tests that one side did not run: those that a change lost, and those that a run never reached."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import polars as pl

from bot.model.masking import shortened
from bot.model.notices import Gap, and_more
from bot.model.results import in_part, on_platform
from bot.model.tests import IDENTITY, RAN, distinct, failing, in_place, where_both

# Without `max_lost`. Fewer than 5 may be anyone's tidying up, whatever share of the suite they are.
_FEWEST_LOST, _MOST_LOST = 5, 0.1
_NAMED_FILES = 3
_STATUS = pl.col("status")
# `pytest.xfail()` in a fixture ends a test before it begins, and reports it like any other xfail.
_GIVEN_UP = (_STATUS == "xfailed") & ((pl.col("base_status") == "passed") | ~pl.col("executed"))
_STOPPED = pl.col("base_executed") & (_STATUS.is_in(["missed", "skipped"]) | _GIVEN_UP)
_LOST = _STOPPED & ~pl.col("touched")
_NEVER_BEGAN = "^(failed on setup|Not Run: )"
_NEWLY_RUN = pl.col("executed") & ~pl.col("base_executed")
_SKIPPED_MODULE = re.compile(r"""\(.*, \d+, ["']Skipped: (.*)["']\)""", re.DOTALL)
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


def executed(rows: pl.DataFrame, prefix: str = "") -> pl.Series:
    """Tells which rows stand for a test that was really called."""
    status = pl.col(f"{prefix}status")
    said = pl.col(f"{prefix}message").fill_null("").str.contains("[NOTRUN]", literal=True)
    left_out = pl.when(status == "xfailed").then(said).otherwise(stands_for_a_file(prefix))
    doubtful = status.is_in(RAN) & (status != "passed")
    return (rows[f"{prefix}status"] == "passed") | where_both(rows, doubtful, ~left_out)


def lost_tests(rows: pl.DataFrame, max_lost: float | None) -> Iterator[Gap]:
    """Yields a gap for each platform and group that lost too many tests. Renaming loses none."""
    is_lost, gained = _LOST, (_NEWLY_RUN & ~pl.col("touched")).sum()
    fewest, share = _FEWEST_LOST, _MOST_LOST
    advice = "If this suite selects its tests for each change, set max_lost: 100%"
    if max_lost is not None:
        renamed = pl.min_horizontal(_NEWLY_RUN.sum(), (_STOPPED & (_STATUS == "missed")).sum())
        is_lost, gained, fewest, share = _STOPPED, renamed, 1, max_lost
        advice = f"max_lost allows {100 * max_lost:g}%"
    counts = (
        rows.lazy()
        .group_by("platform", "group")
        .agg(lost=is_lost.sum().cast(pl.Int64) - gained, before=pl.col("base_executed").sum())
        .collect(engine="streaming")
    )
    for platform, group, lost, before in sorted(counts.rows()):
        if lost < fewest or lost <= share * before:
            continue
        here = rows.filter(in_place(platform, group))
        files = here.filter(is_lost).select(source("base_").fill_null(pl.col("class"))).to_series()
        has_xfails = here.select((is_lost & _GIVEN_UP).any()).item()
        message = (
            f"{lost:,} of the baseline's {before:,} tests{in_part(platform, group)} did not run"
            f"{' or are now expected to fail' if has_xfails else ''}"
            f"{_most_in(files)}{_commonest_skip(here.filter(pl.col('base_status') != 'skipped'))}. "
            f"{advice}"
        )
        gap = Gap(None, message, platform, group, about=f"lost {lost}", kind="lost")
        yield (
            gap if lost >= _FEWEST_LOST else replace(gap, hides_nothing=True, kind="over_max_lost")
        )


def moved_away(rows: pl.DataFrame) -> pl.Expr:
    """Tells whether a test is gone, and one of its name has appeared in another file or class."""
    appeared = rows["name"].filter(rows["base_status"] == "missed")
    return (_STATUS == "missed") & pl.col("name").is_in(appeared.implode())


def lost_files(rows: pl.DataFrame, changed_on_base: Collection[str]) -> Iterator[Gap]:
    """Yields a gap for each file that nobody touched, and of which a platform now runs no test."""
    if not rows.select(_LOST.any()).item():
        return
    # A file is worked out for each class, and not for each test.
    classes = (
        rows.lazy()
        .group_by("platform", "file", "class", "path", "base_path")
        .agg(pl.col("executed").any(), lost=(_LOST & ~moved_away(rows)).any())
        .collect(engine="streaming")
    )
    file = pl.coalesce(source("base_"), source()).alias("source")
    files = classes.group_by("platform", file).agg(pl.col("lost").any() & ~pl.col("executed").any())
    lost = files.filter("lost").drop_nulls("source").group_by("source").agg("platform")
    deleted = set(within(lost["source"], changed_on_base))
    for name, platforms in sorted(lost.filter(~pl.col("source").is_in(list(deleted))).rows()):
        where = on_platform(", ".join(sorted(platforms)))
        message = f"none of its tests runs any more{where}, though the change leaves it alone"
        yield Gap(name, message, hides_nothing=True, about="lost file", kind="lost_file")


def nothing_ran(tests: pl.DataFrame, reference: str | None) -> Iterator[Gap]:
    """Yields a gap for each platform that ran no test, even if the base was the same.

    One platform among several may well skip the few tests that it has.
    """
    worked = distinct(tests["platform"].filter(tests["status"] == "passed"))
    rest = tests.filter(~pl.col("platform").is_in(list(worked)))
    rest = rest.with_columns(executed=executed(rest))
    began = pl.col("executed") & ~pl.col("message").fill_null("").str.contains(_NEVER_BEGAN)
    counts = rest.group_by("platform").agg(pl.len(), began.any().alias("began")).sort("platform")
    anything = len(worked) or counts["began"].any()
    for platform, count, _ in counts.filter(~pl.col("began")).rows():
        if not anything or count >= _FEWEST_LOST or platform == reference:
            why = _commonest_skip(rest.filter(pl.col("platform") == platform))
            message = f"no test ran{on_platform(platform)}{why}"
            yield Gap(None, message, platform, about="idle", kind="idle")


def skip_reason(message: str | None, text: str | None) -> str:
    """Gives the first line of a skip's reason, which pytest wraps up for a whole module."""
    of_module = _SKIPPED_MODULE.fullmatch(text or "")
    return (of_module[1] if of_module else message or text or "").partition("\n")[0]


def _most_in(files: pl.Series) -> str:
    counts = Counter(sorted(filter(None, files)))
    named = ", ".join(name[-60:] for name, _ in counts.most_common(_NAMED_FILES))
    return f", in {named}{and_more(len(counts) - _NAMED_FILES)}" if counts else ""


def _commonest_skip(rows: pl.DataFrame) -> str:
    skips = rows.filter(_STATUS == "skipped").group_by("message", "text").len()
    reasons: Counter[str] = Counter()
    for message, text, count in skips.sort("message", "text").rows():
        reasons[skip_reason(message, text)] += count
    reason = next((reason for reason, _ in reasons.most_common() if reason), "")
    return f" (skipped: {shortened(reason, 120)})" if reason else ""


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
