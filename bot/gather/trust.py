"""Which runs speak for a commit, and which may be trusted with a baseline."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from bot.config.schema import SuiteConfig, is_of
from bot.model.ci import MANUAL_EVENTS, Repository, Run
from bot.model.globs import matches

PULL_EVENTS = ("pull_request", "pull_request_target")
BRANCH_EVENTS = ("push", "merge_group")
# One commit can be measured many times by these, so each is reported by itself.
STANDALONE_EVENTS = ("schedule", *MANUAL_EVENTS)
# They need not test the commit, but their jobs show on its pull request. CodeQL's are `dynamic`.
JOB_EVENTS = ("pull_request_review", "dynamic")
_NUMBERED_REF = re.compile(r"(?:^|[/_-])(?:pr)?(\d{1,9})(?:/head)?$", re.IGNORECASE)
_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/(.+)/pr-(\d+)-\w+")


def is_trusted(run: Run, dispatched_by: Sequence[str], own_login: str) -> bool:
    """Whether a run may feed baselines and history.

    A fork's branch can be named `main`, and what we start runs anyone's code.
    """
    if run.forked or run.mirrored or is_dispatched_by_us(run, own_login):
        return False
    by_its_event = run.landed or run.event in ("push", "schedule")
    return by_its_event or (run.manual and matches(dispatched_by, run.actor))


def as_landed(run: Run) -> Run:
    """Gives a merge queue's run as its target branch's. The caller checks that it did land."""
    if run.event != "merge_group" or target_branch(run) == run.branch:
        return run
    return replace(run, branch=target_branch(run), landed=True)


def once_per_commit(runs: Sequence[Run]) -> list[Run]:
    """Drops a merge queue's run where its workflow also ran for the push that landed it."""

    def place(run: Run) -> tuple[int, str, str]:
        return run.workflow_id, run.sha, target_branch(run)

    pushed = {place(run) for run in runs if run.event == "push"}
    return [run for run in runs if run.event != "merge_group" or place(run) not in pushed]


def pull_named_by(run: Run) -> int | None:
    """Gives the number that its ref ends in, which is only where to look."""
    found = _NUMBERED_REF.search(run.branch)
    return int(found[1]) if found else None


def is_dispatched_by_us(run: Run, own_login: str) -> bool:
    return run.manual and bool(own_login) and run.actor == own_login


def feeds(run: Run, suite: SuiteConfig) -> bool:
    return not suite.workflows() or is_of(run, suite.workflows())


def runs_of_commit(
    runs: Iterable[Run], repo: Repository, preferred: Collection[int] = ()
) -> list[Run]:
    """Picks one run for each workflow, oldest first."""

    def preference(run: Run) -> tuple[object, ...]:
        # The last wins. A duplicate that was cancelled gives way to the run that it duplicated.
        return (
            run.conclusion != "cancelled",
            run.id in preferred,
            run.event != "schedule",
            run.event == "pull_request",
            run.branch == repo.default_branch,
            age_order(run),
        )

    ran = [run for run in runs if run.conclusion != "skipped"]
    chosen = {run.workflow_id: run for run in sorted(ran, key=preference)}
    return sorted(chosen.values(), key=age_order)


def with_other_refs(own: Sequence[Run], others: Iterable[Run]) -> list[Run]:
    """Adds the newest run on each other ref, which may choose what is tested. Oldest first."""
    ran = [*sorted((run for run in others if run.conclusion != "skipped"), key=age_order), *own]
    whole = {run.workflow_id for run in ran if run.conclusion != "cancelled"}
    kept = [run for run in ran if run.conclusion != "cancelled" or run.workflow_id not in whole]
    newest = {(run.workflow_id, run.event, run.branch): run for run in kept}
    return sorted(newest.values(), key=age_order)


def manual_runs(runs: Iterable[Run]) -> list[Run]:
    """Picks the manual runs that count. One that went wrong gives way to its workflow's next."""
    manual = sorted((r for r in runs if r.manual and r.conclusion != "skipped"), key=age_order)
    last = {run.workflow_id: run for run in manual}
    return [r for r in manual if r.conclusion in ("success", None) or r is last[r.workflow_id]]


def target_branch(run: Run) -> str:
    """Names the branch that a push is to, or that a merge queue merges into."""
    queued = _QUEUE_BRANCH.fullmatch(run.branch) if run.event == "merge_group" else None
    return queued[1] if queued else run.branch


def queued_pull(run: Run) -> int | None:
    queued = _QUEUE_BRANCH.fullmatch(run.branch) if run.event == "merge_group" else None
    return int(queued[2]) if queued else None


def age_order(run: Run) -> tuple[datetime, int]:
    return run.created_at, run.id
