"""From a failed job's log to the few lines that tell why, and whose failure it is."""

from bot.triage.causes import group_jobs
from bot.triage.checks import diagnose_check
from bot.triage.faults import fault_in
from bot.triage.fingerprints import error_fingerprint
from bot.triage.logs import diagnose

__all__ = ["diagnose", "diagnose_check", "error_fingerprint", "fault_in", "group_jobs"]
