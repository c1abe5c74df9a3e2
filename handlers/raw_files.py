"""Handing out what a report was made from: into a folder, or masked for the dashboard."""

import re
import sys
import tempfile
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from bot.artifacts.archives import entries, open_entries
from bot.config.schema import SuiteConfig
from bot.gather.raw_files import raw_files
from bot.gather.runs import RunReader
from bot.gather.trust import feeds
from bot.model.ci import Run
from bot.model.limits import MIB, Limits
from bot.model.masking import mask, mask_name
from bot.model.notices import Gap, UserError
from bot.model.report import Report
from bot.model.text import decode
from bot.render.document import counted
from bot.render.writers.plain import printable


@contextmanager
def downloads_in(folder: Path | None) -> Iterator[Path | None]:
    """Gives a place for artifacts until it is known which of them are saved in `folder`."""
    if folder is None:
        yield None
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".downloads-", dir=folder)
    except OSError as error:
        raise UserError(f"{folder}: cannot write: {error.strerror}") from None
    with scratch:
        yield Path(scratch.name)


def save_raw_files(
    reader: RunReader,
    head: Sequence[Run],
    report: Report,
    suites: Mapping[str, SuiteConfig],
    folder: Path,
) -> None:
    """Writes each side's artifacts and their jobs' logs, in a folder for each run."""
    context, written = reader.context, set[Path]()

    def is_new(path: Path) -> bool:
        path.parent.mkdir(parents=True, exist_ok=True)
        before = len(written)
        written.add(path)
        return len(written) > before

    def save(run: Run, name: str, place: Path) -> None:
        files = list(raw_files(reader, run, name, suites[name]))
        for file in files:
            path = place / _file_name(file.artifact.name.removesuffix(".zip") + ".zip")
            if is_new(path) and (gap := file.save(path)):
                print(printable(f"Not saved: {path}: {gap.message}"), file=sys.stderr)
        failed = [job for job in reader.latest_jobs(run) if job.failed]
        for job in (*failed, *(job for file in files for job in file.jobs)):
            path = place / "logs" / _file_name(f"{job.name[:150]}-{job.id}.txt")
            most = context.policy.limits.log_bytes
            if is_new(path) and (log := context.github.actions.log(job.id, most)):
                path.write_bytes(log)

    try:
        for suite in (each for each in report.suites if each.name in suites):
            base = [context.runs.get(each.run_id) for each in suite.baselines if each.run_id]
            for side, runs in (("head", head), ("base", dict.fromkeys(base))):
                for run in (run for run in runs if feeds(run, suites[suite.name])):
                    save(run, suite.name, folder / side / str(run.id))
    except OSError as error:
        raise UserError(f"{error.filename or folder}: cannot write: {error.strerror}") from None
    saved = sum(path.exists() for path in written)
    print(f"Saved {counted(saved, 'file')} to {folder}", file=sys.stderr)


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.,()+= -]+", "_", name).lstrip(".")


def masked_zip(pieces: Iterable[bytes], name: str, limits: Limits) -> Iterator[bytes]:
    """Gives an artifact's text files as a zip, with secrets masked. It names what is left out."""
    with tempfile.NamedTemporaryFile() as raw, tempfile.TemporaryFile() as packed:
        raw.writelines(pieces)
        raw.flush()
        found, left_out = entries(Path(raw.name), name, limits)
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in open_entries(found, limits, limits.inflated_bytes):
                if isinstance(file, Gap):
                    left_out.append(file)
                elif b"\0" in file.data and not file.data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                    left_out.append(Gap(file.name, "it is not text, and so cannot be masked"))
                else:
                    text = mask(decode(file.data))
                    archive.writestr(mask_name(file.name), text.encode(errors="replace"))
            if left_out:
                lines = (printable(f"{gap.file or name}: {gap.message}") for gap in left_out)
                archive.writestr("left-out-by-paritybot.txt", "\n".join(lines))
        packed.seek(0)
        yield from iter(lambda: packed.read(MIB), b"")
