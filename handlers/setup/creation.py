"""From the operator's answers to an App whose credentials are saved."""

import re
import secrets
import sys
import webbrowser
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from bot.github.errors import GitHubError
from bot.github.registration import WEBHOOK_PATH, NewApp, apps_url, exchange_code
from bot.model.notices import UserError
from handlers.settings import Environment, api_url, check_port, server_url
from handlers.setup import env_file
from handlers.setup.page import LOOPBACK, SetupPage

_GITHUB = "https://github.com"
_CODE_SECONDS = 3600


@dataclass(frozen=True)
class Plan:
    file: Path
    public_url: str
    server_url: str
    api_url: str


def make_plan(file: Path, env: Environment) -> Plan:
    """Raises for whatever would otherwise go wrong only after the code is spent."""
    public = env["PARITYBOT_PUBLIC_URL"].rstrip("/").removesuffix(WEBHOOK_PATH)
    if not re.fullmatch(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d+)?(/[\w./~%-]*)?", public):
        raise UserError("the public URL must be like https://paritybot.example.org")
    check_port("the public URL", public)
    plan = Plan(file, public, server_url(env), api_url(env))
    if plan.server_url == _GITHUB and urlsplit(public).hostname in LOOPBACK:
        raise UserError(f"GitHub cannot reach {public}: give a public address, or a tunnel's")
    env_file.rehearse(file)
    return plan


def create_in_browser(
    plan: Plan, manifest: dict[str, Any], org: str | None, port: int, open_browser: bool
) -> None:
    def redeem_aloud(code: str) -> str:
        try:
            return redeem(plan, code)
        except UserError as error:
            click.echo(f"Not finished: {error}. Reload the page to try again.", err=True)
            raise

    page = SetupPage(port, f"{apps_url(plan.server_url, org)}/new", manifest, redeem_aloud)
    click.echo(
        f"Open this page to create the App:\n\n  {page.url}\n\n"
        "If your browser is on another machine, first run this there:\n\n"
        f"  ssh -N -L {page.port}:127.0.0.1:{page.port} THIS-MACHINE\n\n"
        "If GitHub creates the App but the browser cannot come back, run this command again with\n"
        "--code and the code in the browser's address bar.\n"
    )
    if open_browser:
        webbrowser.open(page.url)
    if not page.serve(_CODE_SECONDS):
        raise UserError("no App was created within an hour")


def has_browser(env: Environment) -> bool:
    # Without a desktop, Python would start a text browser in this very terminal.
    desktop = sys.platform == "darwin" or "DISPLAY" in env or "WAYLAND_DISPLAY" in env
    return desktop and "SSH_CONNECTION" not in env


def redeem(plan: Plan, code: str) -> str:
    """Gives the address at which to install the App."""
    env_file.rehearse(plan.file)
    try:
        app = exchange_code(plan.api_url, plan.server_url, code)
    except GitHubError as error:
        raise UserError(str(error)) from None
    values, file = _variables(plan, app), plan.file
    try:
        env_file.save(file, values)
    except UserError as error:
        click.echo(f"Warning: {error}", err=True)
        file = env_file.save_elsewhere(values)
    click.echo(_next_steps(plan, app, file))
    return app.registration.install_url


def _variables(plan: Plan, app: NewApp) -> Mapping[str, str]:
    values = {
        "GITHUB_APP_ID": str(app.id),
        "GITHUB_PRIVATE_KEY": app.private_key.replace("\r", "").strip(),
        "GITHUB_WEBHOOK_SECRET": app.webhook_secret or secrets.token_hex(20),
        "GITHUB_CLIENT_ID": app.client_id,
        "GITHUB_CLIENT_SECRET": app.client_secret,
        "PARITYBOT_PUBLIC_URL": plan.public_url,
    }
    if (plan.server_url, plan.api_url) != (_GITHUB, api_url({})):
        values |= {"GITHUB_SERVER_URL": plan.server_url, "GITHUB_API_URL": plan.api_url}
    return values


def _next_steps(plan: Plan, app: NewApp, file: Path) -> str:
    steps = [
        f"Start `paritybot serve` where GitHub can reach it as {plan.public_url}",
        f"Install the App on your repositories: {app.registration.install_url}",
        "Run `paritybot doctor`, which checks all of that.",
        "Run `paritybot init --app` in a repository's checkout, to see what its workflows lack.",
    ]
    if not app.webhook_secret:
        page = app.registration.settings_url
        steps.insert(0, f"GitHub made no webhook secret. Copy GITHUB_WEBHOOK_SECRET to {page}")
    if file.resolve() != Path(".env").resolve():
        steps.insert(0, f"Give the server the variables in {file}, or move it to its own .env.")
    saved = f"Created the App {app.registration.slug}. Its credentials are in {file}"
    numbered = (f"  {number}. {step}" for number, step in enumerate(steps, 1))
    return "\n".join([f"{saved}, which only its owner can read.", "", "Next:", *numbered])
