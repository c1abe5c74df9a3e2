import json

import pytest

from bot.formats.versions import read_versions
from tests.formats.benchmark_samples import (
    CARGO,
    CRITERION,
    CRITERION_SAMPLE,
    GO,
    SAMPLES,
    google,
    helion,
    judged,
    messages,
    read,
    read_all,
    v3,
)

EXPECTED = {
    "pytest.json": [("t.py::test_a", "x y", 2, "s", "lower", "ok")],
    "google.json": [("BM_a", "8", 5, "ns", "lower", "ok")],
    "jmh.json": [("shop.Cart.add", "size=8 threads=4", 2.5, "ops/ms", "higher", "ok")],
    "hyperfine.json": [
        ("make", "", 2, "s", "lower", "ok"),
        ("false", "", None, "s", "lower", "failed"),
    ],
    "custom.json": [("boot", "", 5, "ms", "lower", "ok"), ("boot", "", 9, "MB", None, "ok")],
    "bencher.json": [("boot", "", 5, "ns", "lower", "ok"), ("boot", "", 9, "", None, "ok")],
    "v3.json": [
        ("net", "heads=4", 2, "ms", "lower", "ok"),
        ("net", "heads=8", 5, "ms", "lower", "ok"),
    ],
    "helion.json": [
        ("softmax", "(8, 8)", 2.5, "x", "higher", "ok"),
        ("softmax", "(8, 16)", 3, "x", "higher", "wrong"),
        ("softmax", "(8, 32)", None, "x", "higher", "failed"),
    ],
    "go.txt": [
        ("BenchmarkAdd", "size-64", 31, "ns/op", "lower", "ok"),
        ("BenchmarkAdd", "size-64", 0, "allocs/op", "lower", "ok"),
        ("BenchmarkPay", "", 900, "ns/op", "lower", "ok"),
    ],
    "cargo.txt": [
        ("sum::small", "", 1204.5, "ns/iter", "lower", "ok"),
        ("sum::large", "", None, "ns/iter", "lower", "failed"),
    ],
    "criterion.txt": [
        ("sum", "", 1.01, "µs", "lower", "ok"),
        ("a name too long for its column", "", 2.5, "ms", "lower", "ok"),
    ],
    "sum/new/sample.json": [("sum", "", 11, "ns", "lower", "ok")],
    "perf.csv": [
        ("a", "", 1.5, "x", "higher", "ok"),
        ("a", "batch_size=8", 20.5, "ms", "lower", "ok"),
        ("b", "", None, "x", "higher", "failed"),
    ],
    "accuracy.csv": [("a", "", 1, "", "higher", "ok"), ("b", "", None, "", "higher", "wrong")],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format(name):
    reading = read(SAMPLES[name], name)
    assert judged(reading, "name", "case", "value", "unit", "better", "status") == EXPECTED[name]
    assert not reading.gaps and not reading.notes


@pytest.mark.parametrize("name", ["go.txt", "cargo.txt", "criterion.txt", "conv.log", "blas.csv"])
def test_text_formats_read_the_same_inside_a_ci_log(name):
    lines = ["##[group]Run make bench", *SAMPLES[name].splitlines(), "Cleaning up"]
    log = "".join(f"2026-01-02T03:04:05.1234567Z \x1b[32m{line}\x1b[0m\r\n" for line in lines)
    assert read(log, name) == read(SAMPLES[name], name)
    assert read(log.encode("utf-16"), name) == read(SAMPLES[name], name)


def test_commands_reproduce_one_benchmark():
    def command(name):
        return read(SAMPLES[name], name).measurements[0].command

    assert command("pytest.json") == "pytest 't.py::test_a[x y]'"
    assert command("google.json") == "./bench '--benchmark_filter=^BM_a/8$'"
    assert command("cargo.txt") == "cargo bench -- sum::small"
    assert command("go.txt") == (
        "go test -run '^$' -bench '^BenchmarkAdd$/^size-64$' -benchmem example.test/shop"
    )


@pytest.mark.parametrize(
    "log",
    [
        "running 2 tests\ntest a ... ok\ntest b ... FAILED\ntest result: FAILED. 1 passed\n",
        "=== RUN   TestBenchmark\n--- FAIL: TestBenchmark (0.00s)\nFAIL\nFAIL\tshop\t0.1s\n",
        "--- FAIL: Benchmarking is hard\n",
    ],
)
def test_ordinary_test_runs_are_not_benchmarks(log):
    reading = read(log, "run.log")
    assert not reading.measurements and not reading.gaps and reading.notes


def test_a_failed_test_before_cargo_bench_is_not_a_benchmark():
    tests = "running 1 test\ntest unit ... FAILED\ntest result: FAILED. 0 passed\n"
    assert judged(read(tests + CARGO), "name") == [("sum::small",), ("sum::large",)]


def test_cargo_keeps_equal_names_in_two_executables_apart():
    log = "".join(
        f"  Running benches/{name}.rs (target/release/deps/{name}-12ab)\n"
        "test sum ... bench: 5 ns/iter (+/- 1)\n"
        for name in ("old", "new")
    )
    assert judged(read(log), "name", "case") == [("sum", "old"), ("sum", "new")]


def test_go_series_do_not_depend_on_the_number_of_processors():
    series = [judged(read(GO.replace("-8 ", suffix)), "series") for suffix in ("-8 ", "-2 ", " ")]
    assert series[0] == series[1] == series[2]


def test_go_keeps_a_list_of_cpu_counts_apart():
    reading = read("BenchmarkA \t1\t9 ns/op\nBenchmarkA-4 \t1\t3 ns/op\n")
    assert judged(reading, "name", "value") == [("BenchmarkA", 9), ("BenchmarkA-4", 3)]


@pytest.mark.parametrize("position", [0, 5])
def test_a_failed_go_benchmark_keeps_its_series(position):
    failure = "--- FAIL: BenchmarkAdd/size-64\n--- FAIL: BenchmarkAdd\n"
    lines = [line for line in GO.splitlines(keepends=True) if "Add" not in line]
    reading = read(
        "".join(
            [*lines[:position], failure, *lines[position:5], "FAIL\nFAIL\texample.test/shop\t1s\n"]
        )
    )
    failed = [row.series for row in reading.measurements if row.status == "failed"]
    assert failed == [read(GO).measurements[0].series]
    assert not reading.gaps


def test_go_reads_past_what_a_benchmark_prints_and_follows_unit_lines():
    log = "goarch: arm64\npkg: a\nUnit hits/op better=higher assume=exact\n"
    log += "BenchmarkA-2 \tconnecting\n  100\t 7 hits/op\n"
    assert judged(read(log), "name", "value", "better", "exact") == [
        ("BenchmarkA", 7, "higher", True)
    ]


def test_go_json_events():
    pieces = [GO[start : start + 25] for start in range(0, len(GO), 25)]
    events = [json.dumps({"Action": "output", "Package": "p", "Output": p}) for p in pieces]
    events.append(json.dumps({"Action": "pass", "Package": "p"}))
    assert read("\n".join(events)) == read(GO)


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (GO[: GO.index("ns/op\nPASS") + 3], "line 7: the result of 'BenchmarkPay-8' is cut off"),
        (GO[: GO.index(" 2000")], "cut off during 'BenchmarkPay-8'"),
        (GO[: GO.index("PASS")] + "panic: oh no\nFAIL\tshop\t1s\n", "line 8: the run stopped"),
        (GO + "FAIL\texample.test/till [build failed]\n", "line 10: benchmarks may not have run"),
        (CARGO[: CARGO.index("test sum::large")], "line 1: this run of benchmarks stopped"),
        (CRITERION[: CRITERION.index("\na name")], "line 5: 'a name too long for its column' st"),
    ],
)
def test_a_log_that_stops_early_is_a_gap_and_keeps_its_results(log, cause):
    reading = read(log)
    assert cause in reading.gaps[0].message and reading.measurements[0].status == "ok"


