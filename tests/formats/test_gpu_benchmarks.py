"""nccl-tests, rocblas-bench and vLLM, in the shapes that their versions write."""

import json

import pytest

from tests.formats.sample_files import gaps, read_files

NCCL = """\
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 2 minBytes 1024 maxBytes 4096 step: 4(factor) warmup iters: 5 iters: 20
#  Rank  0 Group  0 Pid  71 on  node7 device  0 [0000:05:00] Some GPU
#  Rank  1 Group  0 Pid  71 on  node7 device  1 [0000:26:00] Some GPU
#                                      out-of-place                in-place
#  size  count   type redop  root   time  algbw  busbw #wrong   time  algbw  busbw #wrong
#   (B) (elements)                  (us) (GB/s) (GB/s)          (us) (GB/s) (GB/s)
   1024    256  float   sum    -1  12.50   0.08   0.08      0  11.00   0.09   0.09      0
   4096   1024  float   sum    -1  14.25   0.29   0.29      0  13.00   0.32   0.32    N/A
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 0.195
"""
OLD_NCCL = """\
#  size  count   type   time  algbw  busbw  error   time  algbw  busbw  error
   1024    256  float  12.50   0.08   0.08  2e-07  11.00   0.09   0.09  2e-07
   4096   1024  float  14.25   0.29   0.29  1e+00  13.00   0.32   0.32  0e+00
# Out of bounds values : 1 FAILED
"""
BANNER = "rocBLAS version: 4.4\nQuery device success: there are 1 devices\nDevice ID 0 : Some GPU\n"
GEMM = "transA,transB,M,N,K,cold_iters,hot_iters,rocblas-Gflops,us\nN,T,64,64,8, 2, 10, 6.5, 10.1\n"
SERVING = {
    "date": "20260105-101500",
    "model_id": "shop/tiny",
    "num_prompts": 50,
    "request_rate": "inf",
    "burstiness": 1.0,
    "max_concurrency": 8,
    "completed": 48,
    "request_throughput": 4.0,
    "request_goodput": None,
    "output_throughput": 512.0,
    "median_ttft_ms": 80.0,
    "std_ttft_ms": 3.0,
    "median_tpot_ms": 0.0,
}


def judged(files, *fields):
    contents = read_files(files)
    assert gaps(contents) == ""
    rows = (row for row in contents.measurements if not row.context)
    return [tuple(getattr(row, field) for field in fields) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        NCCL,
        "".join(f"[1,0]<stdout>:{line}" for line in NCCL.splitlines(keepends=True)),
        "".join(f" 0: {line}" for line in NCCL.splitlines(keepends=True)),
        NCCL.replace("-1  14.25", "-1node7:71:90 [0] NCCL INFO Connected all rings\n  14.25"),
        NCCL.replace("#wrong\n", "#wrong timestamp\n").replace("N/A", "N/A 2026-01-05 10:15:00"),
    ],
    ids=["plain", "mpirun", "srun", "debug", "timestamps"],
)
def test_nccl_gives_both_times_of_each_size(text):
    assert judged({"out.txt": text}, "case", "metric", "value") == [
        ("size=1024 float sum", "out-of-place time", 12.5),
        ("size=1024 float sum", "in-place time", 11),
        ("size=4096 float sum", "out-of-place time", 14.25),
        ("size=4096 float sum", "in-place time", 13),
    ]
    assert judged({"out.txt": text}, "name", "hardware", "command")[0] == (
        "all_reduce_perf",
        "Some GPU, 2 GPUs",
        "all_reduce_perf -b 1024 -e 1024 -g 2 -d float -o sum",
    )


@pytest.mark.parametrize(
    "text", [NCCL.replace("0.29      0", "0.29     16").replace("0 OK", "2 FAILED"), OLD_NCCL]
)
def test_nccl_rows_with_wrong_values_are_wrong(text):
    assert judged({"out.txt": text}, "status") == [("ok",), ("ok",), ("wrong",), ("ok",)]


