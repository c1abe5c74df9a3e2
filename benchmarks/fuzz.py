"""Fuzz the readers with atheris, which is no dependency of the project.

pip install --target /tmp/atheris atheris
PYTHONPATH=/tmp/atheris:. python benchmarks/fuzz.py TARGET WORK_FOLDER [SECONDS] [SEED_FOLDER...]

Each distinct fault is printed once and its input saved in WORK_FOLDER, and the run goes on.
"""

import gzip
import io
import json
import sys
import tarfile
import tempfile
import traceback
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["bot"]):
    from bot.artifacts.archives import entries, open_entries
    from bot.config.load import load_config
    from bot.config.schema import SuiteConfig
    from bot.formats.action_history import read_action_history
    from bot.formats.contents import ReadOptions, read_contents
    from bot.formats.file_results import FileResults
    from bot.formats.files import File
    from bot.formats.pytorch.log import read_pytorch_log
    from bot.formats.pytorch.status_csv import read_remarks
    from bot.formats.source import Source
    from bot.formats.tests.junit import reader as junit_reader
    from bot.model import limits
    from bot.model.notices import UserError
    from bot.model.results import Label, ParsedArtifact
    from bot.render.exports.data import results_json
    from bot.render.results import results_blocks
    from bot.render.sections.jobs import diagnosis_blocks, diagnosis_json
    from bot.render.writers.markdown import markdown
    from bot.results.merge import merge_results
    from bot.tasks.commands.parse import find_command, parse_command
    from bot.triage import diagnose

from tests.formats.benchmark_samples import SAMPLES, TABLE, as_bytes
from tests.support.reports import junit

