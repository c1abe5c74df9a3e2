"""A report as one file that needs no server and fetches nothing."""

from collections.abc import Iterator, Sequence

import polars as pl

from bot.compare.parity.skip_reasons import skip_message
from bot.model.parity import DISAGREES
from bot.model.report import Report
from bot.model.tests import KEY
from bot.render.document import Block, Code, Details, Text, counted
from bot.render.headline import headline, mark
from bot.render.sections import test_cells as cells
from bot.render.writers.html import html, inline_html
from bot.render.writers.html_style import STYLE

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def report_page(report: Report, blocks: Sequence[Block]) -> str:
    """`blocks` are the report's own, in full, which start with its headline."""
    title = inline_html(headline(report))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{title} · paritybot</title>
<style>{STYLE}</style>
</head>
<body>
<main>
<h1>{mark(report)} {title}</h1>
<div class="card prose">
{html([*blocks[1:], *_disagreements(report)], cells.MOST_ROWS)}
</div>
<p class="muted">Made by paritybot. The files beside this one hold the rows that it leaves out.</p>
</main>
</body>
</html>
"""


def _disagreements(report: Report) -> Iterator[Block]:
    columns: cells.Columns = {
        "Test": cells.test_name,
        "Status": lambda row: row["status"],
        "Reason": lambda row: Code(row["reason"] or ""),
        "Message": lambda row: Code(cells.error_line(row["why"], None)),
    }
    for side in (side for s in report.suites if s.parity for side in s.parity.platforms):
        if (rows := side.amiss.filter(DISAGREES)).height:
            rows = rows.sort(KEY).with_columns(
                why=skip_message(), path=pl.coalesce("path", "reference_path")
            )
            title: Text = [f"{counted(rows.height, 'disagreement')} on ", Code(side.platform)]
            yield Details(title, [cells.rows_table(columns, rows)])
