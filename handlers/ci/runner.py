"""What the runner tells us of the job, and what we tell it and its cache.

It obeys commands in a step's output, so test names must not give any.
"""

import json
import re
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from bot.gather.trust import is_trusted
from bot.github.errors import GitHubError
from bot.github.from_job import KEY_PREFIX, trusted_keys
from bot.github.repository import RepoApi
from bot.github.users import api_as
from bot.model.ci import Repository, Run
from bot.model.notices import UserError
from bot.render.writers.plain import printable
from handlers import settings

_NEEDED = ("GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_EVENT_NAME")
_IN_MESSAGES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTIES = {**_IN_MESSAGES, **str.maketrans({":": "%3A", ",": "%2C"})}


@dataclass(frozen=True)
class Job:
    env: settings.Environment = field(repr=False)
    token: str = field(repr=False)
    repo: str
    run_id: int
    # The run to report on: this one, or under `workflow_run` the one that has ended.
    subject_id: int
    pull: int | None

    @property
    def is_in_subject(self) -> bool:
        return self.subject_id == self.run_id

    @property
    def ref(self) -> str:
        return self.env.get("GITHUB_REF", "")

    @property
    def url(self) -> str:
        return f"{settings.server_url(self.env)}/{self.repo}/actions/runs/{self.run_id}"

    def open_repository(self) -> RepoApi:
        return RepoApi(api_as(settings.api_url(self.env), self.token), self.repo)


def load_job() -> Job:
    """Gives the job. A `.env` file here would be the tested project's, so none is read."""
    env = {name: v.strip() for name, v in settings.process_variables().items() if v.strip()}
    if absent := [name for name in _NEEDED if name not in env]:
        raise UserError(
            f"not set: {', '.join(absent)}. `paritybot ci` runs in a GitHub Actions job; "
            "elsewhere, use `paritybot report URL`"
        )
    if "GITHUB_TOKEN" not in env:
        raise UserError(
            "GITHUB_TOKEN is not set: give the step `GITHUB_TOKEN: ${{ github.token }}`"
        )
    if not re.fullmatch(r"[!-~]+", env["GITHUB_TOKEN"]):
        raise UserError("GITHUB_TOKEN holds characters that no token has")
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo := env["GITHUB_REPOSITORY"], re.ASCII):
        raise UserError(f"GITHUB_REPOSITORY must be OWNER/NAME, not '{repo}'")
    if not re.fullmatch(r"[0-9]{1,18}", env["GITHUB_RUN_ID"]):
        raise UserError(f"GITHUB_RUN_ID must be a number, not '{env['GITHUB_RUN_ID']}'")
    run_id, event = int(env["GITHUB_RUN_ID"]), _event(env)
    if env["GITHUB_EVENT_NAME"] != "workflow_run":
        pull = _number(event, "pull_request", "number")
        return Job(env, env["GITHUB_TOKEN"], repo, run_id, run_id, pull)
    if (ended := _number(event, "workflow_run", "id")) is None:
        raise UserError("GITHUB_EVENT_PATH does not name the run that started this one")
    return Job(env, env["GITHUB_TOKEN"], repo, run_id, ended, None)


def _event(env: settings.Environment) -> Any:
    if (path := env.get("GITHUB_EVENT_PATH")) is None:
        return {}
    try:
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise UserError(f"GITHUB_EVENT_PATH: {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise UserError(f"GITHUB_EVENT_PATH: {path} is not JSON") from None


def _number(event: Any, thing: str, key: str) -> int | None:
    """Gives an id from the event. All else about the thing comes from the API."""
    found = event.get(thing) if isinstance(event, dict) else None
    number = found.get(key) if isinstance(found, dict) else None
    return number if isinstance(number, int) else None


def log(text: str) -> None:
    word = secrets.token_hex(16)
    lines = [f"::stop-commands::{word}", *map(printable, text.split("\n")), f"::{word}::"]
    click.echo("\n".join(lines))


def annotate(level: str, message: str, **properties: str | int) -> None:
    listed = ",".join(f"{k}={str(v).translate(_IN_PROPERTIES)}" for k, v in properties.items())
    click.echo(f"::{level} {listed}".rstrip() + f"::{printable(message).translate(_IN_MESSAGES)}")


def inert(message: str) -> str:
    """Makes text safe for stderr, whose lines may reach the runner anywhere among stdout's."""
    return " ".join(message.split()).replace("##[", "## [")


def add_summary(env: settings.Environment, markdown: str) -> None:
    _append(env, "GITHUB_STEP_SUMMARY", f"{markdown}\n\n")


def set_outputs(env: settings.Environment, outputs: Mapping[str, str | int]) -> None:
    """Sets them. Only our own words and numbers will do, since workflows paste them into code."""
    _append(env, "GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))


def _append(env: settings.Environment, variable: str, text: str) -> None:
    if variable not in env:
        return
    try:
        with Path(env[variable]).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except OSError as error:
        raise UserError(f"{variable}: {env[variable]}: {error.strerror}") from None


def name_cache_entry(job: Job) -> None:
    """Names the entry to restore. That can unpack files anywhere, so the choice comes first."""
    key = ""
    # The report does without a cache, and has its own word for a fault that lasts.
    with suppress(GitHubError):
        key = next(iter(trusted_keys(job.open_repository(), job.ref)), "")
    set_outputs(job.env, {"restore-key": key})
    log(f"Cache to restore: {key or 'none'}")


def key_to_save(job: Job, repo: Repository, subject: Run) -> str | None:
    """Gives one only for a trusted run, since a `workflow_run` job may read a fork's artifacts."""
    on_default = job.ref == f"refs/heads/{repo.default_branch}"
    if on_default and subject.branch == repo.default_branch and is_trusted(subject, (), ""):
        return f"{KEY_PREFIX}{job.run_id}-{int(time.time())}"
    return None
