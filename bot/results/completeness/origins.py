"""Enough about where results came from for a later commit to tell what it has lost."""

from pathlib import PurePosixPath

from bot.model.manifest import Label, Part
from bot.model.notices import Gap
from bot.model.results import ParsedArtifact, Results
from bot.results.names import lasting_name

_SAMPLES = 20


def part_of(artifact: ParsedArtifact, label: Label) -> Part:
    contents, name = artifact.contents, artifact.name.rpartition("/")[2]
    # PyTorch's names count the shards, and their files' names are random.
    if label.pytorch:
        return Part(label, name, has_results=contents.has_results)
    tests = contents.cases["name"].unique().sort().head(_SAMPLES).to_list()
    benchmarks = list(dict.fromkeys(m.name for m in contents.measurements))[:_SAMPLES]
    with_tests = frozenset(contents.cases["source"].unique())
    return Part(
        label,
        name,
        "" if artifact.root else lasting_name(name) or name,
        contents.has_results,
        (*tests, *benchmarks),
        with_tests,
        frozenset(contents.files) - with_tests - {gap.file for gap in contents.gaps},
    )


def unread_in_baseline(head: Results, base: Results) -> list[Gap]:
    """A copy that an earlier release stored may have passed over a report that is read today."""
    passed_over = {_kind(n.file) for n in base.notes if n.file and n.message.startswith("not a ")}
    unread = {(o.label.slot, _kind(file)) for o in base.parts for file in o.other_files}
    return [
        Gap(file, "the baseline's was not read", part.label.platform, part.label.group or None)
        for part in head.parts
        for file in part.files_with_tests
        if _kind(file) in passed_over and (part.label.slot, _kind(file)) in unread
    ]


def _kind(file: str) -> str:
    """A TRX file is named after the time of its run."""
    path = PurePosixPath(file)
    return path.suffix if path.suffix == ".trx" else path.name
