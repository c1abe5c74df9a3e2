"""Zips, whose directory is checked before it is believed."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from bot.model.limits import MIB, LimitError, Limits, size

MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_RECORD = b"PK\x01\x02"
_DIRECTORY_BYTES_A_FILE = 1024


class _Source:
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
            raise LimitError(f"not read: its list of files is larger than {size(most)}")
        data = self._stream.read(count)
        if data.startswith(_RECORD) and data.count(_RECORD) > self._limits.files:
            raise LimitError(f"not read: it holds more than {self._limits.files:,} files")
        return data


@contextmanager
def opened(stream: IO[bytes], limits: Limits) -> Iterator[zipfile.ZipFile]:
    length, source = stream.seek(0, io.SEEK_END), _Source(stream, limits)
    with zipfile.ZipFile(source) as archive:
        source.listing = False
        # Members that share their bytes would have them inflated again and again.
        if sum(member.compress_size for member in archive.infolist()) > length:
            raise zipfile.BadZipFile("its files claim more bytes than it has")
        yield archive


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise LimitError("not read: it is encrypted")
    # bzip2 and LZMA inflate without bound in one step, whatever size is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise LimitError("not read: it is compressed with bzip2, LZMA or the like; use deflate")
    return archive.open(member)
