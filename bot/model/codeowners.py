"""Who owns a file, by the rules of GitHub's CODEOWNERS."""

import re
from collections.abc import Iterator
from contextlib import suppress

import re2
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from bot.model.text import decode

# GitHub takes the first of these that exists.
CODEOWNERS_PATHS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
# It ignores a larger one.
_MOST_BYTES = 3 * 1024 * 1024
_PATTERN_BYTES = 256 * 1024 * 1024
_WORD = re.compile(r"(?:\\.|\S)+")
_OWNER = re.compile(r"@[\w-]+(?:/[\w.-]+)?|[^@\s]+@[^@\s]+")
_WORKSPACE = re.compile(r"(?:/__w|/.*?/_?work|[A-Z]:/a)/([^/]+)/\1/")


class CodeOwners:
    def __init__(self, data: bytes = b"") -> None:
        text = decode(data) if len(data) <= _MOST_BYTES else ""
        options = re2.Options()
        options.max_mem = _PATTERN_BYTES
        # All the patterns are tried in one pass.
        self._patterns = re2.Set.SearchSet(options)
        self._owners = {self._patterns.Add(regex): owners for regex, owners in _rules(text)}
        self._patterns.Compile()

    def of(self, path: str) -> tuple[str, ...]:
        """The last rule that matches wins, even one that names nobody."""
        matches = self._patterns.Match(path)
        return self._owners[max(matches)] if matches else ()


def source_path(file: str, path: str | None, class_name: str) -> str:
    """Where in the repository a test is written, from its columns. Empty if nothing tells."""
    path = (path or "").replace("\\", "/").removeprefix("./")
    if workspace := _WORKSPACE.match(path):
        return path[workspace.end() :]
    if file:
        # PyTorch's reports count from its test folder, and add the backend to a module's name.
        module = file.partition("_dist-")[0].replace(".", "/")
        return "test/" + (path or f"{module}.py").removeprefix("test/")
    modules = [part for part in class_name.split(".") if part.isidentifier() and part.islower()]
    return path or (f"{'/'.join(modules)}.py" if modules else "")


def _rules(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """A line with a mistake is passed over."""
    for line in text.splitlines():
        pattern, *owners = _WORD.findall(re.sub(r"(?:^|\s)#.*", "", line)) or [""]
        # Unlike in .gitignore, there is no negation, no range and no escaped #.
        unsupported = re.search(r"^!|^\\#|(?<!\\)\[", pattern)
        if not unsupported and all(map(_OWNER.fullmatch, owners)) and (regex := _regex(pattern)):
            yield regex, tuple(owners)


def _regex(pattern: str) -> str | None:
    with suppress(ValueError):
        regex: str | None = GitIgnoreSpecPattern.pattern_to_regex(pattern)[0]
        # `docs/*` is the files in that folder, and not those further down.
        if regex and pattern.endswith("/*"):
            return regex.replace("(?:(?P<ps_d>/)|$)", "$")
        return regex
    return None
