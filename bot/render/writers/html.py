"""Blocks as HTML."""

from collections.abc import Sequence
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


def html(blocks: Sequence[Block], rows: int | None = None) -> str:
    """`rows` is the most that any one table shows."""
    return "\n".join(_block(block, rows) for block in blocks)


def inline_html(text: Text) -> str:
    return "".join(map(_span, spans(text)))


def web_address(url: str | None) -> str:
    """Empty for anything that a browser would run instead of fetch."""
    return url if url and url.lower().startswith(("https://", "http://")) else ""


def _block(block: Block, rows: int | None) -> str:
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
            return _table(block, rows)
        case Listing(lines):
            body = "\n".join(one_line(line, _LINE_WIDTH) for line in lines)
            return f"<pre>{escape(body)}</pre>"
        case Details(summary, blocks):
            title = f"<summary>{inline_html(summary)}</summary>"
            return f"<details>{title}\n{html(blocks, rows)}</details>"


def _table(table: Table, rows: int | None) -> str:
    # On a narrow screen, each cell shows its own label.
    kinds = [
        f' data-label="{_words(column)}"' + ' class="number"' * (column in table.numeric)
        for column in table.columns
    ]

    def row(tag: str, cells: Sequence[Text]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{inline_html(c)}</{tag}>' for kind, c in pairs)}</tr>"

    shown = table.rows[:rows]
    hidden = (table.total or len(table.rows)) - len(shown)
    body = "\n".join(row("td", cells) for cells in shown)
    whole = f"<table><thead>{row('th', table.columns)}</thead><tbody>{body}</tbody></table>"
    scrolling = f'<div class="scroll" tabindex="0">{whole}</div>' if shown else ""
    return scrolling + (f'<p class="muted">… and {hidden:,} more.</p>' if hidden else "")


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
