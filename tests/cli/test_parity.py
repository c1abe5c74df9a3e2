"""`paritybot parity`, on generated trees in PyTorch's layout whose right answers are known."""

import ast
import csv
import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.parity_tree import Generator
from bot.artifacts.pool import start_readers
from tests.support import cli
from tests.support.reports import case, junit, suite, write

KEY = ("test_file", "test_class", "test_name", "test_config")
REPORTS = "test-default-1-1_7/test/test-reports/python-pytest"


def generate(folder, tests=600, seed=1, zips=False):
    generator = Generator(folder, seed)
    generator.plant(tests)
    generator.plant_hazards()
    generator.name_shards(zips)
    generator.finish({})
    return folder


@pytest.fixture
def tree(tmp_path):
    return generate(tmp_path / "tree")


def parity(tree, *options):
    sides = (f"{side}={tree / f'{side}_xml'}" for side in ("cuda", "rocm"))
    return cli.run("parity", *sides, "--out", tree / "out", "--format", "json", *options)


def table(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def status_rows(tree):
    return table(tree / "out/all_tests_status_rocm.csv")


@pytest.mark.parametrize(
    ("tests", "seed", "zips"), [(600, 1, False), (600, 2, True), (60_000, 3, False)]
)
def test_every_row_is_right(tmp_path, tests, seed, zips):
    """The largest is read by several processes."""
    tree = generate(tmp_path, tests, seed, zips)
    outcome, truth = parity(tree), json.loads((tree / "truth.json").read_text())
    columns = (*KEY, "status_rocm", "status_cuda")
    got, wanted = status_rows(tree), table(tree / "truth_rows.csv")
    assert [[r[c] for c in columns] for r in got] == [[r[c] for c in columns] for r in wanted]
    assert [r["flaky_rocm"] == "yes" for r in got] == ["rocm" in r["flaky_on"] for r in wanted]
    figures = outcome.json["platforms"]["rocm"]
    for group, known in truth["by_config"].items():
        assert figures["groups"][group]["disagree_percent"] == known["disagree_percent"]
    assert figures["reference_total"] == truth["overall"]["cuda_total"]
    assert (outcome.status, outcome.json["gaps"]) == (1, [])
    times = table(tree / "out/running_time_rocm.csv")
    assert sum(float(r["rocm_running_time"]) for r in times) == pytest.approx(
        truth["suite_seconds"]["rocm"]
    )
    assert sum(int(r["rocm_missed"]) for r in times) == truth["overall"]["rocm"]["MISSED"]


def test_the_status_file_keeps_the_columns_that_dashboards_read(tree):
    parity(tree)
    header = (tree / "out/all_tests_status_rocm.csv").read_bytes().partition(b"\r\n")[0].decode()
    assert header.startswith(
        "test_file,test_class,test_name,test_config,skip_reason,assignee,comments,status_rocm,"
        "message_rocm,running_time_rocm,status_cuda,message_cuda,running_time_cuda,abs_time_diff,"
        "relative_time_diff,shard_rocm,shard_cuda,job_url_rocm,job_url_cuda"
    )
    rows = status_rows(tree)
    messages = [row["message_rocm"] for row in rows if row["message_rocm"]]
    assert [repr(ast.literal_eval(message)) for message in messages] == messages
    assert len(messages) == sum(row["status_rocm"] not in ("PASSED", "MISSED") for row in rows)
    assert "/actions/runs/30000000001/job/9" in rows[0]["job_url_cuda"]
    summary = (tree / "out/summary.md").read_text()
    assert all(
        part in summary
        for part in ("TEST DEFAULT", "DISAGREE%", "FAILED TESTS (", "Also Failing In")
    )


def _delete(shard):
    shutil.rmtree(shard)


def _empty(shard):
    for path in shard.rglob("*.xml"):
        path.write_text("")


def _replace_with_bad_zip(shard):
    shutil.rmtree(shard)
    Path(f"{shard}.zip").write_text("<Error>SlowDown</Error>")


@pytest.mark.parametrize("side", ["rocm", "cuda"])
@pytest.mark.parametrize("spoil", [_delete, _empty, _replace_with_bad_zip])
def test_a_lost_shard_is_one_gap_and_raises_no_figure(tree, side, spoil):
    whole = parity(tree).json["platforms"]["rocm"]
    spoil(next((tree / f"{side}_xml").glob("test-default-1-*")))
    document = parity(tree).json
    [gap] = document["gaps"]
    assert "default" in f"{gap['file']} {gap['message']}"
    figures = document["platforms"]["rocm"]
    assert figures["unknown"] > 0
    assert figures["disagree"] <= whole["disagree"]
    assert figures["disagree_percent"] <= whole["disagree_percent"]
    assert figures["counts"]["missed"] <= whole["counts"]["missed"]


def test_a_config_that_one_side_lacks_is_a_gap_until_it_is_left_out(tree):
    for shard in (tree / "rocm_xml").glob("test-inductor-*"):
        shutil.rmtree(shard)
    [gap] = parity(tree).json["gaps"]
    assert gap["message"] == "no results for inductor on rocm, though cuda has them"
    document = parity(tree, "--exclude-group", "inductor").json
    assert (document["gaps"], list(document["platforms"]["rocm"]["groups"])) == (
        [],
        ["default", "distributed"],
    )


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_of_a_whole_tree_reads_as_the_tree_does(tree, kind):
    packed = {s: shutil.make_archive(tree / s, kind, tree, f"{s}_xml") for s in ("cuda", "rocm")}
    document = cli.data("parity", *(f"{side}={path}" for side, path in packed.items()))
    assert (document["platforms"], document["gaps"]) == (parity(tree).json["platforms"], [])
    assert cli.run("compare", tree / "rocm_xml", packed["rocm"]).status == 0


def test_a_platform_with_nothing_readable_keeps_its_place_and_has_no_figure(tmp_path):
    document = parity(pair(tmp_path, suite(case("a")), "")).json
    assert (document["verdict"], document["platforms"]["rocm"]["disagree_percent"]) == (
        "incomplete",
        None,
    )
    assert [row["status_rocm"] for row in status_rows(tmp_path)] == [""]


def test_choosing_excluding_and_folding(tree):
    options = [
        "--fold",
        "distributed=default",
        "--group",
        "default",
        "--exclude-file",
        "test_hazard_*",
    ]
    parity(tree, *options, "--exclude-class", "GPU*")
    rows = status_rows(tree)
    assert {row["test_config"] for row in rows} == {"default"}
    assert any(row["test_file"].startswith("distributed.") for row in rows)
    assert not any("hazard" in row["test_file"] or row["test_class"] == "GPUTests" for row in rows)


def pair(folder, cuda, rocm):
    files = {
        f"{side}_xml/{REPORTS}/test_nn/a.xml": xml for side, xml in (("cuda", cuda), ("rocm", rocm))
    }
    return write(folder, files)


def test_skip_reasons_by_rule_by_message_and_by_issue(tmp_path):
    link = "https://github.com/acme/shop/issues/77"
    reasons = {
        "a_tf32": "Skipped!",
        "b": f"disabled: {link}",
        "c": "wants 3 fans",
        "d": "wants 12 fans",
        "e": "no Pump",
    }
    skips = (case(name, f'<skipped message="{reason}"/>') for name, reason in reasons.items())
    pair(tmp_path, suite(*map(case, reasons)), suite(*skips))
    write(tmp_path, {"c.yml": "suites: {s: {skip_reasons: [{reason: Cooling, message: pump}]}}"})
    parity(tmp_path, "--config", tmp_path / "c.yml")
    rows = status_rows(tmp_path)
    assert [row["skip_reason"] for row in rows] == [
        "TF32",
        "Disabled by an issue",
        "",
        "",
        "Cooling",
    ]
    assert rows[1]["issue"] == link
    assert "| `wants 12 fans` | 2 | 2 |" in (tmp_path / "out/summary.md").read_text()


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_remarks_carry_over_and_stay_text(tmp_path, separator, encoding):
    pair(tmp_path, suite(case("=a"), case("b")), suite(case("=a", "skip"), case("b", "skip")))
    rows = [
        [*KEY, "skip_reason", "assignee", "comments"],
        ["test_nn", "Cart", "'=a", "default", "Größe", "@gpu-team", "+1"],
    ]
    text = "Triage sheet\r\n" + "".join(separator.join(row) + "\r\n" for row in rows)
    write(tmp_path, {"old.csv": text.encode(encoding)})
    parity(tmp_path, "--previous", tmp_path / "old.csv")
    columns = ("test_name", "skip_reason", "assignee", "comments", "existed_last_week")
    assert [[row[c] for c in columns] for row in status_rows(tmp_path)] == [
        ["'=a", "Größe", "'@gpu-team", "'+1", "yes"],
        ["b", "", "", "", "no"],
    ]


def test_much_slower_files_are_named(tmp_path):
    pair(
        tmp_path,
        *(f'<testsuite time="{seconds}">{case("a")}</testsuite>' for seconds in (25, 1122)),
    )
    parity(tmp_path)
    assert (
        "| `test_nn` | `default` | 1,122 s | 25 s | 44.9× |"
        in (tmp_path / "out/summary.md").read_text()
    )


def test_failures_that_wrote_no_xml_come_from_the_logs(tmp_path):
    pair(tmp_path, suite(case("a"), case("b"), case("c")), suite(case("a"), case("c")))
    lines = [
        "Running test_nn 1/1 ... [2026-01-05 10:00:00.000000]",
        "PRINTING LOG FILE of test_nn 1/1 (test/test-reports/test_nn.log)",
        "test_nn.py::Cart::b Fatal Python error: Segmentation fault",
        "FAILED CONSISTENTLY: test/test_nn.py::Cart::b",
        "The following tests failed and then succeeded when run in a new process"
        "['test/test_nn.py::Cart::c']",
        "FINISHED PRINTING LOG FILE of test_nn 1/1 (test/test-reports/test_nn.log)",
        "test_nn 1/1 failed!",
    ]
    write(
        tmp_path,
        {
            "rocm_xml/rocm1.txt": "".join(
                f"2026-01-05T10:00:0{n}.1234567Z {line}\n" for n, line in enumerate(lines)
            )
        },
    )
    assert parity(tmp_path).status == 1
    rows = [(r["test_name"], r["status_rocm"], r["flaky_rocm"]) for r in status_rows(tmp_path)]
    assert rows == [("a", "PASSED", "no"), ("b", "FAILED", "no"), ("c", "PASSED", "yes")]
    [failure] = table(tmp_path / "out/log_failures_rocm.csv")
    assert (failure["test_file"], failure["test_config"], failure["run_time"]) == (
        "test_nn",
        "default",
        "6",
    )
    assert failure["reason"].startswith("Cart::b")
    assert [row["test_name"] for row in table(tmp_path / "out/flaky_tests_rocm.csv")] == ["c"]


def test_one_platform_alone_and_several_against_one(tmp_path):
    sides = {
        "cuda": junit(a="pass", b="fail"),
        "mi300": junit(a="fail", b="fail"),
        "mi350": junit(a="skip", b="fail"),
    }
    paths = [f"{label}={write(tmp_path / label, files)}" for label, files in sides.items()]
    alone = cli.run("parity", paths[0], "--out", tmp_path / "out", "--format", "json")
    assert (alone.status, alone.json["platforms"]["cuda"]["disagree_percent"]) == (0, None)
    assert alone.json["platforms"]["cuda"]["failures"] == 1
    beside = cli.run("parity", paths[0], paths[2])
    assert (beside.status, beside.out.partition("\n")[0]) == (
        0,
        "⚪ Nothing blocks this, but note: 1 failure",
    )
    shown = cli.run("parity", *paths, "--format", "markdown")
    assert shown.status == 1
    assert "| `Cart::b` | `mi300` | failed | `mi350`, `cuda` |" in shown.out


sides = st.dictionaries(
    st.sampled_from("abcdef"), st.sampled_from(["pass", "fail", "skip", "xfail"]), min_size=1
)


@settings(max_examples=25)
@given(sides, sides)
def test_the_join_agrees_with_the_definition(reference, platform):
    with tempfile.TemporaryDirectory() as scratch:
        paths = [
            write(Path(scratch, n), junit(**side))
            for n, side in (("r", reference), ("p", platform))
        ]
        document = cli.data("parity", f"r={paths[0]}", f"p={paths[1]}")
    passing = [name for name, outcome in reference.items() if outcome == "pass"]
    figures = document["platforms"]["p"]
    assert figures["disagree"] == sum(platform.get(name, "skip") == "skip" for name in passing)
    assert figures["reference_total"] == len(reference)
    assert (document["verdict"] == "findings") == any(platform.get(n) == "fail" for n in passing)


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    reports = write(tmp_path / "cuda", junit(a="pass"))
    (tmp_path / "out" / "summary.md").mkdir(parents=True)
    outcome = cli.run("parity", f"cuda={reports}", "--out", tmp_path / "out")
    assert outcome.status == 2
    assert f"{tmp_path / 'out' / 'summary.md'}: cannot write" in outcome.err


def test_reading_on_every_core_gives_the_files_that_one_process_gives(tree, monkeypatch):
    def written():
        assert parity(tree).status == 1
        return {path.name: path.read_bytes() for path in (tree / "out").iterdir()}

    # Its table of tests is empty.
    write(tree / "rocm_xml", {"pip-freeze.txt": "torch==2.9.0\nnumpy==2.1.0\n"})
    alone, pools = written(), []

    def readers(*given):
        pools.append(start_readers(*given))
        return pools[-1]

    monkeypatch.setattr("bot.artifacts.read.PARALLEL_BYTES", 0)
    monkeypatch.setattr("bot.artifacts.read.start_readers", readers)
    assert written() == alone
    assert len(pools) == 1


def test_a_folder_that_several_labels_share_is_divided_by_platform(tmp_path):
    files = {
        f"junit-{platform}-{n}-of-2/r.xml": suite(case(f"test_{n}", failure if n == 2 else ""))
        for platform, failure in (("ubuntu-latest", ""), ("windows-latest", "<failure/>"))
        for n in (1, 2)
    }
    write(tmp_path, files)
    done = cli.run("parity", f"ubuntu-latest={tmp_path}", f"windows-latest={tmp_path}")
    assert (done.status, "1 test fails on a platform" in done.out) == (1, True)
    unknown = cli.run("parity", f"ubuntu-latest={tmp_path}", f"mac={tmp_path}")
    assert (unknown.status, "holds no platform 'mac'" in unknown.err) == (2, True)
