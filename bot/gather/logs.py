"""A failed job's log, read once."""

from collections.abc import Callable
from datetime import timedelta

from bot.formats.pytorch.log import is_pytorch_log, read_pytorch_log
from bot.gather.cache_keys import diagnosis_key
from bot.gather.context import Context
from bot.gather.trust import is_trusted
from bot.github.errors import UnavailableError
from bot.model.ci import Job, Run
from bot.model.diagnosis import JobReading
from bot.triage import diagnose

# A log that is still not found this long after its run has gone for good.
_RECENT = timedelta(days=1)


class LogReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._rules = context.live.config.triage.rules
        self._key = diagnosis_key(self._rules)
        self._read: dict[int, JobReading] = {}
        # GitHub failed to give a log, so the next look may find more.
        self.missed = False

    def read(
        self, run: Run, job: Job, passing: Callable[[], Job | None] = lambda: None
    ) -> JobReading:
        """`passing` finds the same job in a green run, whose lines are then set aside."""
        if job.id not in self._read:
            self._read[job.id] = self._stored(job, self._key) or self._fetch(run, job, passing)
        return self._read[job.id]

    def _stored(self, job: Job, key: str | None = None) -> JobReading | None:
        return self._context.store.diagnoses.get(job, key) if self._context.store else None

    def _fetch(self, run: Run, job: Job, passing: Callable[[], Job | None]) -> JobReading:
        context = self._context
        log = self._log(run, job)
        if not log and (older := self._stored(job)):
            return older
        green = passing() if log else None
        green_log = self._log(run, green, awaited=False) if green else b""
        diagnosis = diagnose(
            log or b"",
            passing=green_log or None,
            annotations=context.github.checks.failure_messages(job.id),
            step=job.failed_step,
            step_ended=job.failed_at,
            failed=True,
            rules=self._rules,
        )
        pytorch = read_pytorch_log(log) if log and is_pytorch_log(log) else None
        reading = JobReading(diagnosis, pytorch)
        if context.store and log is not None and green_log is not None:
            trusted = is_trusted(run, context.live.config.trusted_actors(), context.own_login)
            context.store.diagnoses.put(run, job, self._key, reading, trusted)
        return reading

    def _log(self, run: Run, job: Job, awaited: bool = True) -> bytes | None:
        """None for one that may yet come. Unless it is `awaited`, a 404 is taken as final."""
        context, what = self._context, f"log of job {job.id}"
        try:
            log = context.github.actions.log(job.id, context.policy.limits.log_bytes)
        except UnavailableError:
            context.late.note(what, run.id)
            self.missed = True
            return None
        recent = context.now - (run.updated_at or run.created_at) < _RECENT
        if log is None and not (awaited and recent and context.late.note(what, run.id)):
            return b""
        return log
