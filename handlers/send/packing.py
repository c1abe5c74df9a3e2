"""From the paths that a job names to the body of its upload, which is made on disk."""

import glob
import os
import secrets
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from bot.model.limits import size, variable
from bot.model.notices import UserError


def files_in(paths: Sequence[str]) -> dict[str, Path]:
    """Gives the files by their names below the folder that they all share.

    A path may be a glob, which not every CI's shell expands. Hidden files go only if named.
    """
    matched = [
        Path(os.path.abspath(each))  # noqa: PTH100
        for path in paths
        for each in ([path] if Path(path).exists() else glob.glob(path, recursive=True))  # noqa: PTH207
    ]
    if not matched:
        return {}
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in matched]))
    files = sorted({file for path in matched for file in _below(path)})
    return {file.relative_to(root).as_posix(): file for file in files}


def _below(path: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        yield path
        return
    seen = set()
    for folder, subfolders, names in os.walk(path, onerror=fail, followlinks=True):
        seen.add(Path(folder).resolve())
        shown = (name for name in sorted(subfolders) if not name.startswith("."))
        subfolders[:] = [name for name in shown if Path(folder, name).resolve() not in seen]
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.is_file())


class Body:
    """A multipart form. Equal files give equal parts, so that the server knows a repeat."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self._boundary = file, secrets.token_hex(20)
        self.content_type = f"multipart/form-data; boundary={self._boundary}"

    def add_field(self, name: str, value: str) -> None:
        self._begin(f'name="{name}"')
        self.file.write(value.encode(errors="replace") + b"\r\n")

    def add_results(self, files: dict[str, Path], most: int) -> None:
        with tempfile.TemporaryFile() as packed:
            with zipfile.ZipFile(packed, "w") as archive:
                for name, path in files.items():
                    member = zipfile.ZipInfo(name.encode(errors="replace").decode())
                    member.compress_type, member.file_size = (
                        zipfile.ZIP_DEFLATED,
                        path.stat().st_size,
                    )
                    with path.open("rb") as source, archive.open(member, "w") as target:
                        shutil.copyfileobj(source, target)
                    if packed.tell() > most:
                        limit = f"{size(most)} ({variable('artifact_bytes')})"
                        raise UserError(f"the results pass the server's limit of {limit}")
            packed.seek(0)
            self._add_file("results", "results.zip", packed)

    def add_log(self, path: Path, most: int) -> None:
        """Adds a log, or the end of a longer one."""
        with path.open("rb") as source:
            if (excess := path.stat().st_size - most) > 0:
                source.seek(excess)
            self._add_file("log", "log", source)

    def close(self) -> None:
        self.file.write(f"--{self._boundary}--\r\n".encode())

    def _add_file(self, name: str, file_name: str, source: IO[bytes]) -> None:
        self._begin(f'name="{name}"; filename="{file_name}"')
        shutil.copyfileobj(source, self.file)
        self.file.write(b"\r\n")

    def _begin(self, about: str) -> None:
        head = f"--{self._boundary}\r\nContent-Disposition: form-data; {about}\r\n\r\n"
        self.file.write(head.encode())
