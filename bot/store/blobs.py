"""Result files, in a folder or a bucket. A file is written once and never changed."""

import io
import json
import re
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import IO, Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import obstore
import polars as pl
from obstore.store import ObjectStore, from_url
from pydantic import TypeAdapter

from bot.model.notices import UserError
from bot.model.report import Report
from bot.model.stored import AnyFrame, collected

# Raised only with a reader for the versions before it.
FORMAT_VERSION = 1
PROBE = bytes(16 * 1024)
_PARQUET_END = b"PAR1"
_TABLE_NAME = re.compile(r'": "(\d+\.parquet)"')
_WRONG_REGION = re.compile("incorrectly configured region|region '[^']*' is wrong")
WRONG_REGION = "it is in another region: end its URL in ?region=REGION, or set AWS_REGION"
_PIECE_BYTES = 1024 * 1024
_DOCUMENT = "document.json"
# The default of three minutes would hold a worker, where its task can be tried again later.
_RETRIES: Any = {"max_retries": 4, "retry_timeout": timedelta(seconds=15)}
# The default allows a whole request 30 s. A slow download may go on for as long as bytes come.
_CLIENT: Any = {
    "allow_http": True,
    "timeout": timedelta(hours=1),
    "read_timeout": timedelta(seconds=30),
}

# What reading a lost or cut file raises. Files are not synced to disk, so a power cut leaves such.
DAMAGED = (FileNotFoundError, ValueError, pl.exceptions.PolarsError)

Value = TypeVar("Value")


class NewerFormatError(UserError):
    pass


def open_store(url: str) -> ObjectStore:
    """Opens it. An S3 URL may end in options, as in s3://bucket/prefix?region=us-east-1."""
    if url.startswith("file://"):
        return from_url(url, mkdir=True, automatic_cleanup=True)
    options: Any = dict(parse_qsl(urlsplit(url).query))
    # Some stores that imitate S3 lack its call for deleting many objects.
    options |= {} if "disable_bulk_delete" in url.lower() else {"disable_bulk_delete": "true"}
    return from_url(
        url.partition("?")[0],
        config=options,
        client_options=_CLIENT,
        retry_config=_RETRIES,
    )


def is_wrong_region(error: BaseException) -> bool:
    """Tells whether S3 has the bucket elsewhere. The client follows no such redirect."""
    return bool(_WRONG_REGION.search(str(error)))


