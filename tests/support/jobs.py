"""A job of GitHub Actions, in a run of the stand-in."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

PERMISSIONS = dict.fromkeys(["actions", "checks", "contents", "statuses"], "read") | {
    "pull_requests": "write"
}


@dataclass
class Job:
    env: dict
    record: object
    token: object

    @property
    def summary(self):
        return Path(self.env["GITHUB_STEP_SUMMARY"]).read_text()

    @property
    def outputs(self):
        return outputs_in(self.env["GITHUB_OUTPUT"])


def outputs_in(file):
    return dict(line.split("=", 1) for line in Path(file).read_text().splitlines())


def start_job(hub, folder, run, pull=None, *, after=None, name="report", **permissions):
    """With `after`, `run` is a `workflow_run` workflow's."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    event = {"pull_request": {"number": pull.number}} if pull else {}
    event |= {"workflow_run": {"id": after.id}} if after else {}
    (folder / "event.json").write_text(json.dumps(event))
    for file in ("summary", "output"):
        (folder / file).touch()
    token = hub.job_token(run.repo, **(PERMISSIONS | permissions))
    env = {
        "GITHUB_API_URL": hub.url,
        "GITHUB_SERVER_URL": hub.url,
        "GITHUB_TOKEN": token,
        "GITHUB_REPOSITORY": run.repo.full_name,
        "GITHUB_RUN_ID": str(run.id),
        "GITHUB_JOB": "last",
        "GITHUB_SHA": run.sha,
        "GITHUB_REF": f"refs/pull/{pull.number}/merge" if pull else f"refs/heads/{run.branch}",
        "GITHUB_EVENT_NAME": run.event,
        "GITHUB_EVENT_PATH": str(folder / "event.json"),
        "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        "GITHUB_OUTPUT": str(folder / "output"),
        "RUNNER_NAME": f"runner-{folder.name}",
        "RUNNER_TEMP": str(folder),
    }
    record = run.job(name, None, runner=env["RUNNER_NAME"])
    return Job(env, record, hub.tokens[token].installation)


def commands(output):
    """The lines that the runner would obey, in its new syntax or its old."""
    found, resume = [], None
    for line in re.split(r"\r\n|\r|\n", output):
        line = line.lstrip()
        if resume:
            resume = None if line == resume else resume
        elif line.startswith("::stop-commands::"):
            resume = f"::{line.removeprefix('::stop-commands::')}::"
        elif line.startswith("::") or "##[" in line:
            found.append(line)
    assert resume is None
    return found
