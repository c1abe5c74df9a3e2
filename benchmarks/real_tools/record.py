"""Installs the real tools, and runs them as a job of GitHub Actions would."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import psutil

from benchmarks.real_tools import recordings
from benchmarks.real_tools.changes import GREEN, Kind
from benchmarks.real_tools.projects import ARTIFACT, BUILD_STEP, TEST_STEP, cases_of, main_runs_of

_PYPI = (
    "lit==23.1.8",
    "meson==1.13.1",
    "psutil==7.2.2",
    "pytest==9.2.0",
    "pytest-rerunfailures==16.7",
    "pytest-timeout==2.4.0",
    "pytest-xdist==3.9.0",
    "unittest-xml-reporting==4.0.0",
)
_NPM = ("jest@30.5.2", "jest-junit@17.0.0", "vitest@4.1.12")
_CONDA = ("cargo-nextest=0.9.132", "go-nocgo=1.26.3", "gtest=1.18.0")
# A step's time limit. Where a hang is expected, it is only a little above the tools' own five.
_SECONDS, _SECONDS_FOR_A_HANG = 600, 20
_TIMED_OUT = 124


def install(tools):
    for command in (
        [sys.executable, "-m", "venv", tools / "python"],
        [tools / "python/bin/pip", "install", "--quiet", *_PYPI],
        ["npm", "install", "--silent", "--prefix", tools / "node", *_NPM],
        ["micromamba", "create", "-qy", "-p", tools / "conda", "-c", "conda-forge", *_CONDA],
    ):
        subprocess.run(command, check=True)


def record(tool, tools, folder):
    """Records the runs that the folder lacks, and gives those that did not end as they must."""
    runner, odd = Runner(tools, tool), []
    cases = [c for c in main_runs_of(tool) + cases_of(tool) if not _is_current(folder, c)]
    for _, same_sources in groupby(cases, lambda case: (case.base, case.change)):
        built = None
        for case in same_sources:
            built = built or runner.build(case)
            recording = runner.test(case, *built)
            if _is_plausible(case, recording):
                recordings.save(folder, case, recording)
            else:
                odd.append((case, recording))
    return odd


class Runner:
    """One tool's checkout. Its build folder is kept, so that builds are incremental."""

    def __init__(self, tools, tool):
        self._tools, self._home = tools, tools / "work" / tool
        self._checkout = self._home / "shop"
        self._checkout.mkdir(parents=True, exist_ok=True)
        if not (modules := self._home / "node_modules").is_symlink():
            modules.symlink_to(tools / "node/node_modules")

    def build(self, case):
        """Gives the log and the exit status of all that comes before the tests."""
        self._check_out(case.sources())
        log = _stamped("##[group]Run actions/checkout@v4\n##[endgroup]")
        if not case.project.build:
            return log, 0
        with tempfile.TemporaryDirectory(dir=self._home) as temp:
            output, status = self._step(BUILD_STEP, case.project.build, Path(temp), _SECONDS)
            return log + self._neutral(output, temp), status

    def test(self, case, log, status):
        project, change = case.project, case.change
        if status:
            return recordings.Recording(log + _upload(0), {}, status, BUILD_STEP, _digest(case))
        for pattern in (project.reports, "*/__pycache__", ".pytest_cache", *project.leftovers):
            for path in list(self._checkout.glob(pattern)):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        with tempfile.TemporaryDirectory(dir=self._home) as name:
            temp = Path(name)
            if change.delay:
                (temp / "busy").write_text(str(change.delay))
            if change.kind == Kind.HOST_FAULT:
                (temp / "stock.csv").symlink_to("/dev/full")
            seconds = _SECONDS_FOR_A_HANG if change.name == "hang" else _SECONDS
            output, status = self._step(TEST_STEP, project.modes[case.mode], temp, seconds)
        reports = {
            file.name: self._neutral(file.read_bytes().decode(), temp)
            for file in self._checkout.glob(project.reports)
        }
        log += self._neutral(output, temp) + _upload(len(reports))
        return recordings.Recording(log, reports, status, TEST_STEP, _digest(case))

    def _check_out(self, files):
        listing = self._home / "files.json"
        for gone in set(json.loads(listing.read_text()) if listing.exists() else ()) - set(files):
            (self._checkout / gone).unlink(missing_ok=True)
        listing.write_text(json.dumps(list(files)))
        for name, text in files.items():
            file = self._checkout / name
            if not file.exists() or file.read_text() != text:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)

    def _step(self, name, command, temp, seconds):
        """Gives a step's log and exit status."""
        script, output = temp / "step.sh", temp / "step.log"
        script.write_text(f"{command}\n")
        title, shell = command.partition("\n")[0], "shell: /usr/bin/bash -e {0}"
        log = _stamped(f"##[group]Run {title}\n{command}\n{shell}\n##[endgroup]")
        with output.open("ab") as file:
            process = psutil.Popen(
                ["bash", "-e", script],
                cwd=self._checkout,
                env=self._environment(temp),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        try:
            status = process.wait(seconds)
            end = f"##[error]Process completed with exit code {status}." if status else ""
        except psutil.TimeoutExpired:
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()
            status, end = _TIMED_OUT, f"##[error]The action '{name}' has timed out after 1 minutes."
        return log + _stamped(output.read_text(errors="replace")) + _stamped(end), int(status)

    def _environment(self, temp):
        tools, conda = self._tools, self._tools / "conda"
        programs = [tools / "python/bin", tools / "node/node_modules/.bin", conda / "bin"]
        # Debian keeps FileCheck off the PATH.
        llvm = Path("/usr/lib").glob("llvm-*/bin")
        return {
            "PATH": os.pathsep.join(map(str, [*programs, os.environ["PATH"], *llvm])),
            "HOME": str(Path.home()),
            "LANG": "C.UTF-8",
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "RUNNER_TEMP": str(temp),
            "TMPDIR": str(temp),
            "CMAKE_PREFIX_PATH": str(conda),
            "LDFLAGS": f"-L{conda}/lib -Wl,-rpath,{conda}/lib",
            "CGO_ENABLED": "0",
            "GOCACHE": str(tools / "go-cache"),
            "GOTOOLCHAIN": "local",
            "GOPROXY": "off",
            "CARGO_NET_OFFLINE": "true",
        }

    def _neutral(self, text, temp):
        """Gives the text with a hosted runner's paths and name in place of this machine's."""
        for ours, theirs in (
            (self._checkout, "/home/runner/work/shop/shop"),
            (temp, "/home/runner/work/_temp"),
            (self._home, "/home/runner/work/shop"),
            (self._tools, "/opt/hostedtoolcache"),
            (sys.base_prefix, "/opt/hostedtoolcache/Python"),
            (Path.home(), "/home/runner"),
        ):
            text = text.replace(f"{ours}/", f"{theirs}/")
            text = re.sub(rf"(?<![\w/]){re.escape(str(ours))}(?![\w/])", theirs, text)
        return re.sub(r'hostname="[^"]*"', 'hostname="runner"', text)


def _stamped(text):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f0Z")
    return "".join(f"{now} {line}\n" for line in text.splitlines())


def _upload(count):
    said = (
        f"Artifact {ARTIFACT} has been successfully uploaded!"
        if count
        else "##[warning]No files were found with the provided path. No artifacts will be uploaded."
    )
    return _stamped(f"##[group]Run actions/upload-artifact@v4\n##[endgroup]\n{said}")


def _digest(case):
    return hashlib.sha256(
        repr((sorted(case.files().items()), case.change.delay)).encode()
    ).hexdigest()


def _is_current(folder, case):
    known = recordings.is_recorded(folder, case)
    return known and recordings.load(folder, case).digest == _digest(case)


def _is_plausible(case, recording):
    """Whether the change did what it is meant to, so that a slip in an edit is not scored."""
    change = case.change
    if recording.step == BUILD_STEP and not change.name.startswith("broken"):
        return False
    if change.fails is None:
        return True
    is_mended = case.base == GREEN or "mended" in change.edits
    return bool(recording.status) == (change.fails or not is_mended)
