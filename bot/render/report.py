"""A whole report: the comment, a check's summary, or a command's output."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.config.load import CONFIG_PATH
from bot.config.schema import DEFAULT_SUITES
from bot.model.diagnosis import JobGroup
from bot.model.findings import Acceptance, Finding, Rerun, RerunReason, RerunState, State
from bot.model.notices import Gap, Note, and_more
from bot.model.report import Baseline, NotRun, Report, SuiteReport, Unbased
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
    some_of,
)
from bot.render.headline import headline, mark
from bot.render.sections import tests
from bot.render.sections.benchmarks import benchmark_blocks, platform_blocks
from bot.render.sections.breakages import breakage_table
from bot.render.sections.jobs import job_blocks, open_check_blocks
from bot.render.sections.parity import parity_blocks
from bot.render.sections.reproduce import Checkout
from bot.triage import group_jobs

_SHORT_SHA = 7
_NAMED_JOBS = 4
# A brace would begin a capture, and the others would end or escape the quoted text.
_NOT_IN_A_GLOB = re.compile(r'[{}"\\]')
_NAMED_RERUNS = 6
_COMMAND_WIDTH = 400
_WHY_RUN_AGAIN: dict[RerunReason, str] = {
    "infrastructure": "a fault of the infrastructure",
    "flaky": "a known flake",
    "suspects": "suspect benchmarks",
}
_WHY_NOT: dict[RerunState, list[Span]] = {
    "no permission": ["the App lacks the ", Code("actions: write"), " permission"],
    "no budget": ["the repository's daily budget of runs is spent"],
    "refused": ["GitHub refused"],
}
# What to tell someone whose workflows have given us nothing to read.
FIRST_STEP = (
    "The next step is to upload an artifact. Have the tests write JUnit XML, or the benchmarks "
    "their results, and end their job with:"
)
UPLOAD_STEP = (
    "- uses: actions/upload-artifact@v7",
    "  if: ${{ !cancelled() }}",
    "  with:",
    "    name: junit",
    "    path: junit.xml",
)


def report_blocks(
    report: Report,
    *,
    full: bool,
    url: str = "",
    lists_breakages: bool = True,
    is_kept_up: bool = True,
) -> list[Block]:
    """Gives a whole report. Without `full`, only what this commit changed is unfolded.

    One that `is_kept_up` on GitHub says little while much is awaited, and so seldom changes.
    It also lists only the first failed jobs.
    """
    groups = [group for group in group_jobs(report.jobs) if not group.explained]
    is_early = is_kept_up and len(report.all_waiting) > report.most_awaited
    blocks: list[Block] = [
        Heading(f"{mark(report)} {headline(report)}"),
        Paragraph(joined([*_context(report, is_early), Link("full report", url)])),
        *(Paragraph([Strong("Warning"), " ", Code(text, 500)]) for text in report.warnings),
    ]
    if len(report.all_waiting) > 1 and not is_early:
        awaited = "It ended without" if report.withdrawn else "Waiting for"
        blocks += [Paragraph(Strong(awaited)), Bullets(report.all_waiting)]
    folded = [group for group in groups if group.jobs[0].reason == "unrelated_job"]
    jobs: list[Block] = []
    if own := [group for group in groups if group not in folded]:
        jobs = [Paragraph(Strong("Failed jobs"))]
        jobs += job_blocks(own, lines=12 if full else 5, whole=not is_kept_up)
    results: list[Block] = []
    for suite in sorted(report.suites, key=lambda suite: list(State).index(suite.state)):
        if is_early and suite.verdict != "findings":
            continue
        if len(report.suites) > 1 and suite.name not in DEFAULT_SUITES:
            results.append(Heading(f"{suite.name} (advisory)" if suite.advisory else suite.name, 4))
        results += _suite_blocks(suite, full, Checkout(report.subject.sha, suite.merged_into))
    blocks += [*jobs, *results] if _stopping_jobs(report) else [*results, *jobs]
    if not is_early:
        blocks += [*gap_blocks(report.gaps), *open_check_blocks(report.open_checks)]
        blocks += _accepted_blocks(report.acceptances, report.own_findings)
    if report.still_broken and lists_breakages:
        title = Paragraph([Strong("Broken on"), " ", Code(report.subject.branch, 60)])
        blocks += [title, breakage_table(report.still_broken)]
    blocks += _rerun_blocks(report.reruns)
    blocks += [] if is_early else _unrelated_blocks(report, folded, whole=not is_kept_up)
    return [*blocks, *_next_steps(report)]


def notice(item: Gap | Note) -> Text:
    """Gives a gap or note as literal text, since our own words quote names from artifacts."""
    return joined([Code(item.file or "", 160), Code(item.message, 400)], ": ")


def gap_blocks(gaps: Sequence[Gap], title: str = "Missing data") -> list[Block]:
    return [Paragraph(Strong(title)), Bullets([notice(gap) for gap in gaps])] if gaps else []


def note_blocks(notes: Sequence[Note]) -> list[Block]:
    """Gives the notes, folded. Files that were passed over for one reason share a row."""
    counts = Counter(note.message for note in notes)
    first = {note.message: note for note in reversed(notes)}
    rows: list[list[Text]] = [
        [joined([notice(first[message]), and_more(count - 1, "file")], ",")]
        for message, count in counts.items()
    ]
    return [Details(counted(len(rows), "note"), [Table(["Note"], rows)])] if notes else []


def _suite_blocks(suite: SuiteReport, full: bool, checkout: Checkout) -> list[Block]:
    blocks = gap_blocks(suite.gaps, "Not here yet" if suite.waiting else "Missing data")
    blocks += map(_not_run_block, suite.not_run)
    if suite.tests and (suite.has_results or not suite.not_run):
        reference = suite.parity.reference if suite.parity else None
        failures = tests.failure_blocks(suite.tests, reference, checkout, full=full)
        # A new failure, such as a crash, is often why data is missing.
        blocks = [*failures, *blocks] if suite.test_count("new_failures") else [*blocks, *failures]
        blocks += tests.quarantine_blocks(suite.tests)
        blocks += tests.totals_blocks(suite.tests, full=full)
    if suite.parity:
        blocks += parity_blocks(suite.parity, full=full, with_failures=not suite.tests)
    blocks += benchmark_blocks(suite.benchmarks, suite.versions, checkout, full=full)
    for platform, counts in suite.measured.items():
        listed = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        blocks.append(Paragraph([Strong("Benchmarks"), " on ", Code(platform, 40), f": {listed}"]))
    if full and suite.platform_benchmarks.changes:
        blocks += platform_blocks(suite.platform_benchmarks, suite.gaps)
    blocks += _baseline_caveats(suite)
    blocks += _accepted_blocks(suite.acceptances, suite.findings)
    # A note on the comparison itself bears on the verdict. One on a file does not.
    return blocks + note_blocks([note for note in suite.notes if full or note.file is None])


def _not_run_block(not_run: NotRun) -> Block:
    jobs = some_of([Code(job, 100) for job in not_run.jobs], _NAMED_JOBS)
    what = f"The {not_run.what}"
    match not_run.reason:
        case "stopped_by_a_job" | "optional_results":
            return Paragraph([f"{what} have no results, because ", *jobs, " failed."])
        case "skipped_by_filter" if not jobs:
            return Paragraph(f"{what} did not run, because the workflow left their jobs out.")
        case "skipped_by_filter":
            return Paragraph([f"{what} did not run, because the workflow skipped ", *jobs, "."])
        case "skipped_jobs":
            advice = ". Have them run. If such a change is not meant to, set the suite's "
            said = f"{what} did not run, because the workflow skipped "
            return Paragraph([said, *jobs, advice, Code("paths"), " in the config."])
        case "not_applicable":
            return Paragraph(f"{what} do not apply to this change.")


def _accepted_blocks(acceptances: Sequence[Acceptance], findings: Sequence[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for acceptance in acceptances:
        if covered := len({finding.key for finding in findings if acceptance.covers(finding)}):
            total = len({finding.key for finding in findings if finding.key})
            who: list[Span] = [Strong("Accepted"), " by ", Code(acceptance.who)]
            of = f", {covered:,} of {total:,} findings and gaps: "
            blocks.append(Paragraph([*who, of, Code(acceptance.reason, 400)]))
    return blocks


def _stopping_jobs(report: Report) -> set[str]:
    """Gives the names of the failed jobs that kept tests or benchmarks from running."""
    not_run = (each for suite in report.suites for each in suite.not_run)
    return {job for each in not_run if each.reason == "stopped_by_a_job" for job in each.jobs}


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
        blocks += [Paragraph(_baseline_advice(each)) for each in suite.unbased]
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


def _baseline_advice(unbased: Unbased) -> list[Span]:
    """Gives what to do so that a workflow's results have something to be compared with."""
    workflow, branch = Code(unbased.workflow, 80), Code(unbased.branch, 60)
    cause: list[Span]
    if unbased.has_run:
        cause = [workflow, " has run on ", branch, ", but left no complete results there. "]
        cause += ["It must upload the same results there as it does for a pull request."]
    elif unbased.is_sent:
        cause = [workflow, " must also send its results for each push to ", branch, "."]
    else:
        cause = [workflow, " had not run on ", branch, " when this change was tested. It needs "]
        cause += [Code("on: push"), " for that branch."]
    return [*cause, " Once ", branch, " has results, open pull requests need a rebase to use them."]


