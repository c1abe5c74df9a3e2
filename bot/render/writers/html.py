"""Blocks as HTML, and a whole report as a page."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

import polars as pl

from bot.compare.parity.skip_reasons import skip_message
from bot.model.notices import and_more
from bot.model.parity import DISAGREES
from bot.model.report import Report
from bot.model.tests import KEY
from bot.render.document import (
    Block,
    Bullets,
    Code,
    Details,
    Heading,
    Link,
    Listing,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
    spans,
)
from bot.render.headline import headline, mark
from bot.render.sections import test_cells as cells
from bot.render.writers.plain import one_line
from bot.triage.failures import shown_error

_LINE_WIDTH = 2000
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# How blocks look, in the dashboard and in report.html alike.
STYLE = """
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --tint: #f1f3f6; --line: #dde1e7;
  --text: #1b2230; --muted: #5a6475; --accent: #2757d6;
  --bad: #b8232f; --warn: #8a5a00; --good: #17703a;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1117; --card: #161b24; --tint: #1f2632; --line: #2d3644;
    --text: #e4e8ef; --muted: #9aa5b5; --accent: #82aaff;
    --bad: #ff8a8f; --warn: #e9b949; --good: #62cf8a;
  }
}
* { box-sizing: border-box; }
body {
  margin: 0; background: var(--page); color: var(--text);
  font: 14px/1.5 Inter, system-ui, -apple-system, "Segoe UI", sans-serif;
}
main { max-width: 1200px; margin: 0 auto; padding: 24px 20px 48px; }
h1 { font-size: 22px; line-height: 1.3; margin: 0 0 16px; letter-spacing: -.01em; }
h2 { font-size: 15px; margin: 0; }
h1, h2, p, li, summary { overflow-wrap: anywhere; }
h1, h2, strong { font-weight: 600; }
a { color: var(--accent); text-underline-offset: 2px; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; border-radius: 3px; }
code, pre { font-family: ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; }
code { font-size: .89em; overflow-wrap: anywhere; white-space: pre-wrap; }
pre {
  margin: 8px 0; padding: 10px 12px; border-radius: 6px; background: var(--tint);
  font-size: 12px; white-space: pre-wrap; overflow-wrap: anywhere;
}
summary { cursor: pointer; }
.muted { color: var(--muted); }
.card { background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 8px 16px; text-align: left; vertical-align: baseline; }
thead th { color: var(--muted); font-size: 12px; font-weight: 600; white-space: nowrap; }
tbody tr { border-top: 1px solid var(--line); }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.prose { padding: 6px 20px 10px; }
.prose h2 { margin: 20px 0 8px; }
.prose code { padding: 1px 5px; border-radius: 4px; background: var(--tint); }
.prose .scroll { margin: 10px 0 16px; border: 1px solid var(--line); border-radius: 8px; }
.prose th, .prose td { padding: 6px 12px; }
.prose td code { display: inline-block; width: max-content; max-width: 60ch; vertical-align: top; }
.prose details { padding: 10px 0; border-top: 1px solid var(--line); }
@media (max-width: 720px) {
  main { padding: 16px 12px 32px; }
  h1 { font-size: 18px; }
  .prose { padding: 2px 12px 6px; }
  .prose table, .prose tbody { display: block; }
  .prose thead, .prose td:empty { display: none; }
  .prose tr { display: flex; flex-wrap: wrap; gap: 2px 12px; padding: 8px 10px; }
  .prose tr:first-child { border: 0; }
  .prose td { min-width: 0; padding: 0; overflow-wrap: anywhere; }
  .prose td::before { content: attr(data-label) " "; color: var(--muted); font-size: 12px; }
  .prose td code { display: inline; vertical-align: baseline; }
}
"""


@dataclass
class Links:
    """For a page on the server, which can show more of a table, and each test's history."""

    # From a table's number and the rows that it shows, the address that has more.
    more: Callable[[int, int], str]
    # From a test's key, the address of its history.
    test: Callable[[Sequence[str]], str]
    # By number, the tables that are to be longer. They count from 1, as they are written.
    rows: Mapping[int, int]
    tables: int = 0


def html(blocks: Sequence[Block], rows: int | None = None, links: Links | None = None) -> str:
    """Writes the blocks. `rows` is the most that any one table shows."""
    return "\n".join(_block(block, rows, links) for block in blocks)


