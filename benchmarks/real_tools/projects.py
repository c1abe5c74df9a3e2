"""Each tool's project, as the files under shops/ describe it, with and without a change."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.real_tools.changes import BASES, CHANGES, MAIN, RED, UNLUCKY, Change, Kind

TOOLS = ("pytest", "ctest", "lit", "unittest", "meson", "go", "jest", "nextest", "vitest")
# The rules were written without a look at the answers for these.
HELD_OUT = ("nextest", "vitest")
ARTIFACT, BUILD_STEP, TEST_STEP = "test-results", "Build", "Run tests"


@dataclass(frozen=True)
class Project:
    files: dict[str, str]
    edits: dict[str, list]
    # By mode, the command that runs the tests.
    modes: dict[str, str]
    # A glob for the files that the job uploads.
    reports: str
    build: str = ""
    # What a run leaves that a fresh checkout would lack, such as which tests to run first.
    leftovers: list[str] = field(default_factory=list)
    # Whether each row of the table with the old failure has a name, or all are one test.
    rows_have_names: bool = True


class Case(NamedTuple):
    """One run of CI: a pull request's, or one of the main branch."""

    tool: str
    mode: str
    base: str
    change: Change

    def __str__(self):
        return f"{self.tool}/{self.mode}/{self.base}/{self.change.name}"

    @property
    def project(self):
        return project_of(self.tool)

    @property
    def kind(self):
        """A bug in another row of a test that already fails only alters that failure."""
        in_the_table = any(edit.endswith("-row") for edit in self.change.edits)
        is_one_test = self.base == RED and in_the_table and not self.project.rows_have_names
        return Kind.ALTERS if is_one_test else self.change.kind

    def sources(self):
        """Gives the project's files, which are the same in every mode."""
        files = self.project.files
        for name in ("old-bug",) * (self.base == RED) + self.change.edits:
            for step in self.project.edits[name]:
                edited = _edited(files, step)
                if edited == files:
                    raise ValueError(f"{self}: {step} changes nothing")
                files = edited
        return files

    def files(self):
        """Gives all the repository's files."""
        return self.sources() | {".github/workflows/ci.yml": _workflow(self.project, self.mode)}


@cache
def project_of(tool):
    return Project(**_described(tool))


def cases_of(tool, changes=None):
    """Gives a tool's pull requests, in the order that needs the fewest builds."""
    project = project_of(tool)
    return [
        Case(tool, mode, base, change)
        for change in changes or CHANGES.values()
        if all(name in project.edits for name in change.edits)
        for base in BASES
        if base in change.bases
        for mode in project.modes
    ]


def main_runs_of(tool):
    return cases_of(tool, (MAIN, *UNLUCKY))


def _described(name):
    own = tomllib.loads((Path(__file__).parent / "shops" / f"{name}.toml").read_text())
    shared = _described(own.pop("extends")) if "extends" in own else {}
    return own | {key: shared.get(key, {}) | own.get(key, {}) for key in ("files", "edits")}


def _edited(files, step):
    match step:
        case [old, new]:
            return {path.replace(old, new): text.replace(old, new) for path, text in files.items()}
        case [deleted]:
            return {path: text for path, text in files.items() if not path.startswith(deleted)}
        case added:
            return files | added


def _workflow(project, mode):
    upload = {"name": ARTIFACT, "path": project.reports}
    steps = [
        {"uses": "actions/checkout@v4"},
        *([{"name": BUILD_STEP, "run": project.build}] if project.build else []),
        {"name": TEST_STEP, "run": project.modes[mode]},
        {"uses": "actions/upload-artifact@v4", "if": "always()", "with": upload},
    ]
    workflow = {
        "name": "CI",
        "on": {"pull_request": None, "push": {"branches": ["main"]}},
        "jobs": {"test": {"runs-on": "ubuntu-latest", "steps": steps}},
    }
    return yaml.safe_dump(workflow, sort_keys=False)
