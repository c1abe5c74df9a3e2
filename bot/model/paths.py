"""What a change's files come to: by a workflow's filter patterns, and by their kind."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

_TOKEN = re.compile(r"\*\*/|\*\*|\[[\w-]+\]|\\.|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
_DOCUMENTATION = re.compile(
    r"^docs?/|\.(?:md|markdown|mdx|rst|adoc)$"
    r"|(?:^|/)(?:README|CHANGELOG|CHANGES|NEWS|LICEN[CS]E|COPYING|NOTICE|AUTHORS)(?:\.txt)?$"
)
_TEST_DATA = re.compile(r"(?:^|/)(?:tests?|testdata|fixtures)/(?!README)")
_WORKFLOW_OR_ACTION = re.compile(r"^\.github/(?:workflows|actions)/|(?:^|/)action\.ya?ml$")


def is_selected(patterns: Sequence[str], name: str) -> bool:
    """Whether a workflow's `paths` or `branches` take this name. The last match decides."""
    matching = (p for p in reversed(patterns) if _compiled(p.removeprefix("!")).fullmatch(name))
    return not next(matching, "!").startswith("!")


def is_documentation(files: Sequence[str]) -> bool:
    return bool(files) and all(_DOCUMENTATION.search(f) and not _TEST_DATA.search(f) for f in files)


def has_workflow_or_action(files: Sequence[str]) -> bool:
    return any(map(_WORKFLOW_OR_ACTION.search, files))


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    parts: list[str] = []
    for token in _TOKEN.findall(pattern):
        if token in "?+" and parts:
            parts[-1] = f"(?:{parts[-1]}){token}"
        elif token.startswith("[") and len(token) > 1:
            ranges = re.findall(r"\w-\w|.", token[1:-1])
            parts.append(f"[{''.join(r if r[0] <= r[-1] else r[0] for r in ranges)}]")
        else:
            parts.append(_WILDCARDS.get(token) or re2.escape(token[-1]))
    return re2.compile(f"(?s){''.join(parts)}")


# The reports of lit, Meson, CTest, Jest and Vitest give an expected failure as a plain pass.
_XFAIL = re.compile(
    r"\bXFAIL:|\b(should|expected)_fail *: *true|\bWILL_FAIL\b|\b(it|test)[.\w]*\.(failing|fails)\b"
)


def added_xfails(file: str, patch: str) -> int:
    """Counts the markers of that kind that a file's patch adds, less those that it removes."""
    signs = [line[0] for line in patch.splitlines() if _XFAIL.search(line, 0, 1000)]
    return 0 if is_documentation([file]) else max(signs.count("+") - signs.count("-"), 0)
