"""A few recordings that are kept in the repository, so that the tests need none of the tools."""

import shutil
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

from benchmarks.real_tools.changes import CHANGES, MAIN
from benchmarks.real_tools.judge import history_of, judge
from benchmarks.real_tools.projects import TOOLS, Case, cases_of
from benchmarks.real_tools.recordings import is_recorded

ARCHIVE = Path(__file__).parents[2] / "tests/scenarios/real_tools.tar.xz"
# A red base is the hard one. Each pull request and each run of main costs the tests the same.
_CHOSEN = {
    ("pytest", "parallel", "red"): ("crash-after", "new-parameters", "renamed-old-failure"),
    ("ctest", "serial", "red"): ("bug-in-later-row", "all-skipped", "shifted-lines"),
    ("lit", "parallel", "red"): ("bug-for-old-bug", "full-disk", "shifted-lines"),
    ("unittest", "serial", "red"): ("bug-in-earlier-row", "fails-outside-tests", "new-test"),
    ("meson", "serial", "green"): ("bug-in-flaky-test", "flake"),
    ("go", "fail-fast", "red"): ("bug-after", "mended"),
    ("jest", "parallel", "red"): ("broken-test-file", "worse-old-failure", "moved-file"),
    ("nextest", "parallel", "red"): ("hang", "none"),
    ("vitest", "serial", "red"): ("unhandled-rejection", "none"),
}


def write_sample(folder, tools):
    """Packs the chosen cases that the App gets right, and gives the answers to all of them."""
    cases = [
        Case(*where, CHANGES[name])
        for where, names in _CHOSEN.items()
        for name in names
        if where[0] in tools
    ]
    with tempfile.TemporaryDirectory() as name:
        staged = Path(name)
        for run in {run for case in cases for run in (*_runs_before(folder, case), case)}:
            shutil.copytree(folder / str(run), staged / str(run))
        answers = list(judge(staged, cases))
        for answer in answers:
            if answer.fault:
                shutil.rmtree(staged / str(answer.case))
        _pack(staged)
    return answers


def read_sample(folder):
    """Unpacks the sample into the folder, and gives its pull requests."""
    with tarfile.open(ARCHIVE) as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return [case for tool in TOOLS for case in cases_of(tool) if is_recorded(folder, case)]


def _runs_before(folder, case):
    main = case._replace(change=MAIN)
    return history_of(folder, main) if case.change.delay else [main]


def _pack(folder):
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for file in sorted(folder.rglob("*")):
            if file.is_file() and file.name != "answer.md":
                # Made afresh, so that it holds no time or owner.
                member = tarfile.TarInfo(file.relative_to(folder).as_posix())
                member.size = file.stat().st_size
                archive.addfile(member, BytesIO(file.read_bytes()))
