"""Tables with their secrets masked, whatever columns they have."""

from collections.abc import Iterable, Mapping

import polars as pl

from bot.model.masking import (
    LONG_WORD,
    MANY_CAPITALS,
    MASK,
    NAMES,
    OTHER_SIGNS,
    mask,
    mask_name,
    shortened,
)

# By column, the texts that masking changes, and what they become.
Secrets = Mapping[str, Mapping[str, str]]
# Masking so little takes less time than setting up a search in it.
FEW_ROWS, _FEW_CHARACTERS = 50, 10_000


def masked_rows(rows: pl.DataFrame, secrets: Secrets | None = None) -> pl.DataFrame:
    """`secrets` spares the search, for a caller that has kept what `secrets_in` gave."""
    masked = [
        rows[name].cast(pl.String).replace(found).cast(rows.schema[name])
        for name, found in (secrets_in(rows) if secrets is None else secrets).items()
    ]
    return rows.with_columns(masked) if masked else rows


def secrets_in(rows: pl.DataFrame) -> Secrets:
    secrets = {}
    for column in rows:
        if column.dtype not in (pl.String, pl.Categorical):
            continue
        hide = mask_name if column.name in NAMES else mask
        suspects = _suspects(column)
        if found := {text: shown for text in suspects if (shown := hide(text)) != text}:
            secrets[column.name] = found
    return secrets


def is_shown_as(column: str, shown: str) -> pl.Expr:
    """Whether a name is this one, which may be given as it was masked."""
    names = pl.col(column).cast(pl.String)
    if MASK not in shown:
        return names == shown

    def matches(batch: pl.Series) -> pl.Series:
        alike = batch.filter(batch.str.starts_with(shown.partition(MASK)[0])).alias("name")
        found = secrets_in(alike.to_frame()).get("name", {})
        return batch.is_in([shown, *(name for name in found if found[name] == shown)])

    return names.map_batches(matches, pl.Boolean, is_elementwise=True)


def shortened_column(texts: pl.Expr, width: int) -> pl.Expr:
    """Each text as `shortened` gives it."""

    def cut(batch: pl.Series) -> pl.Series:
        if (long := batch.filter(batch.str.len_bytes() > width)).is_empty():
            return batch
        suspects = _suspects(long)
        return batch.replace({text: shortened(text, width) for text in suspects}).str.head(width)

    return texts.map_batches(cut, pl.String, is_elementwise=True)


def _suspects(column: pl.Series) -> Iterable[str]:
    """The distinct texts that may hold a secret."""
    if len(column) <= FEW_ROWS:
        few = set(column.to_list()) - {None}
        if sum(map(len, few)) <= _FEW_CHARACTERS:
            return few
    texts = column.drop_nulls().unique().cast(pl.String)
    has_signs = texts.str.contains(OTHER_SIGNS)
    capitalised = texts.filter(~has_signs & texts.str.contains(MANY_CAPITALS))
    long_words = capitalised.str.extract_all(LONG_WORD.pattern).list.join(" ")
    may_be_random = long_words.str.contains(MANY_CAPITALS) & long_words.str.contains("[0-9]")
    return [*texts.filter(has_signs), *capitalised.filter(may_be_random)]
