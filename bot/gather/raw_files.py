"""The artifacts and logs behind a report, as they were uploaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.artifacts.bucket import Bucket
from bot.config.schema import SuiteConfig
from bot.gather.artifacts import download, kept_as
from bot.gather.runs import RunReader
from bot.model.ci import Artifact, Job, Run
from bot.model.notices import Gap
from bot.results.attempts import choose_artifacts
from bot.results.names import words


@dataclass(frozen=True)
class RawFile:
    reader: RunReader
    run: Run
    artifact: Artifact
    bucket: Bucket | None
    # Those that may have uploaded it.
    jobs: Sequence[Job]

    def save(self, path: Path) -> Gap | None:
        """Downloads it unless the reader has kept it, and gives what went wrong."""
        context, folder = self.reader.context, self.reader.downloads
        if folder and (kept := kept_as(folder, self.artifact)).exists():
            kept.replace(path)
            return None
        source = self.bucket if self.artifact.in_bucket and self.bucket else context.github.actions
        if gap := download(source, self.artifact, path, context.policy.limits.artifact_bytes):
            path.unlink(missing_ok=True)
        return gap


def raw_files(reader: RunReader, run: Run, name: str, suite: SuiteConfig) -> Iterator[RawFile]:
    """Lists the run's artifacts that the suite reads, and those of logs. Not wheels or the like."""
    read = {part.name for part in reader.manifest(run, name, suite).parts}
    for choice in choose_artifacts([reader.listing(run, suite, with_jobs=True)], suite):
        artifact = choice.artifact
        is_wanted = artifact.name in read or {"log", "logs"} & set(words(artifact.name))
        if is_wanted and not (choice.age or artifact.unlisted):
            yield RawFile(reader, run, artifact, reader.bucket(suite), choice.jobs)
