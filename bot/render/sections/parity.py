"""Parity in a comment, a check or a terminal."""

import polars as pl

from bot.compare.parity.skip_reasons import by_category, by_message, issue_link, skip_message
from bot.model.parity import DISAGREES, Parity, PlatformParity, Tally
from bot.model.tests import KEY, failing
from bot.render.document import (
    Block,
    Code,
    Details,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
    joined,
)
from bot.render.sections import test_cells as cells

# A file is much slower when it takes this many times as long, and at least this much longer.
_SLOW_RATIO, _SLOW_SECONDS = 2, 60


def percent(tally: Tally, agree: bool = False) -> str:
    if (value := tally.disagree_percent) is None:
        return "n/a"
    return f"{100 - value if agree else value:.2f}%"


def parity_blocks(parity: Parity, *, full: bool, with_failures: bool = False) -> list[Block]:
    blocks: list[Block] = []
    if not parity.alone:
        title: list[Span] = [Strong("Parity"), " with ", Code(parity.reference, 40), ": "]
        blocks.append(Paragraph([*title, *joined([_figure(side) for side in parity.platforms])]))
        if (stopped := _novel(parity, "stopped_agreeing")).height:
            blocks.append(_disagreements_table(stopped))
        if (added := _novel(parity, "added")).height:
            summary = f"{counted(added.height, 'new test')} that only the reference runs"
            blocks.append(Details(summary, [_disagreements_table(added)]))
    if full:
        blocks.append(_groups_table(parity))
    if with_failures:
        columns = cells.NAMED | {
            "On reference": lambda row: row["reference_status"] or "",
            "Also failing on": lambda row: joined([Code(p, 40) for p in row["also_failing"]], ", "),
            "Error": cells.error,
        }
        blocks += cells.section("Failures and errors", columns, failures_of(parity))
    for side in parity.platforms if full else ():
        blocks += [*reason_blocks(side), *slow_file_blocks(side)]
    return blocks


def failures_of(parity: Parity) -> pl.DataFrame:
    """Gives each platform's failures with `also_failing`, first those that the reference passes."""
    failures = pl.concat(
        side.amiss.filter(failing()).with_columns(platform=pl.lit(side.platform))
        for side in parity.platforms
    )
    everywhere = failures.group_by(KEY).agg(also_failing=pl.col("platform").sort())
    failures = failures.join(everywhere, KEY)
    also = [
        [name for name in names if name != own] + ([parity.reference] if on_reference else [])
        for own, names, on_reference in failures.select(
            "platform", "also_failing", failing("reference_status")
        ).iter_rows()
    ]
    failures = failures.with_columns(pl.Series("also_failing", also, pl.List(pl.String)))
    return failures.sort(pl.col("reference_status") != "passed", *KEY, "platform")


def reason_blocks(side: PlatformParity) -> list[Block]:
    rows = side.amiss.filter(DISAGREES)
    if not rows.height:
        return []
    categories: list[list[Text]] = [
        [Code(reason) if reason else "unclassified", f"{count:,}"]
        for reason, count in by_category(rows).rows()
    ]
    groups = by_message(rows).select("status", "example", "tests", "unclassified").rows()
    messages = [[_message(s, text), *(f"{n:,}" for n in counts)] for s, text, *counts in groups]
    named = 1 - rows["reason"].null_count() / rows.height
    numeric = ["Tests", "Unclassified"]
    blocks: list[Block] = [
        Table(["Category", "Tests"], categories, numeric=numeric),
        Table(["Skip message", *numeric], messages, numeric=numeric),
    ]
    if (disabled := rows.filter(issue_link().is_not_null()).sort(KEY)).height:
        columns: cells.Columns = {
            "Disabled test": cells.test_name,
            "Issue": lambda r: Code(r["issue"]),
        }
        blocks.append(cells.rows_table(columns, disabled.with_columns(issue=issue_link())))
    summary: Text = [
        "Why ",
        Code(side.platform, 40),
        f" disagrees on {counted(rows.height, 'test')} ({named:.0%} classified)",
    ]
    return [Details(summary, blocks)]


