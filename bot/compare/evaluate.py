"""Evidence in, report out. The App and the command line meet here."""

from collections.abc import Sequence
from dataclasses import replace

from bot.compare.absences import with_absences_explained
from bot.compare.benchmarks import compare_benchmarks, compare_platforms, compare_versions
from bot.compare.benchmarks.rows import compare_platform_versions
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.compare.jobs import blamed_jobs, breakdowns, endings, judge_jobs
from bot.compare.parity.platforms import compare_parity
from bot.compare.tests.changes import compare_tests
from bot.compare.tests.not_run import nothing_ran
from bot.compare.tests.times import slowest
from bot.model.diagnosis import FailedJob
from bot.model.history import PastRun
from bot.model.notices import Gap, Note, and_more, is_hidden
from bot.model.report import Report, SuiteReport
from bot.model.results import Results
from bot.model.tests import distinct
from bot.results.missing import with_expectations
from bot.results.names import platform_named

_NAMED_COMMITS = 5


def evaluate(evidence: Evidence) -> Report:
    uploaders = [uploader for suite in evidence.suites for uploader in suite.uploaders]
    jobs = judge_jobs(evidence.jobs, uploaders, evidence.acceptances)
    blamed = blamed_jobs(jobs, evidence.acceptances)
    suites = []
    for each in evidence.suites:
        with_endings = replace(each, endings=list(endings(each.uploaders, evidence.jobs)))
        suite = each.evaluated or _suite(with_endings, jobs)
        suite = replace(suite, waiting=tuple(each.waiting), acceptances=tuple(each.acceptances))
        suite = replace(suite, merged_into=each.merged_into)
        suites.append(with_absences_explained(suite, each, blamed))
    left_out = [suite for suite in suites if _does_not_apply(suite)]
    report = Report(
        evidence.subject,
        tuple(suite for suite in suites if not _does_not_apply(suite)),
        jobs,
        tuple(evidence.waiting),
        tuple(evidence.warnings),
        breakages=tuple(evidence.breakages),
        gaps=tuple(evidence.gaps),
        not_run=(*evidence.not_run, *(each for suite in left_out for each in suite.not_run)),
        acceptances=tuple(evidence.acceptances),
        most_awaited=evidence.most_awaited,
    )
    return _with_open_checks(report, evidence)


def _does_not_apply(suite: SuiteReport) -> bool:
    reasons = {each.reason for each in suite.not_run}
    return reasons == {"not_applicable"} and not (suite.has_results or suite.gaps or suite.waiting)


def _with_open_checks(report: Report, evidence: Evidence) -> Report:
    """Another CI is awaited only while nothing else blocks, since it may never start then."""
    awaited = evidence.awaited_checks
    rest = tuple(check for check in evidence.open_checks if check.name not in awaited)
    report = replace(report, open_checks=rest)
    if any(finding.blocks for finding in report.findings):
        return report
    return replace(report, waiting=(*report.waiting, *awaited))


def _suite(evidence: SuiteEvidence, jobs: Sequence[FailedJob]) -> SuiteReport:
    suite, base = evidence.config, evidence.base
    reference = _reference_platform(evidence)
    head = replace(evidence.head, breakdowns=[*breakdowns(evidence.uploaders, jobs)])
    head, gaps = with_expectations(head, base, suite, reference, evidence.partial)
    if not head.has_results and not gaps:
        gaps = [
            Gap(None, "no test or benchmark results were found", about="no results", kind="absent")
        ]
    report = SuiteReport(
        evidence.name,
        logs=tuple(head.logs),
        gaps=(*gaps, *(gap for gap in base.gaps if evidence.baselines is None)),
        notes=(*head.notes, *(note for note in base.notes if evidence.baselines is None)),
        advisory=suite.advisory,
        inputs=evidence.inputs,
    )
    not_run: list[Gap] = []
    if not evidence.platforms_only:
        report, not_run = _across_commits(report, head, reference, evidence)
    head = replace(head, gaps=[*head.gaps, *not_run])
    not_run += [
        gap
        for gap in nothing_ran(head.tests, reference)
        if not is_hidden(gap.scope, (replace(known, group=None) for known in head.gaps))
    ]
    report = replace(report, gaps=(*report.gaps, *not_run))
    if reference is None:
        return report
    return _across_platforms(report, head, reference, evidence, gaps, not_run)


