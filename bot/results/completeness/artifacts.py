"""The artifacts and shards that are absent or unreadable, each named once."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from bot.config.schema import SuiteConfig
from bot.model.globs import file_captures
from bot.model.manifest import Label
from bot.model.notices import Gap, Note
from bot.model.results import ParsedArtifact, part_name
from bot.model.stored import digest
from bot.results.placing import platform_and_group
from bot.results.pytorch.reports import about_reports, module_hidden_by

_MOST_NAMED_SHARDS = 20
NOTHING_READ = "holds no test or benchmark results"


def notices_of(
    artifacts: Sequence[ParsedArtifact], suite: SuiteConfig
) -> tuple[list[Gap], list[Note]]:
    delivered = {a.label.slot for a in artifacts if a.contents.has_results and a.label.pytorch}
    gaps: list[Gap] = []
    notes: list[Note] = []
    for artifact in artifacts:
        contents = artifact.contents
        notes += [
            Note(_shown(artifact, n.file), n.message)
            for n in about_reports(artifact, contents.notes)
        ]
        found = about_reports(artifact, contents.gaps)
        files = {gap.file for gap in found}
        if contents.has_results or len(files) == 1:
            gaps += [_bounded(artifact, gap, suite) for gap in found]
        elif found:
            first = f"{found[0].file}: {found[0].message}"
            message = f"nothing could be read from its {len(files):,} files, such as {first}"
            gaps.append(_bounded(artifact, Gap(None, message), suite))
        # A variant of a PyTorch job may leave an empty twin of a shard that did arrive.
        elif not (contents.versions or contents.logs or artifact.label.slot in delivered):
            gaps.append(_bounded(artifact, Gap(None, _why_empty(artifact), kind="absent"), suite))
    return gaps, notes


def absent_shards(arrived: Collection[Label], promised: Sequence[Label] = ()) -> list[Label]:
    """The shards that the others' names imply, in order."""
    seen: dict[Label, set[int]] = {
        replace(k.slot, shard=None, pytorch=False): set() for k in promised
    }
    for label in arrived:
        if label.shard is not None:
            seen.setdefault(replace(label.slot, shard=None, pytorch=False), set()).add(label.shard)
    absent = []
    for label, shards in sorted(seen.items(), key=lambda s: (s[0].platform, s[0].group)):
        first = 0 if 0 in shards else 1
        end = first + label.shards if label.shards else max(shards, default=0)
        absent += [replace(label, shard=n) for n in range(first, end) if n not in shards]
    return absent


def missing_shards(artifacts: Sequence[ParsedArtifact], expected: Sequence[Label]) -> list[Gap]:
    gaps = []
    absent = absent_shards([artifact.label for artifact in artifacts], expected)
    for (platform, group, total), own in groupby(absent, attrgetter("platform", "group", "shards")):
        missing = [label.shard for label in own]
        of = f" of {total}" if total else ""
        part = part_name(platform, group)
        if len(missing) > _MOST_NAMED_SHARDS or len(missing) == total:
            told = {
                f"shards {digest(missing)}": f"{len(missing):,}{of} shards are missing for {part}"
            }
        else:
            told = {f"shard {n}": f"shard {n}{of} is missing for {part}" for n in missing}
        gaps += [
            Gap(None, text, platform, group or None, about=key, kind="absent")
            for key, text in told.items()
        ]
    return gaps


def absent_files(artifacts: Sequence[ParsedArtifact], suite: SuiteConfig) -> list[Gap]:
    """A pattern that captures stands for however many files there are; `expect` counts those."""
    readable = [artifact for artifact in artifacts if artifact.contents.has_results]
    names = [name for artifact in readable for name in artifact.contents.files]
    return [
        Gap(pattern, "the config's `files` lists it, but no artifact holds it", hides_nothing=True)
        for pattern in suite.files
        if readable and not set(pattern) & set("{*?")
        if all(file_captures([pattern], name) is None for name in names)
    ]


def _why_empty(artifact: ParsedArtifact) -> str:
    if not artifact.contents.files:
        return "is empty, or holds no file that is asked for"
    reason = next((f" ({note.message})" for note in artifact.contents.notes), "")
    return NOTHING_READ + reason


def _bounded(artifact: ParsedArtifact, gap: Gap, suite: SuiteConfig) -> Gap:
    platform, group = platform_and_group(artifact, gap.file or "", suite, gap.group or "")
    return Gap(
        _shown(artifact, gap.file),
        gap.message,
        platform or None,
        group or None,
        module_hidden_by(gap, artifact),
        gap.about,
        gap.kind,
    )


def _shown(artifact: ParsedArtifact, file: str | None) -> str:
    return artifact.name if file is None else artifact.prefix + file
