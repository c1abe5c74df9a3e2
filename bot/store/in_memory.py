"""The store of a CI job or a command, which has no database and starts with no knowledge."""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from bot.compare.history import History
from bot.model.ci import Artifact
from bot.model.history import past_rows
from bot.model.limits import MIB
from bot.model.results import Contents
from bot.model.stored import digest
from bot.store.blobs import DAMAGED, Blobs, NewerFormatError
from bot.store.values import Values

# Every job restores all of it, and it shares the repository's quota with the project's own caches.
_KEPT_BYTES = 200 * MIB
_KEPT_COPIES = 2000


def _nothing(*_: object, **__: object) -> None:
    return None


def _none_of_them(*_: object, **__: object) -> list[Any]:
    return []


def _long_ago(*_: object) -> datetime:
    return datetime.fromtimestamp(0, UTC)


class Unknown:
    """Stands for each part of the store that only a server fills. It keeps nothing."""

    hears_events = False
    first_seen = waiting_since = _long_ago
    runs = pulls_once_at = heads_of = keys_of = of_run = runs_for = _none_of_them
    active = accepted = listed = jobs_that_failed_so = _none_of_them
    any_accepted = has_merge_queue = _none_of_them
    get = load_if_whole = dispatch_of = _nothing
    put = claim = saw_pull = saw_runs = forget_run = _nothing


class _NoPast:
    """History starts empty. `Context.past_runs` has it read from the base branch's artifacts."""

    def of(self, suite: str, branch: str) -> History:
        return History.of([])

    def pull_flakes(self, *_: object) -> pl.DataFrame:
        return past_rows()


class CopyFolder:
    """Parsed artifacts in a plain folder, which the Action's cache keeps."""

    keys_of = of_run = _none_of_them

    def __init__(self, parent: Path, trusted: bool) -> None:
        """Unless they are `trusted`, the copies that are there already are thrown away."""
        self._path = parent.resolve() / "parsed-artifacts"
        if not trusted and self._path.exists():
            shutil.rmtree(self._path)
        self._path.mkdir(parents=True, exist_ok=True)
        self._path.chmod(0o700)
        self._blobs = Blobs(self._path.as_uri())

    def get(self, artifact: Artifact, reading: str, now: datetime) -> Contents | None:
        name = _name(artifact, reading)
        try:
            contents = self._blobs.load(name, Contents)
        except (*DAMAGED, NewerFormatError):
            return None
        (self._path / name).touch()
        return contents

    def put(
        self, run_id: int, artifact: Artifact, reading: str, contents: Contents, now: datetime
    ) -> None:
        self._blobs.save(_name(artifact, reading), contents)

    def trim(self) -> None:
        """Deletes the least lately used."""
        copies = sorted(self._path.iterdir(), key=lambda copy: copy.stat().st_mtime, reverse=True)
        total = 0
        for number, copy in enumerate(copies):
            total += sum(file.stat().st_size for file in copy.iterdir())
            if total > _KEPT_BYTES or number >= _KEPT_COPIES:
                shutil.rmtree(copy)


class MemoryStore:
    seen = diagnoses = requests = commands = quarantines = breakages = reports = Unknown()
    history = _NoPast()
    last_good_config = keep_config = _nothing

    def __init__(self, copies: CopyFolder | None = None) -> None:
        stored: dict[str, tuple[str, datetime]] = {}
        self.values = Values(stored.get, lambda key, text, now: stored.update({key: (text, now)}))
        self.artifacts = copies or Unknown()


def _name(artifact: Artifact, reading: str) -> str:
    return digest([artifact.id, artifact.digest, artifact.created_at.isoformat(), reading], 32)
