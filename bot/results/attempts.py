"""Which of a commit's artifacts count for a suite, and what each is."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from bot.config.schema import SuiteConfig
from bot.model.ci import Artifact, Job, Run, latest_of
from bot.model.globs import matches
from bot.model.manifest import Label
from bot.results.names import VARIANT_JOBS, label_artifacts, pytorch_job_label, stable_name, words

_CLOCK_SKEW = timedelta(seconds=1)


@dataclass(frozen=True)
class RunListing:
    run: Run
    artifacts: Sequence[Artifact]
    # Of every attempt. Left empty where nothing depends on them.
    jobs: Sequence[Job]

    def latest_jobs(self, suite: SuiteConfig | None = None) -> list[Job]:
        jobs = latest_of(self.jobs)
        return [job for job in jobs if suite is None or not is_excluded(job, suite)]


@dataclass(frozen=True)
class ChosenArtifact:
    run: Run
    artifact: Artifact
    label: Label
    # The jobs that may have written it. A name can only narrow that down.
    jobs: tuple[Job, ...]
    # How many later attempts have replaced it.
    age: int = 0
    # Its job has started again since, and has not replaced it.
    stale: bool = False
    # The same shard in the other place, for when this copy cannot be read.
    spare: Artifact | None = None
    # Later uploads that may have replaced it, where only their contents can tell.
    maybe_replaced_by: frozenset[str] = frozenset()

    @property
    def url(self) -> str:
        return self.jobs[0].url if len(self.jobs) == 1 else self.run.url


def is_excluded(job: Job, suite: SuiteConfig) -> bool:
    return matches((*suite.exclude_jobs, *VARIANT_JOBS), job.name)


def choose_artifacts(listings: Sequence[RunListing], suite: SuiteConfig) -> list[ChosenArtifact]:
    slots: dict[object, list[ChosenArtifact]] = defaultdict(list)
    names = {job.id: job.name for listing in listings for job in listing.jobs}
    for listing in listings:
        for choice in _candidates(listing, suite):
            by_job = choice.label.job and choice.jobs
            name = choice.jobs[0].name if by_job else stable_name(choice.artifact.name)
            slots[listing.run.id, choice.label.slot, name].append(choice)
    return [choice for chosen in slots.values() for choice in _aged(_one_copy_each(chosen), names)]


def promised_shards(
    listings: Sequence[RunListing], suite: SuiteConfig
) -> Iterator[tuple[Run, Job, Label]]:
    for listing in listings:
        for job in listing.latest_jobs(suite):
            if label := job_label(listing.run, job, suite):
                yield listing.run, job, label


def job_label(run: Run, job: Job, suite: SuiteConfig) -> Label | None:
    """Gives the shard that a PyTorch test job promises by its name."""
    label = pytorch_job_label(job.name)
    if label is None or job.conclusion == "skipped":
        return None
    platform = _platform(run, job, replace(label, pytorch=True), suite)
    return None if platform is None else replace(label, platform=platform, job=job.id)


def _candidates(listing: RunListing, suite: SuiteConfig) -> Iterator[ChosenArtifact]:
    labels = label_artifacts((a.name for a in listing.artifacts), suite.artifact)
    by_id = {job.id: job for job in listing.jobs}
    latest = [job for job in listing.latest_jobs() if job.conclusion != "skipped"]
    for artifact in listing.artifacts:
        if (label := labels.get(artifact.name)) is None:
            continue
        uploader = by_id.get(label.job or 0)
        platform = _platform(listing.run, uploader, label, suite)
        if platform is None:
            continue
        label = replace(label, platform=platform)
        namesakes = [job for job in latest if job.name == artifact.name]
        jobs = [uploader] if uploader else namesakes or named_like(label, latest, suite)
        if jobs and all(is_excluded(job, suite) for job in jobs):
            continue
        since = [job for job in latest if job.name == uploader.name] if uploader else jobs
        restarted = listing.run.attempt > 1 and _all_started_after(
            since, _made_at(artifact, uploader)
        )
        yield ChosenArtifact(listing.run, artifact, label, tuple(jobs), stale=restarted)


def _platform(run: Run, job: Job | None, label: Label, suite: SuiteConfig) -> str | None:
    """Gives an artifact's platform, or None if the config does not ask for it."""
    if label.platform in suite.platforms:
        return label.platform
    fitting = [
        name
        for name, platform in suite.platforms_of(run).items()
        if platform.workflow or platform.job
        if not platform.job or not job or matches(platform.job, job.name)
    ]
    captured = any("{platform}" in pattern for pattern in suite.artifact)
    if fitting and (job or len(fitting) == 1) and not captured:
        return fitting[0]
    if label.pytorch and any(platform.job for platform in suite.platforms.values()):
        return None
    if label.pytorch and job and " / " in job.name:
        return label.platform or job.name.rpartition(" / ")[0]
    return label.platform