def inline_html(text: Text, links: Links | None = None) -> str:
    return "".join(_span(span, links) for span in spans(text))


def web_address(url: str | None) -> str:
    """Gives the address, or nothing if a browser would run it instead of fetching it."""
    return url if url and url.lower().startswith(("https://", "http://")) else ""


def _block(block: Block, rows: int | None, links: Links | None) -> str:
    match block:
        case Heading(text, level):
            # A comment's headings start at 3, and a page's own title is 1.
            tag = f"h{max(level - 2, 2)}"
            return f"<{tag}>{inline_html(text)}</{tag}>"
        case Paragraph(text):
            return f"<p>{shown}</p>" if (shown := inline_html(text)) else ""
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{inline_html(item)}</li>' for item in items)}</ul>"
        case Table():
            return _table(block, rows, links)
        case Listing(lines):
            body = "\n".join(one_line(line, _LINE_WIDTH) for line in lines)
            return f"<pre>{escape(body)}</pre>"
        case Details(summary, blocks):
            title = f"<summary>{inline_html(summary)}</summary>"
            first = links.tables if links else 0
            inside = html(blocks, rows, links)
            is_open = links and any(first < n <= links.tables for n in links.rows)
            return f"<details{' open' if is_open else ''}>{title}\n{inside}</details>"


def _table(table: Table, rows: int | None, links: Links | None) -> str:
    anchor = ""
    if links:
        links.tables += 1
        rows, anchor = links.rows.get(links.tables, rows), f' id="table-{links.tables}"'
    table, hidden = table.first_rows(rows)
    # On a narrow screen, each cell shows its own label.
    kinds = [
        f' data-label="{_words(column)}"' + (' class="number"' if column in table.numeric else "")
        for column in table.columns
    ]

    def row(tag: str, cells: Sequence[Text]) -> str:
        pairs = zip(kinds, cells, strict=True)
        written = (f"<{tag}{kind}>{inline_html(cell, links)}</{tag}>" for kind, cell in pairs)
        return f"<tr>{''.join(written)}</tr>"

    body = "\n".join(row("td", cells) for cells in table.rows)
    whole = f"<table><thead>{row('th', table.columns)}</thead><tbody>{body}</tbody></table>"
    scrolling = f'<div class="scroll" tabindex="0"{anchor}>{whole}</div>' if table.rows else ""
    rest = f"…{and_more(hidden)}."
    if links:
        address = links.more(links.tables, len(table.rows))
        rest = f'<a href="{escape(address)}">{rest}</a>'
    return scrolling + (f'<p class="muted">{rest}</p>' if hidden else "")


def _span(span: Span, links: Links | None) -> str:
    match span:
        case Code(_, _, test) if test and links:
            return f'<a href="{escape(links.test(test))}">{_span(span, None)}</a>'
        case Code(text):
            # A page can wrap what a comment has to clip.
            line = one_line(text, _LINE_WIDTH)
            return f"<code>{escape(line)}</code>" if line.strip() else ""
        case Strong(text):
            return f"<strong>{_words(text)}</strong>"
        case Link(text, url):
            return f'<a href="{_words(url)}">{_words(text)}</a>' if web_address(url) else ""
        case _:
            return _words(span)


def _words(text: str) -> str:
    return escape(one_line(text))


def report_page(report: Report, blocks: Sequence[Block], rest: str) -> str:
    """Gives a report as one file that needs no server and fetches nothing.

    `blocks` are the report's own, in full, which start with its headline. `rest` says where the
    rows are that it leaves out.
    """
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
<p class="muted">Made by paritybot. The rows that this page leaves out are in {rest}.</p>
</main>
</body>
</html>
"""


def _disagreements(report: Report) -> Iterator[Block]:
    columns: cells.Columns = {
        "Test": cells.test_name,
        "Status": lambda row: row["status"],
        "Reason": lambda row: Code(row["reason"] or ""),
        "Message": lambda row: Code(shown_error(row["why"], None)),
    }
    for side in (side for s in report.suites if s.parity for side in s.parity.platforms):
        if (rows := side.amiss.filter(DISAGREES)).height:
            rows = rows.sort(KEY).with_columns(
                why=skip_message(), path=pl.coalesce("path", "reference_path")
            )
            title: Text = [f"{counted(rows.height, 'disagreement')} on ", Code(side.platform)]
            yield Details(title, [cells.rows_table(columns, rows)])
