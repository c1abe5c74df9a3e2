"""One spelling of a matrix product, in BLAS's column-major terms, for BOO and hipblaslt-bench."""

import json
import re
from typing import NamedTuple

_TYPES = {
    "c10::BFloat16": "bf16_r",
    "c10::Half": "f16_r",
    "float": "f32_r",
    "double": "f64_r",
    "gemm": "f32_r",
    "gemmfp16": "f16_r",
    "gemmbfp16": "bf16_r",
}
_INTEGER_LISTS = r"(\[(?:\[[\d, ]{0,99}\],? ?){2,5}\])"
_ATEN = re.compile(rf"aten::(mm|bmm|addmm) {_INTEGER_LISTS} \[([^\]]*)\] {_INTEGER_LISTS}")
_FLAG = re.compile(r" (--?\w+)[ =](\d{1,18})\b", re.ASCII)


class Operand(NamedTuple):
    """Strides are in elements, of the matrix as it is multiplied."""

    type: str
    row_stride: int
    column_stride: int
    batch_stride: int = 0


def problem(m: int, n: int, k: int, batch: int, a: Operand, b: Operand, *, bias: bool) -> str:
    """Gives the product's name, which is empty for a layout that BLAS cannot express."""
    layout_a, layout_b = _layout(a, m, k), _layout(b, k, n)
    if layout_a is None or layout_b is None:
        return ""
    types = a.type if a.type == b.type else f"{a.type}*{b.type}"
    text = f"gemm {layout_a[0]}{layout_b[0]} m={m} n={n} k={k} {types}"
    text += f" lda={layout_a[1]} ldb={layout_b[1]}"
    if batch != 1:
        text += f" batch={batch} stride_a={a.batch_stride} stride_b={b.batch_stride}"
    return f"{text} bias" if bias else text


def _layout(operand: Operand, rows: int, columns: int) -> tuple[str, int] | None:
    # A vector fits both layouts. The stride of its dimension of 1 means nothing.
    if columns == 1:
        return ("N", rows) if 1 in (rows, operand.row_stride) else ("T", operand.row_stride)
    if 1 in (rows, operand.row_stride):
        return "N", operand.column_stride
    return ("T", operand.row_stride) if operand.column_stride == 1 else None


def boo_problem(command: str) -> str:
    """Gives the command's product. PyTorch's row-major X @ W is BLAS's W' @ X'."""
    if match := _ATEN.match(command):
        try:
            return _aten_problem(*match.groups())
        except (ValueError, IndexError):
            return ""
    if (word := command.partition(" ")[0]).startswith("gemm") and word in _TYPES:
        return _miopen_problem(_TYPES[word], {k: int(v) for k, v in _FLAG.findall(command)})
    return ""


def _aten_problem(op: str, dims_text: str, types_text: str, strides_text: str) -> str:
    dims, strides = json.loads(dims_text), json.loads(strides_text)
    x, w = (1, 2) if op == "addmm" else (0, 1)
    types = [name.strip(" '\"") for name in types_text.split(",")]

    def operand(index: int) -> Operand:
        stride = strides[index]
        return Operand(_TYPES.get(types[index], types[index]), stride[-1], stride[-2], stride[0])

    batch = dims[x][0] if op == "bmm" else 1
    sizes = dims[w][-1], dims[x][-2], dims[x][-1]
    return problem(*sizes, batch, operand(w), operand(x), bias=op == "addmm")


def _miopen_problem(dtype: str, flags: dict[str, int]) -> str:
    def flag(long: str, short: str, default: int) -> int:
        return flags.get(long, flags.get(short, default))

    if flag("--forw", "-F", 1) != 1:
        return ""
    # The short flags are not what they seem: -k gives X's rows, and -m the shared dimension.
    rows, inner, columns = (
        flag("--a_w", "-k", 256),
        flag("--a_h", "-m", 256),
        flag("--b_w", "-n", 256),
    )
    x = Operand(dtype, rows, 1) if flag("--transA", "-u", 0) else Operand(dtype, 1, inner)
    w = Operand(dtype, inner, 1) if flag("--transB", "-v", 0) else Operand(dtype, 1, columns)
    return problem(columns, rows, inner, 1, w, x, bias=False)
