"""`paritybot init` and `paritybot doctor --repo`: one check, of a checkout or of GitHub's copy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import click

from bot.config.load import CONFIG_PATH, load_config
from bot.config.schema import Config
from bot.gather.context import LiveConfig
from bot.github.errors import GitHubError, NotFoundError
from bot.model.notices import UserError
from bot.render.document import counted
from bot.render.writers.plain import printable
from handlers import settings
from handlers.settings import Environment
from handlers.setup.access import Opened, open_repository
from handlers.setup.advice import Advice, Seen
from handlers.setup.checkout import Checkout
from handlers.setup.findings import Finding, show
from handlers.setup.storage_checks import sent_builds
from handlers.setup.survey import survey, workflows_of


def check_repository(env: Environment, name: str) -> bool:
    """Prints what the bot would find in the repository, and tells whether no check failed."""
    with _explained(name):
        opened = open_repository(env, name)
        seen = _read_runs(opened, with_cost=True)
        context, live = opened.context, opened.context.live
        seen.sent = sent_builds(env, context.github.repo.id)
        config = None if live.data is None else live.config
        advice = Advice(workflows_of(context), context.github.repo.default_branch, config, seen)
    own = [("permissions", finding) for finding in opened.findings]
    if live.problem:
        mend = f"correct it, and try it with `paritybot config check {CONFIG_PATH}`"
        own.append(("config", Finding("FAILED", live.problem, mend)))
    return _advise(env, advice, own, with_job=False)


def check_checkout(
    env: Environment, folder: Path, name: str | None, branch: str | None, has_app: bool
) -> bool:
    """Prints what the checkout's workflows give and lack, and tells whether no check failed."""
    checkout, limits = Checkout.around(folder), settings.limits(env)
    workflows, data = checkout.workflows(limits), checkout.read(CONFIG_PATH)
    config = None if data is None else load_config(data, limits=limits)
    _print([f"{checkout.root} has {counted(len(workflows), 'workflow')}."])
    name, seen = name or _name_on_github(env, checkout), Seen()
    if "GITHUB_TOKEN" not in env:
        _print(["Only their files are read. Set GITHUB_TOKEN to have the latest runs read too."])
    elif name is None:
        _print(["No git remote is on GitHub. Give --repo OWNER/NAME to have the runs read too."])
    else:
        with _explained(name):
            opened = open_repository(env, name, LiveConfig(config or Config(), data))
            seen = _read_runs(opened, with_cost=False)
        branch = branch or opened.context.github.repo.default_branch
    advice = Advice(workflows, branch or checkout.default_branch(), config, seen)
    return _advise(env, advice, [], with_job=not has_app)


def _name_on_github(env: Environment, checkout: Checkout) -> str | None:
    host, name = checkout.remote() or (None, None)
    hosts = {urlsplit(url).hostname for url in (settings.server_url(env), settings.api_url(env))}
    return name if host in hosts else None


def _read_runs(opened: Opened, with_cost: bool) -> Seen:
    repo, seen = opened.context.github.repo, Seen()
    _print([f"{repo.full_name}, read {opened.who}. The default branch is {repo.default_branch}."])
    _print(survey(opened.context, seen, with_cost))
    return seen


def _advise(
    env: Environment, advice: Advice, first: list[tuple[str, Finding]], with_job: bool
) -> bool:
    click.echo()
    has_passed = show([*first, *advice.findings()], env)
    _print(advice.job_lines() if with_job else ())
    _print(advice.config_lines())
    return has_passed


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line.replace("\n", " ")))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except NotFoundError:
        raise UserError(f"{name} does not exist, or these credentials may not read it") from None
    except GitHubError as error:
        mend = "Check the credentials, GITHUB_API_URL and the network"
        raise UserError(f"{name}: {error}. {mend}") from None
