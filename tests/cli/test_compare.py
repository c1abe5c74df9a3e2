"""`paritybot compare`, and the command line's manners."""

import json
import random
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import cli
from tests.support.reports import junit, timings, write


def boo(*rows):
    """Each row is a command, then its mean time in torch and in IREE."""
    stats = ("min", "max", "mean", "stddev", "num_dispatches")
    lines = [["arguments", *(f"{name} {s}" for name in ("torch", "iree_boo") for s in stats)]]
    lines += [
        [command, *(cell for t in times for cell in (t, t, t, 0, 100))] for command, *times in rows
    ]
    return "".join(",".join(map(str, line)) + "\r\n" for line in lines)


def sides(folder, base, head):
    return write(folder / "base", base), write(folder / "head", head)


@pytest.mark.parametrize(
    ("head", "status", "verdict"),
    [
        (junit(a="pass"), 0, "clean"),
        (junit(a="fail"), 1, "findings"),
        (junit(a="pass") | {"cut.xml": "<testsuite>"}, 3, "incomplete"),
        (junit(a="fail") | {"cut.xml": "<testsuite>"}, 1, "findings"),
        ({"readme.txt": "nothing ran"}, 3, "incomplete"),
        (timings(sort=1), 3, "incomplete"),
    ],
)
def test_exit_status(tmp_path, head, status, verdict):
    outcome = cli.run("compare", *sides(tmp_path, junit(a="pass"), head), "--format", "json")
    assert (outcome.status, outcome.json["verdict"]) == (status, verdict)
    assert outcome.json["tests"]["removed"] == []


def test_a_failure_that_a_gap_in_the_base_may_excuse_is_not_blamed(tmp_path):
    base = junit(a="pass") | {"cut.xml": "<testsuite>"}
    document = cli.data("compare", *sides(tmp_path, base, junit(a="pass", b="fail")))
    assert (document["verdict"], document["tests"]["new_failures"]) == ("incomplete", [])
    assert [test["name"] for test in document["tests"]["failing_without_baseline"]] == ["b"]


def test_downloaded_artifacts_are_platforms(tmp_path):
    def run_of(rocm):
        reports = {"cuda": junit(a="fail"), "rocm": junit(a=rocm)}
        return {
            f"test-results-{name}/junit.xml": files["junit.xml"] for name, files in reports.items()
        }

    tests = cli.data("compare", *sides(tmp_path, run_of("pass"), run_of("fail")))["tests"]
    assert [t["platform"] for t in tests["new_failures"] + tests["still_failing"]] == [
        "rocm",
        "cuda",
    ]


def test_two_single_files_are_compared_whatever_their_names(tmp_path):
    write(tmp_path, {"old.csv": boo(("conv -n 1", 10, 10)), "new.csv": boo(("conv -n 1", 10, 12))})
    document = cli.data("compare", tmp_path / "old.csv", tmp_path / "new.csv", "--threshold", "5%")
    assert {c["variant"]: c["outcome"] for c in document["benchmarks"]} == {
        "torch": "unchanged",
        "iree_boo": "regressed",
    }


@pytest.mark.parametrize(
    ("expect", "status"), [("3", 0), ("gemm=3", 0), ("gemm=4", 3), ("4", 3), ("conv=1", 3)]
)
def test_expected_rows_count_repeated_commands(tmp_path, expect, status):
    files = {"gemm.csv": boo(*((f"gemm -m {m}", 10, 10) for m in (1, 1, 2)))}
    assert cli.run("compare", *sides(tmp_path, files, files), "--expect", expect).status == status


def test_history_tells_noise_from_a_slowdown(tmp_path):
    def past(run):
        return timings(steady=1 + 0.002 * (run % 3), jumpy=1 + 0.3 * (run * 7 % 5) / 4)

    history = [o for run in range(25) for o in ("--history", write(tmp_path / str(run), past(run)))]
    paths = sides(tmp_path, past(25), timings(steady=1.25, jumpy=1.25))
    outcomes = {
        c["name"]: c["outcome"] for c in cli.data("compare", *paths, *history)["benchmarks"]
    }
    assert outcomes == {"steady": "regressed", "jumpy": "unchanged"}


def test_the_configs_suite_is_found_by_its_artifact(tmp_path):
    config = (
        "suites: {unit: {artifact: 'out-{platform}'}, speed: {artifact: 'timings', threshold: 1%}}"
    )
    paths = sides(tmp_path, *({"timings/b.json": timings(a=s)["bench.json"]} for s in (1, 1.02)))
    write(tmp_path, {"c.yml": config})
    assert cli.run("compare", *paths, "--config", tmp_path / "c.yml").status == 1


def test_any_format_converts_to_v3(tmp_path):
    [record] = json.loads(cli.run("read", write(tmp_path, timings(sort=0.5)), "--format", "v3").out)
    assert (record["model"]["name"], record["metric"]["benchmark_values"]) == ("sort", [0.5])


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["compare", ".", "absent"], "absent"),
        (["compare", ".", ".", "--threshold", "fast"], "write it like 5%"),
        (["compare", ".", ".", "--expect", "gemm"], "GROUP=N"),
        (["compare", ".", "."], "nothing could be read"),
        (["parity", "."], "LABEL=PATH"),
        (["report", "https://example.test/wiki"], "not the address"),
        (["serve"], "paritybot setup"),
    ],
)
def test_bad_usage_is_explained(tmp_path, monkeypatch, arguments, says):
    monkeypatch.chdir(tmp_path)
    outcome = cli.run(*arguments, env={"GITHUB_APP_ID": None})
    assert outcome.status == 2
    assert says in outcome.err


