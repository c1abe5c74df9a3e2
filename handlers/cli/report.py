"""The commands that report on GitHub's runs without a server: `report` and `ci`."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.model.notices import UserError
from handlers.cli.options import config_option, format_option, out_option, read_config, show

if TYPE_CHECKING:
    from bot.gather.context import Context
    from bot.gather.target import Target

_URL = re.compile(
    r"https?://[^/]+/(?P<repo>[\w.-]+/[\w.-]+)/(?:pull/(?P<pull>\d+)"
    r"|commits?/(?P<commit>[0-9a-fA-F]{7,40})|actions/runs/(?P<run>\d+))(?:[/?#].*)?"
)
_PERMISSIONS = (
    "The job needs `actions: read`, `checks: read`, `contents: read`, `statuses: read` and "
    "`pull-requests: write` under `permissions`"
)


@click.command()
@click.argument("url")
@click.option("--full", is_flag=True, help="As the checks show it, not as the comment does.")
@click.option("--baseline", metavar="REF", help="Compare with this commit, branch or `nightly`.")
@click.option(
    "--save",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep both sides' artifacts and job logs here, as GitHub gives them.",
)
@config_option
@out_option
@format_option
def report(
    url: str,
    full: bool,
    baseline: str | None,
    save: Path | None,
    config_file: Path | None,
    out: Path | None,
    output_format: str,
) -> None:
    """Print what the bot would post for a pull request, commit or run. Posts nothing.

    It needs a GITHUB_TOKEN that may read the repository and its Actions. --config takes the
    place of the repository's own config.
    """
    from bot.gather.context import LiveConfig
    from bot.gather.evidence import own_suites
    from bot.gather.runs import RunReader
    from bot.github.errors import GitHubError, NotFoundError
    from bot.github.repository import RepoApi
    from bot.github.users import api_as
    from bot.render.exports.data import report_json
    from bot.render.report import report_blocks
    from bot.tasks.reports import report_on
    from handlers import settings
    from handlers.raw_files import downloads_in, save_raw_files
    from handlers.report_files import EXIT_STATUS, write_whole_report
    from handlers.storeless import storeless_context

    if not (found := _URL.fullmatch(url)):
        raise UserError(f"{url} is not the address of a pull request, a commit or a workflow run")
    env = settings.environment()
    if not (token := env.get("GITHUB_TOKEN")):
        raise UserError("set GITHUB_TOKEN; GitHub gives artifacts only to those who sign in")
    given = LiveConfig(read_config(config_file)) if config_file else None
    try:
        github = RepoApi(api_as(settings.api_url(env), token), found["repo"])
        context = storeless_context(github, env, given)
        if baseline and baseline != "nightly" and not context.branches.shas(baseline, 1):
            raise UserError(f"--baseline: {found['repo']} has no commit or branch {baseline}")
        target = _target(context, found)
        with downloads_in(save) as downloads:
            reader = RunReader(context, downloads)
            report = report_on(context, target, reader, against=baseline).report
            if baseline and report.suites and not any(suite.baselines for suite in report.suites):
                wanting = f"no trusted run at or before {baseline} has whole results"
                raise UserError(f"--baseline: {wanting}")
            if save:
                save_raw_files(reader, target.runs, report, own_suites(context), save)
    except NotFoundError:
        raise UserError(f"{url} does not exist, or GITHUB_TOKEN may not read it") from None
    except GitHubError as error:
        raise UserError(f"{url}: {error}") from None
    if out:
        write_whole_report(report, out)
    blocks = partial(report_blocks, report, full=full, is_kept_up=not full)
    show(output_format, blocks, lambda: report_json(report))
    raise SystemExit(EXIT_STATUS[report.verdict])


def _target(context: "Context", found: re.Match[str]) -> "Target":
    from bot.gather.target import target_around, target_of
    from bot.model.tasks import SubjectKey

    if found["run"]:
        return target_around(context, context.runs.get(int(found["run"])))
    if found["pull"]:
        return target_of(context, SubjectKey("pull", found["pull"]))
    if not (sha := next(context.github.code.first_parents(found["commit"]), None)):
        raise UserError(f"{found['repo']} has no commit {found['commit']}")
    return target_of(context, SubjectKey("commit", sha))


@click.command()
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
def ci(
    out: Path | None, wait: int, history: int, cache: Path | None, cache_key: str, find_cache: bool
) -> None:
    """Report from inside a GitHub Actions job, with no server.

    Writes the step summary, outputs, annotations and the comment. Needs GITHUB_TOKEN.
    """
    import tempfile

    from bot.github.errors import GitHubError, RefusedError
    from handlers.ci.runner import inert, load_job, name_cache_entry

    try:
        job = load_job()
        if find_cache:
            return name_cache_entry(job)

        from handlers.ci import look

        with tempfile.TemporaryDirectory(prefix="paritybot-") as scratch:
            folder = cache or Path(scratch)
            raise SystemExit(look.report(job, out, folder, cache_key, wait, history))
    except (GitHubError, UserError) as error:
        hidden = isinstance(error, RefusedError) and error.status in (403, 404)
        raise UserError(inert(f"{error}. {_PERMISSIONS}" if hidden else str(error))) from None
