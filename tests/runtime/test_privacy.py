"""Other users of the machine cannot read what is stored."""

import stat

from handlers.data_folder import exposed, protect
from tests.store.make_folder import unpack
from tests.store.test_upgrade import FOLDERS
from tests.support.cli import run


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_command_closes_the_folder_of_an_earlier_release(tmp_path):
    data = tmp_path / "data"
    unpack(FOLDERS[0], data)
    env = {"PARITYBOT_DATA_DIR": str(data)}
    assert f"others have access to {data}" in run("doctor", env=env).out
    assert run("purge", env=env).status == 0
    assert [mode(data / name) for name in (".", "results", "paritybot.db")] == [0o700, 0o700, 0o600]
    assert "others have access" not in run("doctor", env=env).out


def test_data_that_is_kept_elsewhere_is_closed_and_its_neighbours_are_not(tmp_path):
    files = [tmp_path / name for name in ("bot.db", "bot.db-wal", "bot.db-shm", "theirs")]
    for file in files:
        file.touch()
    tmp_path.chmod(0o755)
    protect(
        {
            "PARITYBOT_DATA_DIR": str(tmp_path / "data"),
            "DATABASE_URL": f"sqlite:///{files[0]}",
            "PARITYBOT_STORAGE_URL": (tmp_path / "our results").as_uri(),
        }
    )
    assert [mode(file) for file in files] == [0o600, 0o600, 0o600, 0o644]
    assert (mode(tmp_path), mode(tmp_path / "our results")) == (0o755, 0o700)


def test_a_folder_that_everyone_shares_stays_open_to_them(tmp_path):
    tmp_path.chmod(0o1777)
    protect({"PARITYBOT_DATA_DIR": str(tmp_path)})
    assert [mode(tmp_path / n) for n in (".", "results", "paritybot.db")] == [0o1777, 0o700, 0o600]


def test_the_operator_may_let_a_group_read(tmp_path):
    env = {"PARITYBOT_DATA_DIR": str(tmp_path / "data"), "PARITYBOT_DATA_UMASK": "027"}
    protect(env)
    assert (mode(tmp_path / "data"), mode(tmp_path / "data/paritybot.db")) == (0o750, 0o640)
    assert exposed(env) == []
    refused = run("purge", env=env | {"PARITYBOT_DATA_UMASK": "777"})
    assert (refused.status, "PARITYBOT_DATA_UMASK must be" in refused.err) == (2, True)
