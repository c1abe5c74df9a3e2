"""Every format, in the order in which they are tried."""

from bot.formats import unsupported, versions
from bot.formats.benchmarks import (
    asv,
    bencher,
    benchmarkdotnet,
    boo,
    cargo,
    catch2,
    criterion,
    custom,
    go,
    google_benchmark,
    hipblaslt,
    hyperfine,
    inductor,
    jmh,
    nccl,
    nvbench,
    pairs,
    pyperf,
    pytest_benchmark,
    pytorch_v3,
    rocblas,
    triton,
    tritonbench,
    vllm,
)
from bot.formats.pytorch import log as pytorch_log
from bot.formats.tests import ctrf, dotnet, go_json, playwright, tap
from bot.formats.tests.junit import reader as junit

FORMATS = (
    dotnet.TRX,
    dotnet.NUNIT,
    dotnet.XUNIT,
    catch2.XML,
    junit.FORMAT,
    pairs.FORMAT,
    pytorch_log.FORMAT,
    go_json.FORMAT,
    ctrf.FORMAT,
    playwright.FORMAT,
    pytorch_v3.FORMAT,
    jmh.FORMAT,
    custom.JSON,
    vllm.FORMAT,
    nvbench.FORMAT,
    pyperf.FORMAT,
    pytest_benchmark.FORMAT,
    google_benchmark.FORMAT,
    hyperfine.FORMAT,
    criterion.JSON,
    benchmarkdotnet.FORMAT,
    asv.FORMAT,
    tritonbench.FORMAT,
    bencher.FORMAT,
    custom.TABLE,
    boo.TABLE,
    inductor.FORMAT,
    nvbench.TABLE,
    tritonbench.TABLE,
    triton.FORMAT,
    tap.FORMAT,
    boo.LOG,
    hipblaslt.FORMAT,
    rocblas.FORMAT,
    nccl.FORMAT,
    go.FORMAT,
    criterion.LOG,
    cargo.FORMAT,
    catch2.LOG,
    versions.FORMAT,
)


def format_versions() -> dict[str, int]:
    return {entry.name: entry.version for entry in FORMATS} | {"": unsupported.VERSION}
