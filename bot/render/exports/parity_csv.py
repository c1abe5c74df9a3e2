"""The CSV files of ROCm's parity report. Dashboards read their columns, so ours only follow."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import polars as pl

from bot.compare.parity.skip_reasons import issue_link
from bot.model.masked_data import masked_rows, secrets_in
from bot.model.masking import mask_name
from bot.model.parity import PlatformParity
from bot.model.results import JobLog

# Rows are written this many at a time, which bounds the memory that their text takes.
_SLICE = 40_000
_AHEAD = 2
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_LOG_PLACE = ["log_file", "platform", "test_config", "test_file"]


def status_csv(side: PlatformParity, reference: str) -> Iterator[bytes]:
    own, other = _labels(side, reference)
    path = pl.coalesce("path", "reference_path").cast(pl.String)
    file = pl.when(pl.col("file") != "").then("file").otherwise(path)
    # One text sorts twice as fast as four.
    key = pl.concat_str(file.fill_null(""), "class", "name", "group", separator="\0")
    order = side.every_row.select(key.arg_sort()).to_series()
    difference = pl.col("seconds") - pl.col("reference_seconds")
    columns = {
        "test_file": _cell(file),
        "test_class": _cell(pl.col("class")),
        "test_name": _cell(pl.col("name")),
        "test_config": _cell(pl.col("group")),
        "skip_reason": _cell(pl.col("reason")),
        "assignee": _cell(pl.col("assignee")),
        "comments": _cell(pl.col("comments")),
        **_result_columns(own, ""),
        **_result_columns(other, "reference_"),
        "abs_time_diff": difference.round(6),
        "relative_time_diff": _relative(difference),
        **({"existed_last_week": _yes("existed")} if "existed" in side.every_row.columns else {}),
        f"shard_{own}": _blank(pl.col("shard")),
        f"shard_{other}": _blank(pl.col("reference_shard")),
        f"job_url_{own}": _blank(pl.col("job_url")),
        f"job_url_{other}": _blank(pl.col("reference_job_url")),
        f"flaky_{own}": _yes("flaky"),
        f"flaky_{other}": _yes("reference_flaky"),
        "issue": pl.when(pl.col("status") == "skipped").then(issue_link()),
    }

    secrets = secrets_in(side.every_row)

    def written(start: int) -> list[bytes]:
        rows = masked_rows(side.every_row[order.slice(start, _SLICE)], secrets)
        rows = rows.with_columns(_messages(rows, ""), _messages(rows, "reference_"))
        return _csv_chunks(rows.select(**columns), header=not start)

    # A slice alone does not keep two cores busy, so the next ones are made while it is written.
    with ThreadPoolExecutor(_AHEAD) as pool:
        ahead: deque[Future[list[bytes]]] = deque()
        for start in range(0, max(side.every_row.height, 1), _SLICE):
            ahead.append(pool.submit(written, start))
            if len(ahead) > _AHEAD:
                yield from ahead.popleft().result()
        while ahead:
            yield from ahead.popleft().result()


def running_time_csv(side: PlatformParity, reference: str) -> bytes:
    own, other = _labels(side, reference)
    # A file that a gap may hide has no figures, and one that it may have cut short no difference.
    whole = pl.col("unknown") == 0
    difference = pl.when(whole).then(pl.col("seconds") - pl.col("reference_seconds"))
    files = masked_rows(side.files).with_columns(
        pl.when(whole | (pl.col("tests") > 0)).then(
            pl.col("seconds", "tests", "shards", "passed", "skipped", "missed")
        ),
        pl.when(whole | (pl.col("reference_tests") > 0)).then(
            pl.col("reference_seconds", "reference_tests", "reference_shards")
        ),
    )
    columns = {
        "test_file": _cell(pl.col("file")),
        "test_config": _cell(pl.col("group")),
        f"{own}_running_time": pl.col("seconds").round(6),
        f"{other}_running_time": pl.col("reference_seconds").round(6),
        "abs_time_diff": difference.round(6),
        "relative_time_diff": pl.when(pl.col("tests") > 0).then(_relative(difference)),
        f"{own}_tests_run": pl.col("tests"),
        f"{other}_tests_run": pl.col("reference_tests"),
        f"{own}_test_shards": pl.col("shards"),
        f"{other}_test_shards": pl.col("reference_shards"),
        f"{own}_passed": pl.col("passed"),
        f"{own}_skipped": pl.col("skipped"),
        f"{own}_missed": pl.col("missed"),
    }
    return _csv_bytes(files.select(**columns))


def log_failures_csv(logs: Sequence[JobLog]) -> bytes:
    columns = ["job_shard", "test_shard", "status", "category", "reason", "exit_codes"]
    rows = [
        [
            *(*_log_place(log), f.test_file, log.label.slice, f.test_shard, f.status, f.category),
            *(f.reason, " ".join(map(str, f.exit_codes)), *_log_job(log)),
        ]
        for log in logs
        for f in log.log.failures
    ]
    return text_csv([*_LOG_PLACE, *columns, "run_time", "job_url"], rows)


def flaky_tests_csv(logs: Sequence[JobLog]) -> bytes:
    columns = ["test_class", "test_name", "job_shard", "test_shard"]
    rows = [
        [
            *(*_log_place(log), f.test_file, f.test_class, f.test_name),
            *(log.label.slice, f.test_shard, *_log_job(log)),
        ]
        for log in logs
        for f in log.log.flaky
    ]
    return text_csv([*_LOG_PLACE, *columns, "run_time", "job_url"], rows)


def text_csv(columns: Sequence[str], rows: Sequence[Sequence[str]], header: bool = True) -> bytes:
    table = masked_rows(pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row"))
    return _csv_bytes(table.select(_cell(pl.nth(i)) for i in range(table.width)), header)


def _csv_bytes(table: pl.DataFrame, header: bool = True) -> bytes:
    return b"".join(_csv_chunks(table, header))


class _Chunks(io.BytesIO):
    """Keeps what is written as it comes, since a buffer that grows is copied over and over."""

    def __init__(self) -> None:
        self.written: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self.written.append(bytes(chunk))
        return len(chunk)


def _csv_chunks(table: pl.DataFrame, header: bool) -> list[bytes]:
    chunks = _Chunks()
    table.write_csv(chunks, include_header=header, line_terminator="\r\n")
    return chunks.written


def _labels(side: PlatformParity, reference: str) -> tuple[str, str]:
    """Gives both sides' names. A platform alone keeps the reference's usual columns, blank."""
    if reference == side.platform:
        reference = "reference" if reference == "cuda" else "cuda"
    return mask_name(side.platform), mask_name(reference)


def _result_columns(label: str, prefix: str) -> dict[str, pl.Expr]:
    """Gives one side's columns. A test that a gap may hide has a blank status."""
    status = pl.col(f"{prefix}status")
    names = {
        name: name.upper() for name in ("passed", "failed", "error", "skipped", "xfailed", "missed")
    }
    return {
        f"status_{label}": status.replace_strict(names, default=None, return_dtype=pl.String),
        f"message_{label}": pl.col(f"{prefix}described"),
        f"running_time_{label}": pl.col(f"{prefix}seconds"),
    }