def test_criterion_reads_only_new_and_counts_its_log_once():
    files = {"bench.txt": CRITERION, "c/sum/new/tukey.json": [1, 2, 3, 4]}
    for folder, scale in (("base", 9), ("new", 1), ("main", 9)):
        times = [scale * time for time in CRITERION_SAMPLE["times"]]
        files[f"c/sum_/{folder}/sample.json"] = CRITERION_SAMPLE | {"times": times}
        files[f"c/sum_/{folder}/benchmark.json"] = {"group_id": "sum", "full_id": "sum"}
    files["c/sum_/change/estimates.json"] = {"median": {"point_estimate": 0.02}}
    assert judged(read_all(files), "name", "samples") == [
        ("a name too long for its column", ()),
        ("sum", (10, 12, 11)),
    ]


def test_google_repetitions_are_samples_and_aggregates_are_not():
    rows = [("BM_a", 4), ("BM_a", 8), ("BM_a_mean", 6), ("BM_a_stddev", 2), ("BM_find_mean", 1)]
    document = google(*({"name": name, "real_time": time} for name, time in rows))
    assert judged(read(document), "name", "samples") == [("BM_a", (4, 8)), ("BM_find_mean", ())]


def test_google_errors_and_nan_are_statuses():
    document = google(
        {"name": "a", "real_time": 0, "error_occurred": True, "error_message": "no device"},
        {"name": "b", "real_time": 0, "skipped": True},
        {"name": "c", "real_time": "@"},
    )
    reading = read(json.dumps(document).replace('"@"', "-NaN"))
    assert judged(reading, "status", "value") == [
        ("failed", None),
        ("untimed", None),
        ("failed", None),
    ]
    assert reading.measurements[0].detail == "no device"


