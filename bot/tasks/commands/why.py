"""`/parity why`: the failed jobs and tests, at length."""

from dataclasses import replace

from bot.compare.evaluate import evaluate
from bot.render.document import Block, Paragraph
from bot.render.sections import tests
from bot.render.sections.jobs import job_blocks
from bot.tasks.commands.invocation import Answer, Invocation, unknown
from bot.tasks.commands.questions import evidence_of
from bot.triage import group_jobs


def why(invocation: Invocation) -> Answer:
    report, name = evaluate(evidence_of(invocation)), invocation.command.rest.strip("\"'`")
    jobs = [job for job in report.jobs if job.name == name]
    jobs = jobs or [job for job in report.jobs if name.lower() in job.name.lower()]
    if name and not jobs:
        raise unknown("failed job", name, [job.name for job in report.jobs])
    blocks: list[Block] = job_blocks(
        group_jobs([replace(j, explained=False) for j in jobs]), lines=20
    )
    for suite in report.suites if not name else ():
        blocks += tests.failure_blocks(suite.tests, None) if suite.tests else []
    return Answer(
        blocks or [Paragraph("No job has failed on this commit, and no test newly fails.")]
    )
