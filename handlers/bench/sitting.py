"""One call of `paritybot bench`: a warm-up, and then pairs until they settle or the budget ends."""

import math
import random
import shlex
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import click

from bot.artifacts.archives import entries
from bot.artifacts.local import read_paths
from bot.artifacts.read import read_artifacts
from bot.compare.benchmarks.paired import still_open
from bot.compare.benchmarks.rows import by_series
from bot.compare.benchmarks.sequential import look_at
from bot.config.schema import SuiteConfig
from bot.formats.benchmarks.pairs import FAILURES_IN_A_ROW, SIDES
from bot.formats.contents import ReadOptions
from bot.model.caching import cached_property
from bot.model.limits import Limits
from bot.model.manifest import Label
from bot.model.masking import shortened
from bot.model.notices import UserError
from bot.model.results import ParsedArtifact, Results
from bot.render.document import counted
from bot.render.writers.plain import printable
from bot.results.merge import merge_results
from bot.results.placing import labelled_measurements
from bot.triage import diagnose
from handlers.bench import record
from handlers.bench.masking import Masker
from handlers.bench.processes import run_command, supervising
from handlers.bench.record import Record, Run
from handlers.settings import Environment

_NO_RESULTS = "it gave no benchmark results"
# A run that the time limit cuts off has hung if it took this many times the longest before it.
_HANG, _SHORTEST_HANG = 5, 1.0
_READ_BYTES, _SHOWN_LINES, _ERROR_WIDTH = 200_000, 20, 500
_SECONDS_BETWEEN_LOG_LINES = 15


