"""Enough about where results came from for a later commit to tell what it has lost."""

from collections.abc import Sequence

from bot.model.results import Origin, ParsedArtifact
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
