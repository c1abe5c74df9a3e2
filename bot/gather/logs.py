"""A failed job's log, read once."""

from collections.abc import Callable

from bot.formats.pytorch.log import is_pytorch_log, read_pytorch_log
from bot.gather.cache_keys import diagnosis_key
from bot.gather.context import Context
from bot.gather.trust import is_trusted
from bot.model.ci import Job, Run
from bot.model.diagnosis import JobReading
from bot.triage import diagnose


class LogReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._rules = context.live.config.triage.rules
        self._key = diagnosis_key(self._rules)
        self._read: dict[int, JobReading] = {}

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
        actions, most = context.github.actions, context.policy.limits.log_bytes
        log = actions.log(job.id, most)
        if not log and (older := self._stored(job)):
            return older
        green = passing() if log else None
        diagnosis = diagnose(
            log,
            passing=(actions.log(green.id, most) or None) if green else None,
            annotations=context.github.checks.failure_messages(job.id),
            step=job.failed_step,
            step_ended=job.failed_at,
            failed=True,
            rules=self._rules,
        )
        reading = JobReading(diagnosis, read_pytorch_log(log) if is_pytorch_log(log) else None)
        if context.store:
            trusted = is_trusted(run, context.live.config.trusted_actors(), context.own_login)
            context.store.diagnoses.put(run, job, self._key, reading, trusted)
        return reading
