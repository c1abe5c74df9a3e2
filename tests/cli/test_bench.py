"""`paritybot bench`, on shell commands that stand for benchmarks."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import cli
from tests.support.reports import write

COPY = 'echo {side} >> ../order; cp timings.json "$0"'


@pytest.fixture
def sides(tmp_path):
    for side, slow in (("base", 100), ("head", 110)):
        values = {"slow": slow, "same": 50}
        records = [{"name": name, "unit": "ms", "value": value} for name, value in values.items()]
        write(tmp_path / side, {"timings.json": json.dumps(records)})
    return ["--base", tmp_path / "base", "--head", tmp_path / "head", "--format", "json"]


def bench(sides, script, *flags):
    return cli.run("bench", *sides, *flags, "--", "sh", "-c", script, "{out}")


def outcomes(data):
    return {change["name"]: (change["outcome"], change["pairs"]) for change in data["benchmarks"]}


def test_it_stops_once_all_is_settled_and_its_folder_is_judged_alike(tmp_path, sides):
    done = bench(sides, COPY, "--out", out := tmp_path / "out")
    assert done.status == 1 and done.json["gaps"] == []
    assert outcomes(done.json) == {"slow": ("regressed", 10), "same": ("unchanged", 10)}
    assert "pairs, up to" in done.err and "every benchmark is settled" in done.err
    assert len(list(out.glob("paritybot-runs/1/*/results"))) == 22
    assert cli.data("compare", out) == done.json
    assert cli.data("compare", shutil.make_archive(tmp_path / "upload", "zip", out)) == done.json

    again = bench(sides, COPY, "--out", out)
    assert outcomes(again.json)["slow"] == ("regressed", 20)

    shutil.copy(tmp_path / "base/timings.json", tmp_path / "head")
    mended = bench(sides, COPY, "--out", out)
    assert (mended.status, outcomes(mended.json)["slow"]) == (0, ("unchanged", 10))

    order = (tmp_path / "order").read_text().split()
    pairs = [tuple(order[n : n + 2]) for n in range(0, len(order), 2) if n % 22]
    assert set(pairs) == {("base", "head"), ("head", "base")}


def test_without_out_what_it_prints_is_read(sides):
    script = "echo BenchmarkSort 9 $(echo {side} | tr -cd sh | tr sh 12) ns/op"
    done = cli.run("bench", *sides, "--threshold", "50%", "--", "sh", "-c", script)
    assert [(c["base"], c["outcome"]) for c in done.json["benchmarks"]] == [(1, "regressed")]


def test_packages_that_differ_between_the_sides_are_named(tmp_path, sides):
    for side, version in (("base", "1.26.4"), ("head", "2.0.1")):
        write(tmp_path / side, {"version.txt": f"numpy=={version}\nsix==1.17.0\n"})
    bench(sides, 'cp -r . "$0"', "--pairs", "1", "--out", tmp_path / "out")
    report = cli.run("compare", tmp_path / "out", "--format", "markdown").out
    assert report.count("numpy 1.26.4 → 2.0.1") == 1 and "six" not in report


def test_a_server_that_gets_faster_by_losing_requests_is_broken(tmp_path, sides):
    for side, completed, latency in (("base", 200, 80), ("head", 3, 40)):
        served = {"backend": "vllm", "model_id": "m", "num_prompts": 200, "completed": completed}
        served |= {"duration": 9, "request_throughput": 5, "mean_ttft_ms": latency}
        write(tmp_path / side, {"timings.json": json.dumps(served | {"std_ttft_ms": latency})})
    done = bench(sides, COPY, "--pairs", "2")
    assert done.status == 1 and {c["outcome"] for c in done.json["benchmarks"]} == {"broken"}


CRASH = "{ echo starting; echo 'ImportError: no module named scan' >&2; exit 7; }"


def test_a_command_that_fails_on_the_head_only_is_broken(sides):
    done = bench(sides, f"[ {{side}} = base ] || {CRASH}; {COPY}")
    [change] = done.json["benchmarks"]
    assert (done.status, change["outcome"]) == (1, "broken")
    assert change["detail"] == "exit status 7: ImportError: no module named scan"


@pytest.mark.parametrize(
    ("fails", "said"),
    [
        ("[ {side} = base ]", "failed on the base: exit status 7: ImportError"),
        ("true", "failed on the base: exit status 7: ImportError"),
        ("[ {side} = head ] && mkdir once", "failed on the head in 1 of 3 runs"),
    ],
    ids=["base", "both", "once"],
)
def test_any_other_failure_cannot_tell(sides, fails, said):
    done = bench(sides, f"{fails} && {CRASH}; {COPY}", "--pairs", "2")
    assert done.status == 3 and said in done.json["gaps"][0]["message"]


def test_a_few_failures_in_a_row_do_not_blame_the_head(sides):
    fails = "[ {side} = head ] && echo >> runs && grep -c '' runs | grep -qx '[2-5]'"
    done = bench(sides, f"{fails} && {CRASH}; {COPY}", "--pairs", "6")
    assert done.status == 3 and "on the head in 4 of 7 runs" in done.json["gaps"][0]["message"]
    assert done.err.count("ImportError") == 1


def test_a_hang_ends_at_the_time_limit_and_leaves_no_process(tmp_path, sides):
    daemon = "import os, time; os.fork() and os._exit(0); os.setsid(); "
    daemon += "print(os.getpid(), flush=True); time.sleep(60)"
    hang = f"{sys.executable} -S -c '{daemon}' >> ../pids; sleep 60 & echo $! >> ../pids; wait"
    done = bench(sides, f"[ {{side}} = base ] || {{ {hang}; }}; {COPY}", "--time", "2s")
    assert done.status == 1 and "had not ended" in done.json["benchmarks"][0]["detail"]
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    assert len(pids) == 2 and not any(map(psutil.pid_exists, pids))


@pytest.mark.parametrize("sent", ["INT", "TERM"])
def test_an_interruption_keeps_the_pairs_so_far(sides, sent):
    script = f"{COPY}; [ $(wc -l < ../order) -lt 19 ] || {{ kill -{sent} $PPID; sleep 60; }}"
    # A test run that was started in the background ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    done = bench(sides, script)
    signal.signal(signal.SIGINT, before)
    assert (done.status, outcomes(done.json)["slow"]) == (1, ("regressed", 8))
    assert "interrupted" in done.err


def test_a_call_that_ends_before_its_first_pair_costs_no_earlier_pairs(tmp_path, sides):
    script, out = f"[ ! -e ../stop ] || {{ kill $PPID; sleep 60; }}; {COPY}", tmp_path / "out"
    first = bench(sides, script, "--out", out)
    (tmp_path / "stop").touch()
    assert bench(sides, script, "--out", out).json == first.json
    (tmp_path / "stop").unlink()
    assert outcomes(bench(sides, script, "--out", out).json)["slow"] == ("regressed", 20)


def test_the_command_gets_none_of_paritybots_own_variables(tmp_path, sides):
    write(tmp_path, {".env": "GITHUB_TOKEN=secret\n"})
    words = ["bench", *sides, "--pairs", "1", "--", "sh", "-c", f"env > ../env; {COPY}", "{out}"]
    variables = {"PATH": "/usr/bin:/bin", "PYTHONPATH": Path(__file__).parents[2]}
    subprocess.run([sys.executable, "-m", "handlers", *words], cwd=tmp_path, env=variables)
    passed = (tmp_path / "env").read_text()
    assert "PYTHONPATH=" in passed and "MALLOC" not in passed and "secret" not in passed


def test_the_folder_holds_no_secret(tmp_path, sides):
    token, password = "ghp_" + "a1B2" * 9, "plain words"
    write(tmp_path, {"private": "not a result"})
    script = f"""
        mkdir "$0"; echo "BenchmarkGet/{token} 9 5 ns/op" > "$0/go.txt"
        echo "{list(range(99))} {token}" > "$0/samples"
        echo "$DB_PASSWORD" | gzip > "$0/packed"; ln -s {tmp_path}/private "$0/link"
        echo "connecting with $DB_PASSWORD"; [ {{side}} = base ] || ! mkdir once"""
    out = tmp_path / "out"
    words = ["bench", *sides, "--pairs", "2", "--out", out, "--", "sh", "-c", script, "{out}"]
    variables = {"PATH": "/usr/bin:/bin", "PYTHONPATH": Path(__file__).parents[2]}
    subprocess.run(
        [sys.executable, "-m", "handlers", *words], env=variables | {"DB_PASSWORD": password}
    )
    kept = {str(p.relative_to(out)): p.read_text() for p in out.rglob("*") if p.is_file()}
    assert kept["paritybot-runs/1/001-base.log"] == "connecting with ***\n"
    assert kept["paritybot-runs/1/001-head/results/go.txt"] == "BenchmarkGet/*** 9 5 ns/op\n"
    assert kept["paritybot-runs/1/001-head/results/samples"] == f"{list(range(99))} ***\n"
    assert "exit status 1: connecting with ***" in kept["paritybot-pairs-1.json"]
    assert not any(s in text for text in kept.values() for s in (token, password, "not a result"))


def test_bad_usage(tmp_path, sides):
    for words, said in (
        (["--time", "soon", "--", "true"], "write it as 90s"),
        (["--threshold", "much", "--", "true"], "--threshold"),
        (["--", "no-such-program"], "no such program"),
        (["--", "echo", "hello"], "nothing could be read"),
        (["--out", tmp_path / "base", "--", "true"], "holds other files"),
    ):
        done = cli.run("bench", *sides, *words)
        assert done.status == 2 and said in done.err
