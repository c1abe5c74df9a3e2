"""What the operator sees when the server cannot start, and in its log."""

import json
import logging
import socket

import pytest

from bot.github.errors import RateLimitedError
from bot.github.limits import Pace
from handlers.demo.bot_process import free_port
from handlers.logs import JsonLines
from tests.support.s3 import s3  # noqa: F401


def refusal(site, *arguments, **variables):
    assert site.start(*arguments, **variables).wait(60) == 2
    [line] = site.log_file.read_text().splitlines()
    return line


def test_a_port_in_use(deploy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in refusal(deploy(), "serve", f"--port={port}")


def test_a_database_that_does_not_answer(deploy):
    url = f"postgres://bot:hunter2@127.0.0.1:{free_port()}/parity"
    line = refusal(deploy(), "worker", DATABASE_URL=url)
    assert "the database parity on 127.0.0.1 cannot be used" in line
    assert "hunter2" not in line


def test_a_database_that_is_not_in_utf8(deploy, postgres):
    line = refusal(deploy(), "serve", DATABASE_URL=postgres.new_database("SQL_ASCII"))
    assert "has the encoding SQL_ASCII, and paritybot needs UTF8" in line


def test_a_bucket_that_does_not_exist(deploy, s3):  # noqa: F811
    line = refusal(deploy(**s3.environment), "serve", PARITYBOT_STORAGE_URL="s3://absent")
    assert "the store s3://absent cannot be used" in line


def test_a_folder_that_cannot_be_made(deploy, tmp_path):
    (tmp_path / "file").touch()
    url = (tmp_path / "file" / "results").as_uri()
    assert "Not a directory" in refusal(deploy(), "serve", PARITYBOT_STORAGE_URL=url)


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_a_disk_that_a_restart_would_throw_away(deploy, command):
    line = refusal(deploy(), command, DYNO="web.1", PARITYBOT_DATA_DIR="")
    assert "set DATABASE_URL and PARITYBOT_STORAGE_URL" in line


def test_a_log_line_holds_no_secret():
    message = f"first\nopen-sesame and ghs_{'a1B2' * 10}"
    record = logging.makeLogRecord({"msg": message, "levelname": "ERROR"})
    line = JsonLines(["open-sesame"]).format(record)
    assert ("\n" in line, json.loads(line)["message"]) == (False, "first\n*** and ***")


def test_creations_are_paced_by_the_minute():
    pace = Pace(2)
    pace.take(0)
    pace.take(10)
    with pytest.raises(RateLimitedError, match="45 s"):
        pace.take(15)
    pace.take(60)
