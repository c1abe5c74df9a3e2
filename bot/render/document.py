"""What a report says, apart from how it is written.

Sections build these blocks, and the Markdown, terminal and HTML writers each escape them in one
place. Anything from an artifact, a log or a user goes in `Code` or `Listing`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Code:
    """Foreign text, shown literally on one line and clipped to `width` characters."""

    text: str
    width: int = 200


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

    def with_rows(self, most: int | None) -> Table:
        """With at least `most` rows at hand, or with None, all."""
        wanted = (self.total or 0) if most is None else min(most, self.total or 0)
        return self.longer(wanted) if self.longer and wanted > len(self.rows) else self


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


def spans(text: Text) -> Sequence[Span]:
    return [text] if isinstance(text, str | Code | Strong | Link) else text


def joined(parts: Sequence[Text], separator: str = " · ") -> list[Span]:
    """The parts that have something to show, with a separator between them."""
    result: list[Span] = []
    for part in parts:
        if shown := [span for span in spans(part) if _shows(span)]:
            result += [separator, *shown] if result else shown
    return result


def _shows(span: Span) -> bool:
    if isinstance(span, Link):
        return bool(span.url)
    return bool(span if isinstance(span, str) else span.text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
