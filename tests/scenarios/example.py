"""The example config of docs/reference/configuration.md, and what its pipelines upload."""

import json
import re
from pathlib import Path

from tests.formats.benchmark_samples import (
    BANNER,
    FAIL,
    PASS,
    aten,
    boo_csv,
    helion,
    hipblaslt_row,
    timed,
)

_PAGE = Path(__file__).parents[2] / "docs/reference/configuration.md"
CONFIG = re.search(r"## A full example\n.*?```yaml\n(.*?)```", _PAGE.read_text(), re.S)[1]
BOO_ROWS = {"all_proxy": 1071, "gemm": 316, "prod_conv": 589, "batch_norm": 33}


def helion_artifact(kernel, speedups=(2.0, 2.5, 3.0), accuracy=(1, 1, 1)):
    records = [helion("helion_speedup", speedups), helion("helion_accuracy", accuracy)]
    records = [record | {"model": {"name": kernel}} for record in records]
    return {f"benchmark-results-b200-{kernel}": {"helionbench.json": json.dumps(records)}}


def boo_artifact(rows=BOO_ROWS, slower=(), wrong=(), iree="3.9.0"):
    """`slower` and `wrong` hold a group and a row's number."""

    def row(group, number):
        size = 16 + number
        command = f"convfp16 -n {size} -c 8 -F 1 -t 1"
        if group == "gemm":
            command = aten("mm", [[32, 64], [64, size]], [[64, 1], [size, 1]])
        time = 18 if (group, number) in slower else 12
        return [command, *timed(10), *timed(time), *(FAIL if (group, number) in wrong else PASS)]

    files = {
        f"{group}_miopen_iree.csv": boo_csv(*(row(group, number) for number in range(count)))
        for group, count in rows.items()
    }
    blas = hipblaslt_row(transA="N", lda=16, stride_a=0, stride_b=0)
    files |= {
        "gemm_hipBlaslt-bench.csv": BANNER + blas,
        "version.txt": f"iree-base-compiler=={iree}\ntorch==2.10.0\n",
        "notes.csv": "",
    }
    return {"boo-logs": files}
