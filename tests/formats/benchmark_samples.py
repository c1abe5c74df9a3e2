"""A small sample of each benchmark format."""

import csv
import io
import json
import shlex

from bot.config.schema import CsvTable
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.file_results import Reading
from bot.formats.source import File

IREE = "iree_boo_experimental"
CONV = "convfp16 -n 2 -c 8 -F 1 -t 1"
TABLE = CsvTable(key=["model", "batch"], values={"latency": {"unit": "ms"}})


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=1)).encode()


def read_all(files, table=None):
    given = (File(name, as_bytes(data)) for name, data in files.items())
    reading = read_contents(given, ReadOptions(table=table))
    assert not [gap for gap in reading.gaps if "reader failed" in gap.message]
    return Reading(reading.measurements, reading.gaps, reading.notes, reading.versions)


def read(content, name="results.txt", table=None):
    return read_all({name: content}, table)


def judged(reading, *fields):
    return [
        tuple(getattr(row, field) for field in fields)
        for row in reading.measurements
        if not row.context
    ]


def messages(notices):
    return [notice.message for notice in notices]


def aten(op, dims, strides, dtype="c10::Half"):
    parts = (dims, [dtype] * len(dims), strides, [""] * len(dims))
    return shlex.join([f"aten::{op}", *map(str, parts)])


def timed(mean, dispatches=100):
    return [1.5, 99.5, mean, 0.5, dispatches]


PASS = ["PASS", *["1.0e-04"] * 9, "PASS"]
FAIL = ["FAIL", *["2.5e+00"] * 9, "PASS"]
MM = aten("mm", [[32, 64], [64, 16]], [[64, 1], [1, 64]])


def boo_csv(*rows, backends=("torch", IREE), numerics=True):
    stats = ("min", "max", "mean", "stddev", "num_dispatches")
    header = ["arguments", *(f"{backend} {stat}" for backend in backends for stat in stats)]
    if numerics:
        pairs = ("boo_vs_ref", "pytorch_vs_ref", "boo_vs_pytorch")
        errors = [f"{pair}_{stat}" for pair in pairs for stat in ("mean", "stddev", "max")]
        header += ["numerics_pass", *errors, "structured_test"]
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()


def boo_log(command, **means):
    lines = [f">>> {command}"]
    for backend, mean in means.items():
        lines += [
            f">>>\t\tmin=1.50us max=99.50us mean={mean}us stddev=0.50us num_dispatches=100",
            f">>>\tPer-launch # GPU kernel dispatches ({backend}): 1.0",
            f">>>\tPer-launch GPU mean time ({backend}): {mean}us",
        ]
    return "\n".join(lines) + "\n"


BANNER = """\
hipBLASLt version: 900
hipBLASLt git version: abc1234
Query device success: there are 1 devices
Device ID 0 : Some GPU gfx942
"""


def hipblaslt_row(index=0, us=4.0, **changes):
    row = {"transA": "T", "transB": "N", "grouped_gemm": 0, "batch_count": 1}
    row |= {"m": 16, "n": 32, "k": 64, "lda": 64, "stride_a": 1024, "ldb": 64, "stride_b": 2048}
    row |= {"a_type": "f16_r", "b_type": "f16_r", "d_type": "f16_r", "bias_vector": 0}
    row |= {"hipblaslt-Gflops": 65.536 / us, "us": us} | changes
    return f"[{index}]:{','.join(row)}\n    {','.join(map(str, row.values()))}\n"


def v3(metric, values, name="net", suite="Suite", **extra):
    return {
        "benchmark": {"name": suite, "extra_info": extra},
        "model": {"name": name},
        "metric": {"name": metric, "benchmark_values": values},
    }


def helion(metric, values, shapes=("(8, 8)", "(8, 16)", "(8, 32)"), **extra):
    record = v3(metric, values, "softmax", "Helion Benchmark", device="Some GPU", **extra)
    return record | {"shape": list(shapes)}


