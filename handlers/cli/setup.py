import re
import sys
from pathlib import Path

import click

from bot.model.notices import UserError

_LONGEST_NAME = 34


@click.command("setup")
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
def command(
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
    may_write = ("actions",) * actions_write + ("issues",) * issues_write
    wanted = manifest(name, plan.public_url, may_write, public)
    creation.create_in_browser(
        plan, wanted, org, port, creation.has_browser(env) and not no_browser
    )


def _ask_for_url() -> str:
    if not sys.stdin.isatty():
        raise UserError("give --public-url, the address at which GitHub will reach the server")
    return str(click.prompt("The address at which GitHub will reach the server")).strip()
