"""The user's own files as a run's artifacts."""

import zipfile
from pathlib import Path

from bot.artifacts.archives import Entry
from bot.artifacts.local import LocalArtifact, find_artifacts
from bot.model.limits import Limits
from bot.model.notices import UserError
from handlers.demo.standin.hub import Hub
from handlers.demo.standin.state import Pull, Run, zipped
from handlers.demo.story import REPO


def own_pull_request(hub: Hub, base: Path, head: Path) -> Pull:
    repo = hub.create_repo(REPO)
    upload_path(repo.start_run(), base).finish()
    pull = repo.open_pull()
    upload_path(pull.start_run(), head).finish()
    return pull


def upload_path(run: Run, path: Path) -> Run:
    """Uploads the artifacts that the command line would find at this path."""
    artifacts = find_artifacts(path, (), Limits())
    for artifact in [each for each in artifacts if each.entries or each.gaps] or artifacts:
        name, label = artifact.place.rpartition("/")[2] or "results", artifact.label
        if label.pytorch and label.shard:
            prefix = f"{label.platform} / " if label.platform else ""
            job = run.job(f"{prefix}test ({label.group}, {label.shard}, {label.shards})")
            name = f"test-reports-test-{label.group}-{label.shard}-{label.shards}_{job.id}.zip"
        try:
            run.upload(name, _content(path, artifact, len(artifacts) == 1))
        except (OSError, zipfile.BadZipFile) as error:
            raise UserError(f"{path / artifact.place}: {error}") from None
    return run


def _content(path: Path, artifact: LocalArtifact, alone: bool) -> bytes:
    """Gives the artifact as a zip. One that is a zip already goes as it is, damaged or not."""
    whole = path / artifact.place
    is_zip = all(entry.member is not None for entry in artifact.entries)
    if whole.is_file() and is_zip and (artifact.place or alone):
        return whole.read_bytes()
    if whole.is_file() and not is_zip:
        # A table's group is its file's name, and two single files are meant for each other.
        return zipped({f"results{whole.suffix}": whole.read_bytes()})
    return zipped({e.name.removeprefix(f"{artifact.place}/"): _read(e) for e in artifact.entries})


def _read(entry: Entry) -> bytes:
    if entry.member is None:
        return entry.path.read_bytes()
    with zipfile.ZipFile(entry.path) as archive:
        return archive.read(archive.infolist()[entry.member])
