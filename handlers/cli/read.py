from pathlib import Path
from typing import Any

import click

from handlers.cli.options import EXISTING_PATH, show, suite_options


@click.command("read")
@click.argument("paths", nargs=-1, required=True, type=EXISTING_PATH, metavar="PATH...")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "markdown", "json", "v3"]),
    default="text",
    show_default=True,
    help="v3 converts benchmarks to PyTorch's schema.",
)
@suite_options
def command(
    paths: tuple[Path, ...],
    output_format: str,
    config_file: Path | None,
    suite_name: str | None,
    **flags: Any,
) -> None:
    """Show what was understood in files, folders and archives."""
    from bot.model.masking import masked_json
    from bot.model.notices import UserError
    from bot.render.exports.data import results_json, v3_records
    from bot.render.report import gap_blocks
    from bot.render.results import results_blocks
    from bot.render.writers.terminal import terminal
    from bot.results.merge import merge_results
    from handlers.cli.inputs import choose_suite, read_artifacts, require_something
    from handlers.report_files import EXIT_STATUS

    suite = choose_suite(config_file, suite_name, paths, **flags)
    results = merge_results(
        [artifact for side in read_artifacts(paths, suite) for artifact in side], suite
    )
    require_something([results])
    if output_format != "v3":
        show(output_format, lambda: results_blocks(results), lambda: results_json(results))
    elif not results.measurements:
        raise UserError("there are no benchmark results to convert")
    else:
        click.echo(masked_json(v3_records(results.measurements), allow_nan=False))
        click.echo(terminal(gap_blocks(results.gaps)), err=True, nl=bool(results.gaps))
    raise SystemExit(EXIT_STATUS["incomplete" if results.gaps else "clean"])
