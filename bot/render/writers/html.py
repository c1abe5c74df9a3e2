"""Blocks as HTML."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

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
    spans,
)
from bot.render.writers.plain import one_line

_LINE_WIDTH = 2000


@dataclass
class Unfolding:
    """For a page that can show more of a table. It numbers them from 1, as they are written."""

    # From a table's number and the rows that it shows, the address that has more.
    address: Callable[[int, int], str]
    # By number, the tables that are to be longer.
    rows: Mapping[int, int]
    tables: int = 0


def html(
    blocks: Sequence[Block], rows: int | None = None, unfolding: Unfolding | None = None
) -> str:
    """`rows` is the most that any one table shows."""
    return "\n".join(_block(block, rows, unfolding) for block in blocks)


def inline_html(text: Text) -> str:
    return "".join(map(_span, spans(text)))


def web_address(url: str | None) -> str:
    """Empty for anything that a browser would run instead of fetch."""
    return url if url and url.lower().startswith(("https://", "http://")) else ""


def _block(block: Block, rows: int | None, unfolding: Unfolding | None) -> str:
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
            return _table(block, rows, unfolding)
        case Listing(lines):
            body = "\n".join(one_line(line, _LINE_WIDTH) for line in lines)
            return f"<pre>{escape(body)}</pre>"
        case Details(summary, blocks):
            title = f"<summary>{inline_html(summary)}</summary>"
            first = unfolding.tables if unfolding else 0
            inside = html(blocks, rows, unfolding)
            is_open = unfolding and any(first < n <= unfolding.tables for n in unfolding.rows)
            return f"<details{' open' if is_open else ''}>{title}\n{inside}</details>"


def _table(table: Table, rows: int | None, unfolding: Unfolding | None) -> str:
    anchor = ""
    if unfolding:
        unfolding.tables += 1
        rows, anchor = unfolding.rows.get(unfolding.tables, rows), f' id="table-{unfolding.tables}"'
    table, hidden = table.first_rows(rows)
    # On a narrow screen, each cell shows its own label.
    kinds = [
        f' data-label="{_words(column)}"' + ' class="number"' * (column in table.numeric)
        for column in table.columns
    ]

    def row(tag: str, cells: Sequence[Text]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{inline_html(c)}</{tag}>' for kind, c in pairs)}</tr>"

    body = "\n".join(row("td", cells) for cells in table.rows)
    whole = f"<table><thead>{row('th', table.columns)}</thead><tbody>{body}</tbody></table>"
    scrolling = f'<div class="scroll" tabindex="0"{anchor}>{whole}</div>' if table.rows else ""
    rest = f"… and {hidden:,} more."
    if unfolding:
        rest = (
            f'<a href="{escape(unfolding.address(unfolding.tables, len(table.rows)))}">{rest}</a>'
        )
    return scrolling + (f'<p class="muted">{rest}</p>' if hidden else "")


def _span(span: Span) -> str:
    match span:
        case Code(text, _):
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
