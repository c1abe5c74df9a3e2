"""Tests that one side did not run, and the files in which they are written."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import polars as pl

from bot.model.masking import shortened
from bot.model.notices import Gap, and_more
from bot.model.results import in_part, on_platform
from bot.model.tests import RAN, distinct, failing, in_place, where_both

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
