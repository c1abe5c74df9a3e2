"""`paritybot send`."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from bot.model.notices import UserError
from bot.render.document import counted
from bot.render.writers.plain import printable
from handlers.cli.options import warn
from handlers.send.client import Server
from handlers.send.packing import Body, files_in
from handlers.send.variables import Found, checked_out, found_in, link
from handlers.settings import process_variables


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--name", default="", help="Read as an artifact's name is, such as junit-rocm-1-2.")
@click.option("--log", type=click.Path(dir_okay=False, path_type=Path), help="The job's output.")
@click.option("--failed", is_flag=True, help="The job failed.")
@click.option("--last", is_flag=True, help="End the build. It may stand without paths.")
@click.option("--retry", is_flag=True, help="The job was run again, perhaps after its build ended.")
@click.option("--scheduled", is_flag=True, help="A timer started the build, as for a nightly.")
@click.option("--repo", metavar="OWNER/NAME")
@click.option("--sha")
@click.option("--branch", metavar="NAME")
@click.option("--pull-request", metavar="N", type=click.IntRange(1))
@click.option("--pipeline", metavar="NAME", help="It plays the part of a workflow.")
@click.option("--build", metavar="ID", help="The same for all the jobs of one build.")
@click.option("--url", help="The build's page.")
@click.option("--status", multiple=True, metavar="NAME", help="The build's own status or check.")
@click.option(
    "--retry-for",
    type=click.IntRange(0),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="How long to keep trying a server that is busy or does not answer.",
)
def command(
    paths: tuple[str, ...],
    name: str,
    log: Path | None,
    failed: bool,
    last: bool,
    retry: bool,
    scheduled: bool,
    branch: str | None,
    pull_request: int | None,
    status: tuple[str, ...],
    retry_for: int,
    **given: str | None,
) -> None:
    """Send a job's results from any CI to the server.

    It reads PARITYBOT_SERVER and PARITYBOT_TOKEN. The commit, pipeline and build are found in the
    variables of Jenkins, Buildkite, GitLab, CircleCI and Buildbot. It exits 0 once the results
    are stored, and 2 otherwise.
    """
    if branch and pull_request:
        raise click.UsageError("give --branch or --pull-request, not both")
    if not (paths or log or failed or last):
        raise click.UsageError("give the paths of the results, or --log, --failed or --last")
    env = process_variables()
    address, token = (env.get(f"PARITYBOT_{each}", "").strip() for each in ("SERVER", "TOKEN"))
    server, found = Server(address, token, retry_for, _say), found_in(env)
    if branch or pull_request:
        found = replace(found, branch=branch or "", pull_request=str(pull_request or ""))
    fields = _fields(found, {key: value for key, value in given.items() if value}, status)
    limits = server.ask("artifact_bytes")
    try:
        with tempfile.TemporaryFile() as file:
            body, files = Body(file), files_in(paths)
            flags = {"failed": failed, "last": last, "retry": retry or found.retry}
            flags["scheduled"] = scheduled or found.scheduled
            flags["no_files"] = bool(paths and not files)
            fields += [("name", name), *((flag, "true") for flag in flags if flags[flag])]
            for field in fields:
                body.add_field(*field)
            if files:
                for path in (path for path in paths if not files_in([path])):
                    warn(f"no files found at {path}")
                _say(f"Sending {counted(len(files), 'file')} to {address}")
                body.add_results(files, limits["artifact_bytes"])
            elif paths:
                warn(f"no files found at {', '.join(paths)}. The report will say so")
            if log and log.exists():
                body.add_log(log, limits["log_bytes"])
            elif log and (paths or failed):
                warn(f"{log}: there is no such log")
            elif log:
                raise UserError(f"{log}: there is no such log")
            body.close()
            answer = server.ask("sha", body)
    except OSError as error:
        raise UserError(f"{error.filename or 'the upload'}: {error.strerror or error}") from None
    stored = f"Stored {answer['name']}" if answer["name"] else "Sent"
    ending = ". The build has ended" if answer["ended"] else ""
    click.echo(printable(f"{stored} for {limits['repo']} at {answer['sha'][:7]}{ending}"))
    if answer.get("replaced") and not flags["retry"]:
        warn("it replaced an earlier upload. If that was another job's, give each its own --name")
    if not answer["counts"]:
        _say("An earlier build has results for this commit. If it failed, this one counts once")
        _say("the pipeline's status on GitHub is green, or a maintainer comments /parity.")


def _fields(found: Found, given: dict[str, str], statuses: Sequence[str]) -> list[tuple[str, str]]:
    """Gives the fields that say which build this is. What was given beats what was found."""
    values = {key: getattr(found, key) for key in ("repo", "sha", "pipeline", "build", "url")}
    values |= {"job_url": "" if "url" in given else found.job_url} | given
    if not re.fullmatch(r"[0-9a-fA-F]{40,64}", ref := values["sha"]):
        values["sha"] = next(iter(checked_out(ref or "HEAD")), "")
        if ref and not values["sha"]:
            raise UserError(f"git finds no commit {ref} here. Give the full SHA with --sha")
    place = "pull_request" if found.pull_request else "branch"
    values[place] = found.pull_request or found.branch
    needed = {"sha": "--sha", "pipeline": "--pipeline", "build": "--build"}
    needed[place] = "--branch or --pull-request"
    if absent := [option for key, option in needed.items() if not values[key]]:
        raise UserError(f"this CI's variables do not tell enough. Give {', '.join(absent)}")
    values |= {key: link(values[key]) for key in ("url", "job_url")}
    if found.shard:
        values["shard"], values["shards"] = map(str, found.shard)
    commit = checked_out() if found.pull_request else []
    parents = commit[1:] if len(commit) == 3 and values["sha"] in commit else []
    return [
        *values.items(),
        *(("parent", parent) for parent in parents),
        *(("status", each) for each in statuses or found.statuses),
    ]


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