def google(*rows):
    context = {"date": "2026-01-01", "executable": "./bench", "num_cpus": 2}
    return {"context": context, "benchmarks": [{"time_unit": "ns", **row} for row in rows]}


GO = """\
goos: linux
goarch: amd64
pkg: example.test/shop
cpu: Some CPU
BenchmarkAdd/size-64-8   \t 1000\t 30.5 ns/op\t 12.00 MB/s\t 0 allocs/op
BenchmarkAdd/size-64-8   \t 1000\t 31.5 ns/op\t 11.00 MB/s\t 0 allocs/op
BenchmarkPay-8           \t 2000\t 900 ns/op
PASS
ok  \texample.test/shop\t2.1s
"""
CARGO = """\
running 3 tests
test parses ... ignored
test sum::small ... bench:       1,204.50 ns/iter (+/- 20.00)
test sum::large ... FAILED

test result: FAILED. 0 passed; 1 failed; 1 ignored; 1 measured; 0 filtered out
error: bench failed, to rerun pass `--lib`
"""
CRITERION = """\
Benchmarking sum: Warming up for 3.0000 s
sum                     time:   [990.00 ns 1.0100 µs 1.0300 µs]
                 change:
                        time:   [-2.0000% +1.0000% +3.0000%] (p = 0.40 > 0.05)
Benchmarking a name too long for its column: Warming up for 3.0000 s
a name too long for its column
                        time:   [2.0000 ms 2.5000 ms 3.0000 ms]
"""
CRITERION_SAMPLE = {"sampling_mode": "Linear", "iters": [1, 2, 4], "times": [10, 24, 44]}
SAMPLES = {
    "gemm.csv": boo_csv([MM, *timed(10), *timed(12), *PASS], [CONV, *timed(5), *timed(4), *FAIL]),
    "conv.log": boo_log(CONV, torch=5.5) + "Numerics: PASS\n",
    "blas.csv": BANNER + hipblaslt_row(),
    "perf.csv": "dev,name,batch_size,speedup,abs_latency\ncuda,a,8,1.5,20.5\ncuda,b,0,0.0000\n",
    "accuracy.csv": "dev,name,batch_size,accuracy\ncuda,a,8,pass\ncuda,b,8,fail_accuracy\n",
    "table.csv": "model,batch,latency\nnet,8,12.5\nnet,16,1234.5\n",
    "go.txt": GO,
    "cargo.txt": CARGO,
    "criterion.txt": CRITERION,
    "sum/new/sample.json": CRITERION_SAMPLE,
    "v3.json": [v3("latency_ms", [3, 1, 2], heads=4), v3("latency_ms", [5], heads=8)],
    "helion.json": [helion("helion_speedup", [2.5, 3, 0]), helion("helion_accuracy", [1, 0, 0])],
    "pytest.json": {
        "machine_info": {"cpu": {"brand_raw": "Some CPU"}},
        "commit_info": {},
        "benchmarks": [
            {"fullname": "t.py::test_a[x y]", "stats": {"median": 2, "data": [1, 2, 6]}}
        ],
    },
    "google.json": google({"name": "BM_a/8", "real_time": 5, "cpu_time": 4, "rows": 3}),
    "jmh.json": [
        {
            "benchmark": "shop.Cart.add",
            "mode": "thrpt",
            "threads": 4,
            "params": {"size": "8"},
            "primaryMetric": {"score": 3, "scoreUnit": "ops/ms", "rawData": [[1, 2], [3, 6]]},
            "secondaryMetrics": {"gc.alloc.rate": {"score": 7, "scoreUnit": "MB/sec"}},
        }
    ],
    "hyperfine.json": {
        "results": [
            {"command": "make", "times": [1, 2, 4], "exit_codes": [0, 0, 0]},
            {"command": "false", "times": [1], "exit_codes": [1]},
        ]
    },
    "custom.json": [
        {"name": "boot", "unit": "ms", "value": 5},
        {"name": "boot", "unit": "MB", "value": 9},
    ],
    "bencher.json": {"boot": {"latency": {"value": 5}, "score": {"value": 9}}},
}