def _messages(rows: pl.DataFrame, prefix: str) -> pl.Series:
    """Gives the messages, worked out only for the few rows that have one."""
    status = rows[f"{prefix}status"]
    at = status.is_in(["failed", "error", "skipped", "xfailed"]).arg_true()
    # As Python prints {'type': ..., 'message': ..., 'text': ...}.
    items = [
        _item(key, rows[prefix + name].gather(at).cast(pl.String))
        for key, name in (("type", "kind"), ("message", "message"), ("text", "text"))
    ]
    inside = pl.concat_str(items, separator=", ", ignore_nulls=True)
    described = pl.select(pl.concat_str(pl.lit("{"), inside, pl.lit("}"))).to_series()
    nothing = pl.Series(f"{prefix}described", dtype=pl.String).clear(rows.height)
    return nothing.scatter(at, described)


def _item(key: str, texts: pl.Series) -> pl.Series:
    items = pl.select(pl.concat_str(pl.lit(f"'{key}': '"), texts, pl.lit("'"))).to_series()
    if (rare := texts.str.contains(r"['\\\n\r\t]").arg_true()).is_empty():
        return items
    return items.scatter(rare, [f"'{key}': {_quoted(text)}" for text in texts.gather(rare)])


def _quoted(text: str) -> str:
    for character, escape in _ESCAPES.items():
        text = text.replace(character, escape)
    if "'" in text and '"' not in text:
        return f'"{text}"'
    return "'" + text.replace("'", "\\'") + "'"


def _relative(difference: pl.Expr) -> pl.Expr:
    reference = pl.col("reference_seconds")
    return pl.when(reference > 0).then((100 * difference / reference).round(6))


def _blank(text: pl.Expr) -> pl.Expr:
    return pl.when(text != "").then(text)


def _cell(text: pl.Expr) -> pl.Expr:
    return _blank(text.cast(pl.String)).map_batches(_no_formulas, pl.String, is_elementwise=True)


def _no_formulas(texts: pl.Series) -> pl.Series:
    """Puts an apostrophe before each text that a spreadsheet would run as a formula."""
    is_formula = texts.str.contains(r"^(?:[\t\r]|\s*[=+@]|\s*-[\d .-]*[^\d .-])")
    return ("'" + texts).zip_with(is_formula, texts) if is_formula.any() else texts


def _yes(column: str) -> pl.Expr:
    return pl.when(pl.col(column)).then(pl.lit("yes")).when(~pl.col(column)).then(pl.lit("no"))


def _log_place(log: JobLog) -> tuple[str, str, str]:
    return log.name.rpartition("/")[2], log.label.platform, log.label.group


def _log_job(log: JobLog) -> tuple[str, str]:
    return "" if log.log.run_time is None else f"{log.log.run_time:.0f}", log.url
