"""Jobs that we run again unasked, to settle a doubt."""

from dataclasses import dataclass
from typing import Literal

RerunReason = Literal["infrastructure", "flaky", "suspects"]
# `asked` is written before GitHub is, so it may or may not have been heard.
RerunState = Literal["wanted", "asked", "started", "refused", "no permission", "no budget"]


@dataclass(frozen=True)
class Rerun:
    run_id: int
    # The attempt that left the doubt.
    attempt: int
    job: str
    why: RerunReason
    state: RerunState = "wanted"
    job_id: int = 0