LIMITS = limits.Limits(inflated_bytes=limits.MIB, file_bytes=limits.MIB // 4, files=50)
NAMES = ["a.xml", "a.txt", "bench.json", "a.csv", "version.txt", "test/test-reports/p/t/t-1.xml"]
REPORT = junit(a="pass", b="fail", c="error", d="skip", e="xfail", f="flaky")["junit.xml"].encode()
LOG = b"""\
2026-01-01T00:00:00.1Z ##[group]Run pytest
2026-01-01T00:00:01.1Z ##[endgroup]
SHARD_NUMBER=1 TEST_CONFIG=default
Running test_a 1/2 ... [2026]
PRINTING LOG FILE of test_a 1/2
test_a.py::TestA::test_b Fatal Python error: Segmentation fault
Got exit code -11 (SIGSEGV)
FAILED CONSISTENTLY: test/test_a.py::TestA::test_b
test_a 1/2 failed!
a.c:1:2: error: token ghp_abc is wrong
2026-01-01T00:00:02.1Z ##[error]Process completed with exit code 1.
"""
CONFIG = b"""\
comment: on-findings
suites:
  unit: &u {artifact: "r-{platform}-{shard}", reference: cuda, threshold: 5%, expect: {a: 1}}
  more:
    <<: *u
    files: ["{group}.csv"]
    csv: {key: [model], values: {latency: {unit: ms, better: lower}}}
    dispatch: {inputs: {run: !!bool true, n: !!int 0x1, t: !!timestamp 2026-01-01}}
    platforms: {cuda: {workflow: a.yml, job: "a / *", optional: true}}
triage: {rules: [{pattern: "a+(b|c)", cause: code, category: x}]}
"""
HISTORY = b"""window.BENCHMARK_DATA = {"entries": {"a": [{"commit": {"id": "abc",
"timestamp": "2026-01-01T00:00:00Z"}, "date": 1700000000000, "tool": "go", "benches": [{"name":
"BenchmarkA - ns/op", "value": 1, "unit": "ns/op\\t 3 B/op", "extra": "9 times\\n8 procs"}]}]}}"""


def contents(data: bytes) -> None:
    """The first byte picks the file's name."""
    file = File(NAMES[sum(data[:1]) % len(NAMES)], data[1:])
    read = read_contents([file], ReadOptions(table=TABLE, limits=LIMITS))
    assert not [gap for gap in read.gaps if "reader failed" in gap.message], read.gaps[0].message
    if read.has_results or read.logs:
        results = merge_results([ParsedArtifact("a", Label(), read)], SuiteConfig.model_construct())
        json.dumps(results_json(results), allow_nan=False, ensure_ascii=False).encode()
        markdown(results_blocks(results), 50).encode()


def parsers(data: bytes) -> None:
    """Without the tables, which cost a hundred times as much."""
    junit_reader.read(Source(File("a.xml", data), LIMITS), FileResults("a.xml"))
    read_pytorch_log(data)


def archive(data: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        found, _ = entries(Path(file.name), "a", LIMITS)
        repr(list(open_entries(found, LIMITS, LIMITS.inflated_bytes))).encode()


def triage(data: bytes) -> None:
    diagnosis = diagnose(data, passing=data[: len(data) // 3] if len(data) % 2 else None)
    json.dumps(diagnosis_json(diagnosis), ensure_ascii=False).encode()
    markdown(diagnosis_blocks(diagnosis)).encode()


def command(data: bytes) -> None:
    parse_command(find_command(data.decode(errors="replace")) or "")


def archives() -> list[bytes]:
    made = []
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=form) as tar:
            tar.addfile(tarfile.TarInfo("é" * 120))
        made.append(buffer.getvalue()[:2560])
    made.append(gzip.compress(made[0]))
    for inner in (REPORT, made[-1], None):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
            zipped.writestr("é/a", inner or made[-1])
            with zipped.open("b", "w", force_zip64=True) as member:
                member.write(b"b")
            zipped.writestr("c", b"c" * 99, zipfile.ZIP_DEFLATED)
        made.append(buffer.getvalue())
    return made


def named(name: str, data: bytes) -> bytes:
    suffixes = [Path(each).suffix for each in NAMES]
    return bytes([suffixes.index(Path(name).suffix) if Path(name).suffix in suffixes else 1]) + data


TARGETS = {
    "benchmarks": (contents, [named(name, as_bytes(data)) for name, data in SAMPLES.items()]),
    "tests": (contents, [b"\0" + REPORT, b"\5" + REPORT, b"\1" + LOG]),
    "parsers": (parsers, [REPORT, LOG]),
    "archives": (archive, archives()),
    "config": (load_config, [CONFIG]),
    "status": (
        lambda data: read_remarks(File("a.csv", data)),
        [b'test_config,test_file,test_class,test_name,comments\nd,f,C,n,"\'=a"\n'],
    ),
    "history": (lambda data: repr(read_action_history(File("data.js", data))), [HISTORY]),
    "triage": (triage, [LOG]),
    "command": (command, [b"> a\n```\n/parity b\n```\n<!-- c -->`d`\n/parity accept e f"]),
}


def main() -> None:
    name, work, seconds = sys.argv[1], Path(sys.argv[2]), [*sys.argv[3:4], "60"][0]
    target, seeds = TARGETS[name]
    for path in (path for folder in sys.argv[4:] for path in sorted(Path(folder).iterdir())):
        data = path.read_bytes()[:4000]
        seeds.append(named(path.name, data) if target is contents else data)
    (corpus := work / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    seen = set()

    def one(data: bytes) -> None:
        try:
            target(data)
        except UserError:
            pass
        except (KeyboardInterrupt, SystemExit):
            raise
        # A panic in polars is no Exception.
        except BaseException as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            if (fault := f"{type(error).__name__} at {last.filename}:{last.lineno}") not in seen:
                seen.add(fault)
                (saved := work / f"fault-{name}-{len(seen)}").write_bytes(data)
                print(f"FAULT {saved}: {fault}: {str(error)[:200]}", flush=True)

    flags = [f"-max_total_time={seconds}", "-max_len=4096", "-timeout=10", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={work}/", *flags], one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
