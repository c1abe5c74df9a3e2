from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Any

import click

from handlers.cli.options import EXISTING_PATH, format_option, out_option, suite_options, warn

if TYPE_CHECKING:
    from bot.compare.evidence import SuiteEvidence
    from bot.model.results import ParsedArtifact, Results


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
    help="Without history, the change that fails; with it, the smallest to report.",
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
    paths = [*history, base, head]
    suite = inputs.choose_suite(config_file, suite_name, [base, head], **flags)
    *before, after = inputs.read_artifacts(paths, suite)
    for path, artifacts in zip(history, before, strict=False):
        if _holds_several_runs(artifacts, before[-1]):
            warn(
                f"--history {path} seems to hold several runs, but is read as one. Give each its "
                f"own --history, oldest first: --history {path}/RUN1 --history {path}/RUN2 ..."
            )
    earlier = [merge_results(_on_platform_of(after, artifacts), suite) for artifacts in before]
    new = merge_results(after, suite)
    inputs.require_something([earlier[-1], new])
    *past, old = (_in_group_of(new, run) for run in earlier)
    evidence = SuiteEvidence(suite_name or "results", suite, new, old)
    inputs.deliver_comparison(_with_history(evidence, past), out, output_format)


def _holds_pairs(artifacts: list["ParsedArtifact"]) -> bool:
    from bot.formats.benchmarks.pairs import FILE_PREFIX

    files = (name for artifact in artifacts for name in artifact.contents.files)
    rows = (row for artifact in artifacts for row in artifact.contents.measurements)
    return any(FILE_PREFIX in name for name in files) or any(row.paired for row in rows)


def _holds_several_runs(run: list["ParsedArtifact"], base: list["ParsedArtifact"]) -> bool:
    """Tells whether it has the same tests or benchmarks in more files than the base has."""

    def copies(side: list["ParsedArtifact"]) -> int:
        measured = {(m.name, m.case, m.source) for a in side for m in a.contents.measurements}
        tests = (
            row for a in side for row in a.contents.cases.select("class", "name", "source").rows()
        )
        counts = Counter(row[:2] for row in (*measured, *tests))
        return median_low(counts.values()) if counts else 0

    files = [sum(len(artifact.contents.files) for artifact in side) for side in (run, base)]
    return files[0] >= 2 * files[1] and copies(run) >= 2 * copies(base) > 0


def _on_platform_of(
    head: list["ParsedArtifact"], run: list["ParsedArtifact"]
) -> list["ParsedArtifact"]:
    """Gives the run on the head's platform, if each has one and only one side names it."""
    ours, theirs = ({artifact.label.platform for artifact in side} for side in (head, run))
    if len(ours) != 1 or len(theirs) != 1 or "" not in ours | theirs:
        return run
    return [replace(b, label=replace(b.label, platform=head[0].label.platform)) for b in run]


def _in_group_of(head: "Results", run: "Results") -> "Results":
    """Gives the run in the head's group, so that two single files match whatever their names."""
    (group, source), *others = {(m.group, m.source) for m in head.measurements} or [("", "")]
    own = {(m.group, m.source) for m in run.measurements}
    if not source or others or len(own) != 1 or own.pop()[0] == group:
        return run
    return replace(run, measurements=[replace(m, group=group) for m in run.measurements])


def _with_history(evidence: "SuiteEvidence", runs: list["Results"]) -> "SuiteEvidence":
    from bot.compare.history import History, to_remember
    from bot.model.history import PastRun, Window
    from bot.model.notices import Note
    from bot.model.tests import failing

    red = evidence.head.tests.filter(failing())
    # With no earlier run, only a retry on the base can show a flake.
    names = set(red["name"] if runs else evidence.base.tests.filter("flaky")["name"])
    held = [to_remember(PastRun(sha=""), run, names) for run in (*runs, evidence.base)]
    window = Window(len(held))
    notes = [Note(gap.file, f"in the history: {gap.message}") for run in runs for gap in run.gaps]
    return replace(
        evidence,
        head=replace(evidence.head, notes=[*evidence.head.notes, *notes]),
        history=History.of(held[:-1]).values(window),
        past_failures=History.of(held).failures(window, red),
    )
