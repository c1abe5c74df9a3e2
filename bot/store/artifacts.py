"""Each artifact is parsed once, and the parsed copy outlives GitHub's."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.model.ci import Artifact
from bot.model.results import Contents
from bot.store.blobs import DAMAGED, Blobs, NewerFormatError
from bot.store.database import Database
from bot.store.tables import artifacts

log = logging.getLogger(__name__)

# Retention goes by the day, so a use need not be written more often.
_USE_PRECISION = timedelta(hours=12)


@dataclass(frozen=True)
class ParsedArtifacts:
    db: Database
    blobs: Blobs
    repo_id: int

    def get(self, artifact: Artifact, reading: str, now: datetime) -> Contents | None:
        key = {"repo_id": self.repo_id, "artifact_id": artifact.id, "reading": reading}
        if not (row := self.db.one(artifacts, **key)):
            return None
        if row.used_at < now - _USE_PRECISION:
            self.db.change(artifacts, {"used_at": now}, **key)
        try:
            return self.blobs.load(row.folder, Contents)
        except DAMAGED:
            return None
        except NewerFormatError as error:
            log.warning("%s", error)
            return None

    def keys_of(self, artifact: Artifact) -> list[str]:
        """Of every copy, the last used first."""
        rows = self.db.find(artifacts, repo_id=self.repo_id, artifact_id=artifact.id)
        return [row.reading for row in sorted(rows, key=lambda row: row.used_at, reverse=True)]

    def put(
        self, run_id: int, artifact: Artifact, reading: str, contents: Contents, now: datetime
    ) -> None:
        folder = self.blobs.new_folder(self.repo_id, "artifacts")
        self.blobs.save(folder, contents)
        self.db.put(
            artifacts,
            repo_id=self.repo_id,
            artifact_id=artifact.id,
            reading=reading,
            run_id=run_id,
            name=artifact.name,
            created_at=artifact.created_at,
            in_bucket=artifact.in_bucket,
            folder=folder,
            used_at=now,
        )

    def of_run(self, run_id: int) -> list[Artifact]:
        rows = {
            r.artifact_id: r for r in self.db.find(artifacts, repo_id=self.repo_id, run_id=run_id)
        }
        return [
            Artifact(r.artifact_id, r.name, 0, r.created_at, in_bucket=r.in_bucket, unlisted=True)
            for r in rows.values()
        ]
