"""Blocks as plain text for a terminal or a log."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from bot.model.notices import and_more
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
    Table,
    Text,
    spans,
)
from bot.render.writers.plain import one_line

# One long cell should not push every other row's columns off the screen.
_WIDEST_PADDING = 72


def terminal(blocks: Sequence[Block], rows: int | None = None) -> str:
    """Writes the blocks. `rows` is the most that any one table shows."""
    return "\n\n".join(text for block in blocks if (text := "\n".join(_lines(block, rows))))


def _text(text: Text) -> str:
    return "".join(map(_span, spans(text)))


def _lines(block: Block, rows: int | None) -> Iterator[str]:
    match block:
        case Heading(text) | Paragraph(text):
            yield _text(text)
        case Bullets(items):
            yield from (f"  - {_text(item)}" for item in items)
        case Table():
            yield from _table(block, rows)
        case Listing(lines):
            yield from (f"  | {one_line(line)}" for line in lines)
        case Details(summary, blocks):
            yield terminal([Paragraph(summary), *blocks], rows)


def _table(table: Table, rows: int | None) -> Iterator[str]:
    table, hidden = table.first_rows(rows)
    if shown := [[_text(cell) for cell in row] for row in table.rows]:
        grid = [list(map(one_line, table.columns)), *shown]
        widths = [min(max(map(cell_len, c)), _WIDEST_PADDING) for c in zip(*grid, strict=True)]
        for row in grid:
            cells = []
            for column, width, cell in zip(table.columns, widths, row, strict=True):
                padding = " " * (width - cell_len(cell))
                cells.append(padding + cell if column in table.numeric else cell + padding)
            yield ("  " + "  ".join(cells)).rstrip()
    if hidden:
        yield f"  …{and_more(hidden)}."


def _span(span: Span) -> str:
    match span:
        case str():
            return one_line(span)
        case Code(text, width):
            return one_line(text, width)
        case Link(text, url):
            return one_line(f"{text} <{url}>") if url else ""
        case _:
            return one_line(span.text)
