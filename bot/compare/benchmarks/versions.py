"""The packages that differ between two runs."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from bot.model.benchmarks import VersionChange

# The compilers and runtimes under test: the likeliest cause of a change, so they come first.
_FIRST = ("iree", "torch", "rocm", "triton")


def compare_versions(base: Mapping[str, str], head: Mapping[str, str]) -> list[VersionChange]:
    """A run that listed no packages says nothing about them, so nothing differs."""
    if not base or not head:
        return []
    differing = (name for name in {*base, *head} if base.get(name) != head.get(name))
    return [VersionChange(n, base.get(n), head.get(n)) for n in sorted(differing, key=_rank)]


def compare_platform_versions(
    base: Mapping[str, Mapping[str, str]],
    head: Mapping[str, Mapping[str, str]],
    only: Collection[str] | None = None,
) -> list[VersionChange]:
    """Each platform against itself."""
    platforms = [p for p in sorted(base.keys() & head.keys()) if only is None or p in only]
    changed = {platform: compare_versions(base[platform], head[platform]) for platform in platforms}
    found = dict.fromkeys(
        change if all(change in own for own in changed.values()) else replace(change, platform=name)
        for name, changes in changed.items()
        for change in changes
    )
    return sorted(found, key=lambda change: _rank(change.package))


def _rank(package: str) -> tuple[int, str]:
    return next((i for i, word in enumerate(_FIRST) if word in package), len(_FIRST)), package
