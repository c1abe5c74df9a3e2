import gzip
import json
import random
import zipfile

import pytest

from tests.support import cli

ERROR = "src/café.c:3:1: error: expected ';'"
RED = f"compiling\r\n{ERROR}\r\n##[error]Process completed with exit code 2.\r\n"
GREEN = "compiling\nFinished: SUCCESS\n"


def run(*arguments):
    return cli.run("triage", *arguments)


def report(*arguments):
    result = run(*arguments, "--format", "json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_in_any_encoding(tmp_path, encoding, pack):
    (log := tmp_path / "log").write_bytes(pack(RED.encode(encoding)))
    found = report(log)
    assert list(found)[:5] == ["version", "failed", "cause", "category", "excerpt"]
    assert (found["cause"], found["excerpt"][0]) == ("code", ERROR)


def test_a_green_log(tmp_path):
    (log := tmp_path / "log").write_text(GREEN)
    assert list(report(log).values())[1:5] == [False, None, None, []]
    assert "no failure" in run(log).out


def test_the_failed_log_of_a_zip_or_folder_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("0_docs.txt", GREEN)
        archive.writestr("1_build.txt", RED)
    for path in (tmp_path / "logs.zip", tmp_path):
        text = run(path).out
        assert ERROR in text
        assert "1_build.txt" in text


def test_a_config_adds_rules(tmp_path):
    (log := tmp_path / "log").write_text(RED, encoding="utf-8")
    config = tmp_path / "paritybot.yml"
    config.write_text("triage:\n  rules:\n    - {pattern: '^compiling', cause: infrastructure}\n")
    assert report(log, "--config", config)["category"] == "custom"


@pytest.mark.parametrize(
    "data", [b"", b" \n", random.Random(1).randbytes(4000), gzip.compress(RED.encode())[:30]]
)
def test_nothing_readable(tmp_path, data):
    (log := tmp_path / "job.log").write_bytes(data)
    result = run(log)
    assert result.status == 2
    assert "job.log" in result.err
