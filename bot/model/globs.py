"""Globs that capture, such as `test-results-{platform}-{shard}-{shards}`."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import re2

_CAPTURES = {
    "platform": r"[^/]+?",
    "group": r"[^/]+?",
    "shard": r"\d{1,5}",
    "shards": r"\d{1,5}",
    "job": r"\d{1,18}",
}
_TOKEN = re.compile(r"\{[^{}]*\}|\*+|.", re.DOTALL)


def check_glob(glob: str) -> str:
    captures = [token[1:-1] for token in _TOKEN.findall(glob) if len(token) > 1 and "{" in token]
    for capture in captures:
        if capture not in _CAPTURES:
            known = ", ".join(f"{{{name}}}" for name in _CAPTURES)
            raise ValueError(f"{{{capture}}} is not a capture; there are {known}")
        if captures.count(capture) > 1:
            raise ValueError(f"{{{capture}}} is captured twice")
    return glob


def glob_regex(glob: str) -> str:
    """Brackets are literal, since names such as `github-actions[bot]` hold them."""
    parts = []
    for token in _TOKEN.findall(glob):
        if token[1:-1] in _CAPTURES:
            parts.append(f"(?P<{token[1:-1]}>{_CAPTURES[token[1:-1]]})")
        elif token.startswith("*"):
            parts.append(".*")
        else:
            parts.append("." if token == "?" else re.sub(r"[.+^$()\[\]{}|\\]", r"\\\g<0>", token))
    return f"^(?s:{''.join(parts)})$"


@lru_cache(maxsize=1024)
def _compiled(glob: str) -> Any:
    return re2.compile(glob_regex(glob))


def captures(globs: Iterable[str], text: str) -> dict[str, str] | None:
    """What the first matching glob captures, or None if none matches."""
    for glob in globs:
        if (found := _captured(glob, text)) is not None:
            return dict(found)
    return None


@lru_cache(maxsize=4096)
def _captured(glob: str, text: str) -> dict[str, str] | None:
    """Every look at a commit meets the same names many times."""
    found = _compiled(glob).match(text.encode(errors="replace").decode())
    return dict(found.groupdict()) if found else None


def matches(globs: Iterable[str], text: str) -> bool:
    return captures(globs, text) is not None


def file_captures(globs: Sequence[str], path: str) -> dict[str, str] | None:
    """A glob may start at any folder of the path, and the shortest match wins."""
    parts = path.split("/")
    tails = ("/".join(parts[start:]) for start in reversed(range(len(parts))))
    return next((found for tail in tails if (found := captures(globs, tail)) is not None), None)
