"""The commands that only read: `/parity`, `help`, `compare`, `platforms` and `why`."""

from dataclasses import replace

import polars as pl

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import Platform
from bot.gather.evidence import gather, own_suites
from bot.model.report import Report
from bot.model.tasks import PREFIX
from bot.render.document import Block, Code, Paragraph, Table, Text
from bot.render.report import report_blocks
from bot.render.sections import tests
from bot.render.sections.benchmarks import why_blocks
from bot.render.sections.jobs import job_blocks
from bot.render.sections.reproduce import Checkout
from bot.tasks.builds import release_builds
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, unknown, usage
from bot.tasks.commands.parse import VERBS
from bot.triage import group_jobs


def look_again(invocation: Invocation) -> Answer:
    context, request, sha = invocation.context, invocation.request, invocation.target.subject.sha
    text = "Looking again; the checks and the comment will follow."
    if context.store.builds.listed(sha=sha, held=True):
        if context.github.code.permission(request.actor) not in ("admin", "write"):
            text += " It takes write access to let the later build count."
        elif release_builds(context, sha, request.received_at):
            text += " The later build counts now."
    return Answer([Paragraph(text)], True)


def show_help(invocation: Invocation) -> Answer:
    rows: list[list[Text]] = [
        [
            Code(f"{PREFIX} {verb.usage}".strip()),
            verb.job,
            "write access" if verb.needs_write else "author or write access",
        ]
        for verb in VERBS.values()
        if not verb.button_only
    ]
    return Answer([Table(["Command", "What it does", "Who"], rows)])


def compare(invocation: Invocation) -> Answer:
    if len(invocation.command.words) != 1:
        raise usage("compare")
    [ref] = invocation.command.words
    if ref != "nightly" and not any(invocation.context.github.code.first_parents(ref)):
        raise DeclinedError("There is no commit or branch ", Code(ref, 80), " in this repository.")
    evidence = evidence_of(invocation, ref)
    if not any(suite.baselines for suite in evidence.suites):
        raise DeclinedError("No trusted run at or before ", Code(ref, 80), " has complete results.")
    suites = [replace(suite, acceptances=()) for suite in evidence.suites]
    return _report_answer(evaluate(replace(evidence, suites=suites, jobs=())), full=False)


def platforms(invocation: Invocation) -> Answer:
    names = list(dict.fromkeys(invocation.command.words))
    if len(names) < 2:
        raise usage("platforms")
    evidence = evidence_of(invocation)
    known = {platform for suite in evidence.suites for platform in suite.head.platforms()}
    for name in names:
        if name not in known:
            raise unknown("platform", name, known - {""})
    suites = [
        _across(suite, names)
        for suite in evidence.suites
        if names[0] in suite.head.platforms() and suite.head.platforms() & set(names[1:])
    ]
    if not suites:
        raise DeclinedError(
            "No suite has results on ", Code(names[0], 80), " and on another of these."
        )
    return _report_answer(evaluate(replace(evidence, suites=suites, jobs=())), full=True)


def _across(evidence: SuiteEvidence, names: list[str]) -> SuiteEvidence:
    head = evidence.head
    chosen = {
        name: evidence.config.platforms.get(name, Platform())
        for name in names
        if name in head.platforms()
    }
    head = replace(
        head,
        tests=head.tests.filter(pl.col("platform").is_in(names)),
        measurements=[m for m in head.measurements if m.platform in names],
        gaps=[gap for gap in head.gaps if gap.platform is None or gap.platform in names],
    )
    suite = evidence.config.model_copy(update={"reference": names[0], "platforms": chosen})
    return SuiteEvidence(
        evidence.name,
        suite,
        head,
        platforms_only=True,
        waiting=evidence.waiting,
        remarks=evidence.remarks,
    )


def why(invocation: Invocation) -> Answer:
    report, name = evaluate(evidence_of(invocation)), invocation.command.rest.strip("\"'`")
    jobs = [job for job in report.jobs if job.name == name]
    jobs = jobs or [job for job in report.jobs if name.lower() in job.name.lower()]
    blocks: list[Block] = job_blocks(
        group_jobs([replace(j, explained=False) for j in jobs]), lines=20
    )
    for suite in report.suites:
        if suite.tests and not name:
            checkout = Checkout(report.subject.sha, suite.merged_into)
            blocks += tests.failure_blocks(suite.tests, None, checkout, full=True)
        blocks += why_blocks(suite.benchmarks, suite.versions, name)
    if name and not blocks:
        slowed = (c for s in report.suites for c in (*s.benchmarks.worse, *s.benchmarks.suspects))
        names = {job.name for job in report.jobs} | {change.name for change in slowed}
        raise unknown("failed job or slower benchmark", name, names)
    nothing = "No job has failed on this commit, no test newly fails, and no benchmark is slower."
    return Answer(blocks or [Paragraph(nothing)])


def evidence_of(invocation: Invocation, against: str | None = None) -> Evidence:
    suites = own_suites(invocation.context)
    evidence = gather(invocation.context, invocation.target, suites, against).evidence
    if not evidence.suites and invocation.command.verb != "why":
        raise DeclinedError("This commit has no test or benchmark results yet.")
    return evidence


def _report_answer(report: Report, *, full: bool) -> Answer:
    """Gives the report without a verdict's next steps, since it is none on the pull request."""
    subject = replace(report.subject, pull_request=None)
    return Answer(report_blocks(replace(report, subject=subject), full=full))
