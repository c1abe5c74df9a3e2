"""`paritybot bench` on real benchmark tools, with planted slowdowns, beside a bursty load.

    python -m benchmarks.paired_real_tools pytest [--pytest PROGRAM]
    python -m benchmarks.paired_real_tools google [--prefix FOLDER]

The first needs pytest-benchmark, and the second g++ and Google Benchmark. Each suite has six
benchmarks. On the head, three of them do 5%, 10% and 25% more work.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

MORE = {"same_a": 0, "same_b": 0, "same_c": 0, "plus_5": 5, "plus_10": 10, "plus_25": 25}
LOAD = """
import random, time
while True:
    end = time.monotonic() + random.expovariate(5)
    while time.monotonic() < end:
        sorted(bytes(200_000))
    time.sleep(random.expovariate(5))
"""
PYTHON = """
def test_{name}(benchmark):
    benchmark.pedantic(lambda: [str(n).zfill(9) for n in range(1000, 1000 + {work})], rounds=20)
"""
CPP = """
static void {name}(benchmark::State& state) {{
  for (auto _ : state)
    for (int n = 0; n < {work}; n++) {{
      auto text = std::to_string(n % 10 + 1e6);
      benchmark::DoNotOptimize(text);
    }}
}}
BENCHMARK({name});
"""


def build(folder: Path, args: argparse.Namespace) -> list[str]:
    """Writes one side's suite, and gives the command that runs it."""
    folder.mkdir()
    template, step = (PYTHON, 30) if args.tool == "pytest" else (CPP, 1)
    source = "".join(
        template.format(name=name, work=step * (100 + more * (folder.name == "head")))
        for name, more in MORE.items()
    )
    if args.tool == "pytest":
        (folder / "test_speed.py").write_text(source)
        return [args.pytest, "--benchmark-json={out}"]
    headers = "#include <benchmark/benchmark.h>\n#include <string>\n"
    (folder / "speed.cc").write_text(f"{headers}{source}BENCHMARK_MAIN();\n")
    paths = [f"-I{args.prefix}/include", f"-L{args.prefix}/lib", f"-Wl,-rpath,{args.prefix}/lib"]
    compiler = ["g++", "-O2", "speed.cc", *paths, "-lbenchmark", "-pthread", "-o", "speed"]
    subprocess.run(compiler, cwd=folder, check=True)
    return ["./speed", "--benchmark_min_time=0.01s", "--benchmark_format=json"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=["pytest", "google"])
    parser.add_argument("--pytest", default="pytest")
    parser.add_argument("--prefix", default="/usr", help="where Google Benchmark is installed")
    parser.add_argument("--time", default="75s")
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        base, head = Path(scratch, "base"), Path(scratch, "head")
        _, command = build(base, args), build(head, args)
        words = [f"--base={base}", f"--head={head}", f"--time={args.time}", "--format=json"]
        words += [f"--out={args.out}"] if args.out else []
        with subprocess.Popen([sys.executable, "-c", LOAD]) as load:
            try:
                bench = [sys.executable, "-m", "handlers", "bench", *words, "--", *command]
                done = subprocess.run(bench, stdout=subprocess.PIPE)
            finally:
                load.kill()
    for change in json.loads(done.stdout)["benchmarks"]:
        figures = "{change:+.1%} ({low:+.1%} to {high:+.1%})" if change["low"] is not None else ""
        print(f"{{name}}: {{outcome}} {figures}, {{pairs}} pairs".format(**change))


if __name__ == "__main__":
    main()
