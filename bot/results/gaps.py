"""The gaps that a commit shows by itself: in its artifacts, its runs and its set-up.

`missing.py` has those that only show against the config or a baseline.
"""

from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from bot.config.load import CONFIG_PATH
from bot.config.schema import SuiteConfig, is_of
from bot.model.ci import Run
from bot.model.globs import file_captures, matches
from bot.model.manifest import Label
from bot.model.notices import Gap, GapKind, Note
from bot.model.results import ParsedArtifact, on_platform, part_name
from bot.model.stored import digest
from bot.results.attempts import ChosenArtifact
from bot.results.placing import platform_and_group
from bot.results.pytorch import about_reports, module_hidden_by

_MOST_NAMED_SHARDS = 20
NOTHING_READ = "holds no test or benchmark results"
NOT_RUN = "not run"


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
        # A variant of a PyTorch job may leave an empty copy of a shard that did arrive.
        elif not (contents.versions or contents.logs or artifact.label.slot in delivered):
            gaps.append(_bounded(artifact, Gap(None, _why_empty(artifact), kind="absent"), suite))
    return gaps, notes


def absent_shards(arrived: Collection[Label], promised: Sequence[Label] = ()) -> list[Label]:
    """Lists the absent shards that the others' names imply, in order."""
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
    """Finds the files that the config names and no artifact holds. `expect` counts patterns."""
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


def stopped_runs(run: Run, uploaded: Set[str], suite: SuiteConfig) -> Iterator[Gap]:
    """Gives a gap for each platform of a run that was cut short, from those `uploaded`."""
    platforms: list[str | None] = [*sorted(uploaded)]
    # Where the config lists platforms, their absence is a gap already, or else allowed.
    if not platforms and suite.workflows() and not suite.platforms_of(run):
        platforms = [None]
    ending = (run.conclusion or "").replace("_", " ")
    for platform in platforms if run.cut_short else ():
        message = f"the run did not reach its end ({ending}){on_platform(platform or '')}"
        kind: GapKind = "gap" if uploaded else "absent"
        yield Gap(run.workflow, message, platform, about="stopped", kind=kind)


def stopped_jobs(chosen: Sequence[ChosenArtifact]) -> Iterator[Gap]:
    stopped = {
        (choice.jobs[0].name, choice.label.platform, choice.label.group)
        for choice in chosen
        if not choice.age and len(choice.jobs) == 1 and not choice.run.cut_short
        if choice.jobs[0].conclusion in ("cancelled", "timed_out")
    }
    message = "the job was stopped before its end"
    for job, platform, group in sorted(stopped):
        yield Gap(job, message, platform, group or None, about="stopped")


def absent_usual_platforms(run: Run, absent: Set[str], suite: SuiteConfig) -> Iterator[Gap]:
    """Gives a gap for each platform that a workflow always uploads, and that is `absent` here."""
    for platform in sorted(absent):
        if not suite.is_optional(platform) and not matches(suite.exclude_platforms, platform):
            message = f"no results{on_platform(platform)}, though its last green runs had them"
            yield Gap(run.workflow, message, platform, about="absent", kind="absent")


def workflows_not_run(runs: Sequence[Run], suite: SuiteConfig) -> Iterator[Gap]:
    """Gives a gap for each workflow of a required suite that is not among its `runs`."""
    optional = {w for p in suite.platforms.values() if p.optional for w in p.workflow}
    workflows = [each for each in dict.fromkeys(suite.workflows()) if each not in optional]
    for workflow in workflows:
        if not any(is_of(run, [workflow]) for run in runs):
            message = "the suite is required, but this workflow has not run: start it"
            yield Gap(
                workflow, message, about=NOT_RUN, kind="not_started", hides_nothing=bool(runs)
            )
    if not workflows and not runs:
        message = "the suite is required, but no workflow uploaded its results"
        yield Gap(None, message, about=NOT_RUN, kind="not_started")


def runs_for_other_bases(runs: Sequence[Run], others: Sequence[Run]) -> Iterator[Gap]:
    """Gives a gap where a run for another base branch ended differently: they share a check."""
    for run in (run for run in runs if run.finished):
        same = [other for other in others if other.workflow_id == run.workflow_id]
        if any(other.finished and other.conclusion != run.conclusion for other in same):
            message = "its run for another base branch ended differently, and is not compared here"
            yield Gap(run.workflow, message, about="other base", hides_nothing=True)


def setup_gaps(config_is_lost: bool, unknown_store: str | None) -> Iterator[Gap]:
    if config_is_lost:
        message = "it is not valid, so what should be here is not known"
        yield Gap(CONFIG_PATH, message, about="not valid", hides_nothing=True)
    if unknown_store:
        message = f"the operator has defined no store named {unknown_store}"
        yield Gap(CONFIG_PATH, message, about="no store", hides_nothing=True)
