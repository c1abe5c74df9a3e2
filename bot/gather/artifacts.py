"""What artifacts hold: from the store if they were read before, and else downloaded."""

import codecs
import hashlib
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from bot.artifacts.archives import Entry, entries
from bot.artifacts.bucket import Bucket, BucketError
from bot.artifacts.read import read_artifacts
from bot.formats.contents import ReadOptions
from bot.gather.context import Context
from bot.gather.copies import ParsedCopies
from bot.gather.memory import TO_EVALUATE
from bot.github.actions import Actions
from bot.github.errors import NotFoundError, TooLargeError, UnavailableError
from bot.model.ci import Artifact
from bot.model.limits import MIB, size
from bot.model.notices import Gap
from bot.model.results import Contents
from bot.results.suites import promises_results

_DOWNLOADS = 4
# Downloads wait on disk until they are read, this much at a time.
_BATCH_BYTES = 512 * MIB
_EXPIRED = Gap(None, "the artifact has expired", kind="expired")
_UNAVAILABLE = Gap(None, "it is listed, but its download fails", kind="unavailable")
_CUT_OFF = Gap(
    None, "the download is cut off or damaged: it does not match GitHub's digest", kind="damaged"
)
_NOT_A_ZIP = Gap(None, "the download is damaged: it is not a zip", kind="damaged")
_LIKE_RESULTS = (b"<?xml", b"<test", b"{", b"[", b"TAP ", b"\x1f\x8b")
# By run id, so that one process reads a run's artifacts once.
_READING: "WeakValueDictionary[int, threading.Lock]" = WeakValueDictionary()

Wanted = tuple[int, Artifact]


def contents_of(
    context: Context, wanted: Sequence[Wanted], options: ReadOptions, bucket: Bucket | None
) -> list[Contents]:
    """`wanted` pairs each artifact with its run's id."""
    copies, limit = ParsedCopies(context, options), options.limits.artifact_bytes
    found: dict[str, Contents] = {}
    batches: list[list[Wanted]] = [[]]
    context.memory.reserve(TO_EVALUATE * sum(a.size for _, a in wanted if a.size <= limit))
    for run_id, artifact in wanted:
        if (contents := copies.current(artifact)) is not None:
            found[artifact.id] = contents
        elif artifact.expired or artifact.unlisted:
            found[artifact.id] = copies.older(artifact) or Contents(gaps=[_EXPIRED])
        elif artifact.size > limit:
            found[artifact.id] = copies.older(artifact) or Contents(gaps=[_too_large(limit)])
        else:
            if sum(waiting.size for _, waiting in batches[-1]) > _BATCH_BYTES:
                batches.append([])
            batches[-1].append((run_id, artifact))
    for batch in filter(None, batches):
        found |= _read_and_keep(context, batch, options, bucket)
    return [found[artifact.id] for _, artifact in wanted]


def _read_and_keep(
    context: Context, batch: list[Wanted], options: ReadOptions, bucket: Bucket | None
) -> dict[str, Contents]:
    """A run that ends is wanted at once by its commit, by history and by every pull request."""
    copies = ParsedCopies(context, options)
    with _READING.setdefault(batch[0][0], threading.Lock()):
        meanwhile = {artifact.id: copies.current(artifact) for _, artifact in batch}
        found = {name: contents for name, contents in meanwhile.items() if contents is not None}
        batch = [(run_id, artifact) for run_id, artifact in batch if artifact.id not in found]
        read = _read(context, [artifact for _, artifact in batch], options, bucket)
        for (run_id, artifact), contents in zip(batch, read, strict=True):
            # The next transfer may be sound.
            if contents.has_gap("expired", "unavailable", "damaged", "too_large"):
                contents = copies.older(artifact) or contents
            else:
                copies.keep(run_id, artifact, contents)
            found[artifact.id] = contents
    return found


def _read(
    context: Context, artifacts: list[Artifact], options: ReadOptions, bucket: Bucket | None
) -> list[Contents]:
    with tempfile.TemporaryDirectory(prefix="paritybot-") as folder:

        def fetch(number: int) -> tuple[list[Entry], list[Gap]]:
            artifact, path = artifacts[number], Path(folder, str(number))
            source = bucket if artifact.in_bucket and bucket else context.github.actions
            if problem := _download(source, artifact, path, options.limits.artifact_bytes):
                return [], [problem]
            return entries(path, artifact.name, options.limits)

        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            fetched = list(pool.map(fetch, range(len(artifacts))))
        # A server has webhooks and small pull requests to answer meanwhile.
        is_server = context.store is not None
        read = read_artifacts([found for found, _ in fetched], options, spares_a_core=is_server)
    return [
        replace(contents, gaps=[*gaps, *contents.gaps])
        for contents, (_, gaps) in zip(read, fetched, strict=True)
    ]


def _download(source: Bucket | Actions, artifact: Artifact, path: Path, limit: int) -> Gap | None:
    """What went wrong, if anything. A damaged transfer gets a second try."""
    for _ in range(2):
        try:
            with path.open("w+b") as target:
                source.download(artifact, target, limit)
                target.seek(0)
                digest = f"sha256:{hashlib.file_digest(target, 'sha256').hexdigest()}"
        except NotFoundError as error:
            return _EXPIRED if error.status == 410 else _UNAVAILABLE
        except BucketError:
            raise
        except UnavailableError:
            return _UNAVAILABLE
        except TooLargeError:
            return _too_large(limit)
        if not path.stat().st_size:
            return Gap(None, "the artifact is empty")
        if artifact.digest in (None, digest):
            return _not_an_artifact(artifact, path)
    return _CUT_OFF


def _not_an_artifact(artifact: Artifact, path: Path) -> Gap | None:
    """A file that was uploaded as it is may be anything, but an error page is no artifact."""
    with path.open("rb") as stream:
        start = stream.read(100).lstrip(codecs.BOM_UTF8).lstrip()
    suffix = Path(artifact.name).suffix
    if start.startswith(b"PK") or (suffix[1:].isalpha() and suffix != ".zip"):
        return None
    as_uploaded = artifact.digest and suffix != ".zip"
    if as_uploaded and (start.startswith(_LIKE_RESULTS) or not promises_results(artifact.name)):
        return None
    return _NOT_A_ZIP


def _too_large(limit: int) -> Gap:
    return Gap(None, f"not read: larger than the limit of {size(limit)}", kind="too_large")
