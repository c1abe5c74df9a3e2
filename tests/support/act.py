"""Runs a workflow under act, as a run of the GitHub stand-in, with no Docker and no network.

Each action that would be downloaded from github.com has a replacement in `actions/`, except
`actions/checkout`, which act carries out itself by copying a folder. paritybot's own action is
the real one. Its uv installs from the cache that `.ci/tools` filled.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import yaml

from tests.support.reports import write
from tests.support.tools import ROOT, tool

_OURS = "OWNER/paritybot"
_REPLACEMENTS = Path(__file__).parent / "actions"
_LABELS = ("ubuntu-latest", "self-hosted")
_CONTAINED = (
    "--action-offline-mode",
    "--container-daemon-socket=-",
    "--no-cache-server",
    # Both servers would otherwise bind the machine's outward address.
    "--artifact-server-addr=127.0.0.1",
    "--cache-server-addr=127.0.0.1",
)
# When a step fails, act drops whatever it has not yet read of the step's output.
_LINGER = "trap '(($? == 0)) || sleep 1' EXIT"


@dataclass
class Ran:
    # By job, under the name that GitHub would give it.
    results: dict = field(default_factory=dict)
    logs: dict = field(default_factory=dict)
    # Of all steps together.
    outputs: dict = field(default_factory=dict)
    summary: str = ""
    # The names of the workflow commands that act obeyed, such as `error`.
    commands: set = field(default_factory=set)
    log: str = ""
    # By the id of each step, and under "" of the whole workflow.
    seconds: dict = field(default_factory=dict)


class Act:
    """One runner, with its cache. It has Python, pip and pytest, and uv if `has_uv`."""

    def __init__(self, hub, folder, has_uv=False):
        self.hub, self.folder, self.program = hub, folder, tool("bin/act")
        for own in ("bin", "cache", "action"):
            (folder / own).mkdir(parents=True)
        (folder / "linger.sh").write_text(_LINGER)
        (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
        for program in ("pip", "pytest"):
            (folder / "bin" / program).symlink_to(Path(sys.executable).with_name(program))
        if has_uv:
            (folder / "bin/uv").symlink_to(tool("bin/uv"))
        # act copies an action's whole folder for each job, and a checkout holds .venv.
        for file in ("action.yml", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / file, folder / "action")
        for package in ("bot", "handlers"):
            shutil.copytree(ROOT / package, folder / "action" / package)

    def run(self, run, workflow, checkout=None, *, pull=None, after=None, inputs=None, env=None):
        """Runs the workflow's text, records its jobs and artifacts in `run`, and ends that.

        `checkout` is a folder, and by default the files of the run's commit. With `after`, the
        workflow is one that the end of that run started. `env` reaches every step.
        """
        home = Path(tempfile.mkdtemp(dir=self.folder))
        if checkout is None:
            (checkout := home / "checkout").mkdir()
            write(checkout, run.repo.commits[run.sha].files)
        event = _event(self.hub, run, pull, after) | {"inputs": inputs or {}}
        write(home, {"workflow.yml": workflow, "event.json": json.dumps(event)})
        (artifacts := home / "artifacts").mkdir()
        for artifact in run.artifacts:
            zipfile.ZipFile(BytesIO(artifact.data)).extractall(artifacts / artifact.name)
        variables = self._variables(run, pull, artifacts) | (env or {})
        command = [
            *(self.program, run.event, "--json", *_CONTAINED),
            *(f"--workflows={home / 'workflow.yml'}", f"--eventpath={home / 'event.json'}"),
            # An action with no replacement is then looked for at the stand-in.
            f"--github-instance={self.hub.url.removeprefix('http://')}",
            f"--secret=GITHUB_TOKEN={self._token(run, workflow)}",
            *(f"--platform={label}=-self-hosted" for label in _LABELS),
            *(f"--local-repository={used}={at}" for used, at in self._actions(workflow).items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]
        own = {"HOME": str(home), "PATH": f"{self.folder / 'bin'}:{os.defpath}"}
        with subprocess.Popen(
            command,
            cwd=checkout,
            env=own | {"ACT_DISABLE_VERSION_CHECK": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as act:
            ran = _follow(act.stdout, run, artifacts)
        saved = {entry.name for entry in (self.folder / "cache").iterdir()}
        new = saved - {key for key, _ in run.repo.caches}
        run.repo.caches += [(key, variables["GITHUB_REF"]) for key in new]
        run.finish()
        # Each job leaves an environment of some hundred megabytes.
        shutil.rmtree(home)
        return ran

    def _variables(self, run, pull, artifacts):
        return {
            "GITHUB_API_URL": self.hub.url,
            "GITHUB_SERVER_URL": self.hub.url,
            "GITHUB_REPOSITORY": run.repo.full_name,
            "GITHUB_RUN_ID": run.id,
            "GITHUB_REF": f"refs/pull/{pull.number}/merge" if pull else f"refs/heads/{run.branch}",
            "SHA_REF": run.sha,
            "BASH_ENV": self.folder / "linger.sh",
            "STANDIN_ARTIFACTS": artifacts,
            "STANDIN_CACHE": self.folder / "cache",
            "STANDIN_PYTHON": Path(sys.executable).parent,
            "STANDIN_UV": tool("bin/uv"),
            "UV_CACHE_DIR": tool("uv-cache"),
            "UV_OFFLINE": 1,
            "PYTHONPATH": tool("examples"),
            "PIP_NO_INDEX": 1,
            "PIP_DISABLE_PIP_VERSION_CHECK": 1,
        }

    def _token(self, run, workflow):
        """act has one token for all jobs. It gets the permissions of the last."""
        whole = yaml.safe_load(workflow)
        asked = [*whole["jobs"].values()][-1].get("permissions", whole.get("permissions", {}))
        is_forks = run.head_repo is not run.repo
        held = {name.replace("-", "_"): "read" if is_forks else asked[name] for name in asked}
        return self.hub.job_token(run.repo, **held)

    def _actions(self, workflow):
        texts = workflow + (ROOT / "action.yml").read_text()
        found = {}
        for owner, name, ref in re.findall(r"uses: ([\w-]+)/([\w-]+)\S*@(\S+)", texts):
            at = self.folder / "action" if f"{owner}/{name}" == _OURS else _REPLACEMENTS / name
            if name != "checkout":
                assert at.is_dir(), f"{owner}/{name} has no replacement"
                found[f"{owner}/{name}@{ref}"] = at
        return found


def _event(hub, run, pull, after):
    event = {"repository": hub.shapes.repo(run.repo)}
    event |= {"pull_request": hub.shapes.pull(pull), "number": pull.number} if pull else {}
    return event | ({"workflow_run": hub.shapes.run(after)} if after else {})


def _follow(lines, run, artifacts):
    """Tells the stand-in of each job as it starts and ends, since a later job asks about it."""
    ran, jobs, began = Ran(), {}, time.monotonic()
    for line in lines:
        entry = json.loads(line) if line.startswith("{") else {"msg": line}
        text = entry["msg"].rstrip("\n") + "\n"
        ran.log += text
        if "jobID" not in entry:
            continue
        values = ", ".join(map(str, (entry.get("matrix") or {}).values()))
        name = f"{entry['jobID']} ({values})" if values else entry["jobID"]
        if name not in jobs:
            jobs[name], ran.logs[name] = run.job(name, None), ""
        ran.commands.add(entry.get("command"))
        if entry.get("raw_output"):
            ran.logs[name] += text
        elif entry.get("command") == "set-output":
            ran.outputs[entry["name"]] = entry["arg"]
        elif entry.get("command") == "summary":
            ran.summary += entry["content"]
        elif "executionTime" in entry:
            ran.seconds[entry.get("stepID", entry.get("stepid"))[-1]] = entry["executionTime"] / 1e9
        elif result := entry.get("jobResult"):
            _upload(run, artifacts)
            jobs[name].log, jobs[name].conclusion = ran.logs[name], result
            ran.results[name], ran.seconds[""] = result, time.monotonic() - began
    return ran


def _upload(run, artifacts):
    for folder in artifacts.iterdir():
        if all(folder.name != artifact.name for artifact in run.artifacts):
            files = (file for file in folder.rglob("*") if file.is_file())
            run.upload(folder.name, {str(f.relative_to(folder)): f.read_bytes() for f in files})
