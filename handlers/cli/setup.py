"""The commands for getting started: `init`, `setup`, `doctor` and `config`."""

import json
import re
import sys
from pathlib import Path

import click

from bot.model.notices import UserError
from handlers.cli.options import EXISTING_FILE, read_config

_LONGEST_NAME = 34


@click.command()
@click.option("--public-url", metavar="URL", help="Where GitHub will reach `paritybot serve`.")
@click.option("--org", help="The organisation that will own the App.  [default: you]")
@click.option("--name", help="The App's name, which GitHub lets you change.")
@click.option("--server-url", metavar="URL", help="Your Enterprise Server.")
@click.option("--api-url", metavar="URL", help="Its API, if that is not where such a host has it.")
@click.option(
    "--actions-write", is_flag=True, help="Let /parity rerun and /parity bench start runs."
)
@click.option("--issues-write", is_flag=True, help="Let suites report in a tracking issue.")
@click.option("--public", is_flag=True, help="Let accounts other than the owner install the App.")
@click.option(
    "--env-file",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    default=".env",
    show_default=True,
    help="Where to save the credentials.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The set-up page's.  [default: any]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option("--code", help="Finish a set-up whose browser could not come back.")
def setup(
    public_url: str | None,
    org: str | None,
    name: str | None,
    server_url: str | None,
    api_url: str | None,
    actions_write: bool,
    issues_write: bool,
    public: bool,
    file: Path,
    port: int,
    no_browser: bool,
    code: str | None,
) -> None:
    """Create the GitHub App and save its credentials."""
    from bot.github.registration import manifest
    from handlers.settings import environment
    from handlers.setup import creation, env_file

    if org is not None and not re.fullmatch(r"[\w-]+", org, re.ASCII):
        raise UserError(f"--org takes an organisation's login, such as pytorch, not '{org}'")
    if name and len(name) > _LONGEST_NAME:
        raise UserError(f"--name: GitHub allows at most {_LONGEST_NAME} characters")
    env_file.rehearse(file)
    outside = environment()
    env = {**outside, **env_file.values_in(file)}
    if server_url:
        env["GITHUB_SERVER_URL"] = server_url
        env.pop("GITHUB_API_URL", None)
    if api_url:
        env["GITHUB_API_URL"] = api_url
    env["PARITYBOT_PUBLIC_URL"] = public_url or env.get("PARITYBOT_PUBLIC_URL") or _ask_for_url()
    plan = creation.make_plan(file, env)
    if held := ", ".join(each for each in env_file.CREDENTIALS if each in outside):
        click.echo(f"Warning: already set, and would win over {file}: {held}.", err=True)
    if code:
        creation.redeem(plan, code.rpartition("code=")[2].partition("&")[0].strip())
        return
    name = name or f"paritybot-{org or 'ci'}"[:_LONGEST_NAME]
    asked = {"actions": actions_write, "issues": issues_write}
    may_write = tuple(permission for permission in asked if asked[permission])
    wanted = manifest(name, plan.public_url, may_write, public)
    creation.create_in_browser(
        plan, wanted, org, port, creation.has_browser(env) and not no_browser
    )


def _ask_for_url() -> str:
    if not sys.stdin.isatty():
        raise UserError("give --public-url, the address at which GitHub will reach the server")
    return str(click.prompt("The address at which GitHub will reach the server")).strip()


def _repo_name(_context: click.Context, _option: click.Parameter, repo: str | None) -> str | None:
    if repo is not None and not re.fullmatch(r"[\w-]+/(?!\.+$)[\w.-]+", repo, re.ASCII):
        raise UserError(f"--repo takes OWNER/NAME, not '{repo}'")
    return repo


@click.command()
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="."
)
@click.option("--app", is_flag=True, help="The App will report, so print no job for the Action.")
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    callback=_repo_name,
    help="Whose runs to read.  [default: the git remote's]",
)
@click.option("--branch", help="The branch that pull requests go into.  [default: the remote's]")
def init(folder: Path, app: bool, repo: str | None, branch: str | None) -> None:
    """Say what a checkout's workflows lack, and print what to add.

    With GITHUB_TOKEN it also reads the latest runs. It writes nothing, and exits with 1 if a check
    failed.
    """
    from handlers.settings import process_variables
    from handlers.setup.repository import check_checkout

    # A .env here is the project's own, and must not say where the token goes.
    env = {name: value.strip() for name, value in process_variables().items() if value.strip()}
    raise SystemExit(int(not check_checkout(env, folder, repo, branch, app)))


@click.command()
@click.option(
    "--repo",
    metavar="OWNER/NAME",
    callback=_repo_name,
    help="Instead, check that repository's permissions, workflows and latest runs. Writes nothing.",
)
def doctor(repo: str | None) -> None:
    """Check the App, the running server, its workers and its storage.

    Exits with 1 if a check failed. Warnings alone leave it at 0.
    """
    from handlers.settings import environment
    from handlers.setup.findings import show

    env = environment()
    if repo is not None:
        from handlers.setup.repository import check_repository

        raise SystemExit(int(not check_repository(env, repo)))

    from handlers.setup.doctor import examine

    if has_passed := show(examine(env), env):
        click.echo("\nNo check failed. `paritybot doctor --repo OWNER/NAME` checks a repository.")
    raise SystemExit(int(not has_passed))


@click.group()
def config() -> None:
    """Check a paritybot.yml, or print its JSON Schema."""


@config.command()
@click.argument("file", type=EXISTING_FILE)
def check(file: Path) -> None:
    """Validate a config."""
    suites = read_config(file).all_suites()
    click.echo(f"{file} is valid. Suites: {', '.join(suites)}")


@config.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from bot.config.schema import Config

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | Config.model_json_schema(), indent=2))
