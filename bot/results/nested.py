"""Artifacts inside an artifact: downloads that were merged, zipped or tarred together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

import polars as pl

from bot.model.manifest import Label
from bot.model.results import Contents, ParsedArtifact
from bot.results.names import is_known_platform, label_artifacts

_NAMED_FOR_RESULTS = re.compile(
    r"(?:(?:unit|integration|e2e|smoke|py)?[-_ ]?(?:tests?|bench(?:marks?)?)[-_ ])?"
    r"(?:results?|reports?|[jx]unit)(?![a-z])",
    re.IGNORECASE,
)
# Deeper than this, a folder called `cuda` or `unit` is more likely a part of the source tree.
_BARE_NAME_DEPTH = 3

Place = tuple[str, Label]


def places_of(
    names: Iterable[str], patterns: Sequence[str] = (), skip: int = 0, files_too: bool = True
) -> dict[str, Place]:
    """Finds, for each file, the innermost folder, zip or file that is named like an artifact.

    Its label also has what the names around it say. The first `skip` parts are not looked at.
    """
    paths = {name: name.split("/") for name in names}
    parts = {part for path in paths.values() for part in path[skip:-1]}
    last_parts = {path[-1] for path in paths.values() if len(path) > skip}
    parts |= {p for p in last_parts if p.endswith(".zip") or (files_too and _may_be_labelled(p))}
    configured = label_artifacts(parts, patterns) if patterns else {}
    labels = configured or label_artifacts(parts)

    @cache
    def place_of(*path: str, ends_in_file: bool = False) -> Place:
        place, label = "", Label()
        for depth, part in enumerate(path[skip:], 1):
            is_file = ends_in_file and skip + depth == len(path)
            if part in labels and (configured or _is_artifact(part, labels[part], depth, is_file)):
                place, label = "/".join(path[: skip + depth]), _within(label, labels[part])
                if label.pytorch:
                    break
        return place, label

    # Most files have their folder's place.
    return {
        name: place_of(*path, ends_in_file=not name.endswith(".zip"))
        if path[-1] in labels
        else place_of(*path[:-1])
        for name, path in paths.items()
    }


def split_up(
    artifact: ParsedArtifact, patterns: Sequence[str] = (), skip: int = 0
) -> list[ParsedArtifact]:
    """Splits an artifact into those inside it, whose names add what its own leaves unsaid."""
    outer, contents = artifact.label, artifact.contents
    if artifact.split_up or outer.pytorch:
        return [artifact]
    names = [*contents.files, *(gap.file for gap in contents.gaps if gap.file)]
    places = places_of(names, patterns, skip)
    # One numbered file in each of several named artifacts is not one artifact's every shard.
    shards = {label.shard for _, label in places.values()} - {None}
    own_shards = outer.shard is None and (len(shards) > 1 or not outer.platform)
    files: dict[Place, set[str | None]] = defaultdict(set)
    for (place, inner), inside in groupby(places, places.__getitem__):
        inner = inner if own_shards else replace(inner, shard=None, shards=None)
        label = _within(outer, inner)
        files[("", outer) if label == outer else (place, label)].update(inside)
    files["", outer].add(None)
    parts = [
        replace(
            artifact,
            name=artifact.prefix + place if place else artifact.name,
            label=label,
            contents=only_files(contents, own) if len(files) > 1 else contents,
            split_up=True,
            root=artifact.root and not place,
        )
        for (place, label), own in files.items()
    ]
    return [part for part in parts if matters(part)] or [replace(artifact, split_up=True)]


def matters(artifact: ParsedArtifact) -> bool:
    """Whether a part is worth keeping. Leftovers are not, but a shard without results is."""
    contents = artifact.contents
    holds = contents.has_results or contents.gaps or contents.logs or contents.versions
    return bool(holds or contents.reports or (artifact.label.pytorch and not artifact.root))


def _may_be_labelled(file: str) -> bool:
    return bool(_NAMED_FOR_RESULTS.match(file)) or file.lower().startswith("bench")


def _is_artifact(name: str, label: Label, depth: int, is_file: bool) -> bool:
    if label.pytorch:
        return not is_file
    if is_file:
        return bool(label.shards or is_known_platform(label.platform))
    if _NAMED_FOR_RESULTS.match(name):
        return label != Label()
    known = is_known_platform(label.platform) or name.endswith("_xml")
    unnamed = not label.platform and bool(label.group or label.shards)
    return depth <= _BARE_NAME_DEPTH and (
        known or unnamed or (name.endswith(".zip") and bool(label.shards))
    )


def _within(outer: Label, inner: Label) -> Label:
    numbered = inner if outer.shard is None else outer
    return Label(
        outer.platform or inner.platform,
        inner.group if inner.pytorch else outer.group or inner.group,
        numbered.shard,
        numbered.shards,
        inner.job or outer.job,
        inner.attempt or outer.attempt,
        inner.pytorch,
    )


def only_files(contents: Contents, files: set[str | None]) -> Contents:
    """Keeps what these files hold. None among them stands for what is said of the whole."""
    return Contents(
        cases=contents.cases.filter(pl.col("source").cast(pl.String).is_in([*filter(None, files)])),
        reports={name: time for name, time in contents.reports.items() if name in files},
        measurements=[m for m in contents.measurements if m.source in files],
        versions=contents.versions if None in files else {},
        logs={name: log for name, log in contents.logs.items() if name in files},
        files=[name for name in contents.files if name in files],
        gaps=[gap for gap in contents.gaps if gap.file in files],
        notes=[note for note in contents.notes if note.file in files],
        printed=[name for name in contents.printed if name in files],
    )