def test_v3_repeats_are_samples_whatever_their_host():
    records = [v3("latency_ms", [value], hostname=f"h{value}") for value in (1, 3)]
    lines = "\n".join(map(json.dumps, records))
    assert judged(read(lines), "case", "samples") == [("", (1, 3))]


def test_v3_devices_are_never_merged():
    records = [helion("helion_speedup", [2], ["8"]) for _ in range(2)]
    records[1]["benchmark"]["extra_info"]["device"] = "Other GPU"
    assert judged(read(records), "case") == [("8 Some GPU",), ("8 Other GPU",)]


def test_helion_accuracy_gates_only_its_own_variant_and_backend():
    records = [
        helion("helion_speedup", [2], ["8"]),
        helion("helion_speedup", [2], ["8"], backend="cute"),
        helion("helion_latency_ms", [5], ["8"]),
        helion("torch_compile_speedup", [3], ["8"]),
        helion("helion_accuracy", [0], ["8"]),
    ]
    assert judged(read(records), "variant", "metric", "case", "status") == [
        ("helion", "speedup", "8", "wrong"),
        ("helion", "latency", "8", "wrong"),
        ("helion", "speedup", "8 backend=cute", "ok"),
        ("torch_compile", "speedup", "8", "ok"),
    ]


def test_helion_values_are_never_matched_to_the_wrong_shapes():
    reading = read([helion("helion_speedup", [2, 3])])
    assert not reading.measurements
    assert messages(reading.gaps) == ["record 1: softmax helion_speedup has 2 values for 3 shapes"]


def test_inductor_is_counted_once_beside_its_v3_twin():
    twin = [v3("speedup", [1.5], "a", "TorchInductor")]
    reading = read_all({"perf.json": twin, "perf.csv": SAMPLES["perf.csv"]})
    assert {row.source for row in reading.measurements} == {"perf.csv"}
    assert [note.file for note in reading.notes] == ["perf.json"]


def test_versions():
    freeze = """\
# Editable install
ML_dtypes==0.5.4
torch==2.10.0+rocm7.1
iree-base-compiler 1a2b3c4
iree.turbine @ git+https://user:token@example.test/a/b.git@67f22ea
wheeled @ https://token@example.test/wheeled-1.2-py3-none-any.whl#sha256=00
-e git+https://example.test/c.git@abcdef0#egg=mine
-e /src/other
"""
    assert read(freeze, "env.txt").versions == {
        "ml-dtypes": "0.5.4",
        "torch": "2.10.0+rocm7.1",
        "iree-base-compiler": "1a2b3c4",
        "iree-turbine": "67f22ea",
        "wheeled": "1.2",
        "mine": "abcdef0",
    }
    assert read("WARNING: pip is old\na==1\n", "version.txt").versions == {"a": "1"}


@pytest.mark.parametrize("text", ["a==1\nb>=2\n", "a==1\nb\n", "a==1.*\n", "commit 1a2b3c4d\n"])
def test_other_lists_are_not_versions(text):
    assert read_versions(text) == {}
