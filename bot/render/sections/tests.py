"""Tests against their baseline, and those in quarantine."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from bot.model.breakages import Breakage
from bot.model.findings import REASONS, Quarantine
from bot.model.masked_data import masked_rows
from bot.model.masking import mask_name
from bot.model.report import TestChange, TestComparison
from bot.model.test_functions import covered, function_class, function_name
from bot.model.units import shown
from bot.render.document import (
    COMMENT_ROWS,
    Block,
    Code,
    Details,
    Link,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
    joined,
    title_of,
)
from bot.render.sections import test_cells as cells
from bot.render.sections import test_groups as groups
from bot.render.sections.reproduce import NO_CHECKOUT, Checkout, command_blocks

_ROUTINE: dict[TestChange, str] = {
    "fixed": "fixed",
    "newly_skipped": "newly skipped",
    "added": "added",
    "removed": "removed",
}
_FUNCTION = ["group", "file", function_class().alias("class"), "function"]


def failure_blocks(
    tests: TestComparison,
    reference: str | None,
    checkout: Checkout = NO_CHECKOUT,
    *,
    full: bool = False,
) -> list[Block]:
    """Gives the failures that the author has to look at. `full` adds a list of every one."""
    named = groups.NAMED | {"Platform": partial(groups.platforms, reference=reference)}
    columns: cells.Columns = {"Error": cells.error, **named}
    unexcused = tests.having("unexcused").with_columns(pl.col("reason").fill_null("no_baseline"))
    noted = map(tests.because, ("fails_differently", "no_error"))
    lists = [tests.having("new_failures"), unexcused, *noted]
    if (every := pl.concat(lists)).is_empty():
        return _lost_files(tests)
    new, unexcused, differing, silent = (groups.grouped(r, ["reason", "new_part"]) for r in lists)
    blocks = cells.section(_new_title(new), columns, new)
    if count := tests.because("network").height:
        advice = "failed on the network, so run the job again first."
        blocks.append(Paragraph(f"{counted(count, 'test')} {advice}"))
    for name in REASONS if unexcused.height else ():
        blocks += cells.section(title_of(name, "test"), columns, unexcused.filter(reason=name))
    both: cells.Columns = named | {
        "On the base": partial(cells.message, side="base_"),
        "Now": cells.error,
    }
    blocks += cells.section(title_of("fails_differently", "test"), both, differing)
    blocks += cells.section(title_of("no_error", "test"), columns, silent)
    in_tables = pl.concat([new, unexcused, differing, silent], how="vertical_relaxed")
    blocks += command_blocks(in_tables, checkout)
    if full and in_tables.height < every.height:
        listed = cells.rows_table(cells.NAMED | {"Error": cells.error}, every)
        blocks.append(Details(f"All {every.height:,} failures", [listed]))
    return [*blocks, *_lost_files(tests)]


def _lost_files(tests: TestComparison) -> list[Block]:
    title = Strong("No test of these files runs any more")
    files = Table(["File"], [[Code(file)] for file in tests.lost_files])
    above = Paragraph([title, ", though the change leaves them alone"])
    return [above, files] if tests.lost_files else []


def _new_title(new: pl.DataFrame) -> Paragraph:
    """Sums up the new failures, unless the table has a row for each and hides none."""
    title, count = Strong("New failures"), int(new["counts"].list.sum().sum())
    if count == new.height <= COMMENT_ROWS:
        return Paragraph(title)
    functions = counted(new.select(_FUNCTION).n_unique(), "test function")
    errors = counted(new["cause"].n_unique(), "error", "different errors")
    return Paragraph([title, f" {count:,} in {functions}, with {errors}"])


def _unrelated(tests: TestComparison, change: TestChange) -> pl.DataFrame:
    return tests.having(change).filter(
        ~pl.col("reason").is_in(["fails_differently", "no_error", "quarantined"]).fill_null(False)
    )


def unrelated_count(tests: TestComparison) -> int:
    return _unrelated(tests, "still_failing").height + _unrelated(tests, "known_flaky").height


def unrelated_phrases(tests: list[TestComparison], branch: str) -> list[str]:
    standing = sum(_unrelated(t, "still_failing").height for t in tests)
    flaky = sum(t.count("flaky") + _unrelated(t, "known_flaky").height for t in tests)
    phrases = {f"{standing:,} also failing on {branch}": standing, f"{flaky:,} flaky": flaky}
    return [phrase for phrase, count in phrases.items() if count]


def unrelated_blocks(
    tests: TestComparison, branch: str, breakages: Sequence[Breakage]
) -> list[Block]:
    broken = {part.key: each for each in breakages if each.kind == "test" for part in each.parts}

    def since(row: cells.Row) -> Text:
        # A row's `file` is the one to show, which may be a path that is no part of its identity.
        keys = (
            (row["platform"], row["group"], f, row["class"], row["name"]) for f in (row["file"], "")
        )
        if (found := next(filter(None, map(broken.get, keys)), None)) is None:
            return ""
        day = f" ({found.first_bad.created_at:%Y-%m-%d})"
        return ["since ", Code(found.since[:7]), day, "" if found.last_good else " or earlier"]

    def why(row: cells.Row) -> Text:
        if row["change"] == "known_flaky":
            return _flake_evidence(row, branch)
        if row["change"] == "flaky":
            return "failed, then passed"
        moved = ", before it was moved" if row["reason"] == "moved" else ""
        return joined([f"also fails on {branch} with this error{moved}", since(row)], ", ")

    changes: tuple[TestChange, ...] = ("known_flaky", "still_failing", "flaky")
    columns = cells.NAMED | {"Why": why, "Error": cells.error}
    return [
        cells.rows_table(columns, rows) for c in changes if (rows := _unrelated(tests, c)).height
    ]


def _flake_evidence(row: cells.Row, branch: str) -> Text:
    evidence = []
    if count := row["past_failures"]:
        retries = row["past_retries"]
        how = (
            f"and in {retries} passed on the same commit" if retries else "each time between passes"
        )
        evidence.append(f"failed {count} of the last {row['past_runs']} on {branch}, {how}")
    if pulls := row["past_pulls"]:
        evidence.append(f"failed, then passed, in {counted(len(pulls), 'other pull request')}")
    last_time = Link("last time", row["past_url"] or "")
    return joined([f"known flaky with this error: {'; '.join(evidence)}", last_time], " ")


def totals_blocks(tests: TestComparison, *, full: bool) -> list[Block]:
    totals = ", ".join(f"{count:,} {status}" for status, count in tests.totals.items())
    routine = {words: rows for c, words in _ROUTINE.items() if (rows := tests.having(c)).height}
    changed = ", ".join(f"{rows.height:,} {words}" for words, rows in routine.items())
    blocks: list[Block] = [Paragraph([Strong("Tests"), " ", *joined([totals or "none", changed])])]
    blocks += [*_switched_off(tests, full), *_slower(tests)]
    for words, rows in routine.items() if full else ():
        rows = rows.filter(~pl.col("switched_off").fill_null(False))
        columns = cells.NAMED | ({"Reason": cells.error} if words == "newly skipped" else {})
        title = f"{counted(rows.height, 'test')} {words}"
        blocks += [Details(title, [cells.rows_table(columns, rows)])] if rows.height else []
    return blocks


def _slower(tests: TestComparison) -> list[Block]:
    if tests.slower is None:
        return []
    columns = cells.NAMED | {
        "Base": lambda row: shown(row["base_seconds"], "s"),
        "Now": lambda row: shown(row["seconds"], "s"),
    }
    summary = f"{counted(tests.slower.height, 'test')} became much slower, which does not block"
    return [Details(summary, [cells.rows_table(columns, tests.slower)])]


def _switched_off(tests: TestComparison, full: bool) -> list[Block]:
    """Lists the tests that no longer check anything, and the expected failures that could again."""

    def now(row: cells.Row) -> Text:
        if row["change"] == "removed":
            return "removed"
        how = "skipped" if row["status"] == "skipped" else "expected to fail"
        return joined([how, cells.message(row)], ": ")

    title = Strong("Expected to fail on the base, and passing now")
    advice = ". Remove the marker if it is still there, so that a failure counts again."
    off, named = tests.rows.filter("switched_off"), cells.NAMED
    if off.height > COMMENT_ROWS and not full:
        # A removed test has its last message from the base, which is no reason.
        reasons = pl.when(pl.col("change") != "removed").then(pl.col("message", "text")).name.keep()
        off, named = groups.grouped(off.with_columns(reasons), ["change", "status"]), groups.NAMED
    files: list[list[Text]] = [
        [Code(file), f"{count:,}"] for file, count in tests.xfail_markers.items()
    ]
    marked: list[Block] = [
        Paragraph([Strong("Marked as expected to fail"), ", which reports show as a pass"]),
        Table(["File", "New markers"], files),
    ]
    return [
        *cells.section("Switched off", named | {"Now": now}, off),
        *(marked if files else []),
        *cells.section(Paragraph([title, advice]), cells.NAMED, tests.because("expected_to_fail")),
    ]


def spelled(file: str, class_name: str, name: str) -> str:
    """Spells a test as `/parity quarantine` takes it."""
    test = "::".join(dict.fromkeys(map(mask_name, filter(None, (file, class_name, name)))))
    quote = "'" if '"' in test else '"'
    return f"{quote}{test}{quote}" if len(test.split()) > 1 else test


def spelled_quarantine(quarantine: Quarantine) -> list[Span]:
    where: list[Span] = [" on ", Code(quarantine.platform, 40)] if quarantine.platform else []
    key = ("", *quarantine.test) if quarantine.covers == "test" else ()
    return [Code(spelled(*quarantine.test), 400, key), *where]


def quarantine_commands(tests: TestComparison) -> list[str]:
    """Gives a command for each known flake, or for its function if several of its cases flake."""
    flakes = tests.rows.filter(
        pl.col("past_runs").is_not_null(), pl.col("reason").ne_missing("quarantined")
    ).with_columns(function=function_name())
    several = pl.col("name").n_unique().over("file", "class", "function") > 1
    names = flakes.select(
        "file",
        pl.when(several).then(function_class()).otherwise("class").alias("class"),
        pl.when(several).then("function").otherwise("name"),
    )
    return [
        f"/parity quarantine {spelled(*test)} <reason>"
        for test in names.unique(maintain_order=True).rows()
    ]


def quarantine_blocks(tests: TestComparison) -> list[Block]:
    """Lists the quarantined tests. Those that fail are unfolded, with their errors."""
    if not tests.quarantines:
        return []
    rows: list[list[Text]] = []
    quiet: list[list[Text]] = []
    failures = covered(tests.because("quarantined"), tests.quarantines)
    for each, own in zip(tests.quarantines, failures, strict=True):
        about: list[Text] = [spelled_quarantine(each), Code(each.who), Code(each.reason)]
        about.append(f"{each.until:%Y-%m-%d}")
        if own.is_empty():
            quiet.append(about)
            continue
        found = masked_rows(groups.grouped(own, ["change"]).head(cells.MOST_ROWS)).rows(named=True)
        rows += [[*about, _failure_in_quarantine(row, each)] for row in found]
    columns = ["Test", "By", "Why", "Until"]
    blocks: list[Block] = []
    if rows:
        blocks += [Paragraph(Strong("Failing in quarantine")), Table([*columns, "Error"], rows)]
    if quiet:
        summary = f"{counted(len(quiet), 'quarantined test')} did not fail"
        blocks.append(Details(summary, [Table(columns, quiet)]))
    return blocks


def _failure_in_quarantine(row: cells.Row, quarantine: Quarantine) -> Text:
    which = "" if row["name"] == quarantine.name else groups.test_names(row)
    on_base = "fails on the base too:" if row["change"] == "still_failing" else ""
    return joined([which, groups.platforms(row), on_base, cells.error(row)], " ")
