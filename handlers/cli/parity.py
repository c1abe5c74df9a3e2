from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.model.notices import UserError
from handlers.cli.options import (
    EXISTING_FILE,
    EXISTING_PATH,
    format_option,
    out_option,
    read_bytes,
    suite_options,
)

if TYPE_CHECKING:
    from bot.model.results import ParsedArtifact

Sides = list[tuple[str, Path]]


def _sides(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Sides:
    sides = []
    for value in values:
        label, _, path = value.partition("=")
        if not label or not path:
            raise click.BadParameter(f"write '{value}' as LABEL=PATH, such as cuda=reports/cuda")
        sides.append((label, EXISTING_PATH.convert(Path(path).expanduser(), param, ctx)))
    return sides


@click.command("parity")
@click.argument(
    "sides", nargs=-1, required=True, callback=_sides, metavar="REF=PATH [LABEL=PATH...]"
)
@out_option
@click.option(
    "--previous",
    type=EXISTING_FILE,
    help="An earlier status CSV, whose reasons, assignees and comments carry over.",
)
@click.option(
    "--repo-url",
    default="https://github.com/pytorch/pytorch",
    show_default=True,
    help="Where the jobs ran, for links to them.",
)
@format_option
@suite_options
def command(
    sides: Sides,
    out: Path | None,
    previous: Path | None,
    repo_url: str,
    output_format: str,
    config_file: Path | None,
    suite_name: str | None,
    **flags: Any,
) -> None:
    """Compare platforms with a reference, the first one named.

    A label may be repeated, to add logs or more reports to a platform.
    """
    from bot.artifacts.pool import readers_for

    labels, paths = [label for label, _ in sides], [path for _, path in sides]
    pool = readers_for(paths)

    from bot.compare.evaluate import evaluate
    from bot.compare.evidence import Evidence, SuiteEvidence
    from bot.config.schema import Platform
    from bot.formats.pytorch.reports import read_remarks
    from bot.formats.source import File
    from bot.model.report import Subject
    from bot.render.exports.data import parity_json
    from bot.results.merge import merge_results
    from handlers.cli import inputs

    suite = inputs.choose_suite(config_file, suite_name, paths, **flags)
    platforms = {
        label: suite.platforms.get(label) or Platform.model_construct() for label in labels
    }
    suite = suite.model_copy(update={"reference": labels[0], "platforms": platforms})
    remarks = read_remarks(File(str(previous), read_bytes(previous))) if previous else None
    artifacts = [
        _labelled(artifact, label, path)
        for (label, path), side in zip(
            sides, inputs.read_artifacts(paths, suite, repo_url, pool), strict=True
        )
        for artifact in _share(side, label, path, sides)
    ]
    results = merge_results(artifacts, suite)
    del artifacts
    inputs.require_something([results])
    evidence = SuiteEvidence(
        suite_name or "parity", suite, results, platforms_only=True, remarks=remarks
    )
    report = evaluate(Evidence(Subject(), [evidence]))
    del results, evidence
    inputs.deliver(report, out, output_format, lambda: parity_json(report.suites[0], labels[0]))


def _share(
    found: "list[ParsedArtifact]", label: str, path: Path, sides: Sides
) -> "list[ParsedArtifact]":
    """Gives a label's part of a path that several labels were given."""
    from bot.results.names import platform_named

    held = {each.label.platform for each in found}
    if len(held) < 2 or all(other == label or not path.samefile(own) for other, own in sides):
        return found
    if (platform := platform_named(label, held)) is None:
        raise UserError(f"{path} holds no platform '{label}'; it has {', '.join(sorted(held))}")
    return [each for each in found if each.label.platform == platform]


def _labelled(artifact: "ParsedArtifact", platform: str, path: Path) -> "ParsedArtifact":
    """Gives it on this platform, and as a shard if the path is named as one of several."""
    from bot.results.names import label_artifacts, names_results

    label = replace(artifact.label, platform=platform)
    named = label_artifacts([path.name])[path.name]
    if artifact.root and named.shards and names_results(path.name):
        label = replace(label, shard=named.shard, shards=named.shards)
    return replace(artifact, label=label)
