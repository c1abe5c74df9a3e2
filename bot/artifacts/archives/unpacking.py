"""One file, and the files inside it, against a budget of bytes and of files."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from bot.artifacts.archives import tars
from bot.formats.source import File
from bot.model.limits import MIB, LimitError, Limits, size, variable
from bot.model.masking import shortened
from bot.model.notices import Gap

# Zips by format, but never by purpose.
_PACKAGES = (".whl", ".jar", ".war", ".apk", ".egg", ".nupkg", ".xlsx", ".docx", ".pt", ".npz")
# Where `paritybot bench` keeps the output of each run, whose values it has recorded beside it.
BENCH_RUNS = "paritybot-runs"
_CLUTTER = frozenset({"__MACOSX", ".git", ".DS_Store", "Thumbs.db", BENCH_RUNS})
_LONGEST_NAME = 1000
SNIFFED_BYTES = 4096
FAILURES = (
    LimitError,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    OverflowError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
)
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_RECORD = b"PK\x01\x02"
_DIRECTORY_BYTES_A_FILE = 1024


class SpentError(Exception):
    """Nothing more of this artifact may be read."""

    def __init__(self, message: str, limit: str) -> None:
        super().__init__(f"{message} ({variable(limit)})")


class Unpacker:
    def __init__(self, limits: Limits, budget: int) -> None:
        self._limits = limits
        self._bytes_left = budget
        self._files_left = limits.files

    def files(
        self, name: str, pieces: Iterator[bytes], length: int, depth: int
    ) -> Iterator[File | Gap]:
        """Gives a file or those in it. `length` is its claimed size or 0; real bytes count."""
        try:
            self._count_file()
            yield from self._unpacked(name, self._read(name, pieces, length), depth)
        except FAILURES as error:
            yield Gap(name, reason(error))

    def _count_file(self) -> None:
        self._files_left -= 1
        if self._files_left < 0:
            raise SpentError(
                f"partly read: it holds more than {self._limits.files:,} files", "files"
            )

    def _read(self, name: str, pieces: Iterator[bytes], length: int) -> bytes:
        first = next(pieces, b"")
        if opaque := _is_opaque(name, first):
            first, length = first[:SNIFFED_BYTES], 0
        self._spend(len(first), max(len(first), length))
        # It copies nothing until it is written to.
        held = io.BytesIO(first)
        held.seek(0, io.SEEK_END)
        for piece in () if opaque else pieces:
            self._spend(held.write(piece), held.tell())
        return held.getvalue()

    def _spend(self, count: int, file_bytes: int) -> None:
        self._bytes_left -= count
        if self._bytes_left < 0:
            limit = size(self._limits.inflated_bytes)
            raise SpentError(
                f"partly read: it inflates past the limit of {limit}", "inflated_bytes"
            )
        if file_bytes > (most := self._limits.file_bytes):
            raise LimitError(f"not read: larger than the limit of {size(most)}", "file_bytes")

    def _unpacked(self, name: str, data: bytes, depth: int) -> Iterator[File | Gap]:
        if name.lower().endswith(_PACKAGES) or not _is_archive(data):
            if name.lower().endswith(".zip"):
                raise zipfile.BadZipFile("it holds something else" if data else "the file is empty")
            yield File(name, data)
        elif depth >= self._limits.archive_depth:
            raise LimitError(f"not read: archives nested more than {depth} deep", "archive_depth")
        elif data.startswith(tars.GZIP_MAGIC):
            yield from self.files(name.removesuffix(".gz"), tars.gunzipped(data), 0, depth + 1)
        elif data.startswith(ZIP_MAGIC):
            yield from self._zip(name, data, depth + 1)
        else:
            yield from self._tar(name, data, depth + 1)

    def _zip(self, name: str, data: bytes, depth: int) -> Iterator[File | Gap]:
        with opened_zip(io.BytesIO(data), self._limits) as archive:
            for member in archive.infolist():
                if is_wanted(member):
                    inner = f"{name}/{clean(member.filename)}"
                    yield from self.files(inner, zipped(archive, member), member.file_size, depth)
                else:
                    self._count_file()

    def _tar(self, name: str, data: bytes, depth: int) -> Iterator[File | Gap]:
        for member, body in tars.members(data):
            inner = f"{name}/{clean(member.name)}"
            if member.type == tarfile.GNUTYPE_SPARSE:
                self._count_file()
                yield Gap(inner, "not read: it is stored as a sparse file")
            elif member.isfile() and not is_clutter(member.name):
                yield from self.files(inner, pieces_of(io.BytesIO(body)), len(body), depth)
            else:
                self._count_file()


def pieces_of(stream: IO[bytes]) -> Iterator[bytes]:
    with stream:
        yield stream.read(SNIFFED_BYTES)
        yield from iter(lambda: stream.read(MIB), b"")


def on_disk(name: str, path: str, expected: int) -> Iterator[bytes]:
    """Gives a file's pieces. The first is all that was expected, which spares a copy."""
    with io.FileIO(path) as stream:
        if expected > MIB:
            expected = 0 if _is_opaque(name, stream.read(SNIFFED_BYTES)) else expected
            stream.seek(0)
        yield stream.read(max(expected, SNIFFED_BYTES))
        while piece := stream.read(SNIFFED_BYTES):
            yield piece


def zipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Gives a member's pieces. It opens at the first, so a bad one costs only itself."""
    if member.flag_bits & 1:
        raise LimitError("not read: it is encrypted")
    # bzip2 and LZMA inflate without bound in one step, whatever size is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise LimitError("not read: it is compressed with bzip2, LZMA or the like; use deflate")
    yield from pieces_of(archive.open(member))


def is_wanted(member: zipfile.ZipInfo) -> bool:
    return not member.filename.endswith("/") and not is_clutter(clean(member.filename))


def is_clutter(name: str) -> bool:
    return "/._" in f"/{name}" or not _CLUTTER.isdisjoint(name.split("/"))


def clean(name: str) -> str:
    name = name[-_LONGEST_NAME:].encode(errors="replace").decode()
    return "/".join(p for p in name.replace("\\", "/").split("/") if p not in ("", ".", ".."))


def reason(error: BaseException) -> str:
    if isinstance(error, LimitError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"the archive is cut off or damaged ({shortened(str(error), 200)})"


def _is_archive(data: bytes) -> bool:
    return data.startswith((*ZIP_MAGIC, tars.GZIP_MAGIC)) or tars.is_tar(data)


def _is_opaque(name: str, start: bytes) -> bool:
    """Tells whether it is a program, library or picture, whose start is all that we need."""
    magic = (b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe", b"!<arch>", b"\x89PNG", b"\xff\xd8\xff")
    return name.lower().endswith(_PACKAGES) or start.startswith(magic)


class _ZipStream:
    """zipfile reads the whole directory in one piece, and makes an object of each record."""

    def __init__(self, stream: IO[bytes], limits: Limits) -> None:
        self._stream = stream
        self._limits = limits
        self.listing = True
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, count: int = -1, /) -> bytes:
        if not self.listing:
            return self._stream.read(count)
        most = max(self._limits.files * _DIRECTORY_BYTES_A_FILE, MIB)
        if count > most:
            raise LimitError(f"not read: its list of files is larger than {size(most)}", "files")
        data = self._stream.read(count)
        if data.startswith(_RECORD) and data.count(_RECORD) > self._limits.files:
            raise LimitError(f"not read: it holds more than {self._limits.files:,} files", "files")
        return data


@contextmanager
def opened_zip(stream: IO[bytes], limits: Limits) -> Iterator[zipfile.ZipFile]:
    """Gives the zip, whose directory is checked before it is believed."""
    length, source = stream.seek(0, io.SEEK_END), _ZipStream(stream, limits)
    with zipfile.ZipFile(source) as archive:
        source.listing = False
        # Members that share their bytes would have them inflated again and again.
        if sum(member.compress_size for member in archive.infolist()) > length:
            raise zipfile.BadZipFile("its files claim more bytes than it has")
        yield archive