class Blobs:
    def __init__(self, url: str) -> None:
        self.store = open_store(url)
        # By id, where each table that is still in use was loaded from.
        self._origins: dict[int, str] = {}

    def new_folder(self, repo_id: int, kind: str) -> str:
        return f"{repo_id}/{kind}/{uuid.uuid4().hex}"

    def probe(self) -> None:
        """Writes and deletes a file, and raises whatever that raises."""
        path = f"probe-{uuid.uuid4().hex}"
        # An empty file still fits on a full disk.
        obstore.put(self.store, path, PROBE)
        obstore.delete(self.store, path)

    def folders(self, repo_id: int) -> dict[str, datetime]:
        """Gives the repository's folders, each with the time of its newest file."""
        found: dict[str, datetime] = {}
        for batch in obstore.list(self.store, str(repo_id)):
            for item in batch:
                folder, changed = "/".join(item["path"].split("/")[:3]), item["last_modified"]
                found[folder] = max(changed, found.get(folder, changed))
        return found

    def put_frame(self, path: str, frame: AnyFrame) -> None:
        """Stores a table. One that was loaded is copied, which is far cheaper than writing it."""
        with suppress(KeyError, FileNotFoundError):
            obstore.put(self.store, path, self.get(self._origins[id(frame)]))
            return
        buffer = io.BytesIO()
        collected(frame).write_parquet(buffer, compression="zstd")
        obstore.put(self.store, path, buffer.getvalue())

    def put_stream(self, path: str, file: IO[bytes]) -> None:
        """Stores a file of any size, a few pieces at a time."""
        is_small = file.seek(0, io.SEEK_END) <= _PIECE_BYTES
        file.seek(0)
        data = file.read() if is_small else iter(lambda: file.read(_PIECE_BYTES), b"")
        obstore.put(self.store, path, data, max_concurrency=2)

    def has_frame(self, path: str) -> bool:
        """Tells whether the table is there and not cut short."""
        try:
            size = obstore.head(self.store, path)["size"]
            start = size - len(_PARQUET_END)
            end = obstore.get_range(self.store, path, start=start, end=size) if start > 0 else b""
        except FileNotFoundError:
            return False
        return bytes(end) == _PARQUET_END

    def is_whole(self, folder: str) -> bool:
        """Tells whether all that `save` wrote is there. An early document lists no tables."""
        try:
            document = json.loads(self.get(f"{folder}/{_DOCUMENT}"))
        except (FileNotFoundError, ValueError):
            return False
        names = document.get("tables")
        if names is None:
            names = _TABLE_NAME.findall(json.dumps(document["data"]))
        return all(self.has_frame(f"{folder}/{name}") for name in names)

    def get(self, path: str) -> bytes:
        """Gives the file's bytes, or raises FileNotFoundError."""
        return bytes(obstore.get(self.store, path).bytes())

    def stream(self, path: str) -> Iterator[bytes]:
        """Gives the file in pieces, or raises FileNotFoundError."""
        return map(bytes, obstore.get(self.store, path).stream())

    def get_frame(self, path: str, kind: type[AnyFrame] = pl.DataFrame) -> AnyFrame:
        read = pl.read_parquet if kind is pl.DataFrame else pl.scan_parquet
        frame = read(self.get(path))
        # A file that is cut short fails here, and not in the hands of whoever collects it.
        frame.collect_schema()
        self._origins[id(frame)] = path
        weakref.finalize(frame, self._origins.pop, id(frame))
        return frame

    def scan(self, path: str, take: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame | None:
        """Gives what `take` makes of a table, or None if its file is lost or cut short."""
        try:
            return take(pl.scan_parquet(self.get(path))).collect()
        except (FileNotFoundError, pl.exceptions.PolarsError):
            return None

    def save(self, folder: str, value: object) -> None:
        """Stores it as one JSON document, with a Parquet file beside it for each table."""
        frames: dict[str, AnyFrame] = {}

        def name_frame(frame: AnyFrame) -> str:
            name = f"{len(frames)}.parquet"
            frames[name] = frame
            return name

        data = _adapter(type(value)).dump_python(value, mode="json", context=name_frame)
        for name, frame in frames.items():
            self.put_frame(f"{folder}/{name}", frame)
        document = json.dumps({"version": FORMAT_VERSION, "data": data, "tables": list(frames)})
        obstore.put(self.store, f"{folder}/{_DOCUMENT}", document.encode())

    def load(
        self,
        folder: str,
        kind: type[Value],
        frame: Callable[[str, type[AnyFrame]], AnyFrame] | None = None,
    ) -> Value:
        """Gives what was saved. `frame` loads a table, for a caller that needs only some."""
        load_frame = frame or self.get_frame
        document = json.loads(self.get(f"{folder}/{_DOCUMENT}"))
        if (version := document.get("version")) not in range(1, FORMAT_VERSION + 1):
            raise NewerFormatError(
                f"{folder}/{_DOCUMENT} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}: a newer paritybot stored it, so upgrade this one"
            )
        value: Value = _adapter(kind).validate_python(
            document["data"], context=lambda name, table: load_frame(f"{folder}/{name}", table)
        )
        return value

    def delete(self, folder: str) -> None:
        for batch in obstore.list(self.store, folder):
            obstore.delete(self.store, [item["path"] for item in batch])


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class ReportFiles:
    """A stored report, for a reader that wants one of its tables or none."""

    def __init__(self, blobs: Blobs, folder: str) -> None:
        self._blobs = blobs
        self._paths: dict[int, str] = {}
        # Every table in it is empty, so its state and counts must not be asked for.
        self.outline = blobs.load(folder, Report, self._placeholder)

    def scan(self, table: AnyFrame) -> pl.LazyFrame:
        """Gives the real rows of one of the outline's tables."""
        return pl.scan_parquet(self._blobs.get(self._paths[id(table)]))

    def _placeholder(self, path: str, kind: type[AnyFrame]) -> AnyFrame:
        empty = kind()
        self._paths[id(empty)] = path
        return empty
