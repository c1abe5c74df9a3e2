"""A test function with all its parameters, and the tests that a quarantine covers."""

import re
from collections.abc import Sequence

import polars as pl

from bot.model.findings import Quarantine

# As in `test_a[4]`, `Add(1, 2)`, unittest's `test_a (n=4)` and GoogleTest's `Small/0`.
_PARAMETERS = r"(?s)^(.+?)(?: ?\[.*\]|\b\(.*\)(?:\[\d+\])?| \(\w+=.*\)|/\d+(?:\s+#.*)?)$"
# Elsewhere a slash may be part of a path.
_SLASH_BEGINS_A_CASE = ["go", "gtest"]
_SEPARATOR = r"(?:\.py)?(?:::|[./\\#])"


def function_name() -> pl.Expr:
    """Gives a test's name without its parameters or its subtest."""
    name = pl.col("name")
    has_cases = pl.col("framework").cast(pl.String).is_in(_SLASH_BEGINS_A_CASE)
    before_slash = pl.when(has_cases).then(name.str.extract(r"^([^/]+)/"))
    return pl.coalesce(before_slash, name.str.extract(_PARAMETERS), name)


def function_class() -> pl.Expr:
    """Gives a test's class without the number of a typed test. CTest repeats the name there."""
    own = pl.col("class").str.replace(r"/\d+$", "")
    return pl.when(pl.col("class") == pl.col("name")).then(pl.lit("")).otherwise(own)


def covered(tests: pl.DataFrame, quarantines: Sequence[Quarantine]) -> list[pl.DataFrame]:
    """Gives for each quarantine the tests that it covers."""
    names = [each.name for each in quarantines if each.covers != "glob"]
    near = tests.filter(pl.col("name").str.contains_any(names)) if names else tests
    return [
        (tests if each.covers == "glob" else near).filter(_covers(each)) for each in quarantines
    ]


def may_be_covered(quarantines: Sequence[Quarantine]) -> pl.Expr:
    """Tells whether a test of the history has a name that one of the quarantines may cover."""
    names = [each.name for each in quarantines if each.covers != "glob"]
    globs = [_matches_glob(each.name) for each in quarantines if each.covers == "glob"]
    return pl.any_horizontal(pl.col("name").str.contains_any(names) if names else False, *globs)


def _covers(quarantine: Quarantine) -> pl.Expr:
    name, file = pl.col("name"), pl.col("file") == quarantine.file
    match quarantine.covers:
        case "test":
            named = file & (pl.col("class") == quarantine.class_name) & (name == quarantine.name)
        case "function":
            # History does not keep what ran a test, so this cannot go through `function_name`.
            rest = name.str.strip_prefix(quarantine.name).str.contains(r"^(?:$| ?\[|[(/]| \(\w+=)")
            named = file & (function_class() == quarantine.class_name)
            named &= name.str.starts_with(quarantine.name) & rest
        case "glob":
            named = _matches_glob(quarantine.name)
    return named & on_platforms(quarantine.platform) if quarantine.platform else named


def on_platforms(glob: str) -> pl.Expr:
    return pl.col("platform").str.contains(f"^{_pattern(glob)}$")


def _matches_glob(glob: str) -> pl.Expr:
    """Tells whether a test, or its function, has this name.

    Only a glob such as `TestConv::*` looks at the file and the class, so that `test_conv*` does
    not cover all of test_conv.py.
    """
    parts = re.split(_SEPARATOR, glob)
    pattern = _SEPARATOR.join(map(_pattern, parts)) + r"(?: ?\[.*|\(.*|/.*)?$"
    if len(parts) == 1:
        return pl.col("name").str.contains(f"(?s)^{pattern}")
    paths = [pl.col("file"), pl.col("path").cast(pl.String)]
    spellings = [pl.concat_str(path, "class", "name", separator="::") for path in paths]
    found = (each.str.contains(f"(?s)(?:^|{_SEPARATOR}){pattern}") for each in spellings)
    return pl.any_horizontal(found).fill_null(False)


def _pattern(glob: str) -> str:
    """Brackets are literal, since they hold a test's parameters."""
    wildcards = {"*": ".*", "?": "."}
    return "".join(wildcards.get(each) or pl.escape_regex(each) for each in glob)
