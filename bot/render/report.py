"""A whole report: the comment, a check's summary, or a command's output."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.config.schema import DEFAULT_SUITES
from bot.model.diagnosis import JobGroup
from bot.model.notices import Gap, Note
from bot.model.report import FEW_AWAITED, Baseline, Report, State, SuiteReport
from bot.render.document import (
    Block,
    Bullets,
    Code,
    Details,
    Heading,
    Link,
    Listing,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    counted,
    joined,
)
from bot.render.first_step import FIRST_STEP, UPLOAD_STEP
from bot.render.headline import headline, mark
from bot.render.sections import tests
from bot.render.sections.benchmarks import benchmark_blocks, platform_blocks
from bot.render.sections.breakages import breakage_table
from bot.render.sections.jobs import job_blocks
from bot.render.sections.parity import parity_blocks
from bot.render.sections.quarantines import quarantine_blocks, quarantine_commands
from bot.render.sections.reruns import rerun_blocks
from bot.triage import group_jobs

_SHORT_SHA = 7


def report_blocks(
    report: Report, *, full: bool, url: str = "", lists_breakages: bool = True
) -> list[Block]:
    """Without `full`, only what this commit changed is unfolded."""
    groups = [group for group in group_jobs(report.jobs) if not group.explained]
    is_early = len(report.all_waiting) > FEW_AWAITED
    blocks: list[Block] = [
        Heading(f"{mark(report)} {headline(report)}"),
        Paragraph(joined([*_context(report, is_early), Link("full report", url)])),
        *(Paragraph([Strong("Warning"), " ", Code(text, 500)]) for text in report.warnings),
    ]
    if len(report.all_waiting) > 1 and not is_early:
        blocks += [Paragraph(Strong("Waiting for")), Bullets(report.all_waiting)]
    for suite in sorted(report.suites, key=lambda suite: list(State).index(suite.state)):
        if is_early and not suite.findings:
            continue
        if len(report.suites) > 1 and suite.name not in DEFAULT_SUITES:
            blocks.append(Heading(suite.name + " (advisory)" * suite.advisory, 4))
        blocks += _suite_blocks(suite, full)
    folded = [
        g for g in groups if g.excuse and g.jobs[0] not in report.jobs_giving(State.ACTION_REQUIRED)
    ]
    if own := [group for group in groups if group not in folded]:
        blocks += [Paragraph(Strong("Failed jobs")), *job_blocks(own, lines=12 if full else 5)]
    if report.still_broken and lists_breakages:
        title = Paragraph([Strong("Broken on"), " ", Code(report.subject.branch, 60)])
        blocks += [title, breakage_table(report.still_broken)]
    blocks += rerun_blocks(report.reruns)
    blocks += [] if is_early else _unrelated_blocks(report, folded)
    return [*blocks, *_next_steps(report)]


def notice(item: Gap | Note) -> Text:
    """Our own words quote names from artifacts, so the whole message stays literal."""
    return joined([Code(item.file or "", 160), Code(item.message, 400)], ": ")


def gap_blocks(gaps: Sequence[Gap], title: str = "Missing data") -> list[Block]:
    return [Paragraph(Strong(title)), Bullets([notice(gap) for gap in gaps])] if gaps else []


def note_blocks(notes: Sequence[Note]) -> list[Block]:
    """Files that were passed over for one reason share a row."""
    counts = Counter(note.message for note in notes)
    first = {note.message: note for note in reversed(notes)}
    rows: list[list[Text]] = [
        [joined([notice(first[message]), f"(and {count - 1:,} more files)" * (count > 1)], " ")]
        for message, count in counts.items()
    ]
    return [Details(counted(len(rows), "note"), [Table(["Note"], rows)])] if notes else []


def _suite_blocks(suite: SuiteReport, full: bool) -> list[Block]:
    blocks = gap_blocks(suite.gaps, "Not here yet" if suite.waiting else "Missing data")
    if suite.tests:
        blocks += tests.failure_blocks(
            suite.tests, suite.parity.reference if suite.parity else None
        )
        blocks += quarantine_blocks(suite.tests)
        blocks += tests.totals_blocks(suite.tests, full=full)
    if suite.parity:
        blocks += parity_blocks(suite.parity, full=full, with_failures=not suite.tests)
    blocks += benchmark_blocks(suite.benchmarks, suite.versions, full=full)
    for platform, counts in suite.measured.items():
        listed = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        blocks.append(Paragraph([Strong("Benchmarks"), " on ", Code(platform, 40), f": {listed}"]))
    if full and suite.platform_benchmarks.changes:
        blocks += platform_blocks(suite.platform_benchmarks, suite.gaps)
    blocks += _baseline_caveats(suite)
    for acceptance in suite.acceptances:
        if not (covered := len(suite.covered_by(acceptance))):
            continue
        of = f" {covered:,} of {len(suite.findings | suite.doubts):,} findings and gaps: "
        accepted: list[Span] = [Strong("Accepted"), " by ", Code(acceptance.who), ",", of]
        blocks.append(Paragraph([*accepted, Code(acceptance.reason, 400)]))
    # A note on the comparison itself bears on the verdict. One on a file does not.
    return blocks + note_blocks([note for note in suite.notes if full or note.file is None])


def _context(report: Report, is_early: bool) -> list[Text]:
    if is_early:
        return [Code(report.subject.sha[:_SHORT_SHA])]
    return [_compared(report), _unrelated_count(report)]


def _compared(report: Report) -> Text:
    if not report.subject.sha:
        return ""
    by_run: dict[tuple[str, str, bool], list[Baseline]] = defaultdict(list)
    for baseline in (b for suite in report.suites for b in suite.baselines):
        by_run[baseline.branch, baseline.sha, baseline.nightly].append(baseline)
    against = []
    for (branch, sha, nightly), baselines in by_run.items():
        chosen: list[Text] = [[Code(branch, 60), " at ", Code(sha[:_SHORT_SHA])]]
        if nightly:
            chosen.append(Link("(the previous run)", baselines[0].url))
        platforms = [Code(p, 40) for p in sorted({b.platform for b in baselines}) if p]
        if len(by_run) > 1 and platforms:
            chosen.append(["for ", *joined(platforms, ", ")])
        against.append(joined(chosen, " "))
    return joined([Code(report.subject.sha[:_SHORT_SHA]), joined(against, "; ")], " against ")


def _baseline_caveats(suite: SuiteReport) -> list[Block]:
    blocks: list[Block] = []
    if suite.without_baseline and not suite.waiting:
        platforms = joined([Code(platform, 40) for platform in suite.without_baseline], ", ")
        where = [" on ", *platforms] if platforms else []
        ending = ": the base has no complete results to compare with."
        blocks.append(Paragraph([f"No baseline for {suite.name}", *where, ending]))
    if older := [baseline for baseline in suite.baselines if baseline.distance]:
        oldest = max(older, key=lambda baseline: baseline.distance)
        behind = counted(oldest.distance, "run" if oldest.nightly else "commit")
        blocks.append(
            Paragraph(
                f"The baseline of {suite.name} is {behind} further back than it should be, for "
                "want of complete results, so a finding may come from the commits in between."
            )
        )
    return blocks


def _unrelated_count(report: Report) -> str:
    count = sum(tests.unrelated_count(suite.tests) for suite in report.suites if suite.tests)
    count += sum(bool(job.excuse) for job in report.jobs_giving(State.NEUTRAL))
    return counted(count, "unrelated failure") if count else ""


def _unrelated_blocks(report: Report, excused: Sequence[JobGroup]) -> list[Block]:
    compared = [suite.tests for suite in report.suites if suite.tests]
    branch = next((b.branch for suite in report.suites for b in suite.baselines), "the base")
    phrases = tests.unrelated_phrases(compared, branch)
    jobs = Counter(job.excuse for group in excused for job in group.jobs)
    phrases += [f"{counted(count, 'job')} ({excuse})" for excuse, count in jobs.items()]
    if not phrases:
        return []
    blocks = [
        block
        for suite in report.suites
        if suite.tests
        for block in tests.unrelated_blocks(
            suite.tests, branch, [each for each in report.breakages if each.suite == suite.name]
        )
    ]
    what = "this pull request" if report.subject.pull_request else "this change"
    summary = f"Not caused by {what}: {', '.join(phrases)}"
    return [Details(summary, [*blocks, *job_blocks(excused, lines=3)])]


def _next_steps(report: Report) -> list[Block]:
    if not report.suites and not report.jobs and not report.waiting:
        return [Paragraph(FIRST_STEP), Listing(UPLOAD_STEP)]
    can_act = report.takes_commands and report.subject.pull_request
    if not can_act or report.state in (State.WAITING, State.SUCCESS):
        return []
    blocking = [s for s in report.suites if s.state in (State.FAILURE, State.ACTION_REQUIRED)]
    commands = ["/parity why", "/parity rerun"] if report.jobs else []
    commands += [f"/parity accept {suite.name} <reason>" for suite in blocking]
    quarantines = [c for s in report.suites if s.tests for c in quarantine_commands(s.tests)]
    commands += quarantines[:2]
    if not commands:
        return []
    *first, last = (Code(command, 400) for command in commands)
    return [Paragraph(["Next: ", *joined([joined(first, ", "), last], " or "), "."])]