def test_help_lists_every_command():
    listed = cli.run("--help").out.partition("Commands:")[2].split()
    assert {"demo", "serve", "worker", "setup", "doctor", "report", "import", "backtest"} <= set(
        listed
    )


runs = st.dictionaries(
    st.sampled_from("abcde"),
    st.sampled_from(["pass", "fail", "error", "skip", "flaky"]),
    min_size=1,
)


@settings(max_examples=25)
@given(runs, runs)
@example({"a": "fail", "b": "pass"}, {"b": "fail", "a": "fail", "c": "fail"})
def test_every_failure_is_new_or_standing_and_nothing_is_listed_twice(base, head):
    with tempfile.TemporaryDirectory() as scratch:
        document = cli.data("compare", *sides(Path(scratch), junit(**base), junit(**head)))
    lists = document["tests"]
    names = {key: {test["name"] for test in tests} for key, tests in lists.items()}
    red_before, red = (
        {n for n, o in run.items() if o in ("fail", "error")} for run in (base, head)
    )
    unproven = names["failing_without_baseline"]
    assert names["still_failing"] == red & red_before
    assert names["new_failures"] == red - red_before - unproven
    skipped = {name for name in red if base.get(name) == "skip"}
    # Another order shows parallel workers, whose last failure need not end the report.
    in_parallel = [name for name in base if name in head] != [name for name in head if name in base]
    may_have_stopped = list(base)[-1] in red_before or (in_parallel and red_before)
    assert skipped <= unproven <= skipped | (red - base.keys() if may_have_stopped else set())
    said = " ".join(gap["message"] for gap in document["gaps"])
    hidden = "stopped early" in said or "did not run" in said
    assert names["removed"] == (set() if hidden else base.keys() - head.keys())
    assert sum(map(len, lists.values())) == len(set().union(*names.values()))


def test_one_platform_of_three_slowing_as_a_whole_is_caught(tmp_path):
    rng = random.Random(1)

    def run_of(name, factor=1.0):
        files = {}
        for platform in ("cuda", "rocm", "xpu"):
            # Spikes this common leave any single benchmark's 25% in doubt.
            noise = (rng.gauss(1, 0.01) + 0.3 * (rng.random() < 0.05) for _ in range(30))
            slow = factor if platform == "rocm" else 1
            report = timings(**{f"b{number}": slow * time for number, time in enumerate(noise)})
            files[f"bench-{platform}/bench.json"] = report["bench.json"]
        return write(tmp_path / name, files)

    history = [option for run in range(30) for option in ("--history", run_of(str(run)))]
    changes = cli.data("compare", run_of("base"), run_of("head", 1.25), *history)["benchmarks"]
    regressed = [change["platform"] for change in changes if change["outcome"] == "regressed"]
    assert set(regressed) == {"rocm"}
    assert len(regressed) > 20


def arranged(folder, files, packing):
    """One run's files, in the ways that people keep them."""
    if packing == "tar":
        return shutil.make_archive(folder, "gztar", write(folder, files))
    if packing == "zip":
        return shutil.make_archive(folder, "zip", folder.parent, write(folder, files).name)
    if packing == "merged":
        return write(folder, {f"{name.partition('/')[0]}.xml": xml for name, xml in files.items()})
    return write(folder, {f"download/{name}": xml for name, xml in files.items()})


@pytest.mark.parametrize("packing", ["tar", "zip", "merged", "wrapped"])
def test_platforms_and_shards_survive_any_packing(tmp_path, packing):
    def files(**artifacts):
        return {f"junit-{n.replace('_', '-')}/r.xml": r["junit.xml"] for n, r in artifacts.items()}

    base = files(cuda=junit(a="pass"), rocm_1_2=junit(a="fail"), rocm_2_2=junit(b="pass"))
    head = files(cuda=junit(a="fail"), rocm_1_2=junit(a="fail"))
    paths = arranged(tmp_path / "old", base, packing), arranged(tmp_path / "new", head, packing)
    document = cli.data("compare", *paths)
    assert [test["platform"] for test in document["tests"]["new_failures"]] == ["cuda"]
    assert [gap["message"] for gap in document["gaps"]] == ["shard 2 of 2 is missing for rocm"]


@pytest.mark.parametrize("junk", ["<testsuites/>", "<html/>", "<Error>SlowDown</Error>"])
def test_a_report_that_has_turned_to_junk_is_a_gap(tmp_path, junk):
    base = junit(a="pass") | {"more.xml": junit(b="pass")["junit.xml"]}
    document = cli.data("compare", *sides(tmp_path, base, base | {"more.xml": junk}))
    assert ([Path(g["file"]).name for g in document["gaps"]], document["tests"]["removed"]) == (
        ["more.xml"],
        [],
    )


def test_a_lost_artifact_is_a_gap_and_a_regrouped_one_is_not(tmp_path):
    def run_of(name, **artifacts):
        files = {
            f"benchmark-results-h100-{n}/b.json": t["bench.json"] for n, t in artifacts.items()
        }
        return write(tmp_path / name, files)

    base = run_of("base", gemm=timings(mm=1), softmax=timings(sm=1))
    assert cli.run("compare", base, run_of("lost", softmax=timings(sm=1, new=1))).status == 3
    assert cli.run("compare", base, run_of("regrouped", both=timings(mm=1, sm=1))).status == 0


@pytest.mark.parametrize("artifact", ["test-results-xpu", "integration-test-results-cuda"])
def test_a_failure_where_the_base_ran_nothing_is_not_called_new(tmp_path, artifact):
    base = {"test-results-cuda/r.xml": junit(a="pass")["junit.xml"]}
    head = base | {f"{artifact}/r.xml": junit(a="fail")["junit.xml"]}
    assert cli.run("compare", *sides(tmp_path, base, head)).status == 3
