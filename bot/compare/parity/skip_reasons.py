"""Why a platform does not run what the reference passes."""

from collections.abc import Sequence

import polars as pl
import re2

from bot.config.schema import SkipRule
from bot.model.masked_data import shortened_column
from bot.model.tests import shown_file
from bot.model.volatile import IN_A_SKIP_MESSAGE

# The built-in categories for GPU projects. The first match wins. What a message says outranks what
# a test is called, which outranks where it lives: a tf32 test in `test_nn` is about tf32. Messages
# are matched without regard to case.
GPU_RULES: tuple[tuple[str, dict[str, str]], ...] = (
    ("Disabled by an issue", {"message": r"issue exists disabling|/issues/\d+"}),
    ("CUTLASS", {"message": r"cutlass|cute ?dsl"}),
    ("FP8", {"message": r"\bfp8\b|float8|e4m3|e5m2"}),
    ("TF32", {"message": r"\btf32\b"}),
    ("bfloat16", {"message": r"bfloat16|\bbf16\b"}),
    ("Low-bit formats", {"message": r"\b(int4|fp4|mxfp\d|nvfp4)\b"}),
    ("Attention", {"message": r"flash.?attention|efficient.?attention|\bsdpa\b|aotriton"}),
    ("Linear algebra", {"message": r"(hip|roc|cu)solver|magma|lapack"}),
    ("Matrix multiplication", {"message": r"(hip|roc|cu)blas"}),
    ("Sparse", {"message": r"(hip|roc|cu)sparse"}),
    ("FFT", {"message": r"(hip|roc|cu)fft"}),
    ("Convolution and DNN libraries", {"message": r"miopen|cudnn|hipdnn"}),
    ("Needs more GPUs", {"message": r"at least \d+ \w* ?(devices|gpus)|multi-?gpu|\d+\+? gpus"}),
    ("Collectives", {"message": r"\b[nr]ccl\b|nvshmem"}),
    ("Graph capture", {"message": r"(cuda|hip) ?graph"}),
    ("NVIDIA only", {"message": r"\bsm[ _]?(>=?|\d)|compute capability|\btma\b|\bptx\b|nvrtc"}),
    ("NVIDIA only", {"message": r"hopper|blackwell|ampere|\b[ahb]100\b|nvidia|cuda (>=? ?)?1\d"}),
    ("Not on this GPU model", {"message": r"\bgfx\w+|\bnavi|\bmi\d{3}"}),
    ("Needs a newer ROCm", {"message": r"rocm ?(version )?(>=?|<|\d)"}),
    ("Not enough memory", {"message": r"(insufficient|not enough) .{0,20}memory"}),
    ("Slow test", {"message": r"test is slow|with_slow"}),
    ("Python version", {"message": r"python ?(version|[<>]=? ?3|3\.\d)"}),
    ("Missing dependency", {"message": r"not installed|no module named|could not import"}),
    ("TF32", {"name": r"tf32"}),
    ("FP8", {"name": r"float8|fp8|scaled_mm"}),
    ("Low-bit formats", {"name": r"int4|fp4"}),
    ("Attention", {"name": r"attention|sdpa"}),
    ("Linear algebra", {"name": r"linalg|cholesky|_svd|_eig"}),
    ("FFT", {"name": r"fft"}),
    ("Convolution and DNN libraries", {"name": r"conv(\dd|olution|_)|cudnn|miopen"}),
    ("Matrix multiplication", {"name": r"gemm|matmul|_(add|b|badd)?mm(_|$)"}),
    ("Graph capture", {"name": r"cuda_?graph"}),
    ("Memory allocator", {"class_": r"Malloc|Allocator|MemPool"}),
    ("Attention", {"file": r"attention|flex_decoding|test_transformers"}),
    ("CUTLASS", {"file": r"cutlass"}),
    ("Linear algebra", {"file": r"linalg"}),
    ("Sparse", {"file": r"sparse"}),
    ("FFT", {"file": r"spectral|fft"}),
    ("Convolution and DNN libraries", {"file": r"convolution"}),
    ("Matrix multiplication", {"file": r"matmul"}),
    ("Profiler", {"file": r"profiler"}),
    ("Memory allocator", {"file": r"expandable_segments"}),
    ("Collectives", {"file": r"c10d|nccl|symmetric_memory"}),
    ("Distributed", {"file": r"(^|[./])distributed[./]"}),
    ("Compiler", {"file": r"(^|[./])(inductor|dynamo|export|functorch)[./]"}),
    ("Skipped on ROCm, no reason given", {"message": r"skip\w*rocm|on the rocm stack"}),
)


