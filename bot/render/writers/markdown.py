"""Blocks as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import quote

from bot.model.masking import mask
from bot.model.notices import and_more
from bot.render.document import (
    LISTING_WIDTH,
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
    unformatted,
)
from bot.render.writers.plain import one_line, printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
# GitHub finds mentions, references and links after unescaping, so these need a break instead.
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|GH-(?=\d)|:(?=//)|www(?=\.)", re.IGNORECASE)
_CODE = re.compile(r"(?<!\\)(`+)(.+?)\1", re.DOTALL)
_JOINER = "\u2060"


def markdown(blocks: Sequence[Block], rows: int | None = None, url: str = "") -> str:
    """Writes the blocks. A table shows at most `rows` rows, and `url` is where the rest are."""
    return "\n\n".join(text for block in blocks if (text := _block(block, rows, url)))


def fitted(blocks: Sequence[Block], rows: int, max_bytes: int, url: str = "") -> str:
    """Gives the fullest text that fits."""
    texts = _ever_shorter(blocks, rows, url)
    return next(text for text in texts if len(text.encode()) <= max_bytes)


def remasked(written: str) -> str:
    """Gives stored Markdown without the secrets that an earlier release left in its code spans."""
    return _CODE.sub(lambda code: code[1] + mask(code[2]) + code[1], written)


def _ever_shorter(blocks: Sequence[Block], rows: int, url: str) -> Iterator[str]:
    """Yields ever shorter texts. Rows go first, then folded parts, and last the lists of gaps."""
    while rows:
        yield markdown(blocks, rows, url)
        rows //= 2
    blocks = [Paragraph(b.summary) if isinstance(b, Details) else b for b in blocks]
    items = max((len(b.items) for b in blocks if isinstance(b, Bullets)), default=1)
    while items:
        yield markdown([_first_items(block, items) for block in blocks], 0, url)
        items = items * 3 // 4
    yield markdown([*blocks[:1], Paragraph("The rest of the report is too long to show here.")])


def _first_items(block: Block, count: int) -> Block:
    if not isinstance(block, Bullets) or len(block.items) <= count:
        return block
    rest = f"{and_more(len(block.items) - count).lstrip()}, for which there is no room here"
    return replace(block, items=[*block.items[:count], rest])


def _block(block: Block, rows: int | None, url: str) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_text(text)}"
        case Paragraph(text):
            return _text(text)
        case Bullets(items):
            return "\n".join(f"- {_text(item)}" for item in items)
        case Table():
            return _table(block, rows, url)
        case Listing(lines):
            body = _unmarked("\n".join(one_line(line, LISTING_WIDTH) for line in lines))
            fence = _fence(body, 3)
            return f"{fence}text\n{body}\n{fence}"
        case Details(summary, blocks):
            title = "".join(map(_html_span, spans(summary)))
            inside = markdown(blocks, rows, url)
            return f"<details><summary>{title}</summary>\n\n{inside}\n\n</details>"


def _table(table: Table, rows: int | None, url: str) -> str:
    table, hidden = table.first_rows(rows)
    lines = [
        _row(table.columns),
        "|" + "|".join("--:" if c in table.numeric else "---" for c in table.columns) + "|",
        *map(_row, table.rows),
    ]
    parts = ["\n".join(lines)] if table.rows else []
    rest = f"…{and_more(hidden)}."
    return "\n\n".join([*parts, _text(Link(rest, url)) or rest] if hidden else parts)


def _row(cells: Sequence[Text]) -> str:
    return "| " + " | ".join(_text(cell, in_table=True) for cell in cells) + " |"


def _text(text: Text, in_table: bool = False) -> str:
    return "".join(_span(span, in_table) for span in spans(text))


def _span(span: Span, in_table: bool) -> str:
    match span:
        case Code(text, width):
            return _code(one_line(text, width), in_table)
        case Strong(text):
            return f"**{_words(text)}**"
        case Link(text, url):
            return f"[{_words(text)}]({quote(printable(url), safe=':/?#&=%@+,')})" if url else ""
        case _:
            return _words(span)


def _code(line: str, in_table: bool) -> str:
    if not line.strip():
        return ""
    line = _unmarked(line)
    if in_table:
        line = line.replace("\\|", f"\\{_JOINER}|").replace("|", "\\|")
    fence = _fence(line, 1)
    padding = " " if "`" in line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def _fence(text: str, shortest: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest + 1)


def _unmarked(text: str) -> str:
    """Breaks up an HTML comment in foreign text, since our own comments are found by one."""
    return text.replace("<!--", f"<!{_JOINER}--")


def _inert(text: str) -> str:
    return _REFERENCE.sub(rf"\g<0>{_JOINER}", one_line(text))


def _words(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _unmarked(_inert(text)))


def _html_span(span: Span) -> str:
    """Writes a span for <summary>, inside which Markdown is not read."""
    if isinstance(span, Code):
        return f"<code>{html.escape(one_line(span.text, span.width))}</code>"
    if isinstance(span, Strong):
        return f"<b>{html.escape(_inert(span.text))}</b>"
    return html.escape(_inert(unformatted(span)), quote=False)
