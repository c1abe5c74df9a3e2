"""Test names that hold something made anew in each run."""

from collections.abc import Collection

import polars as pl

# What a run makes anew, and some frameworks put into a test's name.
MADE_ANEW = "|".join(
    (
        r"[0-9a-fA-F]{8}(?:[-_][0-9a-fA-F]{4}){3}[-_][0-9a-fA-F]{12}|[0-9a-f]{32}",
        r"0x[0-9a-fA-F]{7,}|@[0-9a-f]{4,16}\b|\$\$Lambda\$\d+(?:/\d+)?",
        r"<[0-9A-F]{2}(?:[- ](?:[0-9A-F]{2}|\.\.\.))+>",
        r"(?i:(?:port|seed|pid)\W{0,3}_?(?:0x[0-9a-f]+|\d+))|(?:localhost|\d\.\d{1,3}|\]):\d{4,5}",
        r"\b0000[0-9A-F]{12}\b|20\d{6}[T_-]\d{6}|\d\d?/\d\d?/\d{4} \d\d?:\d\d:\d\d(?:\s[AP]M)?",
        r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:[A-Z][a-z]{2} +\d\d?|\d\d? [A-Z][a-z]{2})",
        r"/var/folders/[^/\s]+/[^/\s]+/T/[^\s/\]),]+|popen-gw\d+",
        r"\d{4}-\d\d-\d\d(?:[T _][\d:.,+-]+Z?)?|\d\d:\d\d:\d\d(?:\.\d+)?|1\d{9,18}(?:\.\d+)?",
        r"(?i:[/\\](?:tmp|temp|var/folders)[/\\][^\s/\\\]),]+)|pytest-\d+|\btmp[a-z0-9_]{8}",
    )
)


def steady(column: str) -> pl.Expr:
    return pl.col(column).str.replace_all(MADE_ANEW, "#")


def is_named(names: Collection[str]) -> pl.Expr:
    """Whether a test has one of these names, in this run's spelling or another's."""
    given = pl.DataFrame({"name": list(names)}, {"name": pl.String})
    changing = given.filter(pl.col("name").str.contains(MADE_ANEW)).select(steady("name"))
    exact = pl.col("name").is_in(given["name"].implode())
    return exact | steady("name").is_in(changing["name"].implode()) if changing.height else exact