def test_an_nccl_run_that_stops_is_a_gap_and_the_next_is_read():
    crashed = NCCL.partition("   4096   1024")[0] + "node7: Test NCCL failure common.cu:9 'oops'\n"
    contents = read_files({"out.txt": crashed + NCCL})
    assert "stopped before its end: Test NCCL failure" in gaps(contents)
    assert {row.name for row in contents.measurements} == {"all_reduce_perf", "all_reduce_perf #2"}
    for end in range(NCCL.index("minBytes") + 8, NCCL.index("values : 0"), 23):
        assert read_files({"out.txt": NCCL[:end]}).gaps


def test_rocblas_keeps_problems_apart_that_print_alike():
    command = "rocblas-bench -f gemm -r f16_r -m 64"
    text = BANNER + GEMM + BANNER + GEMM + f"+ ./{command}\n" + BANNER + GEMM
    case = "transA=N transB=T M=64 N=64 K=8"
    assert judged({"blas.csv": text}, "name", "case", "value", "command", "hardware") == [
        ("blas", case, 10.1, "", "Some GPU"),
        ("blas", f"{case} #2", 10.1, "", "Some GPU"),
        ("gemm f16_r", case, 10.1, command, "Some GPU"),
    ]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("function,N,rocblas-GB/s,us\ncopy,9, 2.5, 4\n", ("copy", "time", 4, "ok")),
        ("N,rocblas-Gflops,rocblas-GB/s,\n9,3.5,7,\n", ("a", "Gflops", 3.5, "ok")),
        ("N,rocblas-Gflops,us,CPU-Gflops,us,norm_error\n9,3,4,1,90,1e-7\n", ("a", "time", 4, "ok")),
        ("N,rocblas-Gflops,us,norm_error_1\n9,3,4,0.7\n", ("a", "time", 4, "wrong")),
        ("N,rocblas-Gflops,us,norm_error_1\n9,3,4,-nan\n", ("a", "time", 4, "wrong")),
    ],
)
def test_rocblas_columns_vary(text, row):
    assert judged({"a.txt": text}, "name", "metric", "value", "status") == [row]


@pytest.mark.parametrize(
    "rest", [BANNER + "rocBLAS error: no kernel for gfx000\n", GEMM[:-2], GEMM.partition("N,T")[0]]
)
def test_a_rocblas_process_without_its_result_is_a_gap(rest):
    contents = read_files({"a.txt": BANNER + GEMM + rest})
    assert (len(contents.gaps), contents.measurements[0].value) == (1, 10.1)


def test_vllm_serving_is_named_by_its_model_and_load():
    files = {"openai-infqps-tiny-20260105-101500.json": SERVING}
    assert judged(files, "metric", "better", "status") == [
        ("output_throughput", "higher", "ok"),
        ("median_ttft_ms", "lower", "ok"),
        ("std_ttft_ms", None, "ok"),
        ("median_tpot_ms", "lower", "untimed"),
    ]
    name, case, failures = judged(files, "name", "case", "failures")[0]
    assert (name, case) == ("shop/tiny", "request_rate=inf max_concurrency=8")
    assert str(failures) == "2 of 50"
    assert set(judged({"a.json": SERVING | {"completed": 0}}, "status")) == {("failed",)}
    assert read_files({"a.json": json.dumps(SERVING)[:-9]}).gaps


def test_vllm_offline_runs_are_named_by_their_file():
    rates = {"requests_per_second": 5.0, "tokens_per_second": 640.0}
    files = {
        "tp1-2026-01-05.json": {"elapsed_time": 2.0, "num_requests": 10, **rates},
        "small.json": {"avg_latency": 3.0, "latencies": [1.0, 2.0, 6.0], "percentiles": {}},
    }
    assert judged(files, "name", "value", "unit") == [("tp1", 640, "tok/s"), ("small", 2, "s")]


def test_vllm_counts_once_beside_its_export_and_what_it_printed():
    metric = {"name": "median_ttft_ms", "benchmark_values": [80.0]}
    export = [{"benchmark": {"name": "vLLM benchmark"}, "model": {"name": "m"}, "metric": metric}]
    printed = "Request throughput (req/s):   4.00\nMedian TTFT (ms):   80.00\n"
    files = {"a.json": SERVING, "a.pytorch.json": export, "printed.txt": printed}
    assert set(judged(files, "source")) == {("a.json",)}
