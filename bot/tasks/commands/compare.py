"""`/parity compare`: the report against another baseline."""

from dataclasses import replace

from bot.compare.evaluate import evaluate
from bot.render.document import Code
from bot.tasks.commands.invocation import Answer, DeclinedError, Invocation, usage
from bot.tasks.commands.questions import evidence_of, report_answer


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
    return report_answer(evaluate(replace(evidence, suites=suites, jobs=())), full=False)
