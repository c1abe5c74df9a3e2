"""Tests against their baseline."""

from bot.model.report import TestChange, TestComparison
from bot.render.document import Block, Code, Details, Paragraph, Strong, Text, counted, joined
from bot.render.sections import test_cells as cells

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
    if (rows := tests.having("unexcused")).height:
        title: Text = [Strong("Failing tests"), " with no baseline to say whether they are new"]
        blocks += [Paragraph(title), cells.rows_table(columns, rows)]
    return blocks


def unrelated_phrases(tests: list[TestComparison], branch: str) -> list[str]:
    standing = sum(t.count("still_failing") for t in tests)
    flaky = sum(t.count("flaky") + t.count("known_flaky") for t in tests)
    phrases = {f"{standing:,} also failing on {branch}": standing, f"{flaky:,} flaky": flaky}
    return [phrase for phrase, count in phrases.items() if count]


def unrelated_blocks(tests: TestComparison, branch: str) -> list[Block]:
    def why(row: cells.Row) -> Text:
        if row["change"] == "known_flaky":
            counts = f"{row['past_failures']} of the last {row['past_runs']}"
            return f"known flaky: failed {counts} on {branch}"
        return "failed, then passed" if row["change"] == "flaky" else f"also fails on {branch}"

    changes: tuple[TestChange, ...] = ("known_flaky", "still_failing", "flaky")
    columns: cells.Columns = {
        "Test": cells.test_name,
        "Platform": cells.platform,
        "Why": why,
        "Error": cells.error,
    }
    return [cells.rows_table(columns, rows) for c in changes if (rows := tests.having(c)).height]


def totals_blocks(tests: TestComparison, *, full: bool) -> list[Block]:
    totals = ", ".join(f"{count:,} {status}" for status, count in tests.totals.items())
    routine = {words: rows for c, words in _ROUTINE.items() if (rows := tests.having(c)).height}
    changed = ", ".join(f"{rows.height:,} {words}" for words, rows in routine.items())
    blocks: list[Block] = [Paragraph([Strong("Tests"), " ", *joined([totals or "none", changed])])]
    for words, rows in routine.items() if full else ():
        columns = {"Test": cells.test_name, "Platform": cells.platform}
        if words == _ROUTINE["newly_skipped"]:
            columns["Reason"] = cells.error
        title = f"{counted(rows.height, 'test')} {words}"
        blocks.append(Details(title, [cells.rows_table(columns, rows)]))
    return blocks
