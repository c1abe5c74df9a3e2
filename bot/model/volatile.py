"""What changes from one run to the next, in a test's name, an error, a log or a skip message.

Each pattern picks the parts that it needs, and the first part that matches wins. Fingerprints and
the keys of acceptances are stored, so `IN_A_LOG` and `IN_A_NAME` must go on matching what they do.
"""

import re
from collections.abc import Callable, Collection
from typing import Any

import polars as pl
import re2

from bot.model.caching import cached_property

_DATE = r"\d{4}-\d\d-\d\d(?:[T ][\d:.,]+Z?)?|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:[A-Z][a-z]{2} +\d\d?|\d\d? [A-Z][a-z]{2})"
_AMOUNT = r"\b\d+(?:\.\d+)? ?"
_HOST_AND_PORT = r"\b\d+(?:\.\d+){3}(?::\d+)?|(?<=localhost):\d+"
_IDENTITY_HASH = r"@[0-9a-f]{4,16}\b"
_NUMBERED = "line|pid|process|port|rank|attempt|worker|thread|seed|gpu|device"
# A path has a root or a suffix, which tells it from a value such as text/html.
_PATH = (
    r"(?<![\w.~@+/\\-])(?:(?:[A-Za-z]:|~|\.\.?)?(?:[/\\]+[\w.@+-]+)+"
    r"|[\w.@+-]+(?:[/\\]+[\w.@+-]+)+\.[A-Za-z]\w{0,7}\b(?![/\\]))(?::\d+|\(\d+(?:,\d+)?\))*"
)

_LOOKAROUND = re.compile(r"\(\?<?[=!][^()]*\)")
_INSIDE_A_WORD = r"(?<=[A-Za-z])[A-Za-z]"
# A word, or just a space, that another word follows. Only the parts named here begin so.
_PLAIN_WORD = rf"(?=[A-Za-z]*+ [A-Za-z])(?!tmp|at index|(?i:seeded)|started|{_WEEKDAY})"


def _any_of(*parts: str) -> str:
    return "|".join(parts)


class InLines:
    """A pattern of many parts, which is tried only where one of them may match."""

    def __init__(self, *parts: str) -> None:
        self._parts = _any_of(*parts)

    def sub(self, by: str | Callable[[re.Match[str]], str], line: str) -> str:
        # RE2 knows only ASCII's digits and words.
        if line.isascii() and not self._sieve.Match(line.encode()):
            return line
        return self._pattern.sub(by, line)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?!{_INSIDE_A_WORD}|{_PLAIN_WORD})(?:{self._parts})")

    @cached_property
    def _sieve(self) -> Any:
        """Gives the parts for RE2, which is fifty times as fast but cannot look around."""
        sieve = re2.Set.SearchSet()
        sieve.Add(_LOOKAROUND.sub("", self._parts))
        sieve.Compile()
        return sieve


