"""What a repository's checkout says: its workflows, its default branch and where it came from."""

import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bot.config.workflows import WORKFLOWS, Workflow, load_workflow
from bot.model.limits import Limits
from bot.model.notices import UserError

_REMOTE = re.compile(
    r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+(?=/))?[:/]"
    r"(?P<repo>[\w-]+/[\w.-]+?)(?:\.git)?/?",
    re.ASCII,
)
# In a fork's clone, the first is the project.
_REMOTES = ("upstream", "origin")


@dataclass(frozen=True)
class Checkout:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Checkout":
        start = folder.resolve()
        for each in (start, *start.parents):
            if (each / ".git").exists() or (each / WORKFLOWS).is_dir():
                return cls(each)
        raise UserError(f"{start} is not in a repository's checkout: it has no .git or .github")

    def workflows(self, limits: Limits) -> dict[str, Workflow]:
        files = sorted(
            p.name for end in ("yml", "yaml") for p in self.root.glob(f"{WORKFLOWS}*.{end}")
        )
        return {file: each for file in files if (each := load_workflow(self.read, file, limits))}

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        try:
            return file.read_bytes() if file.is_file() else None
        except OSError as error:
            raise UserError(f"{file} cannot be read: {error.strerror}") from None

    def remote(self) -> tuple[str, str] | None:
        """Gives the host, and the repository's OWNER/NAME there."""
        urls = (self._git("remote", "get-url", name) for name in _REMOTES)
        found = next(filter(None, map(_REMOTE.fullmatch, urls)), None)
        return (found["host"].lower(), found["repo"]) if found else None

    def default_branch(self) -> str:
        for name in _REMOTES:
            if head := self._git("symbolic-ref", "--short", f"refs/remotes/{name}/HEAD"):
                return head.removeprefix(f"{name}/")
        refs = self._git("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes")
        names = {re.sub(f"^({'|'.join(_REMOTES)})/", "", ref) for ref in refs.split()}
        usual = next((name for name in ("main", "master") if name in names), None)
        return usual or self._git("branch", "--show-current") or "main"

    def _git(self, *arguments: str) -> str:
        """Gives what git prints, or nothing if it fails or is not installed."""
        with suppress(OSError, subprocess.SubprocessError):
            command = ["git", "-C", str(self.root), *arguments]
            done = subprocess.run(command, capture_output=True, check=True, timeout=10)
            return done.stdout.decode(errors="replace").strip()
        return ""
