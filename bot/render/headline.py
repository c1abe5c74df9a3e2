"""The first line, which says whether to act."""

from collections.abc import Callable, Sequence

from bot.model.diagnosis import NOT_READ
from bot.model.parity import FAILS_ONLY_HERE
from bot.model.report import FEW_AWAITED, Report, State, SuiteReport, TestReason
from bot.render.document import counted
from bot.render.sections.benchmarks import benchmark_headline
from bot.render.sections.breakages import counts

_MARKS = {
    State.WAITING: "⏳",
    State.FAILURE: "❌",
    State.ACTION_REQUIRED: "⚠️",
    State.NEUTRAL: "⚪",
    State.SUCCESS: "✅",
}
# By the first word of what a gap is about.
_NOT_RUN = {
    "lost": "many tests did not run",
    "idle": "no test ran",
    "interrupted": "the run stopped early",
}
# The singular and the plural.
_REASONS: dict[TestReason, tuple[str, str]] = {
    "flake_failed_again": ("known flake failed twice", "known flakes failed twice"),
    "history_lost": ("failure whose history is lost", "failures whose history is lost"),
    "host_fault": (
        "test failed on a fault of the machine",
        "tests failed on a fault of the machine",
    ),
    "quarantined": ("failure in quarantine", "failures in quarantine"),
    "fails_differently": (
        "test fails differently than on the base",
        "tests fail differently than on the base",
    ),
}
_DOUBTFUL: tuple[TestReason, ...] = ("flake_failed_again", "history_lost", "host_fault")


def mark(report: Report) -> str:
    if report.state == State.NEUTRAL and _own_jobs(report):
        return _MARKS[State.ACTION_REQUIRED]
    return _MARKS[report.state]


def headline(report: Report) -> str:
    gating = [suite for suite in report.suites if not suite.advisory]
    findings = _findings([s for s in gating if s.findings - s.accepted])
    doubts = _doubts([s for s in gating if s.doubts - s.accepted])
    jobs = [counted(count, "failed job")] if (count := _own_jobs(report)) else []
    if unproven := len(report.jobs_giving(State.ACTION_REQUIRED)):
        doubts.append(
            counted(unproven, "required job has no result", "required jobs have no result")
        )
    match report.state:
        case State.WAITING:
            so_far = ", ".join([*findings, *jobs])
            return f"Waiting for {_awaited(report)}" + (f"; so far {so_far}" if so_far else "")
        case State.FAILURE:
            return f"{_needs_attention(report)}: {', '.join([*findings, *jobs, *doubts])}"
        case State.ACTION_REQUIRED:
            return f"Cannot tell whether this is fine: {', '.join([*doubts, *jobs])}"
        case State.NEUTRAL if jobs:
            return f"{_needs_attention(report)}: {', '.join([*jobs, *_reservations(report)])}"
        case State.NEUTRAL if report.still_broken:
            return "; ".join([_still_broken(report), *_reservations(report)])
        case State.NEUTRAL if not report.suites and not report.jobs:
            return "Nothing to compare: no test or benchmark results"
        case State.NEUTRAL:
            return f"Nothing blocks this, but note: {', '.join(_reservations(report))}"
        case State.SUCCESS:
            return f"Nothing to do: {_all_clear(report.suites)}"


def _still_broken(report: Report) -> str:
    oldest, what = report.still_broken[0], counts(report.still_broken)
    subject = report.subject
    if oldest.first_bad.sha == subject.sha and subject.run_id in (None, oldest.first_bad.run_id):
        return f"A breakage begins here: {what}"
    earlier = "" if oldest.last_good else " or earlier"
    partly = ", in part" * any(each.since != oldest.since for each in report.still_broken)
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
    if len(others) >= FEW_AWAITED:
        approvals = [what for what in report.all_waiting if what.startswith("approval of")]
        return " and ".join([*approvals[:1], "several workflows"])
    return f"{first} and {len(others)} more" if others else first


def _own_jobs(report: Report) -> int:
    jobs = [*report.jobs_giving(State.FAILURE), *report.jobs_giving(State.NEUTRAL)]
    return sum(not job.excuse and job.diagnosis.category != NOT_READ for job in jobs)


def _total(
    suites: Sequence[SuiteReport], count: Callable[[SuiteReport], int], *nouns: str
) -> list[str]:
    total = sum(map(count, suites))
    return [counted(total, *nouns)] if total else []


