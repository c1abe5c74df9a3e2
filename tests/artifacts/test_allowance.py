"""A run's results are bounded together, and cutting failures' texts changes no verdict."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from bot.artifacts.local import read_paths
from bot.config.schema import SuiteConfig
from bot.model.limits import Limits
from bot.model.tests import failing
from bot.triage.failures import error_lines, only_the_error
from tests.support.cli import run
from tests.support.reports import case, suite, write

FRAMES = "    at cart.total (cart.js:1:1)\n" * 40


def report(errors, in_message):
    def failure(error):
        message = f' message="{error}"' if in_message else ""
        return f"<failure{message}>{error}\n{FRAMES}</failure>"

    return {"junit.xml": suite(*(case(f"t{n}", failure(e)) for n, e in enumerate(errors)))}


@pytest.mark.parametrize("in_message", [True, False])
def test_past_so_much_text_only_errors_are_kept_and_compared(tmp_path, monkeypatch, in_message):
    errors = ["TypeError: total is not a function"] * 60
    base = write(tmp_path / "base", report(errors, in_message))
    head = write(tmp_path / "head", report([*errors[1:], "RangeError: no such row"], in_message))
    # Only the head is past it, so that whole texts meet cut ones.
    most = 60 * (len(errors[0]) + len(FRAMES))
    write(head, {"more.xml": suite(case("other", f"<failure>{FRAMES}</failure>"))})
    whole = run("compare", base, head, "--format", "json").json["tests"]
    monkeypatch.setattr("bot.artifacts.allowance._WHOLE_TEXT_BYTES", most)
    cut = run("compare", base, head, "--format", "json").json["tests"]

    def reasons(tests):
        rows = (*tests["new_failures"], *tests["still_failing"])
        return {row["name"]: row.get("reason") for row in rows}

    assert reasons(cut) == reasons(whole)
    assert reasons(cut)["t59"] == "fails_differently" != reasons(cut)["t58"]
    [[before], [after]] = read_paths([base, head], SuiteConfig(), Limits())
    kept = [side.contents.cases["text"].str.contains("cart.js").sum() for side in (before, after)]
    assert kept == [60, 50]


def test_real_tools_errors_stay_the_same_when_cut():
    [artifacts] = read_paths(
        [Path(__file__).parents[1] / "formats/samples"], SuiteConfig(), Limits()
    )
    failures = (each.contents.cases.filter(failing()).drop_nulls("text") for each in artifacts)
    rows = [row for table in failures for row in table.select("message", "text").rows()]
    cut = [(message, only_the_error(message, text)) for message, text in rows]
    assert [error_lines(*row) for row in cut] == [error_lines(*row) for row in rows]
    assert cut != rows


def test_a_side_past_the_limit_is_a_gap_that_names_it(tmp_path):
    base = write(tmp_path / "base", {"junit.xml": suite(case("t0"))})
    head = write(tmp_path / "head", {"junit.xml": suite(*(case(f"t{n}") for n in range(50)))})
    done = run("compare", base, head, "--format", "json", env={"PARITYBOT_MAX_RUN_BYTES": "2KiB"})
    assert done.status == 3
    assert any("2,048 bytes (PARITYBOT_MAX_RUN_BYTES)" in g["message"] for g in done.json["gaps"])


def test_the_readers_of_a_killed_process_end():
    code = (
        "from bot.artifacts import pool; pool._cores = lambda: 2; "
        "readers = pool.start_readers(); "
        "print(readers.submit(int).result(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
        # Each child holds the pipe open for as long as it lives.
        assert children and parent.communicate(timeout=20)[0] == b""
