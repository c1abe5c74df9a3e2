"""nvbench, Triton, tritonbench, asv, pyperf, BenchmarkDotNet and Catch2."""

import json

import pytest

from tests.formats.benchmark_samples import judged
from tests.formats.sample_files import FILES, gaps, read, read_files

LONG = "a very long name that has to wrap over several lines of the table because it is long"
NVBENCH = [
    ("reduce", "Elements=1024", "", 2e-05, "s", "ok"),
    ("reduce", "Elements=2048", "", None, "s", "untimed"),
    ("reduce", "Elements=4096", "", None, "s", "failed"),
    ("select", "Share=0.1", "", 0.004, "s", "ok"),
]
EXPECTED = {
    "nvbench.json": NVBENCH,
    # The table does not say why a state was skipped.
    "nvbench.csv": [(*row[:5], row[5].replace("failed", "untimed")) for row in NVBENCH],
    "benchmarkdotnet.json": [
        ("Shop.Hash.Md5", "N: 100", "Runtime=.NET 8.0", 300, "ns", "ok"),
        ("Shop.Hash.Md5", "N: 100", "Runtime=.NET 8.0", 80, "B/op", "ok"),
        ("Hash.Sha", "", "ShortRun", 55, "ns", "ok"),
        ("Shop.Hash.Crc", "", "", None, "ns", "failed"),
    ],
    "pyperf.json": [("sort", "", "", 3.337250018375926e-07, "s", "ok")],
    "asv.json": [
        ("b.time_boom", "", "", None, "s", "failed"),
        ("b.Join.time_inner", "10, 'a'", "", 7.513999662478454e-07, "s", "ok"),
        ("b.Join.time_inner", "10, 'b'", "", None, "s", "untimed"),
        ("b.Join.time_inner", "100, 'a'", "", 8.135999451042153e-07, "s", "ok"),
        ("b.Join.time_inner", "100, 'b'", "", None, "s", "failed"),
        ("b.peakmem_list", "", "", 35672064, "B", "ok"),
        ("b.track_score", "", "", 42, "", "ok"),
        ("b.track_wait", "", "", 4, "", "ok"),
    ],
    "catch2-no-analysis.txt": [
        ("fib 10", "Fibonacci", "", 492.292, "ns", "ok"),
        (LONG, "Fibonacci", "", 1.27832, "us", "ok"),
        ("fib 10", "Fibonacci/deep/deeper", "", 3.54226, "us", "ok"),
    ],
    "attention.csv": [
        ("attention", f"dtype={dtype} N_CTX=1024", *rest)
        for dtype in ("fp16", "bf16")
        for rest in [("Triton", 123.456789, "ms", "ok"), ("Torch (native)", None, "ms", "failed")]
    ],
    "op_gemm_x1y2z3w4.csv": [
        ("gemm", "(256, 256, 256)", "aten_matmul", 0.02, "ms", "ok"),
        ("gemm", "(256, 256, 256)", "triton_mm", 0.01, "ms", "ok"),
        ("gemm", "(256, 256, 256)", "triton_mm", 2, "x", "ok"),
        ("gemm", "(512, 512, 512)", "aten_matmul", 0.08, "ms", "ok"),
        ("gemm", "(512, 512, 512)", "triton_mm", 0.04, "ms", "wrong"),
        ("gemm", "(512, 512, 512)", "triton_mm", 2, "x", "wrong"),
        ("gemm", "(8192, 8192, 8192)", "aten_matmul", 9.5, "ms", "ok"),
        ("gemm", "(8192, 8192, 8192)", "triton_mm", None, "ms", "failed"),
    ],
    "tritonbench.json": [
        ("gemm_fwd", "(256, -1)", "aten_matmul", 0.02, "ms", "ok"),
        ("gemm_fwd", "(256, -1)", "triton_mm", None, "ms", "failed"),
    ],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_values_units_and_failures(name):
    contents = read(name)
    found = judged(contents, "name", "case", "variant", "value", "unit", "status")
    assert (found, gaps(contents)) == (EXPECTED[name], "")


@pytest.mark.parametrize(
    ("name", "position", "samples", "hardware"),
    [
        ("benchmarkdotnet.json", 0, 3, "AMD EPYC 7763"),
        ("benchmarkdotnet.json", 2, 2, "AMD EPYC 7763"),
        ("pyperf.json", 0, 4, "AMD EPYC, 2 cores"),
        ("asv.json", 1, 3, "AMD EPYC, 2 cores"),
        ("nvbench.json", 0, 0, "NVIDIA H100"),
        ("nvbench.csv", 0, 0, "NVIDIA H100"),
    ],
)
def test_samples_and_hardware(name, position, samples, hardware):
    row = read(name).measurements[position]
    assert (len(row.samples), row.hardware, row.better) == (samples, hardware, "lower")


def test_catch2_names_a_benchmark_alike_in_xml_and_on_the_console():
    xml, console = read("catch2.xml"), read("catch2.txt")
    assert judged(xml, "series") == judged(console, "series")
    assert judged(xml, "value")[:2] == [(526.477,), (1382.73,)]
    assert judged(console, "value")[:2] == [(526.477,), (1.38273,)]
    assert [row.status for row in console.measurements[2:]] == ["ok", "failed", "wrong", "wrong"]
    assert xml.cases["status"].to_list() == ["passed", "failed", "failed", "skipped", "xfailed"]


def test_go_events_give_tests_and_benchmarks():
    contents = read("go-bench.json")
    assert contents.cases["name"].to_list() == ["TestAdd"]
    assert judged(contents, "case", "value") == [("", 98.2), ("a", 146.3), ("bad", None)]


@pytest.mark.parametrize("names", [("nvbench.json", "nvbench.csv"), ("catch2.xml", "catch2.txt")])
def test_one_run_in_two_files_counts_once(names):
    assert read(*names).measurements == read(names[0]).measurements


def test_triton_has_a_direction_only_where_its_header_has_a_unit():
    old = FILES["matmul.csv"].replace(b" (TFLOPS)", b"")
    first = ("M=256 N=256 K=256", "Triton")
    assert judged(read("matmul.csv"), "case", "variant", "better")[0] == (*first, "higher")
    assert judged(read(a__csv=old), "case", "variant", "better")[0] == (*first, None)


def test_asv_takes_units_from_its_list_of_benchmarks():
    tracked = judged(read("asv.json", "asv-benchmarks.json"), "unit", "better")[-2:]
    assert tracked == [("points", None), ("seconds", "lower")]


def asv_run(commit, date, seconds, environment="py3.12"):
    about = {"commit_hash": commit, "date": date, "env_name": environment, "params": {}}
    return json.dumps(about | {"version": 1, "results": {"a.time_b": seconds}})


def test_asv_counts_only_the_newest_commit_and_tells_its_environments_apart():
    runs = [asv_run("new", 2, 0.2), asv_run("old", 1, 0.1), asv_run("new", 2, 0.3, "py3.13")]
    contents = read_files({f"ci/{n}.json": run for n, run in enumerate(runs)})
    assert judged(contents, "variant", "value") == [("py3.12", 0.2), ("py3.13", 0.3)]
    assert "same date" in gaps(read(a__json=asv_run("a", 1, 1), b__json=asv_run("b", 1, 2)))
