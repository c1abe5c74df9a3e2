"""Tests against their baseline."""

from collections.abc import Sequence

import polars as pl

from bot.model.breakages import Breakage
from bot.model.findings import REASONS
from bot.model.report import TestChange, TestComparison
from bot.render.document import (
    Block,
    Code,
    Details,
    Link,
    Paragraph,
    Strong,
    Table,
    Text,
    counted,
    joined,
    title_of,
)
from bot.render.sections import test_cells as cells
from bot.render.sections.test_commands import command_blocks

_ROUTINE: dict[TestChange, str] = {
    "fixed": "fixed",
    "newly_skipped": "newly skipped",
    "added": "added",
    "removed": "removed",
}
_ON_REFERENCE = {"passed": "passes on", "failed": "also fails on", "error": "also fails on"}


def failure_blocks(tests: TestComparison, reference: str | None) -> list[Block]:
    """What the author has to look at."""

    def platform(row: cells.Row) -> Text:
        there = _ON_REFERENCE.get(row["reference_status"])
        if not there or reference in (None, row["platform"]):
            return cells.platform(row)
        return [Code(row["platform"], 40), f" ({there} ", Code(reference or "", 40), ")"]

    columns: cells.Columns = {"Test": cells.test_name, "Platform": platform, "Error": cells.error}
    blocks: list[Block] = []
    if (rows := tests.having("new_failures")).height:
        blocks += [Paragraph(Strong("New failures")), cells.rows_table(columns, rows)]
    if count := tests.because("network").height:
        blocks.append(
            Paragraph(
                f"{counted(count, 'test')} failed on the network, so run the job again first."
            )
        )
    unexcused = tests.having("unexcused").with_columns(pl.col("reason").fill_null("no_baseline"))
    for name in REASONS if unexcused.height else ():
        if (rows := unexcused.filter(pl.col("reason") == name)).height:
            blocks.append(title_of(name, "test"))
            blocks.append(cells.rows_table(columns, rows))
    if (rows := tests.because("fails_differently")).height:
        both = {
            "Test": cells.test_name,
            "Platform": platform,
            "On the base": _base_error,
            "Now": cells.error,
        }
        blocks += [
            title_of("fails_differently", "test"),
            cells.rows_table(both, rows),
        ]
    failures = pl.concat([tests.having("new_failures"), tests.having("unexcused"), rows])
    return [*blocks, *command_blocks(failures), *_lost_files(tests)]


def _base_error(row: cells.Row) -> Text:
    return Code(cells.error_line(row["base_message"], row["base_text"]), 160)


def _lost_files(tests: TestComparison) -> list[Block]:
    if not tests.lost_files:
        return []
    rows = [[Code(file)] for file in tests.lost_files]
    title: Text = [
        Strong("No test of these files runs any more"),
        ", though the change leaves them alone",
    ]
    return [Paragraph(title), Table(["File"], rows)]


def _unrelated(tests: TestComparison, change: TestChange) -> pl.DataFrame:
    return tests.having(change).filter(
        ~pl.col("reason").is_in(["fails_differently", "quarantined"]).fill_null(False)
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
        moved = ", before it was moved" * (row["reason"] == "moved")
        return joined([f"also fails on {branch} with this error{moved}", since(row)], ", ")

    changes: tuple[TestChange, ...] = ("known_flaky", "still_failing", "flaky")
    columns: cells.Columns = {
        "Test": cells.test_name,
        "Platform": cells.platform,
        "Why": why,
        "Error": cells.error,
    }
    return [
        cells.rows_table(columns, rows) for c in changes if (rows := _unrelated(tests, c)).height
    ]


def _flake_evidence(row: cells.Row, branch: str) -> Text:
    evidence = []
    if count := row["past_failures"]:
        retries = row["past_retries"] or 0
        how = (
            f", and in {retries} passed on the same commit"
            if retries
            else ", each time between passes"
        )
        evidence.append(f"failed {count} of the last {row['past_runs']} on {branch}{how}")
    if pulls := row["past_pulls"]:
        evidence.append(f"failed, then passed, in {counted(len(pulls), 'other pull request')}")
    return joined(
        [
            f"known flaky with this error: {'; '.join(evidence)}",
            Link("last time", row["past_url"] or ""),
        ],
        " ",
    )


def totals_blocks(tests: TestComparison, *, full: bool) -> list[Block]:
    totals = ", ".join(f"{count:,} {status}" for status, count in tests.totals.items())
    routine = {words: rows for c, words in _ROUTINE.items() if (rows := tests.having(c)).height}
    changed = ", ".join(f"{rows.height:,} {words}" for words, rows in routine.items())
    blocks: list[Block] = [Paragraph([Strong("Tests"), " ", *joined([totals or "none", changed])])]
    blocks += _switched_off(tests)
    for words, rows in routine.items() if full else ():
        rows = rows.filter(~pl.col("switched_off").fill_null(False))
        columns = {"Test": cells.test_name, "Platform": cells.platform}
        if words == _ROUTINE["newly_skipped"]:
            columns["Reason"] = cells.error
        title = f"{counted(rows.height, 'test')} {words}"
        blocks += [Details(title, [cells.rows_table(columns, rows)])] if rows.height else []
    return blocks


def _switched_off(tests: TestComparison) -> list[Block]:
    """The tests that no longer check anything, and the expected failures that could again."""

    def now(row: cells.Row) -> Text:
        if row["change"] == "removed":
            return "removed"
        how = "skipped" if row["status"] == "skipped" else "expected to fail"
        return joined([how, Code(cells.error_line(row["message"], row["text"]), 160)], ": ")

    blocks: list[Block] = []
    named: cells.Columns = {"Test": cells.test_name, "Platform": cells.platform}
    if (rows := tests.rows.filter("switched_off")).height:
        blocks += [Paragraph(Strong("Switched off")), cells.rows_table({**named, "Now": now}, rows)]
    if (rows := tests.because("expected_to_fail")).height:
        title = Strong("Expected to fail on the base, and passing now")
        advice = ". Remove the marker if it is still there, so that a failure counts again."
        blocks += [Paragraph([title, advice]), cells.rows_table(named, rows)]
    return blocks
