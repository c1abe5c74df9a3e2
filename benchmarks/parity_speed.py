"""`paritybot parity --out` against the least that any XML reader must do.

    python benchmarks/parity_speed.py [--tests N] [--zips] [--tree DIR]

The floor is one process that calls ElementTree.fromstring on every file of both sides. Memory is
the sum over all the command's processes, sampled every 20 ms. Exits 1 if a target is missed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

MOST_FLOORS, MOST_MIB, MOST_GROWTH = 1.7, 500, 11
REPEATS = 3
FLOOR = """
import pathlib, sys, zipfile, xml.etree.ElementTree as ET
tree = pathlib.Path(sys.argv[1])
for path in tree.rglob("*.xml"):
    ET.fromstring(path.read_bytes())
for archive in map(zipfile.ZipFile, tree.rglob("*.zip")):
    for name in archive.namelist():
        ET.fromstring(archive.read(name))
"""


def generate(folder: Path, tests: int, zips: bool) -> Path:
    script = Path(__file__).with_name("parity_tree.py")
    arguments = ["--tests", str(tests), "--out", str(folder), "--seed", "1", *["--zips"] * zips]
    subprocess.run([sys.executable, script, *arguments], check=True)
    return folder


def parity(tree: Path, out: Path) -> list[str]:
    sides = [f"{side}={tree / f'{side}_xml'}" for side in ("cuda", "rocm")]
    return [sys.executable, "-m", "handlers", "parity", *sides, "--out", str(out)]


def seconds(command: list[str], out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start


def peak_mib(command: list[str]) -> float:
    """In a run of its own, since sampling takes time from the command."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    return peak / 2**20


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=400_000)
    parser.add_argument("--zips", action="store_true")
    parser.add_argument("--tree", type=Path, help="a tree of that size, generated earlier")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tree = options.tree or generate(Path(scratch, "full"), options.tests, options.zips)
        tenth = generate(Path(scratch, "tenth"), options.tests // 10, options.zips)
        out = Path(scratch, "out")
        commands = [[sys.executable, "-c", FLOOR, str(tree)], parity(tree, out), parity(tenth, out)]
        rounds = [[seconds(command, out) for command in commands] for _ in range(REPEATS)]
        floor, full, small = map(min, zip(*rounds, strict=True))
        memory = peak_mib(commands[1])
    print(
        f"floor {floor:.2f} s, parity {full:.2f} s: "
        f"{full / floor:.2f} floors (at most {MOST_FLOORS})"
    )
    print(f"peak memory {memory:.0f} MiB (at most {MOST_MIB})")
    print(f"ten times the tests: {full / small:.1f} times the time (at most {MOST_GROWTH})")
    return int(full > MOST_FLOORS * floor or memory > MOST_MIB or full > MOST_GROWTH * small)


if __name__ == "__main__":
    sys.exit(main())
