"""Whose fault a failure is. One list of rules serves tests, benchmarks and jobs.

An excuse needs evidence, and so does blame. To add a reason, add a rule to `_RULES` and a row to
`REASONS` in `bot.model.findings`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from bot.model.findings import Kind
from bot.triage.errors import same_errors
from bot.triage.failures import says_nothing
from bot.triage.faults import Fault


class Failure(NamedTuple):
    kind: Kind
    # By name. A test or a benchmark has one, named "", and a job has one for each line of its log.
    errors: Mapping[str, str]
    # Such as the exception's class. Empty where the report does not give it apart.
    error_type: str = ""
    fault: Fault | None = None
    quarantined: bool = False
    # It failed already in an earlier attempt, and was run again to see.
    failed_again: bool = False
    # A job has none if it was cancelled, ran out of time or left no log.
    has_result: bool = True
    # A commit status says nothing but that it is red.
    is_status: bool = False


# With `added`, the change itself added or enabled what fails.
BaseStatus = Literal["passed", "failed", "added", "skipped", "not_reached", "unknown"]


class OnBase(NamedTuple):
    """How the same test, benchmark or job did without this change."""

    status: BaseStatus
    failures: Sequence[Failure] = ()

    @property
    def met_a_fault(self) -> bool:
        """Whether the machine failed, so that the base says nothing of the code."""
        return any(failure.fault == "host" for failure in self.failures)


class Past(NamedTuple):
    """What the base branch's earlier runs say of this failure."""

    # It has failed by chance, with this error.
    flaky: bool = False
    # The runs that might show that are lost.
    lost: bool = False


NO_PAST = Past()


def _fails_just_so(now: Failure, on_base: OnBase) -> bool:
    return any(
        len({now.error_type, other.error_type} - {""}) < 2 and same_errors(now.errors, other.errors)
        for other in on_base.failures
    )


def _says_nothing(now: Failure) -> bool:
    said = filter(None, (now.error_type, *now.errors.values()))
    return now.kind != "job" and all(map(says_nothing, said))


# The first that holds gives the reason. docs/reference/rules.md lists them in the same order.
_RULES: dict[str, Callable[[Failure, OnBase, Past], bool]] = {
    "quarantined": lambda now, base, past: now.quarantined,
    "host_fault": lambda now, base, past: now.fault == "host",
    "red_on_base": lambda now, base, past: now.is_status and base.status == "failed",
    "no_error": lambda now, base, past: (
        base.status == "failed" and _says_nothing(now) and _fails_just_so(now, base)
    ),
    "same_on_base": lambda now, base, past: _fails_just_so(now, base),
    "flake_failed_again": lambda now, base, past: past.flaky and now.failed_again,
    "known_flake": lambda now, base, past: past.flaky,
    "no_result": lambda now, base, past: not now.has_result,
    "fails_differently": lambda now, base, past: base.status == "failed" and not base.met_a_fault,
    "not_reached_on_base": lambda now, base, past: base.status == "not_reached" or base.met_a_fault,
    "skipped_on_base": lambda now, base, past: base.status == "skipped",
    "no_baseline": lambda now, base, past: base.status == "unknown",
    "history_lost": lambda now, base, past: past.lost,
    "network": lambda now, base, past: now.fault == "network",
    "new_failure": lambda now, base, past: True,
}
# Where a rule has another effect or other words for one kind, the reason that it gives instead.
_FOR_KIND: dict[Kind, dict[str, str]] = {
    "benchmark": {"network": "broken", "new_failure": "broken"},
    "job": {
        "host_fault": "infrastructure",
        "same_on_base": "unrelated_job",
        # A whole build can hide behind a job's failure, where one test cannot.
        "known_flake": "flaky_job",
        "fails_differently": "failed_job",
        "new_failure": "failed_job",
    },
}


def blame(now: Failure, on_base: OnBase, past: Past = NO_PAST) -> str:
    """Gives the reason for a failure, as a key of `REASONS`."""
    reason = next(reason for reason, holds in _RULES.items() if holds(now, on_base, past))
    return _FOR_KIND.get(now.kind, {}).get(reason, reason)