def skip_message() -> pl.Expr:
    message = pl.col("message").fill_null("").str.strip_chars()
    whole = pl.when(message != "").then(message).otherwise(pl.col("text").fill_null(""))
    return shortened_column(whole, 500)


ISSUE = r"https?://[\w.:-]+/[\w.-]+/[\w.-]+/issues/\d+"


def issue_link() -> pl.Expr:
    """Gives the issue that disables a test."""
    return skip_message().str.extract(ISSUE, 0)


def skip_reasons(disagreements: pl.DataFrame, own: Sequence[SkipRule]) -> pl.Series:
    """Gives the category of the first rule that matches each row, or null."""
    fields = disagreements.select(
        "name", "group", message=skip_message(), file=shown_file(), class_="class"
    )
    rules = [(r.reason, {k: p for k in fields.columns if (p := getattr(r, k))}) for r in own]
    rules += GPU_RULES
    matches = {
        field: _matches(
            fields[field], [patterns[field] for _, patterns in rules if field in patterns]
        )
        for field in fields.columns
    }

    def matching(field: str, pattern: str) -> pl.Expr:
        return pl.col(field).is_in(pl.lit(matches[field][pattern], pl.List(pl.String)))

    reasons = [
        pl.when(
            pl.all_horizontal(pl.lit(True), *(matching(*test) for test in patterns.items()))
        ).then(pl.lit(reason))
        for reason, patterns in rules
    ]
    return fields.with_columns(reason=pl.coalesce(reasons))["reason"]


def _matches(texts: pl.Series, patterns: Sequence[str]) -> dict[str, list[str]]:
    """Gives the texts that each pattern is found in. Each text is searched once, for them all."""
    found: dict[str, list[str]] = {pattern: [] for pattern in patterns}
    if not found:
        return found
    # Each pattern is known to fit in the memory that one is allowed.
    options = re2.Options()
    options.max_mem *= len(found)
    searcher, numbered = re2.Set.SearchSet(options), list(found.values())
    for pattern in found:
        searcher.Add(f"(?i){pattern}" if texts.name == "message" else pattern)
    searcher.Compile()
    for text in texts.unique().to_list():
        for number in searcher.Match(text) or ():
            numbered[number].append(text)
    return found


def by_message(disagreements: pl.DataFrame) -> pl.DataFrame:
    """Groups the messages that differ only in numbers, links and paths. It needs no rules."""
    shape = skip_message().str.to_lowercase()
    for pattern, stand_in in IN_A_SKIP_MESSAGE.items():
        shape = shape.str.replace_all(pattern, stand_in)
    return (
        disagreements.with_columns(shape=shape.str.strip_chars(" ."), example=skip_message())
        .group_by("status", "shape")
        .agg(
            pl.col("example").mode().min(),
            tests=pl.len(),
            unclassified=pl.col("reason").null_count(),
        )
        .sort(["tests", "shape"], descending=[True, False])
    )


def by_category(disagreements: pl.DataFrame) -> pl.DataFrame:
    counts = disagreements.group_by(pl.col("reason").cast(pl.String)).len("tests")
    return counts.sort(["tests", "reason"], descending=[True, False], nulls_last=True)
