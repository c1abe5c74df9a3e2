"""Runs the steps of action.yml as a runner would, with nothing fetched.

As a program it stands in for uv, and links the installed packages that a group asks for.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def run_action(job, checkout, repo, saved, uv=None, **inputs):
    """The exit status, the log and the outputs. `saved` holds the cache's entries."""
    env, temp = dict(job.env), Path(job.env["RUNNER_TEMP"])
    assert inputs.keys() <= ACTION["inputs"].keys()
    values = {f"inputs.{k}": inputs.get(k, v["default"]) for k, v in ACTION["inputs"].items()}
    values |= {"github.token": env.pop("GITHUB_TOKEN"), "github.action_path": str(ROOT)}
    values |= {"runner.temp": str(temp)}
    env |= {"PATH": os.defpath, "NO_PROXY": "127.0.0.1,localhost"}

    def filled(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: values.get(found[1], ""), text)

    status, log = 0, ""
    for number, step in enumerate(ACTION["runs"]["steps"]):
        condition = step.get("if", "")
        tests = re.findall(r"(\S+) ([!=])= '(\w*)'", condition)
        holds = all((values.get(name, "") == text) == (sign == "=") for name, sign, text in tests)
        if not holds or (status and "!cancelled()" not in condition):
            continue
        given = {name: filled(str(value)) for name, value in step.get("with", {}).items()}
        outputs = {}
        match step.get("uses", "").partition("@")[0]:
            case "astral-sh/setup-uv":
                (temp / "uv").write_text(f'#!/bin/sh\nexec "{sys.executable}" -P "{__file__}" "$@"')
                (temp / "uv").chmod(0o755)
                outputs = {"uv-path": uv or str(temp / "uv")}
            case "actions/cache/restore":
                shutil.copytree(saved / given["key"], given["path"])
                outputs = {"cache-matched-key": given["key"]}
            case "actions/cache/save":
                shutil.copytree(given["path"], saved / given["key"])
                repo.caches.append((given["key"], env["GITHUB_REF"]))
            case other:
                assert not other and "${{" not in step["run"]
                (file := temp / f"output-{number}").touch()
                own = {name: filled(value) for name, value in step.get("env", {}).items()}
                done = subprocess.run(
                    ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                    cwd=filled(step.get("working-directory", str(checkout))),
                    env=env | own | {"GITHUB_OUTPUT": str(file)},
                    capture_output=True,
                    text=True,
                )
                status, log = done.returncode, log + done.stdout + done.stderr
                outputs = dict(line.split("=", 1) for line in file.read_text().splitlines())
        values |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in outputs.items()}
    return status, log, {name: filled(each["value"]) for name, each in ACTION["outputs"].items()}


def _uv(arguments):
    if arguments[0] == "venv":
        venv.create(arguments[-1], symlinks=True)
        lib = Path(arguments[-1], "lib")
        if not (lib / "python3.11").exists():
            (lib / "python3.11").symlink_to(next(lib.iterdir()))
        return
    python = Path(arguments[arguments.index("--python") + 1])
    site = python.parents[1] / "lib/python3.11/site-packages"
    groups = tomllib.loads(Path("pyproject.toml").read_text())["dependency-groups"]
    wanted = [Requirement(name) for name in groups[arguments[-1]]]
    for requirement in wanted:
        found = distribution(requirement.name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(found.locate_file(top))
        extras = [{"extra": extra} for extra in ("", *requirement.extras)]
        needs = map(Requirement, found.requires or ())
        wanted += [r for r in needs if not r.marker or any(map(r.marker.evaluate, extras))]


if __name__ == "__main__":
    _uv(sys.argv[1:])
