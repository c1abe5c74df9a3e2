"""Every format, in the order in which they are tried."""

from bot.formats import versions
from bot.formats.benchmarks import (
    bencher,
    boo_csv,
    boo_log,
    cargo,
    criterion_json,
    criterion_text,
    custom_json,
    custom_table,
    go,
    google_benchmark,
    hipblaslt,
    hyperfine,
    inductor,
    jmh,
    pytest_benchmark,
    pytorch_v3,
)
from bot.formats.pytorch import log as pytorch_log
from bot.formats.tests.junit import reader as junit

FORMATS = (
    junit.FORMAT,
    pytorch_log.FORMAT,
    pytorch_v3.FORMAT,
    jmh.FORMAT,
    custom_json.FORMAT,
    go.EVENTS,
    pytest_benchmark.FORMAT,
    google_benchmark.FORMAT,
    hyperfine.FORMAT,
    criterion_json.FORMAT,
    bencher.FORMAT,
    custom_table.FORMAT,
    boo_csv.FORMAT,
    inductor.FORMAT,
    boo_log.FORMAT,
    hipblaslt.FORMAT,
    go.FORMAT,
    criterion_text.FORMAT,
    cargo.FORMAT,
    versions.FORMAT,
)


def format_versions() -> dict[str, int]:
    return {entry.name: entry.version for entry in FORMATS}
