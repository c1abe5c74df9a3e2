"""The files in a folder, zip, tar or gzip, read within limits and never extracted to disk."""

import os
import stat
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from bot.artifacts.archives.unpacking import (
    FAILURES,
    SNIFFED_BYTES,
    ZIP_MAGIC,
    SpentError,
    Unpacker,
    clean,
    is_clutter,
    is_wanted,
    on_disk,
    opened_zip,
    reason,
    zipped,
)
from bot.formats.source import File
from bot.model.limits import Limits
from bot.model.notices import Gap

ARCHIVE_SUFFIXES = (".zip", ".gz", ".tgz", ".tar")


class Entry(NamedTuple):
    """A file on disk, or with `member`, the one at that position in the zip on disk."""

    name: str
    length: int
    # A `Path` for each of 100,000 files would cost as much as reading them.
    path: str
    member: int | None = None

    def bytes_to_read(self, limits: Limits) -> int:
        """Gives its length or, for a file past the limit, that of its start."""
        return self.length if self.length <= limits.file_bytes else min(self.length, SNIFFED_BYTES)


def entries(path: Path, name: str, limits: Limits) -> tuple[list[Entry], list[Gap]]:
    """Gives what a path holds, without reading it. `name` is for a path that is one plain file."""
    try:
        if path.is_dir():
            return _folder_entries(str(path))
        with path.open("rb") as stream:
            if not stream.read(4).startswith(ZIP_MAGIC):
                return [Entry(name, path.stat().st_size, str(path))], []
            with opened_zip(stream, limits) as archive:
                return [
                    Entry(clean(member.filename), member.file_size, str(path), index)
                    for index, member in enumerate(archive.infolist())
                    if is_wanted(member)
                ], []
    except FAILURES as error:
        return [], [Gap(None, reason(error))]


def open_entries(wanted: Iterable[Entry], limits: Limits, budget: int) -> Iterator[File | Gap]:
    """Gives the entries' files. `budget` is the most that they may inflate to."""
    unpacker = Unpacker(limits, budget)
    with ExitStack() as stack:
        archives: dict[str, zipfile.ZipFile] = {}
        # Archives come last, so that a bomb among them leaves the plain files their share.
        for entry in sorted(wanted, key=lambda entry: entry.name.endswith(ARCHIVE_SUFFIXES)):
            try:
                if entry.member is None:
                    pieces = on_disk(
                        entry.name, entry.path, min(entry.bytes_to_read(limits), budget)
                    )
                    yield from unpacker.files(entry.name, pieces, entry.length, 0)
                    continue
                if entry.path not in archives:
                    stream = stack.enter_context(Path(entry.path).open("rb"))
                    archives[entry.path] = stack.enter_context(opened_zip(stream, limits))
                archive = archives[entry.path]
                member = archive.infolist()[entry.member]
                yield from unpacker.files(entry.name, zipped(archive, member), member.file_size, 1)
            except FAILURES as error:
                yield Gap(entry.name, reason(error))
            except SpentError as error:
                # It names no file, since it may hide any.
                yield Gap(None, str(error))
                return


def _identity(folder: str) -> object:
    """Gives one value for a folder by any link. Some file systems number nothing."""
    with suppress(OSError):
        if (status := Path(folder).stat()).st_ino:
            return status.st_dev, status.st_ino
    return os.path.realpath(folder)


def _folder_entries(root: str) -> tuple[list[Entry], list[Gap]]:
    found, gaps, seen = [], [], set()
    waiting = [(root, "")]
    while waiting:
        folder, prefix = waiting.pop()
        if (identity := _identity(folder)) in seen:
            continue
        seen.add(identity)
        try:
            with os.scandir(folder) as listing:
                inside = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            gaps.append(Gap(prefix[:-1] or ".", reason(error)))
            continue
        subfolders = []
        for each in inside:
            if is_clutter(name := each.name):
                continue
            try:
                status = each.stat()
            except OSError as error:
                gaps.append(Gap(prefix + name, reason(error)))
                continue
            if stat.S_ISDIR(status.st_mode):
                subfolders.append((each.path, f"{prefix}{name}/"))
            elif status.st_size or stat.S_ISREG(status.st_mode):
                found.append(Entry(prefix + name, status.st_size, each.path))
        waiting += reversed(subfolders)
    return found, gaps