def named_like(label: Label, jobs: Sequence[Job], suite: SuiteConfig) -> list[Job]:
    """Picks the jobs whose names say most of what the label does."""
    platform = suite.platforms.get(label.platform)
    jobs = list(jobs)
    if platform and platform.job:
        jobs = [job for job in jobs if matches(platform.job, job.name)] or jobs
    for part in (label.platform, label.group, "" if label.shard is None else str(label.shard)):
        wanted = set(words(part))
        jobs = [job for job in jobs if wanted <= set(words(job.name))] or jobs
    return jobs


def _made_at(artifact: Artifact, uploader: Job | None) -> datetime:
    # A bucket has a clock of its own, and a late copy to it says nothing of the job.
    return uploader.started_at if uploader and uploader.started_at else artifact.created_at


def _all_started_after(jobs: Sequence[Job], time: datetime) -> bool:
    # A job that is queued again has no start yet.
    return bool(jobs) and all(
        job.started_at > time + _CLOCK_SKEW if job.started_at else not job.finished for job in jobs
    )


def _one_copy_each(chosen: list[ChosenArtifact]) -> list[ChosenArtifact]:
    """Keeps one copy of an upload that is both in the bucket and on GitHub: the bucket's."""
    in_bucket = {c.label.job: c for c in chosen if c.artifact.in_bucket and c.label.job}
    spares = {c.label.job: c.artifact for c in chosen if not c.artifact.in_bucket}
    rest = [choice for choice in chosen if choice.label.job not in in_bucket]
    return [*rest, *(replace(choice, spare=spares.get(job)) for job, choice in in_bucket.items())]


def _aged(chosen: list[ChosenArtifact], job_names: Mapping[int, str]) -> Iterator[ChosenArtifact]:
    """Counts the later attempts of each artifact. Ids are not in order, so time decides."""

    def time(choice: ChosenArtifact) -> tuple[datetime, datetime]:
        uploader = next((job for job in choice.jobs if job.id == choice.label.job), None)
        return _made_at(choice.artifact, uploader), choice.artifact.created_at

    newer: list[ChosenArtifact] = []
    for choice in sorted(chosen, key=time, reverse=True):
        verdicts = {other.artifact.id: _replaces(other, choice, job_names) for other in newer}
        age = sum(map(bool, verdicts.values()))
        maybe_replaced_by = frozenset(
            other for other, verdict in verdicts.items() if verdict is None
        )
        newer.append(choice)
        gone = choice.artifact.unlisted and not age and choice.run.attempt > 1
        yield replace(
            choice,
            age=age,
            stale=(choice.stale or gone) and not age,
            maybe_replaced_by=maybe_replaced_by,
        )


def _replaces(
    new: ChosenArtifact, old: ChosenArtifact, job_names: Mapping[int, str]
) -> bool | None:
    """Whether one job wrote both. None where that may be so."""
    if new.artifact.name == old.artifact.name:
        return True
    if new.label.job or new.label.attempt:
        return (new.label.job, new.label.attempt) != (old.label.job, old.label.attempt)
    ours, theirs = (
        {job_names.get(int(number)) for number in re.findall(r"\d{7,18}", each.artifact.name)}
        - {None}
        for each in (new, old)
    )
    if ours and theirs:
        return ours == theirs
    if new.run.attempt == 1:
        return False
    between = [
        job.attempt > 1
        and old.artifact.created_at <= job.started_at <= new.artifact.created_at + _CLOCK_SKEW
        for job in old.jobs
        if job.started_at
    ]
    if between and not any(between):
        return False
    return (len(between) == 1 and all(between)) or None
