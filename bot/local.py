"""Files on a disk as the artifacts that they would be on GitHub."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from bot import discover
from bot.archives import Entry, entries
from bot.config.schema import Suite
from bot.formats.contents import ReadOptions
from bot.model.limits import Limits
from bot.model.notices import Gap
from bot.model.results import Bundle, Label
from bot.reading import Progress, read_artifacts

PYTORCH_URL = "https://github.com/pytorch/pytorch"
_RUN_ID, _RUN_IDS = "_wf_run_id", "_wf_run_ids.json"


@dataclass
class LocalArtifact:
    # Relative to the path that the user named. Empty for whatever is in no artifact folder.
    place: str
    label: Label
    entries: list[Entry] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


def read_paths(
    paths: Sequence[Path],
    rules: Suite,
    limits: Limits,
    progress: Progress | None = None,
    repo_url: str = PYTORCH_URL,
) -> list[list[Bundle]]:
    """Each path's bundles. All paths are read together, to keep every core busy."""
    found = [find_artifacts(path, rules.artifact, limits) for path in paths]
    options = ReadOptions(rules.files, rules.csv, limits)
    wanted = [[e for e in a.entries if not _is_marker(e)] for side in found for a in side]
    read = iter(read_artifacts(wanted, options, progress))
    sides = []
    for path, artifacts in zip(paths, found, strict=True):
        runs = _run_ids([entry for artifact in artifacts for entry in artifact.entries])
        one_file = any(e.path == path and e.member is None for a in artifacts for e in a.entries)
        prefix = str(path).removesuffix(path.name) if one_file else f"{path}/"
        bundles = []
        for artifact in artifacts:
            contents, job = next(read), artifact.label.job
            contents = replace(contents, gaps=[*artifact.gaps, *contents.gaps])
            run = runs.get(str(job), runs.get("")) if job else None
            url = f"{repo_url}/actions/runs/{run}/job/{job}" if run else ""
            bundles.append(
                Bundle(str(path / artifact.place), artifact.label, contents, prefix, url)
            )
        sides.append(_aged([b for b in bundles if _counts(b, path, alone=len(bundles) == 1)]))
    return sides


def find_artifacts(path: Path, patterns: Sequence[str], limits: Limits) -> list[LocalArtifact]:
    """A folder or zip inside the path is an artifact where its name reads like one's."""
    found, gaps = entries(path, path.name, limits)
    places = {entry.name: _places(entry.name) for entry in found}
    names = {place.rpartition("/")[2] for within in places.values() for place in within}
    labels = discover.label_artifacts(names, patterns) if patterns else {}
    configured = bool(labels)
    labels = labels or discover.label_artifacts(names)

    @cache
    def is_artifact(place: str) -> bool:
        name = place.rpartition("/")[2]
        if configured:
            return name in labels
        return labels[name].pytorch or (name == place and _reads_like_artifact(name, labels[name]))

    own = discover.pytorch_label(path.name)
    artifacts = {"": LocalArtifact("", replace(own, shards=None, shard=None) if own else Label())}
    artifacts[""].gaps += gaps
    for entry in found:
        place = next(filter(is_artifact, reversed(places[entry.name])), "")
        if place not in artifacts:
            artifacts[place] = LocalArtifact(place, _label(place, labels))
        if place == entry.name and entry.member is None:
            members, problems = entries(entry.path, entry.name, limits)
            artifacts[place].gaps += problems
            artifacts[place].entries += [
                m if m.member is None else replace(m, name=f"{place}/{m.name}") for m in members
            ]
        elif place or not configured or _is_marker(entry):
            artifacts[place].entries.append(entry)
    return list(artifacts.values())


def _places(name: str) -> list[str]:
    parts = name.split("/")
    count = len(parts) if name.endswith(".zip") else len(parts) - 1
    return ["/".join(parts[: end + 1]) for end in range(count)]


def _reads_like_artifact(name: str, label: Label) -> bool:
    starts_with_results = discover.names_results("".join(discover.words(name)[:1]))
    numbered = label.shards or (label.shard is not None and discover.names_results(name))
    return bool(
        discover.names_platform(name) or numbered or (starts_with_results and label.platform)
    )


def _label(place: str, labels: dict[str, Label]) -> Label:
    """PyTorch's shards are named for their platform only by the folder around them."""
    *around, name = place.split("/")
    label = labels[name]
    if label.pytorch and not label.platform and around:
        folder = around[-1]
        if folder.endswith("_xml") or discover.names_platform(folder):
            return replace(label, platform=discover.label_artifacts([folder])[folder].platform)
    return label


def _counts(bundle: Bundle, path: Path, alone: bool) -> bool:
    """Leftovers beside the artifacts are no loss, but an empty shard or zip is."""
    contents = bundle.contents
    if alone or contents.has_results or contents.gaps or contents.logs or contents.versions:
        return True
    return bundle.name != str(path) and (bundle.label.pytorch or not contents.files)


def _aged(bundles: list[Bundle]) -> list[Bundle]:
    attempts = defaultdict(set)
    for bundle in bundles:
        attempts[bundle.label.slot].add(bundle.label.attempt or 1)
    return [
        replace(b, age=sum(other > (b.label.attempt or 1) for other in attempts[b.label.slot]))
        for b in bundles
    ]


def _is_marker(entry: Entry) -> bool:
    return entry.name.rpartition("/")[2] in (_RUN_ID, _RUN_IDS)


def _run_ids(found: list[Entry]) -> dict[str, str]:
    """By job id, with "" for any job. They only serve links, so a bad marker is no error."""
    runs: dict[str, object] = {}
    for entry in filter(_is_marker, found):
        if entry.member is None:
            try:
                marker = json.loads(entry.path.read_bytes())
            except (OSError, ValueError):
                continue
            runs |= marker if isinstance(marker, dict) else {"": marker}
    return {job: str(run) for job, run in runs.items() if str(run).isdecimal()}
