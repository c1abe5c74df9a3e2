"""Fuzz the readers with atheris, which is no dependency of the project.

pip install --target /tmp/atheris atheris
PYTHONPATH=/tmp/atheris:. python benchmarks/fuzz.py TARGET WORK_FOLDER [SECONDS] [SEED_FOLDER...]

Each distinct fault is printed once and its input saved in WORK_FOLDER, and the run goes on.
The target `readers` covers every format, and prints how many inputs reached each reader.
"""

import gzip
import io
import json
import random
import sys
import tarfile
import tempfile
import traceback
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["bot"]):
    from bot.artifacts.archives import entries, open_entries
    from bot.config.load import load_config
    from bot.config.schema import SuiteConfig
    from bot.formats.action_history import read_action_history
    from bot.formats.contents import ReadOptions, read_contents, read_file
    from bot.formats.file_results import FileResults
    from bot.formats.pytorch.reports import read_remarks
    from bot.formats.registry import FORMATS
    from bot.formats.source import File, Source
    from bot.formats.unsupported import as_unsupported
    from bot.model import limits
    from bot.model.manifest import Label
    from bot.model.notices import UserError
    from bot.model.results import ParsedArtifact
    from bot.render.exports.data import results_json
    from bot.render.results import results_blocks
    from bot.render.sections.jobs import diagnosis_blocks, diagnosis_json
    from bot.render.writers.markdown import markdown
    from bot.results.merge import merge_results
    from bot.tasks.commands.parse import find_command, parse_command
    from bot.triage import diagnose

from tests.formats.benchmark_samples import SAMPLES, TABLE, as_bytes
from tests.formats.sample_files import FILES
from tests.formats.test_benchmark_bad_input import AWKWARD, places, replaced
from tests.support.reports import junit

LIMITS = limits.Limits(inflated_bytes=limits.MIB, file_bytes=limits.MIB // 4, files=50)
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


FOLDER = {
    **{name: as_bytes(data) for name, data in SAMPLES.items()},
    **FILES,
    "junit.xml": REPORT,
    "test/test-reports/python-pytest/t/t-1.xml": REPORT,
    "version.txt": b"torch==2.9.0\nshop @ git+https://example.test/shop.git@1a2b3c4\n",
    "job.txt": LOG,
}
NAMES = list(FOLDER)
# Tables and rendering cost a hundred times as much as reading.
RENDERED_ONE_IN = 40
REACHED: Counter[str] = Counter()


def readers(data: bytes) -> None:
    """The first byte picks the file's name."""
    file = File(NAMES[sum(data[:1]) % len(NAMES)], data[1:])
    source, results = Source(file, LIMITS, TABLE), FileResults(file.name, LIMITS)
    try:
        taken = read_file(source, results)
        # The last format is tried on every small file.
        is_taken = not results.gave_nothing() and (taken != FORMATS[-1].name or results.versions)
        REACHED[taken if is_taken else "none"] += 1
        as_unsupported(source)
    except limits.LimitError:
        REACHED["a limit"] += 1
    if not REACHED.total() % 5000:
        print(f"REACHED of {REACHED.total():,}:", {e.name: REACHED[e.name] for e in FORMATS})
        print(f"No reader took {REACHED['none']:,}", flush=True)
    if not zlib.crc32(data) % RENDERED_ONE_IN:
        rendered(file)


def rendered(file: File) -> None:
    read = read_contents([file], ReadOptions(table=TABLE, limits=LIMITS))
    assert not [gap for gap in read.gaps if "reader failed" in gap.message], read.gaps[0].message
    if read.has_results or read.logs:
        results = merge_results([ParsedArtifact("a", Label(), read)], SuiteConfig.model_construct())
        json.dumps(results_json(results), allow_nan=False, ensure_ascii=False).encode()
        markdown(results_blocks(results), 50).encode()


def mutated(data: bytes, most: int, seed: int) -> bytes:
    """Changes one value or one line, since a random change mostly ends at the syntax."""
    pick = random.Random(seed)
    if not data or pick.random() < 0.3:
        name = pick.choice(NAMES)
        data = bytes([NAMES.index(name)]) + FOLDER[name]
    mark, body = data[:1], data[1:]
    try:
        document = json.loads(body)
        value = pick.choice([*AWKWARD, atheris.Mutate(b"passed", 20).decode(errors="replace")])
        if pick.random() < 0.9:
            body = json.dumps(
                replaced(document, pick.choice(list(places(document))), value)
            ).encode()
            return (mark + body)[:most]
    except (ValueError, RecursionError):
        pass
    pieces = body.split(b'"') if body.lstrip()[:1] in b"<{" and pick.random() < 0.6 else None
    separator = b'"' if pieces else b"\n"
    pieces = pieces or body.split(b"\n")
    at, chance = pick.randrange(len(pieces)), pick.random()
    if chance < 0.7:
        at = min(at | (separator == b'"'), len(pieces) - 1)
        pieces[at] = atheris.Mutate(pieces[at], len(pieces[at]) + 30)
    elif chance < 0.9:
        pieces[at] = pick.choice([b"", *pieces[at % 2 :: 2]])
    else:
        del pieces[at + 1 :]
    return (mark + separator.join(pieces))[:most]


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
    alike = (n for n, own in enumerate(NAMES) if Path(own).suffix == Path(name).suffix)
    return bytes([NAMES.index(name) if name in NAMES else next(alike, len(NAMES) - 1)]) + data


TARGETS = {
    "readers": (readers, [named(name, data) for name, data in FOLDER.items()]),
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
        seeds.append(named(path.name, data) if target is readers else data)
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

    flags = [
        f"-max_total_time={seconds}",
        f"-max_len={12_000 if target is readers else 4096}",
        "-timeout=10",
        "-print_final_stats=1",
    ]
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={work}/", *flags],
        one,
        custom_mutator=mutated if target is readers else None,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
