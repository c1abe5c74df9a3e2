"""The builds of other CIs, and what their jobs have sent."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import IO, Any, Literal, TypeVar

from sqlalchemy import Row, Text, cast, select

from bot.model.builds import Build, Upload
from bot.store.blobs import Blobs
from bot.store.database import Database, where
from bot.store.tables import builds, runs, tokens, uploads

Part = Literal["results", "log"]
_Record = TypeVar("_Record", Build, Upload)


@dataclass(frozen=True)
class Builds:
    db: Database
    blobs: Blobs
    repo_id: int

    def listed(self, most: int | None = None, **equal: object) -> list[Build]:
        """Gives attempts, newest first. A filter that is None is not applied."""
        given = {name: value for name, value in equal.items() if value is not None}
        query = builds.select().where(*where(builds, repo_id=self.repo_id, **given))
        newest = builds.c.created_at.desc(), builds.c.attempt.desc()
        return [_record(Build, row) for row in self.db.rows(query.order_by(*newest).limit(most))]

    def workflow_ids(self) -> list[int]:
        query = select(builds.c.workflow_id).filter_by(repo_id=self.repo_id).distinct()
        return sorted(row.workflow_id for row in self.db.rows(query))

    def live_tokens(self) -> set[str]:
        return {row.id for row in self.db.find(tokens, repo_id=self.repo_id)}

    def begin(self, build: Build) -> None:
        """Adds it, unless another of its jobs just has."""
        self.db.add(builds, repo_id=self.repo_id, workflow_id=build.workflow_id, **asdict(build))

    def end(self, build: Build, conclusion: str, now: datetime) -> None:
        values = {"conclusion": conclusion, "updated_at": now}
        self.db.change(builds, values, **self._key(build), conclusion=None)

    def release(self, build: Build) -> None:
        self.db.change(builds, {"held": False}, **self._key(build))

    def uploads(self, build: Build) -> list[Upload]:
        """Gives those of this attempt and the earlier ones, oldest first."""
        rows = self.db.find(uploads, repo_id=self.repo_id, build_id=build.id)
        found = (_record(Upload, row) for row in rows if row.attempt <= build.attempt)
        return sorted(found, key=lambda upload: (upload.created_at, upload.id))

    def upload(self, upload_id: int) -> Upload | None:
        row = self.db.one(uploads, repo_id=self.repo_id, id=upload_id)
        return _record(Upload, row) if row else None

    def keep_files(self, files: Mapping[Part, IO[bytes]]) -> str:
        """Stores them a piece at a time, and gives their folder."""
        folder = self.blobs.new_folder(self.repo_id, "uploads")
        for part, file in files.items():
            self.blobs.put_stream(f"{folder}/{part}", file)
        return folder

    def add(self, build: Build, upload: Upload) -> bool:
        """Adds the upload, or gives False if the build has ended meanwhile."""
        going = builds.update().where(*where(builds, **self._key(build), conclusion=None))
        insert = self.db.insert(uploads).values(repo_id=self.repo_id, **asdict(upload))
        with self.db.transaction() as connection:
            if not connection.execute(going.values(updated_at=upload.created_at)).rowcount:
                return False
            connection.execute(insert.on_conflict_do_nothing())
        return True

    def read(self, upload: Upload, part: Part) -> Iterator[bytes]:
        """Gives a file in pieces, or raises FileNotFoundError."""
        if not upload.folder:
            raise FileNotFoundError
        return self.blobs.stream(f"{upload.folder}/{part}")

    def expire(self, files_before: datetime, before: datetime) -> None:
        """Forgets old builds' files, and later all of those that history no longer has."""
        c, own = builds.c, builds.c.repo_id == self.repo_id

        def since(time: datetime) -> Any:
            return select(c.id).where(own, c.updated_at >= time)

        ours = uploads.c.repo_id == self.repo_id
        old = uploads.c.build_id.not_in(since(files_before)), uploads.c.folder != ""
        self.db.execute(uploads.update().where(ours, *old).values(folder=""))
        remembered = select(runs.c.run).where(runs.c.repo_id == self.repo_id, runs.c.suite != "")
        gone = c.id.not_in(since(before)), cast(c.id, Text).not_in(remembered)
        with self.db.transaction() as connection:
            connection.execute(builds.delete().where(own, *gone))
            orphaned = uploads.c.build_id.not_in(select(c.id).where(own))
            connection.execute(uploads.delete().where(ours, orphaned))

    def _key(self, build: Build) -> dict[str, Any]:
        return {"repo_id": self.repo_id, "id": build.id, "attempt": build.attempt}


def _record(kind: type[_Record], row: Row[Any]) -> _Record:
    return kind(*(getattr(row, field.name) for field in fields(kind)))
