"""All the files of a parity report, and the summary among them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from urllib.parse import quote

import polars as pl

from bot.model.benchmarks import Series
from bot.model.masking import mask_name
from bot.model.parity import Parity, PlatformParity, Tally
from bot.model.report import Report, SuiteReport
from bot.model.tests import KEY
from bot.render.document import Block, Code, Heading, Link, Paragraph, Table, joined
from bot.render.exports.data import platform_changes_json
from bot.render.exports.parity_csv import (
    flaky_tests_csv,
    log_failures_csv,
    running_time_csv,
    status_csv,
    text_csv,
)
from bot.render.headline import headline, mark
from bot.render.report import gap_blocks, report_blocks
from bot.render.sections import test_cells as cells
from bot.render.sections.parity import failures_of, percent, reason_blocks, slow_file_blocks
from bot.render.writers.markdown import fitted
from bot.triage.failures import shown_error

# A GitHub step summary holds 1 MiB.
_SUMMARY_BYTES = 950_000
_SUMMARY_ROWS = 5_000

Section = tuple[str, list[list[str]]]
Writer = Callable[[], Iterable[bytes]]


def parity_files(report: Report, suite: SuiteReport) -> dict[str, Writer]:
    """Gives a writer for each file's name. Nothing is rendered until its writer is called."""
    parity = suite.parity
    if parity is None:
        return _benchmark_files(report, suite) if suite.measured else {}
    files: dict[str, Writer] = {}
    for side in parity.platforms:
        label = _file_label(side.platform)
        files[f"all_tests_status_{label}.csv"] = partial(status_csv, side, parity.reference)
        files[f"running_time_{label}.csv"] = _whole(running_time_csv, side, parity.reference)
    for platform in dict.fromkeys(log.label.platform for log in suite.logs):
        logs = [log for log in suite.logs if log.label.platform == platform]
        files[f"log_failures_{_file_label(platform)}.csv"] = _whole(log_failures_csv, logs)
        files[f"flaky_tests_{_file_label(platform)}.csv"] = _whole(flaky_tests_csv, logs)
    files["summary.md"] = _whole(_summary_markdown, report, suite, parity)
    files["summary.csv"] = _whole(_summary_csv, suite, parity)
    return files


def _benchmark_files(report: Report, suite: SuiteReport) -> dict[str, Writer]:
    def text() -> bytes:
        blocks = report_blocks(report, full=True, is_kept_up=False)
        return fitted(blocks, _SUMMARY_ROWS, _SUMMARY_BYTES).encode() + b"\n"

    def table() -> bytes:
        columns = [*Series._fields, "unit", "base", "head", "change", "outcome"]
        changes = platform_changes_json(suite)
        rows = [["" if c[key] is None else str(c[key]) for key in columns] for c in changes]
        return text_csv(columns, rows)

    return {"summary.md": _whole(text), "summary.csv": _whole(table)}


def _whole(render: Callable[..., bytes], *arguments: object) -> Writer:
    return lambda: [render(*arguments)]


def _file_label(platform: str) -> str:
    return quote(mask_name(platform), safe="+")


def _summary_markdown(report: Report, suite: SuiteReport, parity: Parity) -> bytes:
    subject, platforms = report.subject, [mask_name(side.platform) for side in parity.platforms]
    pull = f"pull request {subject.pull_request}" if subject.pull_request else ""
    blocks: list[Block] = [
        Heading("Parity report", 1),
        Paragraph(joined([f"{mark(report)} {headline(report)}", Code(subject.sha), pull])),
        *gap_blocks(suite.gaps),
    ]
    for title, rows in _sections(parity):
        blocks += [Heading(title), Table(["Metric", *platforms], rows, numeric=platforms)]
    failures = failures_of(parity)
    blocks += [Heading(f"FAILED TESTS ({failures.height})"), _tests_table(failures, parity)]
    flaky = pl.concat(
        side.every_row.filter("flaky").with_columns(platform=pl.lit(side.platform), also_failing=[])
        for side in parity.platforms
    ).sort(*KEY, "platform")
    if flaky.height:
        blocks += [Heading(f"FLAKY TESTS ({flaky.height})"), _tests_table(flaky, parity)]
    for side in parity.platforms:
        blocks += [*reason_blocks(side), *slow_file_blocks(side)]
    return fitted(blocks, _SUMMARY_ROWS, _SUMMARY_BYTES).encode() + b"\n"


def _summary_csv(suite: SuiteReport, parity: Parity) -> bytes:
    platforms = [mask_name(side.platform) for side in parity.platforms]
    blank = [""] * len(platforms)
    rows = [["Metric", *platforms]]
    rows += [[f"INCOMPLETE: {gap.file or ''} {gap.message}", *blank] for gap in suite.gaps]
    for title, section in _sections(parity):
        rows += [[title, *blank], *section]
    return text_csv([str(i) for i in range(len(rows[0]))], rows, header=False)


