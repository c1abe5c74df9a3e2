"""What a command leaves behind: a report's files, and its exit status."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

from bot.model.masking import masked_json
from bot.model.notices import UserError
from bot.model.report import Report
from bot.render.checks import suite_alone
from bot.render.document import Block
from bot.render.exports.data import Json, compare_json, report_json
from bot.render.exports.parity_files import Writer, parity_files
from bot.render.report import report_blocks
from bot.render.writers.html import report_page
from bot.render.writers.markdown import markdown

EXIT_STATUS = {"clean": 0, "findings": 1, "incomplete": 3}
# Linux backs a large write with large fresh pages, which cost a virtual machine four times as much.
_WRITTEN_BYTES = 64 * 1024

Blocks = Callable[[], list[Block]]


def full_blocks(report: Report) -> Blocks:
    """Gives a function that works out the report's blocks once, when first asked."""
    return cache(partial(report_blocks, report, full=True))


def write_whole_report(report: Report, folder: Path) -> None:
    """Writes one suite's files at the top, or a folder for each of several suites."""
    files: dict[str, Writer] = {}
    data = report_json(report)
    if len(report.suites) == 1:
        files |= parity_files(report, report.suites[0])
        data = compare_json(report.suites[0]) | data
    else:
        for suite in report.suites:
            alone = suite_alone(report, suite)
            own = suite_files(alone, full_blocks(alone))
            files |= {f"{_folder_name(suite.name)}/{name}": each for name, each in own.items()}
    write_files(folder, files | _own_files(report, full_blocks(report), data))


def write_files(folder: Path, files: Mapping[str, Writer]) -> None:
    # The pages are rendered while polars sorts and writes a large table, which comes in chunks.
    ahead = ThreadPoolExecutor(1)
    rendered = {name: ahead.submit(writer) for name, writer in files.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in files:
            chunks = rendered.pop(name).result()
            (folder / name).parent.mkdir(exist_ok=True)
            with (folder / name).open("wb") as stream:
                stream.writelines(_small_pieces(chunks))
    except OSError as error:
        raise UserError(f"{error.filename or folder}: cannot write: {error.strerror}") from None
    finally:
        ahead.shutdown(cancel_futures=True)
    print(f"Wrote {', '.join(files)} to {folder}", file=sys.stderr)


def _small_pieces(chunks: Iterable[bytes]) -> Iterator[memoryview]:
    for chunk in chunks:
        for start in range(0, len(chunk), _WRITTEN_BYTES):
            yield memoryview(chunk)[start : start + _WRITTEN_BYTES]


def suite_files(report: Report, blocks: Blocks) -> dict[str, Writer]:
    suite = report.suites[0]
    has_platforms = suite.parity or suite.platform_benchmarks.changes
    is_compared = suite.tests or suite.benchmarks.changes or not has_platforms
    data = compare_json(suite) if is_compared else None
    return parity_files(report, suite) | _own_files(report, blocks, data)


def _own_files(report: Report, blocks: Blocks, data: Json | None) -> dict[str, Writer]:
    """Gives the page, and with `data` also the Markdown and the JSON."""
    rest = "the files beside it"
    files: dict[str, Writer] = {
        "report.html": lambda: [report_page(report, blocks(), rest).encode()]
    }
    if data is not None:
        files["report.md"] = lambda: [markdown(blocks()).encode(), b"\n"]
        files["report.json"] = lambda: [masked_json({"version": 1, **data}).encode(), b"\n"]
    return files


def _folder_name(suite: str) -> str:
    """Gives a safe name, since a suite may be named `..`."""
    return quote(suite, " ") if suite.strip(".") else "%2E" * len(suite)
