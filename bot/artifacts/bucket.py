"""Artifacts in a bucket, laid out as PyTorch's are: REPO/RUN/ATTEMPT/artifact/NAME."""

from typing import IO

import obstore
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

from bot.github.errors import NotFoundError, TooLargeError, UnavailableError
from bot.github.limits import StalledError, unless_stalled
from bot.model.ci import Artifact
from bot.store.blobs import WRONG_REGION, is_wrong_region, open_store


class BucketError(UnavailableError):
    pass


class Bucket:
    def __init__(self, url: str) -> None:
        self._store = open_store(url)

    def artifacts(self, repo: str, run_id: int) -> list[Artifact]:
        prefix = f"{repo}/{run_id}/"
        try:
            listed = obstore.list(self._store, prefix).collect()
        except (BaseError, OSError) as error:
            raise BucketError(f"the bucket cannot be listed: {_cause(error)}") from None
        keys = ((item, item["path"].removeprefix(prefix).split("/")) for item in listed)
        return [
            Artifact(item["path"], parts[2], item["size"], item["last_modified"], in_bucket=True)
            for item, parts in keys
            if len(parts) == 3 and parts[1] == "artifact"
        ]

    def download(self, artifact: Artifact, target: IO[bytes], most: int) -> None:
        try:
            stream = obstore.get(self._store, artifact.id).stream(min_chunk_size=1)
            for chunk in unless_stalled(stream):
                target.write(chunk)
                if target.tell() > most:
                    raise TooLargeError
        except FileNotFoundError:
            raise NotFoundError(404, "the file is gone") from None
        except StalledError:
            raise BucketError("the bucket cannot be read: it timed out") from None
        except BaseError as error:
            raise BucketError(f"the bucket cannot be read: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """Gives the cause in our own words, since the error's text holds the bucket's address."""
    text = str(error).lower()
    if "timed out" in text or "timedout" in text:
        return "it timed out"
    if is_wrong_region(error):
        return WRONG_REGION
    if isinstance(error, PermissionDeniedError | UnauthenticatedError) or "accessdenied" in text:
        return "access is denied"
    return type(error).__name__
