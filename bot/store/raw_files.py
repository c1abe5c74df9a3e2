"""The artifacts of archived runs, as they were uploaded. Only a purge deletes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from bot.model.ci import Artifact
from bot.store.blobs import Blobs
from bot.store.database import Database
from bot.store.tables import raw_files


@dataclass(frozen=True)
class RawFiles:
    db: Database
    blobs: Blobs
    repo_id: int

    def of_run(self, run_id: int) -> dict[str, str]:
        """Gives the artifacts' ids by their names."""
        rows = self.db.find(raw_files, repo_id=self.repo_id, run_id=run_id)
        return dict(sorted((row.name, row.artifact_id) for row in rows))

    def keep(self, run_id: int, artifact: Artifact, file: IO[bytes]) -> None:
        """Stores it, in the place of an earlier attempt's."""
        folder = self.blobs.new_folder(self.repo_id, "raw")
        self.blobs.put_stream(f"{folder}/artifact", file)
        key = {"repo_id": self.repo_id, "run_id": run_id, "name": artifact.name}
        self.db.put(raw_files, **key, artifact_id=artifact.id, folder=folder)

    def read(self, run_id: int, name: str) -> Iterator[bytes]:
        """Gives it in pieces, or raises FileNotFoundError."""
        if not (row := self.db.one(raw_files, repo_id=self.repo_id, run_id=run_id, name=name)):
            raise FileNotFoundError
        return self.blobs.stream(f"{row.folder}/artifact")
