"""The files in a folder, zip, tar or gzip, read within limits and never extracted to disk."""

import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bot.formats.files import File
from bot.model.limits import Limits, size
from bot.model.notices import Gap

_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP_MAGIC = b"\x1f\x8b"
ARCHIVE_SUFFIXES = (".zip", ".gz", ".tgz", ".tar")
# Zips by format, but never by purpose.
_PACKAGES = (".whl", ".jar", ".war", ".apk", ".egg", ".nupkg", ".xlsx", ".docx", ".pt", ".npz")
_CLUTTER = ("__MACOSX", ".git", ".DS_Store", "Thumbs.db")
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    OverflowError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)
_SNIFFED_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Entry:
    """A file on disk, or with `member`, the one at that position in the zip on disk."""

    name: str
    size: int
    path: Path
    member: int | None = None


class _LimitError(Exception):
    pass


def entries(path: Path, name: str, limits: Limits) -> tuple[list[Entry], list[Gap]]:
    """What a path holds, without reading it. `name` is for a path that is one plain file."""
    try:
        if path.is_dir():
            return _folder_entries(path)
        with path.open("rb") as stream:
            if not stream.read(4).startswith(_ZIP_MAGIC):
                return [Entry(name, path.stat().st_size, path)], []
        with zipfile.ZipFile(path) as archive:
            members = _members(archive, limits)
        return [Entry(_clean(m.filename), m.file_size, path, i) for i, m in members], []
    except (*_DAMAGE, _LimitError) as error:
        return [], [Gap(None, _reason(error))]


def _folder_entries(root: Path) -> tuple[list[Entry], list[Gap]]:
    found, gaps, seen = [], [], set()

    def refused(error: OSError) -> None:
        gaps.append(Gap(Path(error.filename).relative_to(root).as_posix(), _reason(error)))

    for folder, subfolders, names in os.walk(root, onerror=refused, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not _is_clutter(name))
        prefix = Path(folder).relative_to(root).as_posix()
        for name in sorted(name for name in names if not _is_clutter(name)):
            path = Path(folder, name)
            try:
                length = path.stat().st_size
            except OSError as error:
                refused(error)
                continue
            if length or path.is_file():
                found.append(Entry(name if prefix == "." else f"{prefix}/{name}", length, path))
    return found, gaps


def open_entries(wanted: Iterable[Entry], limits: Limits, budget: int) -> Iterator[File | Gap]:
    """`budget` is the most that these entries may inflate to."""
    unpacker = _Unpacker(limits, budget)
    with ExitStack() as stack:
        archives: dict[Path, zipfile.ZipFile] = {}
        for entry in wanted:
            try:
                if entry.member is None:
                    stream: IO[bytes] = entry.path.open("rb")
                else:
                    if entry.path not in archives:
                        archives[entry.path] = stack.enter_context(zipfile.ZipFile(entry.path))
                    archive = archives[entry.path]
                    stream = archive.open(archive.infolist()[entry.member])
            except _DAMAGE as error:
                yield Gap(entry.name, _reason(error))
                continue
            with stream:
                yield from unpacker.files(entry.name, stream, depth=int(entry.member is not None))
            if unpacker.spent:
                return


class _Unpacker:
    def __init__(self, limits: Limits, budget: int) -> None:
        self._limits = limits
        self._bytes_left = budget
        self._files_left = limits.files
        self.spent = False

    def files(self, name: str, stream: IO[bytes], depth: int) -> Iterator[File | Gap]:
        try:
            yield from self._unpacked(name, self._read(name, stream), depth)
        except (*_DAMAGE, _LimitError) as error:
            yield Gap(name, _reason(error))

    def _read(self, name: str, stream: IO[bytes]) -> bytes:
        data = stream.read(_SNIFFED_BYTES)
        if len(data) == _SNIFFED_BYTES and not _is_opaque(name, data):
            data += stream.read(max(min(self._limits.file_bytes, self._bytes_left), 0) + 1)
        self._bytes_left -= len(data)
        self._files_left -= 1
        self.spent = self._bytes_left < 0 or self._files_left < 0
        if self._files_left < 0:
            raise _LimitError(f"not read from here on: more than {self._limits.files:,} files")
        if self.spent:
            limit = size(self._limits.inflated_bytes)
            raise _LimitError(f"not read from here on: the artifact inflates past {limit}")
        if len(data) > self._limits.file_bytes:
            raise _LimitError(f"not read: larger than the limit of {size(self._limits.file_bytes)}")
        return data

    def _unpacked(self, name: str, data: bytes, depth: int) -> Iterator[File | Gap]:
        if name.lower().endswith(_PACKAGES) or not _is_archive(data):
            if name.lower().endswith(".zip"):
                raise zipfile.BadZipFile(
                    "the file is empty" if not data else "it holds something else"
                )
            yield File(name, data)
        elif depth >= self._limits.archive_depth:
            raise _LimitError(f"not read: archives nested more than {depth} deep")
        else:
            for inner_name, stream in self._inner(name, data):
                with stream:
                    yield from self.files(inner_name, stream, depth + 1)
                if self.spent:
                    return

    def _inner(self, name: str, data: bytes) -> Iterator[tuple[str, IO[bytes]]]:
        if data.startswith(_GZIP_MAGIC):
            unzipped = gzip.GzipFile(fileobj=io.BytesIO(data))
            yield name.removesuffix(".gz"), io.BufferedReader(unzipped)
        elif data.startswith(_ZIP_MAGIC):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                for _, member in _members(archive, self._limits):
                    yield f"{name}/{_clean(member.filename)}", archive.open(member)
        else:
            with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
                for item in tar:
                    wanted = item.isfile() and not _is_clutter(item.name)
                    if wanted and (stream := tar.extractfile(item)):
                        yield f"{name}/{_clean(item.name)}", stream


def _members(archive: zipfile.ZipFile, limits: Limits) -> list[tuple[int, zipfile.ZipInfo]]:
    members = archive.infolist()
    if len(members) > limits.files:
        raise _LimitError(f"not read: it holds more than {limits.files:,} files")
    # These two inflate without bound in one step, whatever size is asked for.
    if any(m.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA) for m in members):
        raise _LimitError("not read: it is compressed with bzip2 or LZMA; use deflate")
    return [
        (index, member)
        for index, member in enumerate(members)
        if not member.filename.endswith("/") and not _is_clutter(_clean(member.filename))
    ]


def _is_archive(data: bytes) -> bool:
    return data.startswith((*_ZIP_MAGIC, _GZIP_MAGIC)) or data[257:262] == b"ustar"


def _is_opaque(name: str, start: bytes) -> bool:
    """Programs, libraries and pictures: the start is enough to pass them over."""
    magic = (b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe", b"!<arch>", b"\x89PNG", b"\xff\xd8\xff")
    return name.lower().endswith(_PACKAGES) or start.startswith(magic)


def _is_clutter(name: str) -> bool:
    return any(part in _CLUTTER or part.startswith("._") for part in name.split("/"))


def _clean(name: str) -> str:
    name = name.encode(errors="replace").decode()
    return "/".join(p for p in name.replace("\\", "/").split("/") if p not in ("", ".", ".."))


def _reason(error: BaseException) -> str:
    if isinstance(error, _LimitError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"the archive is cut off or damaged ({error})"
