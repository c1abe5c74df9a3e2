"""Enough about where results came from for a later commit to tell what it has lost."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from bot.model.notices import Gap
from bot.model.results import Origin, ParsedArtifact, Results
from bot.results.names import lasting_name

_WITNESSES = 20


def origins_of(artifacts: Sequence[ParsedArtifact]) -> list[Origin]:
    """PyTorch's are left out: their names count the shards, and their files' names are random."""
    return [_origin(artifact) for artifact in artifacts if not artifact.label.pytorch]


def _origin(artifact: ParsedArtifact) -> Origin:
    contents, name = artifact.contents, artifact.name.rpartition("/")[2]
    tests = contents.cases["name"].unique().sort().head(_WITNESSES).to_list()
    benchmarks = list(dict.fromkeys(m.name for m in contents.measurements))[:_WITNESSES]
    with_tests = frozenset(contents.cases["source"].unique())
    return Origin(
        name,
        "" if artifact.root else lasting_name(name) or name,
        artifact.label,
        (*tests, *benchmarks),
        with_tests,
        frozenset(contents.files) - with_tests - {gap.file for gap in contents.gaps},
    )


def unread_in_baseline(head: Results, base: Results) -> list[Gap]:
    """A copy that an earlier release stored may have passed over a report that is read today."""
    passed_over = {_kind(n.file) for n in base.notes if n.file and n.message.startswith("not a ")}
    unread = {(o.label.slot, _kind(file)) for o in base.origins for file in o.other_files}
    return [
        Gap(file, "the baseline's was not read", origin.label.platform, origin.label.group or None)
        for origin in head.origins
        for file in origin.files_with_tests
        if _kind(file) in passed_over and (origin.label.slot, _kind(file)) in unread
    ]


def _kind(file: str) -> str:
    """A TRX file is named after the time of its run."""
    path = PurePosixPath(file)
    return path.suffix if path.suffix == ".trx" else path.name
