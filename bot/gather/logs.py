"""A failed job's log, read once."""

import hashlib
from collections.abc import Callable

from bot.formats.pytorch_log import is_pytorch_log, read_pytorch_log
from bot.gather.context import Context
from bot.model.ci import Job, Run
from bot.selection import is_trusted
from bot.store.diagnoses import JobReading
from bot.triage import diagnose


class LogReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._rules = context.live.config.triage.rules
        self._rules_digest = hashlib.sha256(repr(self._rules).encode()).hexdigest()[:16]

    def read(
        self, run: Run, job: Job, passing: Callable[[], Job | None] = lambda: None
    ) -> JobReading:
        """`passing` finds the same job in a green run, whose lines are then set aside."""
        context = self._context
        if known := context.store.diagnoses.get(job, self._rules_digest):
            return known
        actions, most = context.github.actions, context.policy.limits.log_bytes
        log, green = actions.log(job.id, most), passing()
        diagnosis = diagnose(
            log,
            passing=(actions.log(green.id, most) or None) if green and log else None,
            annotations=context.github.checks.failure_messages(job.id),
            step=job.failed_step,
            step_ended=job.failed_at,
            failed=True,
            rules=self._rules,
        )
        reading = JobReading(diagnosis, read_pytorch_log(log) if is_pytorch_log(log) else None)
        actors = context.live.config.trusted_actors()
        trusted = is_trusted(run, actors, context.own_login)
        context.store.diagnoses.put(run, job, self._rules_digest, reading, trusted)
        return reading
