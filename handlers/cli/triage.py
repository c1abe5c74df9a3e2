"""`paritybot triage`: why a job failed."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.model.notices import Gap, UserError
from bot.model.text import wide_encoding
from bot.render.writers.plain import printable
from handlers.cli.options import (
    EXISTING_PATH,
    config_option,
    format_option,
    read_bytes,
    read_config,
    show,
)

if TYPE_CHECKING:
    from bot.formats.source import File

_ARCHIVE_MAGIC = (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b")


@click.command("triage")
@click.argument("log", type=EXISTING_PATH)
@click.option("--passing", type=EXISTING_PATH, help="A green log of the same job.")
@config_option
@format_option
def command(log: Path, passing: Path | None, config_file: Path | None, output_format: str) -> None:
    """Say why a job failed, and whose failure it is.

    LOG is a log, a gzip of one, or a zip or folder of logs.
    """
    from bot.render.sections.jobs import diagnosis_blocks, diagnosis_json
    from bot.triage import diagnose

    rules = read_config(config_file).triage.rules if config_file else ()
    green = b"\n".join(file.data for file in _logs(passing)) if passing else None
    found = [(file.name, diagnose(file.data, passing=green, rules=rules)) for file in _logs(log)]
    failures = [(name, diagnosis) for name, diagnosis in found if diagnosis.failed]
    # One job's excuse does not cover another's failure.
    failures.sort(key=lambda each: (each[1].knock_on, each[1].cause == "infrastructure"))
    name, diagnosis = (failures or found)[0]
    if failures and len(found) > 1:
        notes = [f"This is {name}, one of {len(found)} logs."]
        if others := [other for other, _ in failures[1:]]:
            notes.append(f"{len(others)} more failed, such as {', '.join(others[:5])}.")
        diagnosis = replace(diagnosis, notes=(*diagnosis.notes, *notes))
    show(output_format, lambda: diagnosis_blocks(diagnosis), lambda: diagnosis_json(diagnosis))


def _logs(path: Path) -> Iterator["File"]:
    gaps = []
    empty = True
    for file in _files(path):
        if isinstance(file, Gap):
            gaps.append(f"{file.file or path}: {file.message}")
        elif _is_text(file.data):
            empty = False
            yield file
    if empty:
        raise UserError("\n".join(gaps[:5]) or f"{path}: no log to read: it is empty or not text")
    for gap in gaps:
        click.echo(printable(gap), err=True)


def _files(path: Path) -> Iterator["File | Gap"]:
    from bot.formats.source import File

    if not path.is_dir():
        data = read_bytes(path)
        if not data.startswith(_ARCHIVE_MAGIC) and data[257:262] != b"ustar":
            yield File(path.name, data)
            return
        del data
    from bot.artifacts.archives import entries, open_entries
    from handlers.settings import limits_from_environment

    limits = limits_from_environment()
    found, gaps = entries(path, path.name, limits)
    yield from gaps
    yield from open_entries(found, limits, limits.inflated_bytes)


def _is_text(data: bytes) -> bool:
    start = data[:8192].decode(wide_encoding(data) or "latin-1", "replace")
    unreadable = sum(char < "\x07" or "\x0e" < char < "\x1b" or char == "\ufffd" for char in start)
    blank = len(data) <= 8192 and not start.strip("\xef\xbb\xbf\ufeff \t\r\n")
    return not blank and unreadable <= len(start) / 25
