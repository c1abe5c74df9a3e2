"""Reading the files in samples/."""

from pathlib import Path

from bot.config.schema import SuiteConfig
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model.manifest import Label
from bot.model.results import ParsedArtifact
from bot.results.merge import merge_results
from tests.formats.benchmark_samples import as_bytes

FILES = {
    path.name: path.read_bytes()
    for path in sorted((Path(__file__).parent / "samples").iterdir())
    if path.name != "README.md"
}


def read(*names, **more):
    """Samples by name. `more` holds other files, with __ for the dot: a__tap="ok 1"."""
    files = {name: FILES[name] for name in names}
    return read_files(files | {name.replace("__", "."): data for name, data in more.items()})


def read_files(files):
    contents = read_contents([File(n, as_bytes(data)) for n, data in files.items()], ReadOptions())
    assert not [gap for gap in contents.gaps if "reader failed" in gap.message]
    return contents


def merged(contents):
    return merge_results([ParsedArtifact("a", Label(), contents)], SuiteConfig()).tests


def statuses(tests):
    rows = tests.select("class", "name", "status", "flaky").rows()
    return {f"{c}::{name}": status + " flaky" * flaky for c, name, status, flaky in rows}


def gaps(contents):
    return " | ".join(gap.message for gap in contents.gaps)