@dataclass
class Sitting:
    command: Sequence[str]
    # By side. These and `out` are absolute.
    folders: Mapping[str, Path]
    out: Path
    # Whether the user named `out`, which otherwise is gone afterwards.
    is_kept: bool
    pairs: int
    seconds: float
    suite: SuiteConfig
    variables: Environment
    limits: Limits
    _started: float = field(default_factory=time.monotonic)
    _longest_run: float = 0
    _told_at: float = -math.inf
    _shown_ending: Sequence[str] = ()

    def measure(self) -> None:
        """Fills the folder. Ctrl-C ends it early, with the pairs so far."""
        number = self._number() if self.is_kept else 1
        own = Record(self.out, number, shlex.join(self.command), self.suite.threshold, self._masker)
        own.save()
        with supervising():
            try:
                ending = self._rounds(own)
            except KeyboardInterrupt:
                ending = "interrupted"
        own.save()
        self._tell(f"Stopped after {counted(own.pairs, 'pair')}: {ending}")
        if not self.is_kept or any(map(any, own.errors.values())):
            return
        if own.pairs:
            own.save(self._state())
        elif number > 1:
            # It adds nothing, and would cast doubt on the earlier pairs.
            own.path.unlink()

    def results(self) -> Results:
        """Reads the folder, just as `compare` and the App would."""
        [artifacts] = read_paths([self.out], self.suite, self.limits)
        return merge_results([replace(each, prefix="") for each in artifacts], self.suite)

    @cached_property
    def _masker(self) -> Masker:
        return Masker(self.variables)

    def _state(self) -> str:
        return record.state_of(self.command, self.folders.values(), self.out)

    def _number(self) -> int:
        """Gives this sitting's number. Earlier pairs count only if they measured the same."""
        record.check_is_ours(self.out)
        earlier = record.sittings_in(self.out)
        if earlier and record.saved_state(earlier[-1]) == self._state():
            self._tell(f"Adding to the pairs in {self.out}. To start afresh, delete that folder")
            return len(earlier) + 1
        if earlier:
            self._tell(f"Replacing the pairs in {self.out}: they failed, or a side has changed")
        record.clear(self.out)
        return 1

    def _rounds(self, own: Record) -> str:
        """Runs the rounds, and gives why they ended."""
        self._tell(f"Warming up, for at most {self.pairs} pairs or {_duration(self.seconds)}")
        unsettled, durations = None, list[float]()
        for number in range(self.pairs + 1):
            if self._left() <= min(durations[1:], default=0):
                break
            # The base warms up first, so that a hang of the head has something to be set against.
            order = random.SystemRandom().sample(SIDES, 2) if number else SIDES
            began = time.monotonic()
            if not (runs := self._round(order, own.runs_folder / f"{number:03}")):
                break
            if not number and all(run.error.startswith(_NO_RESULTS) for run in runs.values()):
                raise UserError(f"nothing could be read: {runs['base'].error}")
            own.add(runs)
            own.save()
            durations.append(time.monotonic() - began)
            latest = [errors[-FAILURES_IN_A_ROW:] for errors in own.errors.values()]
            if own.rounds >= FAILURES_IN_A_ROW and any(map(all, latest)):
                return "the command keeps failing"
            if share := look_at(number):
                unsettled = still_open(self.results().measurements, self.suite, share)
                if not unsettled:
                    return "every benchmark is settled"
            self._show_progress(number, unsettled, durations[1:] or durations)
        else:
            return "the limit of --pairs"
        return "the limit of --time"

    def _round(self, order: Sequence[str], prefix: Path) -> dict[str, Run]:
        """Gives both runs. If time runs out, it gives none, unless one has failed or hung."""
        runs = {}
        for side in order:
            run, is_cut_off = self._run_and_keep(side, Path(f"{prefix}-{side}"))
            runs[side] = run
            if is_cut_off:
                has_hung = run.seconds > max(_HANG * self._longest_run, _SHORTEST_HANG)
                return runs if has_hung else {}
            self._longest_run = max(self._longest_run, run.seconds)
        return runs

    def _run_and_keep(self, side: str, kept: Path) -> tuple[Run, bool]:
        """Runs in a scratch folder, so that nothing unmasked is ever in `out`."""
        with tempfile.TemporaryDirectory(prefix="paritybot-", ignore_cleanup_errors=True) as name:
            scratch = Path(name).resolve()
            ran = self._run(side, scratch / kept.name)
            if self.is_kept:
                self._masker.copy(scratch, kept.parent, self.limits.file_bytes)
            return ran

    def _run(self, side: str, folder: Path) -> tuple[Run, bool]:
        """Gives one run, and whether the time limit cut it off."""
        folder.mkdir(parents=True)
        # Some formats name a group after the file, so every run's has one name.
        results, log = folder / "results", folder.with_suffix(".log")
        words = [w.replace("{side}", side).replace("{out}", str(results)) for w in self.command]
        prints = not any("{out}" in word for word in self.command)
        began = time.monotonic()
        with log.open("ab") as err, (results if prints else log).open("ab") as out:
            try:
                where = self.folders[side]
                status = run_command(words, where, self.variables, (out, err), self._left())
            except OSError as error:
                return Run(0, error=f"{words[0]} cannot be started: {error.strerror}"), False
        seconds = time.monotonic() - began
        if status is None:
            return Run(seconds, error=f"it had not ended after {_duration(seconds)}"), True
        if status:
            printed = b"".join(map(_ending_of, [results, log] if prints else [log]))
            return Run(seconds, error=self._failure(side, status, printed)), False
        return self._read(folder, seconds, prints), False

    def _read(self, folder: Path, seconds: float, prints: bool) -> Run:
        found, gaps = entries(folder, "", self.limits)
        [contents] = read_artifacts([found], ReadOptions((), self.suite.csv, self.limits))
        rows = labelled_measurements([ParsedArtifact("", Label(), contents)], self.suite)
        problems = [gap.message for gap in (*gaps, *contents.gaps)]
        notes = [note.message for note in contents.notes]
        # Spreads are never judged, so they must not keep the run going.
        if not (by_name := by_series((m for m in rows if not m.is_spread), self.suite.better)):
            where = "in what it printed" if prints else "at {out}"
            why = "".join(f" ({message})" for message in (*problems, *notes)[:1])
            return Run(seconds, error=f"{_NO_RESULTS} {where}{why}")
        return Run(seconds, by_name, gaps=problems, notes=notes, packages=contents.versions)

    def _failure(self, side: str, status: int, printed: bytes) -> str:
        """Shows the end of what a failed run printed, and gives the line that tells most."""
        how = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
        text = self._masker.text(printed.decode(errors="replace").replace("\r", "\n"))
        lines = list(filter(str.strip, text.splitlines()))
        self._tell(f"The command failed on the {side}: {how}")
        if (ending := lines[-_SHOWN_LINES:]) != self._shown_ending:
            self._shown_ending = ending
            for line in ending:
                self._tell(f"  {shortened(line, _ERROR_WIDTH)}")
        telling = diagnose(text.encode(), failed=True).excerpt[:1] or lines[-1:]
        return ": ".join([how, *(shortened(line.strip(), _ERROR_WIDTH) for line in telling)])

    def _left(self) -> float:
        return self.seconds - (time.monotonic() - self._started)

    def _show_progress(self, done: int, unsettled: int | None, durations: Sequence[float]) -> None:
        left = min(self._left(), (self.pairs - done) * sum(durations) / len(durations))
        state = f", {unsettled:,} unsettled" if unsettled else ""
        line = f"{done} of {self.pairs} pairs{state}, up to {_duration(left)} left"
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{line}", err=True, nl=False)
        elif time.monotonic() - self._told_at >= _SECONDS_BETWEEN_LOG_LINES:
            self._told_at = time.monotonic()
            self._tell(line)

    def _tell(self, message: str) -> None:
        click.echo(("\r\x1b[K" if sys.stderr.isatty() else "") + printable(message), err=True)


def _ending_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - _READ_BYTES, 0))
        return stream.read() + b"\n"


def _duration(seconds: float) -> str:
    minutes, rest = divmod(max(round(seconds), 0), 60)
    return f"{minutes}m {rest}s".removesuffix(" 0s") if minutes else f"{rest}s"
