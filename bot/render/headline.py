"""The first line, which says whether to act."""

from collections.abc import Iterable, Sequence

from bot.model.findings import FAILS, NONE, NOTE, REASONS, UNSURE, Effect, Finding, State
from bot.model.notices import and_more
from bot.model.report import Report, SuiteReport
from bot.render.sections.breakages import counts

_MARKS = {
    State.WAITING: "⏳",
    State.FAILURE: "❌",
    State.ACTION_REQUIRED: "⚠️",
    State.NEUTRAL: "⚪",
    State.SUCCESS: "✅",
}


def mark(report: Report) -> str:
    if report.withdrawn:
        return _MARKS[State.NEUTRAL]
    if report.state == State.NEUTRAL and _unrequired_jobs(report):
        return _MARKS[State.ACTION_REQUIRED]
    return _MARKS[report.state]


def headline(report: Report) -> str:
    """Gives the answer, and the findings behind it, counted by reason."""
    if report.withdrawn:
        return report.withdrawn
    fails, unsure = _standing(report, FAILS), _standing(report, UNSURE)
    jobs = _unrequired_jobs(report)
    if report.state == State.WAITING:
        so_far = f"; so far {_listed(fails + jobs)}" if fails or jobs else ""
        return f"Waiting for {_awaited(report)}{so_far}"
    asides, notes = _listed(_standing(report, NONE)), _notes(report)
    match report.state:
        case State.FAILURE:
            answer = f"{_needs_attention(report)}: {_listed(fails + jobs + unsure)}"
        case State.ACTION_REQUIRED:
            answer = f"Cannot tell whether this is fine: {_listed(unsure + jobs)}"
        case State.NEUTRAL if jobs:
            answer = f"{_needs_attention(report)}: {', '.join(notes)}"
        case State.NEUTRAL if report.still_broken:
            answer = "; ".join([_still_broken(report), *notes])
        case State.NEUTRAL if notes:
            answer = f"Nothing blocks this, but note: {', '.join(notes)}"
        case State.NEUTRAL if not asides:
            answer = "Nothing to compare: no test or benchmark results"
        case _ if not (clear := _all_clear(report.suites)):
            return f"Nothing to do: {asides or 'the results are complete'}"
        case _:
            answer = f"Nothing to do: {clear}"
    return f"{answer}; {asides}" if asides else answer


def phrases(findings: Iterable[Finding]) -> list[str]:
    """Gives one phrase for each wording that the findings' reasons have."""
    order = list(REASONS)
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: order.index(finding.reason)):
        reason = REASONS[finding.reason]
        singular, plural = (
            words.replace("{kind}", finding.kind) for words in (reason.singular, reason.plural)
        )
        alike.setdefault((singular, plural), []).append(finding)
    worded = []
    for (singular, plural), own in alike.items():
        count = sum(finding.count for finding in own)
        what = " and ".join(dict.fromkeys(finding.detail for finding in own))
        wording = plural if plural and count != 1 else singular
        worded.append(wording.format(n=f"{count:,}", what=what))
    return list(filter(None, worded))


def _listed(findings: Iterable[Finding]) -> str:
    return ", ".join(phrases(findings))


def _standing(report: Report, effect: Effect) -> list[Finding]:
    return [finding for finding in report.findings if finding.effect == effect]


def _unrequired_jobs(report: Report) -> list[Finding]:
    """Gives the jobs that this change broke, and that `required_jobs` leaves out."""
    return [finding for finding in report.own_findings if finding.reason == "unrequired_job"]


def _notes(report: Report) -> list[str]:
    """Gives the phrases for what was waived, and then for what never blocks."""
    noted = _standing(report, NOTE)
    waived: dict[str, list[Finding]] = {}
    for each in (each for each in noted if each.own_effect != NOTE):
        why = f"advisory suite {each.suite}" if each.waived_by == "advisory" else "accepted"
        waived.setdefault(why, []).append(each)
    return [
        *(f"{' and '.join(phrases(own))} ({why})" for why, own in waived.items()),
        *phrases(each for each in noted if each.own_effect == NOTE),
    ]


def _still_broken(report: Report) -> str:
    oldest, what = report.still_broken[0], counts(report.still_broken)
    subject = report.subject
    if oldest.first_bad.sha == subject.sha and subject.run_id in (None, oldest.first_bad.run_id):
        return f"A breakage begins here: {what}"
    earlier = "" if oldest.last_good else " or earlier"
    partly = ", in part" if any(b.since != oldest.since for b in report.still_broken) else ""
    return f"Nothing new, but still broken{partly} since {oldest.since[:7]}{earlier}: {what}"


def _needs_attention(report: Report) -> str:
    subject = report.subject
    if subject.pull_request:
        return "This pull request needs attention"
    if subject.run_id:
        return "This run needs attention"
    return "This commit needs attention" if subject.sha else "Needs attention"


def _awaited(report: Report) -> str:
    first, *others = report.all_waiting
    if len(others) >= report.most_awaited:
        approvals = [what for what in report.all_waiting if what.startswith("approval of")]
        return " and ".join([*approvals[:1], "several workflows"])
    return first + and_more(len(others))


def _all_clear(suites: Sequence[SuiteReport]) -> str:
    clear = []
    if any(suite.tests and suite.tests.totals for suite in suites):
        clear.append("no new test failures")
    if any(suite.benchmarks.changes for suite in suites):
        clear.append("no slowdown detected")
    for parity in (suite.parity for suite in suites if suite.parity and not suite.tests):
        clear.append("no test fails" if parity.alone else "no compared platform has a failing test")
    return ", ".join(clear)
