"""The file in which a test is written, as far as its report tells."""

import re
from collections.abc import Collection, Iterable

import polars as pl

# A Python module or a Java class, without the classes inside it, or a Go package.
_MODULE = (
    r"^((?:[a-z_]\w*\.)*(?:test\w*|\w*_test)|(?:[a-z_]\w*\.)+[A-Z]\w*|[\w.@-]+(?:/[\w.@-]+)+)"
    r"(?:[.$][A-Z]\w*)*$"
)
_SUFFIX = re.compile(
    r"\.(?:py|java|kt|scala|go|rs|cs|rb|php|[cm]?[jt]sx?|c|cc|cpp|cu|hip)$|_dist-.*"
)


def source(prefix: str = "") -> pl.Expr:
    """Null where the report does not tell."""
    path = pl.col(f"{prefix}path").cast(pl.String)
    # Node's runner gives every test this class.
    module = pl.col("class").str.extract(_MODULE).replace("test", None)
    return pl.when(pl.col("file") != "").then("file").otherwise(pl.coalesce(path, module))


def within(sources: Iterable[str | None], files: Collection[str]) -> list[str]:
    """The sources that are one of these files. Either may be named from another folder."""
    paths = {_parts(file) for file in files}
    paths |= {_parts(file)[:-1] for file in files if file.endswith("_test.go")}
    tails = {path[start:] for path in paths for start in range(len(path))}

    def is_among(parts: tuple[str, ...]) -> bool:
        return parts in tails or any(parts[start:] in paths for start in range(len(parts)))

    return [each for each in sources if each and is_among(_parts(each))]


def _parts(name: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"[./\\]", _SUFFIX.sub("", name))))