def _sections(parity: Parity) -> Iterator[Section]:
    for group in sorted({group for side in parity.platforms for group in side.tallies}):
        columns = [
            dict(_group_figures(side.tallies[group], parity)) if group in side.tallies else {}
            for side in parity.platforms
        ]
        yield f"TEST {_capitals(group)}".strip(), _side_by_side(columns)
    yield "OVERALL", _side_by_side([dict(_overall_figures(s, parity)) for s in parity.platforms])


def _side_by_side(columns: Sequence[dict[str, object]]) -> list[list[str]]:
    metrics = max(columns, key=len)
    return [[metric, *(str(column.get(metric, "n/a")) for column in columns)] for metric in metrics]


def _names(parity: Parity) -> tuple[str, str]:
    own = parity.platforms[0].platform if len(parity.platforms) == 1 else "platform"
    return _capitals(own), _capitals(parity.reference)


def _capitals(name: str) -> str:
    """Gives a name in capitals, masked first, since a token in capitals would not be known."""
    return mask_name(name).upper()


def _group_figures(tally: Tally, parity: Parity) -> Iterator[tuple[str, object]]:
    own, other = _names(parity)
    if parity.alone:
        statuses = ("passed", "skipped", "failed", "error", "xfailed")
        yield from ((status.upper(), tally.count([status])) for status in statuses)
        yield own, tally.total
        return
    yield f"SKIPPED (on {own}, PASSED on {other})", tally.count(["skipped"], ["passed"])
    yield f"SKIPPED (on {own})", tally.count(["skipped"])
    yield f"SKIPPED (on {other})", tally.count(reference=["skipped"])
    yield f"MISSED (on {own}, PASSED on {other})", tally.count(["missed"], ["passed"])
    yield f"{own} ONLY", tally.count(["passed"]) - tally.count(["passed"], ["passed", "unknown"])
    yield other, tally.reference_total
    yield own, tally.total
    yield "SKIPPED + MISSED", tally.disagree
    yield f"{other} - (SKIPPED + MISSED)", tally.reference_total - tally.disagree
    yield "DISAGREE%", percent(tally)
    yield f"FAILED + ERROR (on {own})", tally.failures
    yield "UNKNOWN (data missing)", tally.unknown


def _overall_figures(side: PlatformParity, parity: Parity) -> Iterator[tuple[str, object]]:
    tally, (own, other) = side.overall, _names(parity)
    if not parity.alone:
        yield "DISAGREE%", percent(tally)
        yield "AGREE%", percent(tally, agree=True)
    for status in ("passed", "skipped", "failed", "xfailed", "error"):
        yield f"{status.upper()} ({own})", tally.count([status])
        if not parity.alone:
            yield f"{status.upper()} ({other})", tally.count(reference=[status])
    yield f"TOTAL ({own})", tally.total
    yield f"RUNNING TIME, s ({own})", f"{side.every_row['seconds'].sum():.2f}"
    if not parity.alone:
        yield f"TOTAL ({other})", tally.reference_total
        yield f"RUNNING TIME, s ({other})", f"{side.every_row['reference_seconds'].sum():.2f}"


def _tests_table(rows: pl.DataFrame, parity: Parity) -> Table:
    def job(row: cells.Row, prefix: str, name: str) -> Link | str:
        shard, url = row[f"{prefix}shard"] or "", row[f"{prefix}job_url"]
        return Link(f"{name} {shard}".strip(), url) if url else shard and f"{name} {shard}"

    columns: cells.Columns = {
        "Arch": cells.platform,
        "Config": lambda row: Code(row["group"]),
        "Test File": lambda row: Code(row["file"]),
        "Test Class": lambda row: Code(row["class"]),
        "Test Name": lambda row: Code(row["name"], 400),
        "Run Time": lambda row: "" if row["seconds"] is None else f"{row['seconds']:.1f} s",
        "Status": lambda row: row["status"].upper(),
        f"Status on {parity.reference}": lambda row: (row["reference_status"] or "").upper(),
        "Also Failing In": lambda row: joined([Code(name) for name in row["also_failing"]], ", "),
        "Jobs": lambda row: joined(
            [job(row, "", row["platform"]), job(row, "reference_", parity.reference)], ", "
        ),
        "Source": lambda row: "log (not in XML)" if row["kind"] == "log" else "",
        "Message": lambda row: Code(shown_error(row["message"], row["text"]), 300),
    }
    return cells.rows_table(columns, rows, _SUMMARY_ROWS)
