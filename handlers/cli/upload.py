"""`paritybot upload`."""

import json
from pathlib import Path
from typing import Any

import click

from bot.model.notices import UserError
from bot.render.document import counted
from bot.render.writers.plain import printable
from handlers.cli.options import read_bytes, warn
from handlers.settings import process_variables


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--metadata", metavar="JSON", required=True, help="The run, job and commit.")
@click.option("--runners", metavar="JSON", default="[]", help="The machines, as a list.")
@click.option("--dependencies", metavar="JSON", default="{}", help="Other repositories, by name.")
@click.option("--to", "url", metavar="URL", required=True, help="s3://BUCKET or file:///FOLDER.")
@click.option("--dry-run", is_flag=True, help="Check and list the files, and store nothing.")
@click.option(
    "--if-no-files-found",
    type=click.Choice(["error", "warn", "ignore"]),
    default="warn",
    show_default=True,
)
@click.option(
    "--if-records-dropped",
    type=click.Choice(["error", "warn", "ignore"]),
    default="error",
    show_default=True,
    help="With error, the sound records are stored and the exit status is 3.",
)
@click.option("--instance-role", is_flag=True, help="Use the credentials of this EC2 machine.")
def command(
    folder: Path,
    metadata: str,
    runners: str,
    dependencies: str,
    url: str,
    dry_run: bool,
    if_no_files_found: str,
    if_records_dropped: str,
    instance_role: bool,
) -> None:
    """Store the schema v3 records of DIR/*.json for PyTorch's benchmark database."""
    from bot.artifacts import upload

    env = process_variables()
    job = upload.Job(
        _json_option("--metadata", metadata, dict),
        _json_option("--runners", runners, list),
        _json_option("--dependencies", dependencies, dict),
        env.get("BENCHMARK_NAME", ""),
    )
    destination = upload.Destination(url)
    store = None
    is_any_found, damaged = False, 0
    for path in sorted(path for path in folder.glob("*.json") if path.is_file()):
        records, losses = upload.records_in(read_bytes(path))
        damaged += bool(losses)
        if losses and if_records_dropped != "ignore":
            for loss in losses:
                warn(f"{path}: {loss}")
        if not records and not losses:
            warn(f"{path}: it holds no records")
        if not records:
            continue
        is_any_found = True
        key = job.key(path.name)
        if not dry_run:
            store = store or destination.open(env, instance_role=instance_role)
            upload.put(store, key, [job.merged(record) for record in records])
        verb = "Would store" if dry_run else "Stored"
        click.echo(
            printable(f"{verb} {counted(len(records), 'record')} at {destination.url}/{key}")
        )
    if not is_any_found and if_no_files_found != "ignore":
        cause = "no *.json file holds v3 records" if folder.is_dir() else "no such folder"
        if if_no_files_found == "error":
            raise UserError(f"{folder}: {cause}")
        warn(f"{folder}: {cause}, so nothing was stored")
    if damaged and if_records_dropped == "error":
        click.echo(
            f"Error: data was dropped from {counted(damaged, 'file')}, so the upload is incomplete."
            " To allow that, set if-records-dropped to warn.",
            err=True,
        )
        raise SystemExit(3)


def _json_option(flag: str, written: str, kind: type) -> Any:
    """Parses it. A job output that was never set arrives as empty text."""
    try:
        value = json.loads(written) if written.strip() else kind()
    except (ValueError, RecursionError) as error:
        raise UserError(f"{flag} is not JSON: {error}") from None
    if not isinstance(value, kind):
        raise UserError(f"{flag} must be a JSON {'list' if kind is list else 'object'}")
    return value
