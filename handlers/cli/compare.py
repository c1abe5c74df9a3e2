from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from handlers.cli.options import EXISTING_PATH, format_option, out_option, suite_options

if TYPE_CHECKING:
    from bot.artifacts.local_history import EarlierRun, Head
    from bot.compare.evidence import SuiteEvidence
    from bot.model.results import ParsedArtifact


def _counts(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    pairs = [value.rpartition("=")[::2] for value in values]
    if not all(count.isdecimal() for _, count in pairs):
        raise click.BadParameter("write it as N or GROUP=N")
    return {group: int(count) for group, count in pairs}


@click.command("compare")
@click.argument("base", type=EXISTING_PATH)
@click.argument("head", type=EXISTING_PATH, required=False)
@click.option(
    "--history",
    multiple=True,
    type=EXISTING_PATH,
    help="A run before BASE. Repeat it, oldest first.",
)
@click.option(
    "--threshold",
    metavar="PERCENT",
    help="The smallest slowdown that matters. It must also stand out from any noise.",
)
@click.option(
    "--max-lost",
    metavar="PERCENT",
    help="The share of BASE's tests that may stop running.  [default: 10%]",
)
@click.option(
    "--expect",
    multiple=True,
    metavar="[GROUP=]N",
    callback=_counts,
    help="The rows that HEAD should have.",
)
@click.option(
    "--reference",
    metavar="VARIANT",
    help="The variant, or the platform, to read the others against.",
)
@out_option
@format_option
@suite_options
def command(
    base: Path,
    head: Path | None,
    history: tuple[Path, ...],
    out: Path | None,
    output_format: str,
    config_file: Path | None,
    suite_name: str | None,
    **flags: Any,
) -> None:
    """Compare one commit's tests and benchmarks with another's.

    The `--out` folder of `paritybot bench` holds both sides, so it is given alone.
    """
    from bot.artifacts.local_history import Head
    from bot.compare.evidence import SuiteEvidence
    from bot.results.merge import merge_results
    from handlers.cli import inputs

    if head is None:
        suite = inputs.choose_suite(config_file, suite_name, [base], **flags)
        [artifacts] = inputs.read_artifacts([base], suite)
        if history or not _holds_pairs(artifacts):
            raise click.UsageError(
                "Missing argument 'HEAD'. Only a folder of `paritybot bench` is given alone, "
                "and it takes no --history."
            )
        evidence = SuiteEvidence(suite_name or "results", suite, merge_results(artifacts, suite))
        inputs.deliver_comparison(evidence, out, output_format)
    suite = inputs.choose_suite(config_file, suite_name, [base, head], **flags)
    before, after = inputs.read_artifacts([base, head], suite)
    new = merge_results(after, suite)
    summary = Head.of(after, new, suite)
    # Their tables are copied in the merge.
    del after
    old = summary.merged(before)
    inputs.require_something([old, new])
    past = inputs.read_history(history, summary, before)
    del before
    evidence = SuiteEvidence(suite_name or "results", suite, new, old)
    inputs.deliver_comparison(_with_history(evidence, past, summary), out, output_format)


def _holds_pairs(artifacts: list["ParsedArtifact"]) -> bool:
    from bot.formats.benchmarks.pairs import FILE_PREFIX

    files = (name for artifact in artifacts for name in artifact.contents.files)
    rows = (row for artifact in artifacts for row in artifact.contents.measurements)
    return any(FILE_PREFIX in name for name in files) or any(row.paired for row in rows)


def _with_history(
    evidence: "SuiteEvidence", runs: list["EarlierRun"], head: "Head"
) -> "SuiteEvidence":
    from bot.compare.history import History
    from bot.model.history import Window
    from bot.model.notices import Note
    from bot.model.tests import failing

    red = evidence.head.tests.filter(failing())
    if not runs:
        # With no earlier run, only a retry on the base can show a flake.
        head = replace(head, failing=frozenset(evidence.base.tests.filter("flaky")["name"]))
    held = [*(run.remembered for run in runs), head.remembered(evidence.base)]
    window = Window(len(held))
    notes = [Note(gap.file, f"in the history: {gap.message}") for run in runs for gap in run.gaps]
    return replace(
        evidence,
        head=replace(evidence.head, notes=[*evidence.head.notes, *notes]),
        history=History.of(held[:-1]).values(window),
        past_failures=History.of(held).failures(window, red),
    )