def _unrelated_count(report: Report) -> str:
    count = sum(tests.unrelated_count(suite.tests) for suite in report.suites if suite.tests)
    count += sum(job.reason == "unrelated_job" for job in report.jobs)
    return counted(count, "unrelated failure") if count else ""


def _unrelated_blocks(report: Report, excused: Sequence[JobGroup], whole: bool) -> list[Block]:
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
    return [Details(summary, [*blocks, *job_blocks(excused, lines=3, whole=whole)])]


def _next_steps(report: Report) -> list[Block]:
    if not (report.suites or report.jobs or report.waiting or report.not_run or report.gaps):
        return [Paragraph(FIRST_STEP), Listing(UPLOAD_STEP)]
    if not report.subject.pull_request or report.state in (State.WAITING, State.SUCCESS):
        return []
    return [*_commands(report), *_exemption(report)]


def _commands(report: Report) -> list[Block]:
    if not report.takes_commands:
        return []
    has_more_to_say = any(not job.is_status for job in report.jobs) or any(
        suite.benchmarks.slowed for suite in report.suites
    )
    offers = {"/parity why": has_more_to_say, "/parity rerun": report.can_rerun}
    commands = [command for command, works in offers.items() if works]
    commands += [f"/parity accept {suite} <reason>" for suite in worth_accepting(report)]
    quarantines = [c for s in report.suites if s.tests for c in tests.quarantine_commands(s.tests)]
    commands += [command for command in quarantines if len(command) <= _COMMAND_WIDTH][:2]
    if not commands:
        return []
    *first, last = (Code(command, _COMMAND_WIDTH) for command in commands)
    return [Paragraph(["Next: ", *joined([joined(first, ", "), last], " or "), "."])]


