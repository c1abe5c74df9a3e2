"""Failing tests that have only changed their place."""

from collections import defaultdict

import polars as pl

from bot.compare.join import paired
from bot.compare.tests.stops import stands_for_a_file
from bot.model.tests import ABSENT, failing
from bot.model.volatile import stable
from bot.triage.errors import error_lines, same_error


def with_moves_paired(rows: pl.DataFrame) -> pl.DataFrame:
    """A failure vanished, and one of the same name and error appeared. These get `moved`."""
    # A bare port or seed cannot be told from a parameter, but here the error vouches for it.
    name = stable("name").str.replace_all(r"\d{4,}", "#")
    numbered = rows.with_row_index()
    gone = numbered.filter(pl.col("status") == "missed", failing("base_status"))
    new = numbered.filter(pl.col("base_status").is_in(ABSENT), failing())
    # A package that used to load is broken anew, even if another that did not load is mended.
    place = ["platform", "group", "class"]
    unloaded = new.filter(stands_for_a_file())
    loaded = rows.filter(
        pl.col("base_status") == "passed", pl.col("class").is_in(unloaded["class"].implode())
    )
    new = new.join(unloaded.join(loaded, place, "semi"), "index", "anti", maintain_order="left")
    vanished = defaultdict(list)
    for index, *test, message, text in gone.select(
        "index", "platform", name, "base_message", "base_text"
    ).rows():
        vanished[*test].append((index, error_lines(message, text)))
    pairs = []
    for index, *test, message, text in new.select(
        "index", "platform", name, "message", "text"
    ).rows():
        candidates = vanished.get(tuple(test), [])
        lines = error_lines(message, text) if candidates else ""
        if old := next((each for each in candidates if same_error(lines, each[1])), None):
            candidates.remove(old)
            pairs.append((index, old[0]))
    table = pl.DataFrame(pairs, {"left": pl.UInt32, "right": pl.UInt32}, orient="row")
    rows = numbered.with_columns(moved=pl.col("index").is_in(table["left"].implode())).drop("index")
    return paired(rows, table, "base_")
