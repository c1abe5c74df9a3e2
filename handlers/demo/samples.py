"""An imaginary kernel library's test reports, benchmarks and logs."""

import json
import random
from collections.abc import Mapping
from xml.sax.saxutils import escape, quoteattr

from handlers.demo.standin.state import Files

CONFIG = """\
optional_jobs: [examples]
suites:
  tests:
    reference: cuda
"""
PLATFORMS = ("cuda", "mi350", "mi300")
SHARDS = {"linalg": 1, "fft": 1, "attention": 2, "conv": 2}
SOURCES = {f"tests/test_{module}.py": "import kernels\n" for module in SHARDS}
SOURCES[".github/CODEOWNERS"] = "* @demo/core\n/tests/test_conv.py @demo/vision\n"

CLASSES = {"linalg": "TestSVD", "fft": "TestFFT", "attention": "TestAttention", "conv": "TestConv"}
# Only the nightly runs it.
CLASSES["collectives"] = "TestCollectives"
_CASES = ("batched", "strided", "empty", "large", "backward", "out", "broadcast", "deterministic")
_DTYPES = ("float16", "bfloat16", "float32", "float64", "float8")
NAMES = [f"test_{case}_{dtype}" for case in _CASES for dtype in _DTYPES]
_KERNELS = {"kl_div": 312, "cross_entropy": 540, "rms_norm": 88, "softmax": 61, "matmul": 1450}
SHAPES = ("(8, 512, 4096)", "(8, 1024, 4096)", "(8, 2048, 8192)", "(16, 2048, 16384)")
_ROCM, _STILL = ("mi350", "mi300"), 999
# The platforms, the module, the tests, why they are skipped, and from which day to which.
_SKIPS = [
    (_ROCM, "linalg", "large_float64", "hipSOLVER gesvdj needs ROCm >= 7.3", 0, _STILL),
    (_ROCM, "attention", "strided_float16", "Requires CUDA SM >= 9.0", 0, _STILL),
    (_ROCM, "fft", "out_float64 empty_float64 out_float32", "needs ROCm >= 7.2", 0, 15),
    (_ROCM, "attention", "out_float8 empty_float8", "skipIfRocm: not ported yet", 0, 5),
    (("mi350",), "conv", "large_float32 large_float64", "MIOpen has no gfx950 solver", 0, 20),
    (("mi300",), "conv", "batched_float8 strided_float8", "FP8 is not supported here", 0, _STILL),
    (("mi300",), "conv", "out_float8 large_float8", "FP8 is not supported here", 0, 24),
    (("mi300",), "linalg", "out_float16 out_bfloat16", "skipIfRocm: hangs", 10, 12),
]

# A test's module and name, and what became of it: failure, flaky or skipped, with a message.
Test = tuple[str, str]
Outcomes = Mapping[Test, tuple[str, str]]


def standing_skips(platform: str, day: int) -> dict[Test, tuple[str, str]]:
    skips: dict[Test, tuple[str, str]] = {}
    for platforms, module, names, reason, first_day, last_day in _SKIPS:
        if platform in platforms and first_day <= day <= last_day:
            skips |= {(module, f"test_{name}"): ("skipped", reason) for name in names.split()}
    return skips


def junit_files(shard: int, outcomes: Outcomes, *more_modules: str) -> Files:
    modules = [*(module for module in SHARDS if SHARDS[module] == shard), *more_modules]
    return {f"{module}.xml": _report(module, outcomes) for module in modules}


def cpu_benchmark(milliseconds: float, cpu: str) -> Files:
    metric = {"name": "latency", "unit": "ms", "benchmark_values": [milliseconds]}
    about = {"benchmark": {"name": "host", "extra_info": {"device": cpu}}}
    return {"host.json": json.dumps([{**about, "model": {"name": "tokenize"}, "metric": metric}])}


def benchmark_files(rng: random.Random, slower: Mapping[tuple[str, str], float]) -> Files:
    """Gives noisy results in PyTorch's schema v3. `slower` has a factor by kernel and shape."""
    records = [
        {
            "benchmark": {"name": "kernels", "extra_info": {"device": "AMD Instinct MI350X"}},
            "model": {"name": kernel},
            "shape": SHAPES,
            "metric": {
                "name": "latency",
                "unit": "us",
                "benchmark_values": [
                    round(time * 2**size * slower.get((kernel, shape), 1) * rng.gauss(1, 0.008), 1)
                    for size, shape in enumerate(SHAPES)
                ],
            },
        }
        for kernel, time in _KERNELS.items()
    ]
    return {"kernels.json": json.dumps(records)}


def job_log(command: str, *lines: str) -> str:
    ending = "##[error]Process completed with exit code 1."
    text = (f"##[group]Run {command}", command, "##[endgroup]", *lines, ending)
    return "".join(f"2026-01-05T10:00:{n:02}.0000000Z {line}\n" for n, line in enumerate(text))


def _report(module: str, outcomes: Outcomes) -> str:
    cases = []
    for name in NAMES:
        child = ""
        if outcome := outcomes.get((module, name)):
            tag, message = {"flaky": "rerun"}.get(outcome[0], outcome[0]), outcome[1]
            trace = escape(f"tests/test_{module}.py:1: {message}")
            child = f"<{tag} message={quoteattr(message)}>{trace}</{tag}>"
        where = f'classname="{CLASSES[module]}" file="tests/test_{module}.py"'
        seconds = len(module) * (2 if "large" in name else 0.05)
        cases.append(f'<testcase {where} name="{name}" time="{seconds:.2f}">{child}</testcase>')
    return f'<testsuites><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'
