"""Absent results that are no gap, because their jobs show why they are absent."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.compare.evidence import Absence, SuiteEvidence
from bot.config.schema import DEFAULT_SUITES
from bot.model.diagnosis import FailedJob
from bot.model.notices import Gap
from bot.model.report import NotRun, NotRunReason, SuiteReport
from bot.model.results import on_platform

_GRAVEST_FIRST: tuple[NotRunReason, ...] = (
    "skipped_jobs",
    "stopped_by_a_job",
    "optional_results",
    "skipped_by_filter",
    "not_applicable",
)


def with_absences_explained(
    report: SuiteReport, evidence: SuiteEvidence, blamed: Collection[FailedJob]
) -> SuiteReport:
    """The report without the gaps that a filter or a blamed job accounts for.

    A report that is used again may have been explained before, by jobs since accepted.
    """
    absences = [_with_blamed_jobs(absence, blamed) for absence in evidence.absences]
    if not report.has_results:
        # An optional job may cost a platform, but not all that there is to go by.
        absences = [
            replace(a, reason=None) if a.reason == "optional_results" else a for a in absences
        ]
    gaps: list[Gap] = []
    explained: dict[NotRunReason, list[Gap]] = {reason: [] for reason in _GRAVEST_FIRST}
    used = [each for each in absences if each.reason == "not_applicable"]
    for gap in (*report.gaps, *(gap for each in report.not_run for gap in each.gaps)):
        own = [each for each in absences if _is_about(gap, each) or not report.has_results]
        reasons = {each.reason for each in own}
        is_accepted = any(each.covers(gap.finding) for each in report.acceptances)
        is_owed = (gap.platform, gap.group) in evidence.owed
        if gap.kind != "absent" or not own or None in reasons or is_accepted or is_owed:
            gaps.append(gap)
            continue
        used += own
        reason = next(reason for reason in _GRAVEST_FIRST if reason in reasons)
        # Nothing says that this skip is harmless, so it only adds advice to the gap.
        (gaps if reason == "skipped_jobs" else explained[reason]).append(gap)
    not_run = [
        not_run_of(report.name, own, report.has_results, explained[reason])
        for reason in _GRAVEST_FIRST
        if (own := [each for each in used if each.reason == reason])
    ]
    return replace(report, gaps=tuple(gaps), not_run=tuple(not_run))


def not_run_of(
    suite: str, absences: Sequence[Absence], is_partial: bool = False, gaps: Sequence[Gap] = ()
) -> NotRun:
    """One line for absences with one reason. Of a suite that ran in part, it names the part."""
    what = suite if suite in DEFAULT_SUITES else f"jobs of the suite {suite}"
    if is_partial:
        platforms = sorted({each.label.platform for each in absences})
        workflows = " and ".join(sorted({each.workflow for each in absences}))
        what += on_platform(", ".join(platforms)) if all(platforms) else f" of {workflows}"
    jobs = tuple(dict.fromkeys(job for each in absences for job in each.jobs))
    return NotRun(absences[0].reason or "not_applicable", what, jobs, tuple(gaps))


def _with_blamed_jobs(absence: Absence, blamed: Collection[FailedJob]) -> Absence:
    """A job with an excuse leaves the results that it stopped unexplained."""
    if absence.reason != "stopped_by_a_job":
        return absence
    names = {job.name for job in blamed if job.workflow == absence.workflow}
    jobs = tuple(name for name in absence.jobs if name in names)
    return replace(absence, jobs=jobs, reason=absence.reason if jobs else None)


def _is_about(gap: Gap, absence: Absence) -> bool:
    label = absence.label
    same_group = not (gap.group and label.group) or gap.group == label.group
    return gap.platform in (None, label.platform) and same_group
