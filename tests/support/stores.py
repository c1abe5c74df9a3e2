"""Harm to a result store that is a folder."""

import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import obstore
import pytest
from obstore.exceptions import GenericError

from handlers.settings import storage_urls


def results_of(bot):
    return Path(urlsplit(storage_urls(bot.environment)[1]).path)


def lose(bot, repo, files="*/*/*"):
    """As KIND/FOLDER/NAME."""
    lost = list((results_of(bot) / str(repo.id)).glob(files))
    assert lost
    for path in lost:
        path.unlink()


@contextmanager
def full_store():
    """For this process. It can still be read."""

    def refuse(*arguments, **options):
        raise GenericError("No space left on device (os error 28)")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(obstore, "put", refuse)
        yield


@contextmanager
def blocked(folder):
    """For any process, even root's: nothing under it can be read or written."""
    aside = folder.with_name(f"{folder.name}-aside")
    aside.mkdir(parents=True)
    while not folder.is_file():
        with suppress(OSError):
            if folder.is_dir():
                folder.rename(aside / str(len(list(aside.iterdir()))))
            folder.open("x").close()
    try:
        yield
    finally:
        folder.unlink()
        for part in aside.iterdir():
            shutil.copytree(part, folder, dirs_exist_ok=True)
        shutil.rmtree(aside)
