"""Parsed artifacts in a plain folder, for a CI job, which has a cache and no database."""

import shutil
from pathlib import Path

from bot.model.ci import Artifact
from bot.model.limits import MIB
from bot.model.results import Contents
from bot.model.stored import digest
from bot.store.blobs import DAMAGED, Blobs, NewerFormatError

# Every job restores all of it, and it shares the repository's quota with the project's own caches.
_KEPT_BYTES = 200 * MIB
_KEPT_COPIES = 2000


class CopyFolder:
    def __init__(self, parent: Path, trusted: bool) -> None:
        """Unless they are `trusted`, the copies that are there already are thrown away."""
        self._path = parent.resolve() / "parsed-artifacts"
        if not trusted and self._path.exists():
            shutil.rmtree(self._path)
        self._path.mkdir(parents=True, exist_ok=True)
        self._path.chmod(0o700)
        self._blobs = Blobs(self._path.as_uri())

    def get(self, artifact: Artifact, reading: str) -> Contents | None:
        name = _name(artifact, reading)
        try:
            contents = self._blobs.load(name, Contents)
        except (*DAMAGED, NewerFormatError):
            return None
        (self._path / name).touch()
        return contents

    def put(self, artifact: Artifact, reading: str, contents: Contents) -> None:
        self._blobs.save(_name(artifact, reading), contents)

    def trim(self) -> None:
        """The least lately used go."""
        copies = sorted(self._path.iterdir(), key=lambda copy: copy.stat().st_mtime, reverse=True)
        total = 0
        for number, copy in enumerate(copies):
            total += sum(file.stat().st_size for file in copy.iterdir())
            if total > _KEPT_BYTES or number >= _KEPT_COPIES:
                shutil.rmtree(copy)


def _name(artifact: Artifact, reading: str) -> str:
    return digest([artifact.id, artifact.digest, artifact.created_at.isoformat(), reading], 32)
