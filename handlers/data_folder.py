"""The data on this machine: whether it will last, and keeping it from other users."""

import stat
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from handlers.settings import Environment, data_dir, data_umask, storage_urls

_BESIDE_SQLITE = ("", "-wal", "-shm", "-journal")


def on_throwaway_disk(env: Environment) -> list[str]:
    """Gives the variables whose defaults would put data where the next restart loses it.

    DYNO is Heroku's sign. Other hosts can attach a disk that lasts, so theirs prove nothing.
    """
    if "DYNO" not in env or "PARITYBOT_DATA_DIR" in env:
        return []
    return [name for name in ("DATABASE_URL", "PARITYBOT_STORAGE_URL") if name not in env]


def protect(env: Environment) -> None:
    """Makes the database's file and the results' folder, and closes them and the data folder.

    What fails here is left to whoever opens them, who can explain it, and to `doctor`.
    """
    umask, database, results = data_umask(env), database_file(env), _results_folder(env)
    with suppress(OSError):
        if database and not database.exists():
            database.parent.mkdir(0o777 & ~umask, parents=True, exist_ok=True)
            # SQLite gives its other files the mode of this one.
            database.touch(0o666 & ~umask)
    with suppress(OSError):
        if results:
            results.mkdir(0o777 & ~umask, parents=True, exist_ok=True)
    for path in exposed(env):
        with suppress(OSError):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~umask)


def exposed(env: Environment) -> list[Path]:
    """Gives the folders and files that allow more than they should."""
    folder, database, results = data_dir(env), database_file(env), _results_folder(env)
    files = [Path(f"{database}{end}") for end in _BESIDE_SQLITE if database]
    paths = [folder, folder / "workers", *filter(None, [results]), *files]
    return [path for path in paths if _is_exposed(path, data_umask(env))]


def _is_exposed(path: Path, umask: int) -> bool:
    """Tells whether it allows too much. A sticky folder is shared on purpose, and not ours."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    return bool(mode & umask) and not mode & stat.S_ISVTX


def database_file(env: Environment) -> Path | None:
    """Gives SQLite's file, or None for PostgreSQL and for a URL that is not valid."""
    url = storage_urls(env)[0]
    with suppress(ArgumentError, ValueError):
        if url.startswith("sqlite") and (name := make_url(url).database):
            return Path(name)
    return None


def _results_folder(env: Environment) -> Path | None:
    url = urlsplit(storage_urls(env)[1])
    return Path(unquote(url.path)) if url.scheme == "file" and not url.netloc else None
