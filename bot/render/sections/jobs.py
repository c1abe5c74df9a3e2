"""Failed jobs: why each failed, and whose failure it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bot.model.diagnosis import NOT_READ, Diagnosis, FailedJob, JobGroup, OpenCheck
from bot.model.findings import REASONS
from bot.render.document import (
    Block,
    Code,
    Heading,
    Link,
    Listing,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    joined,
    some_of,
)

_GROUPS_IN_FULL = 5
_GROUPS_IN_TABLE = 30
_NAMED_JOBS = 4
_NAMED_CHECKS = 10
_NAME_WIDTH = 100
_CAUSES = {"infrastructure": "Infrastructure", "code": "Code", "unknown": "Cause unknown"}
_EXCUSES = {
    "also on base": "Also failing on the base branch, with this error",
    "flaky": "Flaky: it has failed so by chance on the base branch",
}


def diagnosis_json(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "failed": diagnosis.failed,
        "cause": diagnosis.cause,
        "category": diagnosis.category,
        "excerpt": list(diagnosis.excerpt),
        "next_step": diagnosis.next_step,
        "step": diagnosis.step,
        "line": diagnosis.line,
        "fingerprint": diagnosis.fingerprint,
        "knock_on": diagnosis.knock_on,
        "notes": [{"file": None, "message": note} for note in diagnosis.notes],
    }


def diagnosis_blocks(diagnosis: Diagnosis) -> list[Block]:
    notes = _notes(diagnosis)
    if not diagnosis.failed:
        return [Heading("This log shows no failure"), *notes]
    blocks: list[Block] = [Heading(f"Failed. {_cause(diagnosis)}")]
    line = f"line {diagnosis.line:,} of the log" if diagnosis.line else ""
    parts: list[Text] = [_step(diagnosis), line]
    if where := joined(parts):
        blocks.append(Paragraph(where))
    return [*blocks, *_evidence(diagnosis, len(diagnosis.excerpt), "Next: "), *notes]


def job_blocks(groups: Sequence[JobGroup], *, lines: int, whole: bool = False) -> list[Block]:
    """Shows `lines` lines for each of the first groups, and a row in a table for the others.

    The table has only its first rows, unless it is to be `whole`.
    """
    in_full = [group for group in groups if not group.explained][:_GROUPS_IN_FULL]
    blocks: list[Block] = []
    for group in in_full:
        diagnosis = group.diagnosis
        parts: list[Text] = [Strong(_whose(group)), _jobs(group), _step(diagnosis), _runner(group)]
        # Advice on mending an error is not for one who did not cause it.
        shown = replace(diagnosis, next_step="") if group.excuse in _EXCUSES else diagnosis
        blocks += [Paragraph(joined(parts)), *_evidence(shown, lines), *_notes(diagnosis)]
    if rest := [group for group in groups if not any(group is shown for shown in in_full)]:
        rows: list[list[Text]] = [
            [_jobs(group), _whose(group), _first_line(group)] for group in rest
        ]
        kept = rows if whole else rows[:_GROUPS_IN_TABLE]
        blocks.append(Table(["Job", "Cause", "Error"], kept, total=len(rows)))
    return blocks


def open_check_blocks(checks: Sequence[OpenCheck]) -> list[Block]:
    """Gives one sentence for each reason that checks have no result."""
    blocks: list[Block] = []
    for name, reason in REASONS.items():
        if own := [check for check in checks if check.reason == name]:
            named = [joined([Code(c.name, _NAME_WIDTH), Link("details", c.url)], " ") for c in own]
            title = joined([Strong(reason.title), some_of(named, _NAMED_CHECKS)], " ")
            blocks.append(Paragraph([*title, reason.advice]))
    return blocks


def _evidence(diagnosis: Diagnosis, lines: int, lead: str = "") -> list[Block]:
    blocks: list[Block] = [Listing(shown)] if (shown := diagnosis.excerpt[:lines]) else []
    return [*blocks, Paragraph(lead + diagnosis.next_step)] if diagnosis.next_step else blocks


def _notes(diagnosis: Diagnosis) -> list[Block]:
    return [Paragraph(f"Note: {note}") for note in diagnosis.notes]


def _cause(diagnosis: Diagnosis) -> str:
    cause = _CAUSES[diagnosis.cause or "unknown"]
    return (
        cause if diagnosis.category in (None, "unrecognised") else f"{cause}: {diagnosis.category}"
    )


def _whose(group: JobGroup) -> str:
    if group.diagnosis.category == NOT_READ:
        return "Log not read"
    job = group.jobs[0]
    whose = _EXCUSES.get(group.excuse or "") or _cause(group.diagnosis)
    if job.is_status:
        whose = "Red on the base too, with no log to compare" if job.excuse else "Failed status"
    return f"{whose} (optional)" if job.optional else whose


def _first_line(group: JobGroup) -> Text:
    return "in the test report" if group.explained else Code("".join(group.diagnosis.excerpt[:1]))


def _step(diagnosis: Diagnosis) -> list[Span]:
    return ["in ", Code(diagnosis.step, _NAME_WIDTH)] if diagnosis.step else []


def _runner(group: JobGroup) -> list[Span]:
    """Names the machine, if all of a group's faults come from one."""
    runners = {job.runner for job in group.jobs}
    if group.excuse != "infrastructure" or len(runners) > 1 or "" in runners:
        return []
    return ["all on " if len(group.jobs) > 1 else "on ", Code(runners.pop(), _NAME_WIDTH)]


def _jobs(group: JobGroup) -> list[Span]:
    names = _names(group.jobs, _NAMED_JOBS)
    if group.knock_ons:
        names += [" (which probably also stopped ", *_names(group.knock_ons, 2), ")"]
    return names


def _names(jobs: Sequence[FailedJob], most: int) -> list[Span]:
    def named(job: FailedJob) -> Text:
        link = Link("details" if job.is_status else "log", job.url)
        return joined([Code(job.name, _NAME_WIDTH), link], " ")

    return some_of(list(map(named, jobs)), most, "job")