def slow_file_blocks(side: PlatformParity) -> list[Block]:
    own, reference = pl.col("seconds"), pl.col("reference_seconds")
    slow = side.files.filter(
        pl.col("shared") > 0,
        pl.col("unknown") == 0,
        reference > 0,
        own >= _SLOW_RATIO * reference,
        own - reference >= _SLOW_SECONDS,
    ).sort(reference - own)
    if not slow.height:
        return []
    rows: list[list[Text]] = [
        [Code(file), Code(group), f"{here:,.0f} s", f"{there:,.0f} s", f"{here / there:.1f}×"]
        for file, group, here, there in slow.select("file", "group", own, reference).rows()
    ]
    numeric = ["Here", "Reference", "Ratio"]
    summary: Text = [
        f"{counted(slow.height, 'test file')} much slower on ",
        Code(side.platform, 40),
    ]
    return [Details(summary, [Table(["Test file", "Group", *numeric], rows, numeric=numeric)])]


def _figure(side: PlatformParity) -> Text:
    tally = side.overall
    remarks = [counted(tally.disagree, "disagreement")]
    if side.has_baseline:
        new = side.amiss.filter(pl.col("novelty").is_not_null())["status"]
        xfails = int((new == "xfailed").sum())
        changes = {
            "new": new.len() - xfails,
            "resolved": side.resolved,
            "newly expected to fail": xfails,
        }
        remarks += [f"{n:,} {word}" for word, n in changes.items() if n] or ["no change"]
    if tally.unknown:
        remarks.append(f"{counted(tally.unknown, 'test')} unknown")
    bound = "at most " if tally.unknown and tally.disagree_percent is not None else ""
    return [Code(side.platform, 40), f" {bound}{percent(tally, agree=True)} ({', '.join(remarks)})"]


def _novel(parity: Parity, novelty: str) -> pl.DataFrame:
    rows = (s.novel(novelty).with_columns(platform=pl.lit(s.platform)) for s in parity.platforms)
    return pl.concat(rows).with_columns(why=skip_message()).sort(*KEY, "platform")


def _disagreements_table(rows: pl.DataFrame) -> Table:
    columns: cells.Columns = {
        "Passes on the reference": cells.test_name,
        "Platform": cells.platform,
        "There it is": lambda row: _message(row["status"], row["why"], "skipped: "),
    }
    return cells.rows_table(columns, rows.with_columns(path=pl.coalesce("path", "reference_path")))


def _message(status: str, message: str, lead: str = "") -> Text:
    if status == "missed":
        return "not run"
    if status == "xfailed":
        return joined(["expected to fail", Code(message or "", 120)], ": ")
    return [lead, Code(message, 120)] if message else "skipped without a message"


def _groups_table(parity: Parity) -> Table:
    def row(platform: str, group: Text, tally: Tally) -> list[Text]:
        counts = [tally.total, tally.count(["passed"]), tally.count(["skipped"]), tally.failures]
        if parity.alone:
            return [Code(platform, 40), group, *(f"{count:,}" for count in counts)]
        counts += [tally.reference_total, tally.disagree]
        return [Code(platform, 40), group, *(f"{count:,}" for count in counts), percent(tally)]

    rows = []
    for side in parity.platforms:
        rows += [
            row(side.platform, Code(g, 40) if g else "all", t) for g, t in side.tallies.items()
        ]
        if len(side.tallies) > 1:
            rows.append(row(side.platform, "overall", side.overall))
    numeric = ["Tests", "Passed", "Skipped", "Failed"]
    numeric += [] if parity.alone else ["On reference", "Disagree", "DISAGREE%"]
    return Table(["Platform", "Group", *numeric], rows, numeric=numeric)