def _findings(suites: Sequence[SuiteReport]) -> list[str]:
    def stopped(suite: SuiteReport) -> int:
        sides = suite.parity.platforms if suite.parity else ()
        return sum(side.novel("stopped_agreeing").height for side in sides)

    def only_here(suite: SuiteReport) -> int:
        sides = suite.parity.platforms if suite.parity and not suite.tests else ()
        return sum(side.amiss.filter(FAILS_ONLY_HERE).height for side in sides)

    passing = "on a platform and {} on the reference"
    return [
        *_total(suites, lambda suite: suite.test_count("new_failures"), "new test failure"),
        *_total(suites, stopped, "new disagreement"),
        *_total(
            suites,
            only_here,
            f"test fails {passing.format('passes')}",
            f"tests fail {passing.format('pass')}",
        ),
        *(p for s in suites if s.benchmarks.findings for p in benchmark_headline(s.benchmarks)),
    ]


def _because(suites: Sequence[SuiteReport], reason: TestReason) -> list[str]:
    return _total(suites, lambda suite: suite.count_because(reason), *_REASONS[reason])


def _doubts(suites: Sequence[SuiteReport]) -> list[str]:
    def unexcused(suite: SuiteReport) -> int:
        benchmarks = {change.benchmark for change in suite.benchmarks.unexcused}
        with_reason = sum(map(suite.count_because, _DOUBTFUL))
        return suite.test_count("unexcused") - with_reason + len(benchmarks)

    not_run = [_NOT_RUN.get(gap.about.partition(" ")[0]) for s in suites for gap in s.gaps]
    other = not_run.count(None)
    return [
        *dict.fromkeys(filter(None, not_run)),
        *([counted(other, "gap in the data", "gaps in the data")] if other else []),
        *_total(suites, unexcused, "failure with no baseline", "failures with no baseline"),
        *(phrase for reason in _DOUBTFUL for phrase in _because(suites, reason)),
    ]


def _reservations(report: Report) -> list[str]:
    def suspects(suite: SuiteReport) -> int:
        return len({change.benchmark for change in suite.benchmarks.suspects})

    phrases = []
    for suite in report.suites:
        if found := [*_findings([suite]), *_doubts([suite])]:
            why = f"advisory suite {suite.name}" if suite.advisory else "accepted"
            phrases.append(f"{' and '.join(found)} ({why})")
    suites = report.suites
    phrases += _total(
        suites, suspects, "benchmark is worth a re-run", "benchmarks are worth a re-run"
    )
    phrases += _total(
        suites,
        lambda suite: len({change.benchmark for change in suite.benchmarks.undirected}),
        "benchmark moved, for better or worse",
        "benchmarks moved, for better or worse",
    )
    phrases += _total(suites, _known_flakes, "known-flaky failure")
    phrases += _because(suites, "quarantined")
    phrases += _total(suites, lambda suite: suite.unjudged_failures, "failure")
    phrases += _because(suites, "fails_differently")
    phrases += _total(
        suites,
        lambda suite: len(suite.lost_files),
        "untouched test file no longer runs",
        "untouched test files no longer run",
    )
    if limits := [suite.blind_below for suite in suites if suite.blind_below]:
        seen = f"only a slowdown of {max(limits):.0%} could be seen"
        phrases.append(f"the benchmarks are too noisy to tell ({seen})")
    excused = sum(bool(job.excuse) for job in report.unexplained_jobs)
    if excused and not _own_jobs(report):
        phrases.append(f"{counted(excused, 'job')} failed for unrelated reasons")
    if unread := sum(job.diagnosis.category == NOT_READ for job in report.unexplained_jobs):
        phrases.append(f"{counted(unread, 'more failed job')} not read")
    if any(suite.without_baseline for suite in suites):
        phrases.append("no baseline to compare with yet")
    return phrases


def _known_flakes(suite: SuiteReport) -> int:
    return suite.tests.having("known_flaky")["reason"].null_count() if suite.tests else 0


def _all_clear(suites: Sequence[SuiteReport]) -> str:
    clear = []
    if any(suite.tests for suite in suites):
        clear.append("no new test failures")
    if any(suite.benchmarks.changes for suite in suites):
        clear.append("no slowdown detected")
    for parity in (suite.parity for suite in suites if suite.parity and not suite.tests):
        clear.append("no test fails" if parity.alone else "no compared platform has a failing test")
    return ", ".join(clear) or "the results are complete"
