"""Time and memory of triage on 100 MB logs, against reading and splitting the same file.

python benchmarks/triage_speed.py [--megabytes 100]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bot.triage import diagnose

STAMP = b"2026-02-21T10:52:23.1879431Z "
START = STAMP + b"##[group]Run pytest\n" + STAMP + b"##[endgroup]\n"
CAUSE = b"kernels/gemm.cpp:41:7: error: no member named 'tile' in 'Config'"
END = STAMP + b"##[error]Process completed with exit code 1.\n"
PASSED = b"test_ops.py::TestCommon::test_compare_%d_float32 PASSED [0.0793s] [ 90%%]"
NOISY = b"E0221 worker.py:%d] ERROR: probe failed with RuntimeError: not ready, FAILED check"
SHAPES: dict[str, Callable[[int], bytes]] = {
    "few error-like lines": lambda n: PASSED % n,
    "one line in ten error-like": lambda n: (PASSED if n % 10 else NOISY) % n,
    "every line error-like": lambda n: NOISY % n,
    "lines of 200 kB": lambda n: (PASSED % n) * 2800,
    "error-like lines of 200 kB": lambda n: (NOISY % n) * 2500,
}
# A child's own figure would include what its parent held when it was started.
PEAK = """
import sys
from handlers.cli.main import main
main(["triage", sys.argv[1], "--format", "json"], standalone_mode=False)
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def write_log(path: Path, line: Callable[[int], bytes], size: int) -> None:
    with path.open("wb") as stream:
        stream.write(START)
        number = 0
        while stream.tell() < size:
            stream.write(STAMP + line(number) + b"\n")
            number += 1
        stream.write(STAMP + CAUSE + b"\n" + END)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def row(name: str, path: Path) -> str:
    rounds = [
        (
            cpu_seconds(lambda: path.read_text(encoding="utf-8").splitlines()),
            cpu_seconds(lambda: path.read_bytes().splitlines()),
            cpu_seconds(lambda: diagnose(path.read_bytes())),
        )
        for _ in range(3)
    ]
    as_text, as_bytes, triage = map(min, zip(*rounds, strict=True))
    output = subprocess.check_output([sys.executable, "-c", PEAK, path]).splitlines()
    assert CAUSE in output[0], f"{name}: the cause is not in the excerpt"
    return (
        f"| {name} | {triage:.2f} s | {triage / as_text:.1f}× | {triage / as_bytes:.1f}× "
        f"| {int(output[-1]) / 1024:.0f} MiB |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    size = parser.parse_args().megabytes * 1_000_000
    print(
        "| Log | Read and triage | Against splitting text | Against splitting bytes | Peak memory |"
    )
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.log")
        for name, line in SHAPES.items():
            write_log(path, line, size)
            print(row(name, path), flush=True)


if __name__ == "__main__":
    main()