def worth_accepting(report: Report) -> list[str]:
    """Gives the suites with something to accept. A job that stopped the tests is to be mended."""
    stopping = _stopping_jobs(report)
    keys = {job.finding.key for job in report.jobs if job.finding and job.name in stopping}
    offered = (each for each in report.findings if each.blocks and each.key not in {"", *keys})
    return list(dict.fromkeys(each.suite for each in offered))


def _exemption(report: Report) -> list[Block]:
    """Gives the line of config that keeps the failed jobs from blocking."""
    blocking = {finding.key for finding in report.own_findings if finding.blocks}
    # What other jobs need, or what merely has no result, is no job to do without.
    needed = {job.workflow for job in report.jobs if job.consequence}
    jobs = [job for job in report.jobs if job.workflow not in needed and job.reason != "no_result"]
    names = [job.name for job in jobs if job.finding and job.finding.key in blocking]
    names = [name for name in dict.fromkeys(names) if name not in _stopping_jobs(report)]
    if not names:
        return []
    globs = ", ".join(
        f'"{glob}"' for glob in (_NOT_IN_A_GLOB.sub("?", n) for n in names[:_NAMED_JOBS])
    )
    line = f"optional_jobs: [{globs}]"
    where: list[Span] = [" to ", Code(CONFIG_PATH), " on the default branch."]
    return [Paragraph(["If a job should never block, add ", Code(line, 600), *where])]


def _rerun_blocks(reruns: Sequence[Rerun]) -> list[Block]:
    blocks: list[Block] = []
    if started := [each for each in reruns if each.state not in _WHY_NOT]:
        blocks.append(Paragraph([Strong("Run again"), " ", *_rerun_jobs(started)]))
    for state, reason in _WHY_NOT.items():
        if left := [each for each in reruns if each.state == state]:
            since = [", since ", *reason, ": "]
            blocks.append(Paragraph([Strong("Not run again"), *since, *_rerun_jobs(left)]))
    return blocks


def _rerun_jobs(reruns: Sequence[Rerun]) -> list[Span]:
    times = Counter((each.job, each.why) for each in reruns)
    named: list[list[Span]] = [
        [Code(job, 100), " twice" if count > 1 else "", f", for {_WHY_RUN_AGAIN[why]}"]
        for (job, why), count in times.items()
    ]
    return [*joined(named[:_NAMED_RERUNS]), and_more(len(named) - _NAMED_RERUNS)]
