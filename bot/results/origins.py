"""Enough about where results came from for a later commit to tell what it has lost."""

from collections.abc import Sequence

from bot.model.results import Origin, ParsedArtifact
from bot.results.names import lasting_name

_WITNESSES = 20


def origins_of(bundles: Sequence[ParsedArtifact]) -> list[Origin]:
    """PyTorch's are left out: their names count the shards, and their files' names are random."""
    return [_origin(bundle) for bundle in bundles if not bundle.label.pytorch]


def _origin(bundle: ParsedArtifact) -> Origin:
    contents, name = bundle.contents, bundle.name.rpartition("/")[2]
    tests = contents.cases["name"].unique().sort().head(_WITNESSES).to_list()
    benchmarks = list(dict.fromkeys(m.name for m in contents.measurements))[:_WITNESSES]
    with_tests = frozenset(contents.cases["source"].unique())
    return Origin(
        name,
        "" if bundle.root else lasting_name(name) or name,
        bundle.label,
        (*tests, *benchmarks),
        with_tests,
        frozenset(contents.files) - with_tests - {gap.file for gap in contents.gaps},
    )
