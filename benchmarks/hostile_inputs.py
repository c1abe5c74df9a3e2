"""CPU time and peak memory of the command line on hostile files, with the default limits.

python benchmarks/hostile_inputs.py [WORD...]     only the cases whose names hold a WORD

Each bad file lies beside a good report, which must still be read. The peak is that of the largest
process. A process is stopped at 60 s of CPU time or 6 GiB. Linux only.
"""

import gzip
import io
import json
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

MIB = 1024 * 1024
GOOD = b'<testsuite><testcase classname="Good" name="good"/></testsuite>'
CASE = b'<testcase classname="test_ops.TestOps" name="test_add_%d" time="0.01" file="t.py"/>\n'
GO = b"BenchmarkAdd%d-8 100 31.5 ns/op\n"
# A child's own figure would include what its parent held when it was started.
MEASURED = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
status = subprocess.run([sys.executable, "-m", "handlers", *sys.argv[1:]]).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss // 1024, file=sys.stderr)
"""


def zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def with_own_attribute(number: int) -> bytes:
    name = bytes(ord("a") + int(digit) for digit in str(number))
    return suite(b'<testcase name="a" %s=""/>' % name)


def gzip_bomb(mebibytes: int) -> bytes:
    return gzip.compress(b"a" * MIB) * mebibytes


def with_directory(copies: int, data: bytes = b"") -> bytes:
    """A zip that lists its one file many times over, and says that it lists it once."""
    whole = zipped({"a.txt": data})
    start, end = whole.rindex(b"PK\x01\x02"), whole.rindex(b"PK\x05\x06")
    directory = whole[start:end] * copies
    ending = struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(directory), start, 0)
    return whole[:start] + directory + ending


def declaring(length: int, data: bytes) -> bytes:
    whole = bytearray(zipped({"a.xml": data}))
    struct.pack_into("<L", whole, whole.rindex(b"PK\x01\x02") + 24, length)
    return bytes(whole)


def nested(levels: int, copies: int) -> bytes:
    data = gzip_bomb(100)
    for _ in range(levels):
        data = zipped({str(n): data for n in range(copies)})
    return data


def tar_header(name: str, length: int = 0, kind: bytes = tarfile.REGTYPE) -> bytes:
    member = tarfile.TarInfo(name)
    member.size, member.type = length, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def numbered(line: bytes, count: int) -> bytes:
    return b"".join(line % n for n in range(count))


def suite(body: bytes, attributes: bytes = b"") -> bytes:
    return b"<testsuite " + attributes + b">" + body + b"</testsuite>"


def entities() -> bytes:
    levels = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(9))
    return b'<!DOCTYPE testsuite [<!ENTITY e0 "a">' + levels + b"]>" + suite(b"&e9;")


def aliases() -> bytes:
    return b"a0: &a0 [x]\n" + b"".join(
        b"a%d: &a%d [%s]\n" % (n + 1, n + 1, b"*a%d," % n * 10) for n in range(12)
    )


INDUCTOR = b"dev,name,batch_size,speedup,abs_latency\n"
CUSTOM = b'{"name": "n%d", "unit": "ms", "value": 1}\n'
TRX = b'<UnitTestResult testName="A.t%d" outcome="Passed" duration="00:00:01"/>'
NUNIT = b'<test-case name="t%d" fullname="A.t" result="Passed"/>'
EVENT = b'{"Action": "pass", "Package": "p", "Test": "Test%d", "Elapsed": 0}\n'
CTRF = b'{"name": "t%d", "status": "passed"},'
ASV = (
    b'{"commit_hash": "a", "result_columns": ["result", "params"], "results": {"a": [null, [%s]]}}'
)
STARTED = b"Running test_%d 1/1 ... [2026-01-01]\n"
# The file's name decides the command: .yml is checked as a config, and job.log is triaged.
CASES: dict[str, tuple[str, Callable[[], bytes]]] = {
    "nothing hostile": ("a.xml", lambda: GOOD),
    "honest: 400,000 tests in a file": ("a.xml", lambda: suite(numbered(CASE, 400_000))),
    "zip of one 1 GiB file": ("a.zip", lambda: zipped({"a.xml": b"a" * 1024 * MIB})),
    "gzip of 20 GiB": ("a.gz", lambda: gzip_bomb(20 * 1024)),
    "zips in zips, 1 TiB in all": ("z.zip", lambda: nested(2, 100)),
    "zips 50 deep": ("a.zip", lambda: nested(50, 1)),
    "zip that declares 100 bytes for 300 MiB": ("a.zip", lambda: declaring(100, b"a" * 300 * MIB)),
    "zip that declares 4 GiB for 64 bytes": ("a.zip", lambda: declaring(2**32 - 2, GOOD)),
    "zip whose files overlap": ("a.zip", lambda: with_directory(90_000, b"a" * 100 * MIB)),
    "zip listing 1.9 million files": ("a.zip", lambda: with_directory(1_900_000)),
    "zip listing 4 million files": ("a.zip", lambda: with_directory(4_000_000)),
    "zip of 99,000 bad files": ("a.zip", lambda: zipped({f"{n}.xml": b"" for n in range(99_000)})),
    "gzip of 5 million empty streams": ("a.gz", lambda: gzip.compress(b"") * 5_000_000),
    "tar of 400,000 folders": ("z.tar", lambda: tar_header("d", 0, tarfile.DIRTYPE) * 400_000),
    "tar with a negative size": ("a.tar", lambda: tar_header("a") + tar_header("b", -512)),
    "tar with a 50 MiB pax header": (
        "a.tar",
        lambda: tar_header("a", 50 * MIB, tarfile.XHDTYPE) + b"1" * 50 * MIB,
    ),
    "XML entities": ("a.xml", entities),
    "XML a million deep": ("a.xml", lambda: suite(b"<a>" * 1_000_000)),
    "XML of 12 million tests": ("a.xml", lambda: suite(b'<testcase name="a"/>' * 12_000_000)),
    "XML just within the item limit": (
        "a.xml",
        lambda: suite(numbered(b'<testcase name="%d"/>', 2_400_000)),
    ),
    "XML whose tests are plain by turns": (
        "a.xml",
        lambda: suite(numbered(b'<testcase name="%d"/><testcase/>', 880_000)),
    ),
    "XML whose tests all stop short of plain": (
        "a.xml",
        lambda: suite(b'<testcase name="a"/>' + b'<testcase name="a"><skipped>a' * 1_000_000),
    ),
    "zip of 20,000 reports, no two alike": (
        "a.zip",
        lambda: zipped({f"{n}.xml": with_own_attribute(n) for n in range(20_000)}),
    ),
    "XML with a 200 MiB attribute": ("a.xml", lambda: suite(b"", b'a="%s"' % (b"a" * 200 * MIB))),
    "XML with 100 MiB of ampersands": ("a.xml", lambda: suite(b"&" * 100 * MIB)),
    "XML whose tests inherit a 1 MiB name": (
        "a.xml",
        lambda: suite(numbered(b'<testcase name="%d"/>', 50_000), b'name="%s"' % (b"a" * MIB)),
    ),
    "XML whose suites inherit 50,000 attributes": (
        "a.xml",
        lambda: suite(b"<testsuite/>" * 50_000, numbered(b'a%d="" ', 50_000)),
    ),
    "XML test of 50,000 attributes and outputs": (
        "a.xml",
        lambda: suite(
            b'<testcase name="a" status="fail" %s>%s</testcase>'
            % (numbered(b'a%d="" ', 50_000), b"<system-out/>" * 50_000)
        ),
    ),
    "JSON a million deep": ("bench.json", lambda: b'{"benchmarks": [{"a":' + b"[" * 1_000_000),
    "JSON of 60 million values": ("a.json", lambda: b'{"benchmarks": [' + b"{}," * 60_000_000),
    "JSON of 600,000 measurements": ("a.json", lambda: numbered(CUSTOM, 600_000)),
    "JSON just within the measurement limit": ("a.json", lambda: numbered(CUSTOM, 499_000)),
    "CSV of 100 million cells": ("a.csv", lambda: INDUCTOR + b"1,1,1,1,1\n" * 20_000_000),
    "CSV of 2 million bad rows": ("a.csv", lambda: INDUCTOR + b"x\n" * 2_000_000),
    "CSV with a 200 MiB cell": ("a.csv", lambda: INDUCTOR + b"x" * 200 * MIB),
    "benchmark log of 200 million lines": ("a.txt", lambda: GO % 0 + b"\r" * 200_000_000),
    "benchmark log of 4 million results": ("a.txt", lambda: numbered(GO, 4_000_000)),
    "benchmark log of 60 million colours": ("a.txt", lambda: b"\x1b[ma" * 60_000_000),
    "PyTorch log of a million files": ("a.txt", lambda: numbered(STARTED, 1_000_000)),
    "PyTorch log of a million exits": (
        "a.txt",
        lambda: STARTED % 0 + b"a Got exit code 1\n" * 1_000_000,
    ),
    "TRX of 400,000 tests": ("a.trx", lambda: b"<TestRun><Results>" + numbered(TRX, 400_000)),
    "NUnit of 400,000 tests, 190 deep": (
        "a.xml",
        lambda: b"<test-run>" + b'<test-suite result="Failed">' * 190 + numbered(NUNIT, 400_000),
    ),
    "TAP of 400,000 tests": ("a.tap", lambda: numbered(b"not ok %d - a\n# b\n", 400_000)),
    "TAP of a million runs": ("a.tap", lambda: b"1..1\nok 1\n" * 1_000_000),
    "TAP with long lines": ("a.tap", lambda: (b"ok" + b" " * 3900 + b"x\n") * 20_000),
    "Go events of 400,000 tests": ("a.json", lambda: numbered(EVENT, 400_000)),
    "CTRF of 400,000 tests": (
        "a.json",
        lambda: b'{"results": {"tool": {}, "tests": [%s{}]}}' % numbered(CTRF, 400_000),
    ),
    "asv with 10^30 sets of parameters": (
        "a.json",
        lambda: ASV % b",".join([b"[0,1,2,3,4,5,6,7,8,9]"] * 30),
    ),
    "Catch2 log of 2 million rules": (
        "a.txt",
        lambda: b"benchmark name samples iterations mean\n" + (b"-" * 20 + b"\n") * 2_000_000,
    ),
    "Triton table of 5,000 columns": (
        "a.csv",
        lambda: numbered(b"n_%d,", 5000) + b"Triton\n" + (b"1," * 5000 + b"1\n") * 300,
    ),
    "plain text of 200 MiB": ("a.txt", lambda: b"12:00:00 building, ok 1..2\n" * 7_500_000),
    "YAML aliases": ("a.yml", aliases),
    "YAML 100,000 deep": ("a.yml", lambda: b"[" * 100_000),
    "YAML of 100 MiB": ("a.yml", lambda: b"#" * 100 * MIB),
    "job log of 200 MiB in one line": ("job.log", lambda: b"error: a " * (200 * MIB // 9)),
    "job log of 200 million lines": ("job.log", lambda: b"error: a" + b"\n" * 200_000_000),
    "job log of 20 million errors": ("job.log", lambda: b"##[error]\n" * 20_000_000),
    "job log of 10 million steps": ("job.log", lambda: b"##[group]Run a\n" * 10_000_000),
}


def measure(folder: Path, name: str, data: bytes) -> str:
    (folder / name).write_bytes(data)
    (folder / "good.xml").write_bytes(GOOD)
    arguments = ["read", str(folder), "--format", "json"]
    if name.endswith(".yml"):
        arguments = ["config", "check", str(folder / name)]
    elif name == "job.log":
        arguments = ["triage", str(folder / name)]
    done = subprocess.run([sys.executable, "-c", MEASURED, *arguments], capture_output=True)
    *errors, last = done.stderr.decode().splitlines()
    status, seconds, peak = last.split()
    said = errors[-1].replace(str(folder), "") if errors else ""
    if arguments[0] == "read" and done.stdout.endswith(b"}\n"):
        read = json.loads(done.stdout)
        gaps = read["gaps"]
        said = f"{len(gaps)} gap(s): {gaps[0]['message']}" if gaps else "read in full"
        said += "" if any(test["name"] == "good" for test in read["tests"]) else "; GOOD FILE LOST"
    return f"{float(seconds):5.1f} s {peak:>5} MiB  exit {status}  {said[:110]}"


def main() -> None:
    for title, (name, make) in CASES.items():
        if any(word in title for word in sys.argv[1:] or [""]):
            with tempfile.TemporaryDirectory() as folder:
                print(f"{title:43}", measure(Path(folder), name, make()), flush=True)


if __name__ == "__main__":
    main()
