"""Each artifact and each failed job's log is read once, and our copy outlives GitHub's."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import TypeAdapter
from sqlalchemy import select

from bot.model.ci import Artifact, Job, Run
from bot.model.diagnosis import Diagnosis, JobReading, PytorchLog
from bot.model.results import Contents
from bot.store.blobs import DAMAGED, Blobs, NewerFormatError
from bot.store.database import Database, where
from bot.store.tables import artifacts, diagnoses

log = logging.getLogger(__name__)

# Retention goes by the day, so a use need not be written more often.
_USE_PRECISION = timedelta(hours=12)
_DIAGNOSIS = TypeAdapter(Diagnosis)
_LOG: TypeAdapter[PytorchLog | None] = TypeAdapter(PytorchLog | None)
_RECENT = timedelta(days=14)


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
        """Gives the key of every copy, the last used first."""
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


@dataclass(frozen=True)
class Diagnoses:
    db: Database
    repo_id: int

    def get(self, job: Job, rules: str | None = None) -> JobReading | None:
        """Gives the job's reading by these rules, or without `rules` by any."""
        row = self.db.one(diagnoses, repo_id=self.repo_id, job_id=job.id)
        if row is None or rules not in (None, row.rules):
            return None
        return JobReading(
            _DIAGNOSIS.validate_python(row.diagnosis), _LOG.validate_python(row.pytorch_log)
        )

    def put(self, run: Run, job: Job, rules: str, reading: JobReading, trusted: bool) -> None:
        diagnosis = reading.diagnosis
        self.db.put(
            diagnoses,
            repo_id=self.repo_id,
            job_id=job.id,
            rules=rules,
            run_id=run.id,
            workflow=run.workflow,
            job=job.name,
            runner=job.runner,
            runner_label=job.runner_label,
            url=job.url,
            branch=run.branch if trusted else None,
            created_at=run.created_at,
            cause=diagnosis.cause,
            category=diagnosis.category,
            fingerprint=diagnosis.fingerprint,
            diagnosis=_DIAGNOSIS.dump_python(diagnosis, mode="json"),
            pytorch_log=_LOG.dump_python(reading.pytorch_log, mode="json"),
        )

    def jobs_that_failed_so(
        self, fingerprint: str, branch: str, before: Run
    ) -> list[tuple[int, str, Diagnosis]]:
        """Gives the run, name and diagnosis of such jobs in the branch's recent trusted runs."""
        same = where(
            diagnoses,
            repo_id=self.repo_id,
            fingerprint=fingerprint,
            branch=branch,
            workflow=before.workflow,
        )
        when = diagnoses.c.created_at
        query = select(diagnoses.c.run_id, diagnoses.c.job, diagnoses.c.diagnosis).where(
            *same, when < before.created_at, when > before.created_at - _RECENT
        )
        return [
            (row.run_id, row.job, _DIAGNOSIS.validate_python(row.diagnosis))
            for row in self.db.rows(query)
        ]
