"""The `--out` folder: what each run printed and wrote, and a file of values for each sitting."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bot.artifacts.archives.unpacking import BENCH_RUNS
from bot.compare.benchmarks.rows import Rows, compare_versions, value_in
from bot.formats.benchmarks.pairs import FILE_PREFIX, KEY, REPORT_FILES, SIDES, TEXTS, VERSION
from bot.model.benchmarks import Measurement, Series, VersionChange
from bot.model.masking import masked_data
from bot.model.notices import UserError
from handlers.bench.masking import Masker


@dataclass(frozen=True)
class Run:
    seconds: float
    rows: Rows = field(default_factory=dict)
    error: str = ""
    gaps: Sequence[str] = ()
    notes: Sequence[str] = ()
    packages: Mapping[str, str] = field(default_factory=dict)


class Record:
    """One sitting's file, in the form that `bot.formats.benchmarks.pairs` reads."""

    def __init__(
        self, out: Path, number: int, command: str, threshold: float | None, masker: Masker
    ) -> None:
        self.path = out / f"{FILE_PREFIX}{number}.json"
        self.runs_folder = out / BENCH_RUNS / str(number)
        self.errors: dict[str, list[str]] = {side: [] for side in SIDES}
        self._mask = masker.text
        self._heading = {KEY: VERSION, "sitting": secrets.token_hex(8)}
        self._heading |= {"command": self._mask(command), "threshold": threshold}
        self._first: list[str] = []
        self._notices: dict[str, dict[str, None]] = {"gaps": {}, "notes": {}}
        self._measured: dict[Series, dict[str, Any]] = {}

    @property
    def rounds(self) -> int:
        return len(self._first)

    @property
    def pairs(self) -> int:
        """Counts the rounds after the warm-up in which neither side failed."""
        return [any(both) for both in zip(*self.errors.values(), strict=False)][1:].count(False)

    def add(self, runs: Mapping[str, Run]) -> None:
        """Adds a round, whose runs are in the order in which they ran."""
        for side, run in runs.items():
            for series, row in run.rows.items():
                if series not in self._measured:
                    self._measured[series] = _described(row, self.rounds, self._mask)
            self._notices["gaps"] |= dict.fromkeys(
                self._mask(f"on the {side}: {gap}") for gap in run.gaps
            )
            self._notices["notes"] |= dict.fromkeys(map(self._mask, run.notes))
        if changed := compare_versions(*(runs.get(side, Run(0)).packages for side in SIDES)):
            self._notices["notes"][self._mask(_packages_note(changed))] = None
        for side in SIDES:
            run = runs.get(side, Run(0))
            self.errors[side].append(self._mask(run.error))
            for series, record in self._measured.items():
                record[side].append(_item(record, side, run.rows.get(series), self._mask))
        self._first.append(next(iter(runs)))

    def save(self, state: str = "") -> None:
        """Writes the file whole or not at all. `state` lets a later sitting add to its pairs."""
        # Ctrl-C may have come in the middle of `add`, so only whole rounds are taken.
        rounds = self.rounds
        document = {
            **self._heading,
            "state": state,
            "first": self._first,
            "errors": {side: own[:rounds] for side, own in self.errors.items()},
            **{kind: list(own) for kind, own in self._notices.items()},
            "measured": [
                record | {side: record[side][:rounds] for side in SIDES}
                for record in self._measured.values()
            ],
        }
        self.runs_folder.mkdir(parents=True, exist_ok=True)
        (draft := self.runs_folder / "draft").write_text(json.dumps(document), encoding="utf-8")
        draft.replace(self.path)


def _packages_note(changed: Sequence[VersionChange]) -> str:
    each = (f"{v.package} {v.base or 'absent'} → {v.head or 'absent'}" for v in changed)
    return f"packages that differ from base to head: {', '.join(each)}"


def _described(row: Measurement, rounds: int, mask: Callable[[str], str]) -> dict[str, Any]:
    described = {key: getattr(row, key) for key in (*TEXTS, "better", "exact")}
    return {
        **masked_data(described),
        "command": mask(row.command),
        "versions": {},
        "failures": {},
        **{side: [None] * rounds for side in SIDES},
    }


def _item(
    record: dict[str, Any], side: str, row: Measurement | None, mask: Callable[[str], str]
) -> object:
    if row is None:
        return None
    if row.status != "ok":
        return {"status": row.status, "detail": mask(row.detail)}
    if not any(isinstance(item, float | int) for each in SIDES for item in record[each]):
        # A row that failed may have no unit.
        record |= {"unit": row.unit, "better": row.better, "exact": row.exact}
    if row.failures:
        counts = record["failures"].setdefault(side, {"failed": 0, "total": 0})
        counts["failed"] += row.failures.failed
        counts["total"] += row.failures.total
    if row.version:
        record["versions"][side] = mask(row.version)
    if (value := value_in(record["unit"], row)) is None:
        return {"status": "untimed", "detail": f"it is in {row.unit!r}, not in {record['unit']!r}"}
    return value


def sittings_in(out: Path) -> list[Path]:
    return sorted(out.glob(f"{FILE_PREFIX}*.json"), key=lambda path: (len(path.name), path.name))


def check_is_ours(out: Path) -> None:
    """Refuses a folder with other files, which would be judged along with the pairs."""
    ours = {BENCH_RUNS, *REPORT_FILES, *(path.name for path in sittings_in(out))}
    if others := sorted(p.name for p in out.iterdir() if p.name not in ours and p.name[0] != "."):
        raise UserError(f"--out: {out} holds other files, such as {others[0]}. Name a new folder")


def saved_state(sitting: Path) -> object:
    try:
        return json.loads(sitting.read_bytes())["state"]
    except (ValueError, KeyError, TypeError):
        return None


def clear(out: Path) -> None:
    for path in sittings_in(out):
        path.unlink()
    shutil.rmtree(out / BENCH_RUNS, ignore_errors=True)


def state_of(command: Sequence[str], folders: Iterable[Path], out: Path) -> str:
    """Gives a digest that changes with the command, or with any file of the two sides."""
    digest = hashlib.sha256(json.dumps(command).encode())
    for root in folders:
        for folder, inner, names in os.walk(root):
            inner[:] = sorted(
                name for name in inner if name != ".git" and Path(folder, name) != out
            )
            for path in (Path(folder, name) for name in sorted(names)):
                with suppress(OSError):
                    status = path.stat()
                    digest.update(b"%s %d %d" % (bytes(path), status.st_size, status.st_mtime_ns))
        digest.update(bytes(root))
    return digest.hexdigest()
