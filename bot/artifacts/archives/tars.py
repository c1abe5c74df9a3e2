"""Tar and gzip, in time that is linear in their size.

tarfile can loop for ever on a negative size, takes quadratic time over a pax header, and takes a
cut-off archive for a whole one. gzip reads names and padding a byte at a time.
"""

import re
import tarfile
import zlib
from collections.abc import Iterator

GZIP_MAGIC = b"\x1f\x8b"
_BLOCK = tarfile.BLOCKSIZE
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_STEP_BYTES = 16 * 1024
_NAME_BYTES = 16 * 1024
_MOST_GZIP_MEMBERS = 100_000
_NOT_PADDING = re.compile(rb"[^\0]")
_PAX_PATH = re.compile(rb"(?m)^\d{1,9} (?:path|GNU\.sparse\.name)=(.*)")


def is_tar(data: bytes) -> bool:
    return data[257:262] == b"ustar"


def members(data: bytes) -> Iterator[tuple[tarfile.TarInfo, memoryview]]:
    """Gives every header, even those that only name the next, so that the caller can count them."""
    position, long_name, sparse = 0, b"", False
    while (block := data[position : position + _BLOCK]) != bytes(_BLOCK):
        if len(block) < _BLOCK:
            raise EOFError("it has no end mark")
        member = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
        start = position + _BLOCK
        # The old sparse form continues its map in blocks of their own.
        continued = member.type == tarfile.GNUTYPE_SPARSE and block[482]
        while continued:
            continued, start = any(data[start + 504 : start + 505]), start + _BLOCK
        length = 0 if member.isdir() or member.islnk() or member.issym() else member.size
        if not 0 <= length <= len(data) - start:
            raise EOFError("a file's size is not what its header says")
        body = memoryview(data)[start : start + length]
        position = start + length + -length % _BLOCK
        if member.type == tarfile.GNUTYPE_LONGNAME:
            long_name = bytes(body[:_NAME_BYTES]).partition(b"\0")[0]
        elif member.type == tarfile.XHDTYPE:
            records = bytes(body[:_NAME_BYTES])
            long_name = found[1] if (found := _PAX_PATH.search(records)) else long_name
            sparse = b" GNU.sparse." in records
        elif member.type != tarfile.GNUTYPE_LONGLINK:
            member.name = long_name.decode(errors="replace") or member.name
            member.type = tarfile.GNUTYPE_SPARSE if sparse else member.type
            long_name, sparse = b"", False
        yield member, body


def gunzipped(data: bytes) -> Iterator[bytes]:
    """Gives the data in pieces of at most 17 MB, which is what one step can inflate to."""
    position = 0
    for _ in range(_MOST_GZIP_MEMBERS):
        inflater = zlib.decompressobj(_GZIP_WINDOW)
        while not inflater.eof:
            if not (step := data[position : position + _STEP_BYTES]):
                raise EOFError("the gzip stream ends early")
            yield inflater.decompress(step)
            position += len(step) - len(inflater.unused_data)
        if not (following := _NOT_PADDING.search(data, position)):
            return
        position = following.start()
    raise zlib.error(f"more than {_MOST_GZIP_MEMBERS:,} gzip streams in one file")
