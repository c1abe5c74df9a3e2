"""What a report says, apart from how it is written.

Sections build these blocks, and the Markdown, terminal and HTML writers each escape them in one
place. Anything from an artifact, a log or a user goes in `Code` or `Listing`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from bot.model.findings import REASONS, Kind
from bot.model.notices import and_more

# As many of a table's rows as a comment shows. A writer that wants more asks the table for them.
COMMENT_ROWS = 12
# A longer line of a listing is clipped.
LISTING_WIDTH = 300


@dataclass(frozen=True)
class Code:
    """Foreign text, shown literally on one line and clipped to `width` characters."""

    text: str
    width: int = 200
    # The key of the test that it names, which a page links to its history.
    test: Sequence[str] = field(default=(), compare=False)


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Link:
    """Left out altogether when `url` is empty."""

    text: str
    url: str


Span = str | Code | Strong | Link
# Spans are written one after the other, with nothing between them.
Text = Span | Sequence[Span]


@dataclass(frozen=True)
class Heading:
    text: Text
    level: int = 3


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Bullets:
    """Never loses an item to a row limit, so this is where gaps go."""

    items: Sequence[Text]


@dataclass(frozen=True)
class Table:
    """Rows come most important first: a writer drops the last ones and says how many.

    `total` is the true count where `rows` is only its start. `numeric` columns align right.
    `longer` then makes the same table with up to so many rows.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[Text]]
    total: int | None = None
    numeric: Sequence[str] = ()
    longer: Callable[[int], Table] | None = field(default=None, compare=False)

    def first_rows(self, most: int | None) -> tuple[Table, int]:
        """Gives the table with up to `most` rows, or with None all, and how many it leaves out."""
        total = self.total or len(self.rows)
        wanted = total if most is None else min(most, total)
        table = self.longer(wanted) if self.longer and wanted > len(self.rows) else self
        rows = table.rows[:most]
        return replace(table, rows=rows), total - len(rows)


@dataclass(frozen=True)
class Listing:
    """Foreign lines, such as a log excerpt."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Details:
    """Folded until the reader opens it."""

    summary: Text
    blocks: Sequence[Block]


Block = Heading | Paragraph | Bullets | Table | Listing | Details
Item = TypeVar("Item")


def spans(text: Text) -> Sequence[Span]:
    return [text] if isinstance(text, str | Code | Strong | Link) else text


def unformatted(text: Text) -> str:
    """Gives the words alone, neither clipped nor escaped."""
    return "".join(span if isinstance(span, str) else span.text for span in spans(text))


def joined(parts: Sequence[Text], separator: str = " · ") -> list[Span]:
    """Gives the parts that have something to show, with a separator between them."""
    result: list[Span] = []
    for part in parts:
        if shown := [span for span in spans(part) if _shows(span)]:
            result += [separator, *shown] if result and separator else shown
    return result


def some_of(parts: Sequence[Text], most: int, noun: str = "") -> list[Span]:
    """Gives the first few of the parts, and how many more there are."""
    return joined([joined(parts[:most], ", "), and_more(len(parts) - most, noun)], "")


def _shows(span: Span) -> bool:
    if isinstance(span, Link):
        return bool(span.url)
    return bool(span if isinstance(span, str) else span.text)


def table_of(columns: Mapping[str, Callable[[Item], Text]], items: Sequence[Item]) -> Table:
    """Gives a table with a row for each item, without the columns that would be empty."""
    cells = {title: [cell(item) for item in items] for title, cell in columns.items()}
    kept = {title: column for title, column in cells.items() if any(joined([c]) for c in column)}
    return Table(list(kept), list(zip(*kept.values(), strict=True)))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def title_of(reason: str, kind: Kind) -> Paragraph:
    """Gives the title and the advice that stand above the failures with this reason."""
    row = REASONS[reason]
    return Paragraph([Strong(row.title.format(kind=kind)), row.advice.replace("{kind}", kind)])
