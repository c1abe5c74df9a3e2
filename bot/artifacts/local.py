"""Files on a disk as the artifacts that they would be on GitHub."""

import json
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.artifacts.allowance import Allowance
from bot.artifacts.archives import Entry, entries
from bot.artifacts.read import Progress, read_artifacts
from bot.config.schema import SuiteConfig
from bot.formats.contents import ReadOptions
from bot.model.limits import Limits
from bot.model.manifest import Label
from bot.model.notices import Gap, Note
from bot.model.results import Contents, ParsedArtifact
from bot.results.names import artifact_captures, pytorch_label
from bot.results.nested import matters, places_of, split_up

PYTORCH_URL = "https://github.com/pytorch/pytorch"
_RUN_ID, _RUN_IDS = "_wf_run_id", "_wf_run_ids.json"


@dataclass
class LocalArtifact:
    # Relative to the path that the user named. Empty for whatever is in no artifact folder.
    place: str
    label: Label
    entries: list[Entry] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # What lies beside the artifacts that the config asks for.
    unread: set[str] = field(default_factory=set)


def read_paths(
    paths: Sequence[Path],
    suite: SuiteConfig,
    limits: Limits,
    progress: Progress | None = None,
    repo_url: str = PYTORCH_URL,
    pool: Executor | None = None,
    *,
    for_history: bool = False,
) -> list[list[ParsedArtifact]]:
    """Gives each path's artifacts. All paths are read together, to keep every core busy."""
    found = [find_artifacts(path, suite.artifact, limits) for path in paths]
    options = ReadOptions(suite.files, suite.csv, limits, for_history)
    wanted = [[e for e in a.entries if not _is_marker(e)] for side in found for a in side]
    allowances = [own for side in found for own in [Allowance(limits)] * len(side)]
    read = iter(read_artifacts(wanted, options, progress, pool, allowances=allowances))
    sides = []
    for path, artifacts in zip(paths, found, strict=True):
        runs = _run_ids([entry for artifact in artifacts for entry in artifact.entries])
        parts = [part for a in artifacts for part in _parsed(path, a, next(read), suite)]
        kept = [b for b in parts if matters(b) or (not b.root and not b.contents.files)]
        parts = kept or parts[:1]
        parts = [replace(b, url=_job_url(repo_url, runs, b.label.job)) for b in parts]
        sides.append(_aged(_noting_the_unread(path, parts, artifacts[0].unread)))
    return sides


def find_artifacts(path: Path, patterns: Sequence[str], limits: Limits) -> list[LocalArtifact]:
    """Gives the path's artifacts. The first holds what is in no folder or zip named like one."""
    found, gaps = entries(path, path.name, limits)
    inside = [entry.name for entry in found if entry.path != str(path) or entry.member is not None]
    places = places_of(inside, patterns, files_too=False)
    configured = any(_is_configured(place, patterns) for place in {p for p, _ in places.values()})
    own = pytorch_label(path.name)
    rest = LocalArtifact("", replace(own, shards=None, shard=None) if own else Label(), gaps=gaps)
    artifacts = {"": rest}
    for entry in found:
        place, label = places.get(entry.name, ("", rest.label))
        if _is_marker(entry):
            place = ""
        elif configured and not place:
            rest.unread.add(entry.name.partition("/")[0])
            continue
        artifact = artifacts[place] = artifacts.get(place) or LocalArtifact(place, label)
        if place == entry.name and entry.member is None:
            members, problems = entries(Path(entry.path), entry.name, limits)
            artifact.gaps += problems
            artifact.entries += [
                m if m.member is None else m._replace(name=f"{place}/{m.name}") for m in members
            ]
        else:
            artifact.entries.append(entry)
    return list(artifacts.values())


def _is_configured(place: str, patterns: Sequence[str]) -> bool:
    name = place.rpartition("/")[2]
    return bool(place) and artifact_captures(patterns, name) is not None


def _parsed(
    path: Path, artifact: LocalArtifact, contents: Contents, suite: SuiteConfig
) -> list[ParsedArtifact]:
    # What a tar or an inner zip holds is only known once it has been read.
    one_file = any(entry.path == str(path) and entry.member is None for entry in artifact.entries)
    parsed = ParsedArtifact(
        str(path / artifact.place),
        artifact.label,
        replace(contents, gaps=[*artifact.gaps, *contents.gaps]),
        prefix=str(path).removesuffix(path.name) if one_file else f"{path}/",
        root=not artifact.place,
    )
    if _is_configured(artifact.place, suite.artifact):
        return [replace(parsed, split_up=True)]
    known = len(Path(artifact.place).parts) or int(one_file)
    return split_up(parsed, () if artifact.place else suite.artifact, known)


def _job_url(repo_url: str, runs: dict[str, str], job: int | None) -> str:
    run = runs.get(str(job), runs.get("")) if job else None
    return f"{repo_url}/actions/runs/{run}/job/{job}" if run else ""


def _noting_the_unread(
    path: Path, parts: list[ParsedArtifact], unread: set[str]
) -> list[ParsedArtifact]:
    if not unread:
        return parts
    first, names = parts[0], ", ".join(sorted(unread)[:10])
    note = Note(None, f"not read, since the config's `artifact` does not match: {names} in {path}")
    contents = replace(first.contents, notes=[*first.contents.notes, note])
    return [replace(first, contents=contents), *parts[1:]]


def _aged(parts: list[ParsedArtifact]) -> list[ParsedArtifact]:
    attempts = defaultdict(set)
    for parsed in parts:
        attempts[parsed.label.slot].add(parsed.label.attempt or 1)
    return [
        replace(b, age=sum(other > (b.label.attempt or 1) for other in attempts[b.label.slot]))
        for b in parts
    ]


def _is_marker(entry: Entry) -> bool:
    return entry.name.rpartition("/")[2] in (_RUN_ID, _RUN_IDS)


def _run_ids(found: list[Entry]) -> dict[str, str]:
    """Gives run ids by job id, with "" for any job.

    They only serve links, so a bad marker is no error.
    """
    runs: dict[str, object] = {}
    for entry in filter(_is_marker, found):
        if entry.member is None:
            try:
                marker = json.loads(Path(entry.path).read_bytes())
            except (OSError, ValueError):
                continue
            runs |= marker if isinstance(marker, dict) else {"": marker}
    return {job: str(run) for job, run in runs.items() if str(run).isdecimal()}