def _reference_platform(evidence: SuiteEvidence) -> str | None:
    """`reference` may name a platform, one word of one, or a benchmark variant, which is none."""
    wanted, sides = evidence.config.reference, (evidence.head, evidence.base)
    if wanted is None or evidence.platforms_only:
        return wanted
    platforms = {*evidence.config.platforms, *(p for side in sides for p in side.platforms())}
    if (found := platform_named(wanted, platforms)) is not None:
        return found
    return None if any(side.measurements for side in sides) else wanted


def _across_platforms(
    report: SuiteReport,
    head: Results,
    reference: str,
    evidence: SuiteEvidence,
    gaps: Sequence[Gap],
    not_run: Sequence[Gap],
) -> SuiteReport:
    report = replace(
        report,
        platform_benchmarks=compare_platforms(head.measurements, reference),
        measured=_benchmark_counts(head) if evidence.platforms_only else {},
    )
    tested = distinct(head.tests["platform"])
    known = dict.fromkeys([*evidence.config.platforms, *sorted(tested)])
    # A platform that was asked for by name keeps its place, and its files, even with no results.
    shown = tested | (known.keys() if evidence.platforms_only and tested else set())
    others = [platform for platform in known if platform in shown and platform != reference]
    if not others and not (evidence.platforms_only and tested):
        return report
    parity = compare_parity(
        head, evidence.base, reference, others, evidence.config, evidence.remarks, gaps, not_run
    )
    return replace(report, parity=parity)


def _benchmark_counts(results: Results) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    benchmarks = {(m.platform, m.status, m.series[:5]) for m in results.measurements}
    for platform, status, _ in sorted(benchmarks):
        own = counts.setdefault(platform, {})
        own[status] = own.get(status, 0) + 1
    return counts


def _across_commits(
    report: SuiteReport, head: Results, reference: str | None, evidence: SuiteEvidence
) -> tuple[SuiteReport, list[Gap]]:
    """With the gaps for the baseline's tests that did not run."""
    suite, base = evidence.config, evidence.base
    platforms = head.platforms()
    baselined = base.platforms()
    if evidence.baselines is not None:
        baselined = {baseline.platform for baseline in evidence.baselines}
    own_base = _only_paired(head)
    without_baseline = sorted(platforms - baselined - own_base)
    benchmarks = compare_benchmarks(
        head.measurements,
        base.measurements,
        suite,
        baselined=baselined,
        head_gaps=head.gaps,
        base_gaps=base.gaps,
        history=evidence.history,
        earlier_attempts=head.earlier_attempts,
        partial=evidence.partial,
    )
    tests, not_run, left_out = None, list[Gap](), list[Note]()
    if head.tests.height or base.tests.height:
        tests, not_run, left_out = compare_tests(head, evidence, without_baseline, reference)
    lost = _loss_notes([*evidence.past_failures.lost, *evidence.history.lost])
    versions = compare_versions(base.versions, head.versions)
    if base.platform_versions.keys() & head.platform_versions.keys():
        versions = compare_platform_versions(base.platform_versions, head.platform_versions)
    return replace(
        report,
        tests=tests,
        times=slowest(head.tests, base.tests) if head.tests["seconds"].count() else None,
        benchmarks=benchmarks,
        versions=tuple(versions),
        gaps=(*report.gaps, *benchmarks.gaps),
        notes=(*report.notes, *benchmarks.notes, *left_out, *lost),
        baselines=tuple(b for b in evidence.baselines or () if b.platform not in own_base),
        without_baseline=() if suite.baseline == "none" else tuple(without_baseline),
        unbased=tuple(each for each in evidence.unbased if {*each.platforms} - own_base),
    ), not_run


def _only_paired(head: Results) -> set[str]:
    """Gives the platforms whose results all ran in turn with their base, and need no baseline."""
    if not (platforms := {m.platform for m in head.measurements if m.paired}):
        return platforms
    unpaired = {m.platform for m in head.measurements if not m.paired}
    return platforms - unpaired - distinct(head.tests["platform"])


def _loss_notes(lost: Sequence[PastRun]) -> list[Note]:
    if not (shas := list(dict.fromkeys(run.sha[:7] for run in reversed(lost)))):
        return []
    more = and_more(len(shas) - _NAMED_COMMITS)
    message = (
        f"the bot's stored history of {', '.join(shas[:_NAMED_COMMITS])}{more} is lost. "
        "What GitHub still has is read again, and this report is then brought up to date"
    )
    return [Note(None, message)]