# For polars, which cannot look behind.
IN_A_NAME = _any_of(
    r"[0-9a-fA-F]{8}(?:[-_][0-9a-fA-F]{4}){3}[-_][0-9a-fA-F]{12}|[0-9a-f]{32}",
    rf"0x[0-9a-fA-F]{{7,}}|{_IDENTITY_HASH}|\$\$Lambda\$\d+(?:/\d+)?",
    r"<[0-9A-F]{2}(?:[- ](?:[0-9A-F]{2}|\.\.\.))+>",
    r"(?i:(?:port|seed|pid)\W{0,3}_?(?:0x[0-9a-f]+|\d+))|(?:localhost|\d\.\d{1,3}|\]):\d{4,5}",
    r"\b0000[0-9A-F]{12}\b|20\d{6}[T_-]\d{6}|\d\d?/\d\d?/\d{4} \d\d?:\d\d:\d\d(?:\s[AP]M)?",
    _WEEKDAY,
    r"/var/folders/[^/\s]+/[^/\s]+/T/[^\s/\]),]+|popen-gw\d+",
    r"\d{4}-\d\d-\d\d(?:[T _][\d:.,+-]+Z?)?|\d\d:\d\d:\d\d(?:\.\d+)?|1\d{9,18}(?:\.\d+)?",
    r"(?i:[/\\](?:tmp|temp|var/folders)[/\\][^\s/\\\]),]+)|pytest-\d+|\btmp[a-z0-9_]{8}",
)
# It leaves plain numbers alone, since `same_error` weighs them.
IN_AN_ERROR = InLines(
    _PATH,
    r"\b[\w-]+\.(?:[ch](?:pp|c|u)?|cs|tsx?)\(\d+(?:,\d+)?\)| \+0x[0-9a-f]+\b",
    r"\b[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}",
    r"\b[IWEF]\d{4} [\d:.]+ +\d+|\b\d{4}/\d\d/\d\d|\b\d\d?/\d\d?/\d{4}",
    rf"\b{_WEEKDAY}\b",
    r"\b(?:\d+[hm]){1,2}\d+(?:\.\d+)?s\b",
    r"(?:(?<=[\] ])|::1):\d{4,5}\b|(?:\d+(?:\.\d+){3}|localhost|::1)', \d+",
    r"\(node:\d+\)|\(\d+\)(?= panicked)|(?:\bid='|\bstarted (?:daemon )?)\d{9,}",
    r"\b[\w-]+\.[A-Za-z]{1,5}(?::\d+)+|\btmp[a-z0-9_]{6,}",
    r"\b0x[0-9a-fA-F]{6,}\b|\b[0-9a-f]{8}-[0-9a-f.-]{4,}",
    _IDENTITY_HASH,
    r"(?<![A-Za-z0-9.])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}(?![A-Za-z0-9-])",
    _DATE,
    r"\b1\d{9}(?:\d{3})*(?:\.\d+)?\b",
    rf"{_AMOUNT}(?:[mnµu]?s|secs?|(?:milli|micro|nano)?seconds?|millis|min|minutes?|[kKMGT]i?B)\b",
    _HOST_AND_PORT,
    r"\bgw\d+|\bcuda:\d+|==\d+==",
    rf"""(?i:\b(?:{_NUMBERED}|goroutine|seeded to)[ =:#'"-]*\d+)""",
    r"\bat index (?:\([\d, ]*\)|\d+)|\(\d+(?:\.\d+)?%\)",
)
IN_A_LOG = InLines(
    r"""(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm|[\\/]_?[Tt]emp)[\\/][^\s'":,)]*""",
    r"(?<![\w.])/(?:[\w.@+-]+/){1,8}?(?:_work|work|workspace)/|/__w/",
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-fA-F]+\b",
    r"(?<![A-Za-z0-9])(?=[a-f]*\d)[0-9a-f]{7,}(?![A-Za-z0-9])",
    _DATE,
    rf"{_AMOUNT}(?:[mnµu]?s|secs?|seconds?|m|min|minutes?|h|[kKMGT]i?B|bytes)\b",
    _HOST_AND_PORT,
    r"(?<![\w.])\d+\.\d+(?:e[-+]?\d+)?(?![\w.])|\b\d+e[-+]?\d+|\b\d+ ?(?:/|of) ?\d+\b",
    r"\[ *\d+%\]|\[gw\d+\]|==\d+==|^#?\d+[).]? (?=\D)",
    r"(?<=[A-Za-z]):\d+(?::\d+)?\b|(?<=[A-Za-z])(?::\[\d+,\d+\]|\(\d+(?:,\d+)?\)(?=:))",
    rf"(?i:\b(?:{_NUMBERED}|shard)[ =:#-]*\d+)",
    r"\bat index \([\d, ]*\)",
)
# Each with what stands for it, to be replaced in turn.
IN_A_SKIP_MESSAGE = {
    r"https?://\S+": "<link>",
    r"^\S+:\d+: ": "",
    r"(?:/[\w.-]+){2,}": "<path>",
    r"(?-u:\b0x[0-9a-f]+|\b[0-9a-f]{12,}\b)": "N",
    r"\d+(?:\.\d+)*": "N",
    r"\s+": " ",
}
_IN_A_FILE_NAME = re.compile(
    r"[-_. ]?(?<![0-9])(?:20[0-9]{2}([-_.]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12][0-9]|3[01])"
    r"(?:[-_T ]?[0-2][0-9](?:[-_:.]?[0-5][0-9]){1,2}Z?)?|1[7-9][0-9]{8}(?:[0-9]{3})?|[0-9a-f]{40})"
    r"(?![0-9])"
)


def undated(name: str) -> str:
    """Gives a file's name without the date, time or commit that is new in every run."""
    bare = _IN_A_FILE_NAME.sub("", name)
    return name if bare == name else bare.lstrip("-_ ") or "results"


def stable(column: str) -> pl.Expr:
    """Gives a column of names, each with "#" for its volatile parts."""
    return _maybe_volatile(column).str.replace_all(IN_A_NAME, "#").fill_null(pl.col(column))


def is_volatile(column: str) -> pl.Expr:
    return _maybe_volatile(column).str.contains(IN_A_NAME).fill_null(False)


def _maybe_volatile(column: str) -> pl.Expr:
    # With a word boundary, polars searches any text that is not ASCII forty times as slowly.
    return pl.when(pl.col(column).str.contains(IN_A_NAME.replace(r"\b", ""))).then(column)


def is_named(names: Collection[str]) -> pl.Expr:
    """Tells whether a test has one of these names, in this run's spelling or another's."""
    given = pl.DataFrame({"name": list(names)}, {"name": pl.String})
    changing = given.filter(is_volatile("name")).select(stable("name"))
    exact = pl.col("name").is_in(given["name"].implode())
    return exact | stable("name").is_in(changing["name"].implode()) if changing.height else exact
