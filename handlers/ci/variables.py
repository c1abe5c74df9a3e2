"""The job, as the runner's variables and its event file describe it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bot.github.repository import RepoApi
from bot.github.users import api_as
from bot.model.notices import UserError
from handlers import settings

_NEEDED = ("GITHUB_REPOSITORY", "GITHUB_RUN_ID", "GITHUB_EVENT_NAME")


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
    """A `.env` file here would be the tested project's, so none is read."""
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
    """Only where to look. All else about it comes from the API."""
    found = event.get(thing) if isinstance(event, dict) else None
    number = found.get(key) if isinstance(found, dict) else None
    return number if isinstance(number, int) else None
