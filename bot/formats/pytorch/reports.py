"""PyTorch's test reports: their folders, their habits, and the status CSV made from them."""

import re
from functools import lru_cache

import polars as pl

from bot.formats.records import FileTests
from bot.formats.source import File
from bot.model.history import REMARKS
from bot.model.notices import UserError
from bot.model.tests import KEY
from bot.model.text import decode, wide_encoding

_RUNNER = r"python-pytest|python-unittest|cpp-unittest|cpp-rpc|dist-(?:gloo|nccl|mpi|ucc|xccl)[^/]*"
_REPORT = re.compile(rf"/(?:{_RUNNER})/.+/[^/]+$")
_RERUN_DISABLED = re.compile(r"""--rerun-disabled-tests|["']num_red["']: \d""")
_COLUMNS = {
    "test_config": "group",
    "test_file": "file",
    "test_class": "class",
    "test_name": "name",
    "skip_reason": "reason",
    "assignee": "assignee",
    "comments": "comments",
}
_HEADER = re.compile(rb"(?im)^(?=[^\r\n]*test_file)[^\r\n]*test_name[^\r\n]*")
_TITLE_BYTES = 20_000


def in_pytorch_layout(path: str) -> bool:
    return bool(_REPORT.search(f"/{path}"))


@lru_cache(16_384)
def launched_module(path: str) -> str:
    """Gives the report's folder. Distributed tests run once per backend, so that is added."""
    *folders, _ = path.split("/")
    backends = [folder for folder in folders[:-1] if "dist-gloo" in folder or "dist-nccl" in folder]
    return "_".join(folders[-1:] + backends[:1])


def only_reruns_disabled(tests: FileTests) -> bool:
    """Tells whether the job only re-runs disabled tests, so that its skips say nothing."""
    skips = (outcome.message for outcome in tests.outcomes.values() if outcome.status == "skipped")
    return bool(_RERUN_DISABLED.search(next(skips, None) or ""))


def read_remarks(file: File) -> pl.DataFrame:
    """Gives what people wrote into an earlier status CSV, perhaps by way of a spreadsheet."""
    data = file.data
    if wide_encoding(data) or not data.isascii():
        data = decode(data).encode()
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    header = _HEADER.search(data, 0, _TITLE_BYTES)
    if not header:
        raise UserError(f"{file.name}: not a status CSV: no header has test_file and test_name")
    separator = max(",;\t", key=header[0].decode().count)
    names = [name.strip(' "').lower() for name in header[0].decode().split(separator)]
    if absent := [name for name in list(_COLUMNS)[:4] if name not in names]:
        raise UserError(f"{file.name}: not a status CSV: it has no {absent[0]} column")
    wanted = sorted(names.index(name) for name in _COLUMNS if name in names)
    try:
        table = pl.read_csv(
            data[header.start() :], separator=separator, infer_schema=False, columns=wanted
        )
    except pl.exceptions.PolarsError as error:
        raise UserError(f"{file.name}: not readable as CSV: {str(error).splitlines()[0]}") from None
    table.columns = [_COLUMNS[names[index]] for index in wanted]
    # Our own files put an apostrophe before whatever a spreadsheet would take for a formula.
    cleaned = pl.all().str.replace(r"^'(\s*[=+\-@])", "$1").str.strip_chars().replace("", None)
    table = pl.concat([REMARKS.to_frame(), table.select(cleaned)], how="diagonal")
    return table.with_columns(pl.col(KEY).fill_null("")).unique(KEY, keep="last")
