import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import click

from bot.model.notices import UserError
from handlers.cli.options import format_option, suite_options

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_PART_OF_A_DURATION = r"(\d{1,6}(?:\.\d+)?) ?([hms]) ?"


def _seconds(ctx: click.Context, param: click.Parameter, value: str) -> float:
    written = f"{value}s" if value[-1:].isdigit() and not set(value) & set(_SECONDS) else value
    parts = re.findall(_PART_OF_A_DURATION, written)
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if not seconds or not re.fullmatch(f"(?:{_PART_OF_A_DURATION})+", written):
        raise click.BadParameter("write it as 90s, 20m or 1h30m")
    return seconds


@click.command("bench", context_settings={"allow_interspersed_args": False})
@click.option("--base", required=True, type=_FOLDER, help="The folder without the change.")
@click.option("--head", required=True, type=_FOLDER, help="The folder with the change.")
@click.option(
    "--pairs",
    type=click.IntRange(1),
    default=60,
    show_default=True,
    help="The most pairs of runs.",
)
@click.option(
    "--time",
    "seconds",
    default="20m",
    show_default=True,
    metavar="DURATION",
    callback=_seconds,
    help="The longest that it may take.",
)
@click.option(
    "--threshold", metavar="PERCENT", help="The smallest slowdown that matters.  [default: 3%]"
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="A folder for every run and the report, to upload or to give to `compare`.",
)
@format_option
@suite_options
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
def command(
    base: Path,
    head: Path,
    pairs: int,
    seconds: float,
    out: Path | None,
    output_format: str,
    config_file: Path | None,
    suite_name: str | None,
    words: tuple[str, ...],
    **flags: Any,
) -> None:
    """Run a benchmark command in two folders in turn, and tell what got slower.

    In COMMAND, {out} stands for a new path to write results to, and {side} for `base` or `head`.
    Without {out}, what the command prints is read.
    """
    from handlers import settings

    if os.name != "posix":
        raise UserError("`paritybot bench` needs Linux or macOS")
    # Before a config is read, which would add the variables of a `.env` file.
    variables = settings.process_variables()

    from bot.compare.evidence import SuiteEvidence
    from handlers.bench.sitting import Sitting
    from handlers.cli import inputs

    folders = {"base": base, "head": head}
    if not any(_can_start(words[0].replace("{side}", side), at) for side, at in folders.items()):
        raise UserError(f"{words[0]}: no such program on either side")
    suite = inputs.choose_suite(config_file, suite_name, [], **flags)
    # These describe uploads, which the command's own output is not.
    suite = suite.model_copy(update={"artifact": (), "files": (), "platforms": {}})
    limits = settings.limits(variables)
    with tempfile.TemporaryDirectory(prefix="paritybot-") as scratch:
        folder = out or Path(scratch)
        sitting = Sitting(
            words, folders, folder, bool(out), pairs, seconds, suite, variables, limits
        )
        try:
            folder.mkdir(parents=True, exist_ok=True)
            sitting.measure()
        except OSError as error:
            raise UserError(f"{error.filename or folder}: {error.strerror}") from None
        results = sitting.results()
    inputs.deliver_comparison(
        SuiteEvidence(suite_name or "results", suite, results), out, output_format
    )


def _can_start(program: str, folder: Path) -> bool:
    return bool(shutil.which(folder / program if "/" in program else program))
