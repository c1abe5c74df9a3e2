"""`/parity platforms`: any platforms against the first."""

from dataclasses import replace

import polars as pl

from bot.compare.evaluate import evaluate
from bot.compare.evidence import SuiteEvidence
from bot.config.schema import Platform
from bot.render.document import Code
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, unknown, usage
from bot.tasks.commands.questions import evidence_of, report_answer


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
    return report_answer(evaluate(replace(evidence, suites=suites, jobs=())), full=True)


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
