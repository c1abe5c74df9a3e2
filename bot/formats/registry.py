"""Every format, in the order in which they are tried."""

from bot.formats import lookalikes, versions
from bot.formats.benchmarks import (
    asv,
    bencher,
    benchmarkdotnet,
    boo_csv,
    boo_log,
    cargo,
    catch2_console,
    catch2_xml,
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
    nvbench,
    pyperf,
    pytest_benchmark,
    pytorch_v3,
    triton,
    tritonbench,
)
from bot.formats.pytorch import log as pytorch_log
from bot.formats.tests import ctrf, go_json, nunit, playwright, tap, trx, xunit
from bot.formats.tests.junit import reader as junit

FORMATS = (
    trx.FORMAT,
    nunit.FORMAT,
    xunit.FORMAT,
    catch2_xml.FORMAT,
    junit.FORMAT,
    pytorch_log.FORMAT,
    go_json.FORMAT,
    ctrf.FORMAT,
    playwright.FORMAT,
    pytorch_v3.FORMAT,
    jmh.FORMAT,
    custom_json.FORMAT,
    nvbench.FORMAT,
    pyperf.FORMAT,
    pytest_benchmark.FORMAT,
    google_benchmark.FORMAT,
    hyperfine.FORMAT,
    criterion_json.FORMAT,
    benchmarkdotnet.FORMAT,
    asv.FORMAT,
    tritonbench.FORMAT,
    bencher.FORMAT,
    custom_table.FORMAT,
    boo_csv.FORMAT,
    inductor.FORMAT,
    nvbench.TABLE,
    tritonbench.TABLE,
    triton.FORMAT,
    tap.FORMAT,
    boo_log.FORMAT,
    hipblaslt.FORMAT,
    go.FORMAT,
    criterion_text.FORMAT,
    cargo.FORMAT,
    catch2_console.FORMAT,
    versions.FORMAT,
)


def format_versions() -> dict[str, int]:
    return {entry.name: entry.version for entry in FORMATS} | {"": lookalikes.VERSION}
