"""Tests against their baseline, and those in quarantine."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from bot.model.breakages import Breakage
from bot.model.findings import REASONS, Quarantine
from bot.model.masking import mask_name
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
from bot.render.sections.test_cells import command_blocks

_ROUTINE: dict[TestChange, str] = {
    "fixed": "fixed",
    "newly_skipped": "newly skipped",
    "added": "added",
    "removed": "removed",
}
_ON_REFERENCE = {"passed": "passes on", "failed": "also fails on", "error": "also fails on"}


def failure_blocks(tests: TestComparison, reference: str | None) -> list[Block]:
    """Gives the failures that the author has to look at."""

    def platform(row: cells.Row) -> Text:
        there = _ON_REFERENCE.get(row["reference_status"])
        if not there or reference in (None, row["platform"]):
            return cells.platform(row)
        return [Code(row["platform"], 40), f" ({there} ", Code(reference or "", 40), ")"]

    named = cells.NAMED | {"Platform": platform}
    columns = named | {"Error": cells.error}
    new, differing = tests.having("new_failures"), tests.because("fails_differently")
    unexcused = tests.having("unexcused").with_columns(pl.col("reason").fill_null("no_baseline"))
    blocks = cells.section("New failures", columns, new)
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
    blocks += cells.section(title_of("no_error", "test"), columns, tests.because("no_error"))
    blocks += command_blocks(pl.concat([new, unexcused, differing]))
    if tests.lost_files:
        title = Strong("No test of these files runs any more")
        files = Table(["File"], [[Code(file)] for file in tests.lost_files])
        blocks += [Paragraph([title, ", though the change leaves them alone"]), files]
    return blocks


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
    blocks += _switched_off(tests)
    for words, rows in routine.items() if full else ():
        rows = rows.filter(~pl.col("switched_off").fill_null(False))
        columns = cells.NAMED | ({"Reason": cells.error} if words == "newly skipped" else {})
        title = f"{counted(rows.height, 'test')} {words}"
        blocks += [Details(title, [cells.rows_table(columns, rows)])] if rows.height else []
    return blocks


def _switched_off(tests: TestComparison) -> list[Block]:
    """Lists the tests that no longer check anything, and the expected failures that could again."""

    def now(row: cells.Row) -> Text:
        if row["change"] == "removed":
            return "removed"
        how = "skipped" if row["status"] == "skipped" else "expected to fail"
        return joined([how, cells.message(row)], ": ")

    title = Strong("Expected to fail on the base, and passing now")
    advice = ". Remove the marker if it is still there, so that a failure counts again."
    return [
        *cells.section(
            "Switched off", cells.NAMED | {"Now": now}, tests.rows.filter("switched_off")
        ),
        *cells.section(Paragraph([title, advice]), cells.NAMED, tests.because("expected_to_fail")),
    ]


def spelled(file: str, class_name: str, name: str) -> str:
    """Spells a test as `/parity quarantine` takes it."""
    test = "::".join(dict.fromkeys(map(mask_name, filter(None, (file, class_name, name)))))
    quote = "'" if '"' in test else '"'
    return f"{quote}{test}{quote}" if len(test.split()) > 1 else test


def quarantine_commands(tests: TestComparison) -> list[str]:
    flakes = tests.rows.filter(
        pl.col("past_runs").is_not_null(), pl.col("reason").ne_missing("quarantined")
    )
    names = dict.fromkeys(spelled(*test) for test in flakes.select("file", "class", "name").rows())
    return [f"/parity quarantine {name} <reason>" for name in names]


def quarantine_blocks(tests: TestComparison) -> list[Block]:
    """Lists the quarantined tests. Those that fail are unfolded, with their errors."""
    failures = tests.because("quarantined").rows_by_key(
        ["file", "class", "name"], named=True, include_key=True
    )
    columns = ["Test", "By", "Why", "Until"]
    blocks: list[Block] = []
    if rows := [
        [*_quarantine(each), _failure_in_quarantine(row)]
        for each in tests.quarantines
        for row in failures.get(each.test, ())
    ]:
        blocks += [Paragraph(Strong("Failing in quarantine")), Table([*columns, "Error"], rows)]
    if quiet := [_quarantine(each) for each in tests.quarantines if each.test not in failures]:
        summary = f"{counted(len(quiet), 'quarantined test')} did not fail"
        blocks.append(Details(summary, [Table(columns, quiet)]))
    return blocks


def _quarantine(quarantine: Quarantine) -> list[Text]:
    test, until = Code(spelled(*quarantine.test), 140), f"{quarantine.until:%Y-%m-%d}"
    return [test, Code(quarantine.who), Code(quarantine.reason), until]


def _failure_in_quarantine(row: cells.Row) -> Text:
    on_base = "fails on the base too:" if row["change"] == "still_failing" else ""
    return joined([cells.platform(row), on_base, cells.error(row)], " ")
