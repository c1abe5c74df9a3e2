"""Each failed job's log is read once."""

from dataclasses import dataclass
from datetime import timedelta

from pydantic import TypeAdapter
from sqlalchemy import select

from bot.model.ci import Job, Run
from bot.model.diagnosis import Diagnosis, JobReading, PytorchLog
from bot.store.database import Database, where
from bot.store.tables import diagnoses

_DIAGNOSIS = TypeAdapter(Diagnosis)
_LOG: TypeAdapter[PytorchLog | None] = TypeAdapter(PytorchLog | None)
_RECENT = timedelta(days=14)


@dataclass(frozen=True)
class Diagnoses:
    db: Database
    repo_id: int

    def get(self, job: Job, rules: str | None = None) -> JobReading | None:
        """Without `rules`, whichever rules it was read by."""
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
    ) -> list[tuple[int, str]]:
        """The run and name of this workflow's jobs, in the branch's recent trusted runs."""
        same = where(
            diagnoses,
            repo_id=self.repo_id,
            fingerprint=fingerprint,
            branch=branch,
            workflow=before.workflow,
        )
        when = diagnoses.c.created_at
        query = select(diagnoses.c.run_id, diagnoses.c.job).where(
            *same, when < before.created_at, when > before.created_at - _RECENT
        )
        return [(row.run_id, row.job) for row in self.db.rows(query)]
