"""`paritybot ci`."""

import tempfile
from pathlib import Path

import click

from bot.model.notices import UserError
from handlers.cli.options import out_option

_PERMISSIONS = (
    "The job needs `actions: read`, `checks: read`, `contents: read`, `statuses: read` and "
    "`pull-requests: write` under `permissions`"
)


@click.command("ci")
@out_option
@click.option(
    "--wait",
    type=click.IntRange(0, 86_400),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for results that other jobs or the base branch have yet to upload.",
)
@click.option(
    "--history",
    type=click.IntRange(0, 50),
    default=30,
    show_default=True,
    metavar="RUNS",
    help="How many earlier runs to learn noise and flakes from.",
)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder for parsed artifacts, which actions/cache keeps.",
)
@click.option(
    "--cache-key",
    default="",
    metavar="KEY",
    help="The entry that was restored. Unless the default branch wrote it, it is thrown away.",
)
@click.option("--find-cache", is_flag=True, help="Only set the output `restore-key`.")
def command(
    out: Path | None, wait: int, history: int, cache: Path | None, cache_key: str, find_cache: bool
) -> None:
    """Report from inside a GitHub Actions job, with no server.

    Writes the step summary, outputs, annotations and the comment. Needs GITHUB_TOKEN.
    """
    from bot.github.errors import GitHubError, RefusedError
    from handlers.ci.runner import inert
    from handlers.ci.variables import load_job

    try:
        job = load_job()
        if find_cache:
            from handlers.ci.cache import find

            return find(job)

        from handlers.ci.look import report

        with tempfile.TemporaryDirectory(prefix="paritybot-") as scratch:
            raise SystemExit(report(job, out, cache or Path(scratch), cache_key, wait, history))
    except (GitHubError, UserError) as error:
        hidden = isinstance(error, RefusedError) and error.status in (403, 404)
        raise UserError(inert(f"{error}. {_PERMISSIONS}" if hidden else str(error))) from None
