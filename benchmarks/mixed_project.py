"""A project's results, with the names, skips and failures that real ones have. Nothing is tuned."""

import json
import random
from xml.sax.saxutils import escape, quoteattr

from handlers.demo.samples import job_log

_PARAMETERS = ("float16-(4, 8)", "<lambda>", "größe=3", 'mode="a&b"', "None-True", "x" * 60)
_SKIPS = ("needs 2 GPUs", "not on gfx942: see https://example.org/issues/12", "slow\nset SLOW=1")


def junit_files(tests, platform, bugs=0, per_file=500):
    """One test in 200 has always failed, and `bugs` more in 200 fail now."""
    chance, files = random.Random(platform), {}
    for start in range(0, tests, per_file):
        cases = [_case(n, chance, bugs) for n in range(start, min(start + per_file, tests))]
        files[f"part{start}.xml"] = f'<testsuite name="pytest">{"".join(cases)}</testsuite>'
    return files


def _case(number, chance, bugs):
    module, inside = f"tests.area{number // 3000}.test_op{number // 150}", ""
    name = f"test_case{number // 6}[{_PARAMETERS[number % 6]}]"
    skip, size = chance.random() < 0.08, chance.uniform(0.001, 0.005)
    if number % 200 <= bugs:
        message = f"AssertionError: op{number // 150} differs\nMax absolute difference: {size}"
        frames = "".join(f"src/layer{n}.py:{n * 7}: in forward\n    y = f(x)\n" for n in range(12))
        inside = f"<failure message={quoteattr(message)}>{escape(frames + message)}</failure>"
    elif skip:
        inside = f"<skipped message={quoteattr(_SKIPS[number % 3])}/>"
    time = f"{size * 20:.3f}"
    return (
        f'<testcase classname="{module}" name={quoteattr(name)} time="{time}">{inside}</testcase>'
    )


def benchmark_files(count, seed):
    chance = random.Random(seed)
    rows = [
        {"name": name, "fullname": name, "stats": {"median": (1 + n) * chance.gauss(1e-4, 2e-6)}}
        for n in range(count)
        for name in [f"test_kernel{n // 8}[{64 << n % 8}]"]
    ]
    return {"bench.json": json.dumps({"machine_info": {}, "benchmarks": rows})}


def log(lines):
    built = (
        f"[{n}/{lines}] Building src/unit{n}.o: warning: unused error_{n}" for n in range(lines)
    )
    return job_log("ninja", *built, "src/svd.cc:41:9: error: 'rank' was not declared")
