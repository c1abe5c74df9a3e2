"""Platforms against a reference: in one report, and as a backlog over a branch's reports."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import polars as pl

from bot.model.caching import cached_property
from bot.model.findings import Finding, key_of
from bot.model.notices import Gap
from bot.model.stored import Frame, LargeFrame, collected
from bot.model.tests import ABSENT, FAILING, KEY, failing

DISAGREES = pl.col("status").is_in(["skipped", "missed"]) & (pl.col("reference_status") == "passed")
FAILS_ONLY_HERE = failing() & (pl.col("reference_status") == "passed")
# Each row is an interval: the time for which a test disagreed for one reason.
INTERVALS = pl.Schema(
    {
        **dict.fromkeys([*KEY, "path", "status", "reason", "assignee", "issue"], pl.String()),
        "message": pl.String(),
        # The interval's first report, and the first after it, by their steps' numbers.
        "opened": pl.Int32(),
        "closed": pl.Int32(),
        # The same step as `opened`, unless the test disagreed for another reason just before.
        "first": pl.Int32(),
        # Of that step, which may since have expired.
        "since": pl.Datetime("us", "UTC"),
        "since_sha": pl.String(),
        # The lines of the reports that have shown it. No other report covers the test.
        "lines": pl.List(pl.String()),
        # What closed it: the test's new status, "removed" or `RECLASSIFIED`.
        "outcome": pl.String(),
    }
)
RECLASSIFIED = "reclassified"
STANDING = pl.col("closed").is_null()


@dataclass(frozen=True)
class Tally:
    """How many tests have each pair of statuses: the platform's, then the reference's."""

    pairs: Counter[tuple[str, str | None]]
    # The reference lost tests that no row shows, so there is no figure.
    reference_lost: bool = False

    def count(self, own: Collection[str] = (), reference: Collection[str] = ()) -> int:
        """A side that is left out may have any status."""
        return sum(
            tests
            for (a, b), tests in self.pairs.items()
            if (not own or a in own) and (not reference or b in reference)
        )

    @property
    def total(self) -> int:
        return self.count() - self.count(ABSENT)

    @property
    def failures(self) -> int:
        return self.count(FAILING)

    @property
    def unknown(self) -> int:
        return self.count(["unknown"]) + self.count(reference=["unknown"])

    @property
    def disagree(self) -> int:
        return self.count(["skipped", "missed"], ["passed"])

    @property
    def reference_total(self) -> int:
        """Unknown tests stay in here, so that a gap can lower the percentage but not raise it."""
        return self.count() - self.count(reference=["missed"])

    @property
    def disagree_percent(self) -> float | None:
        compared = any(reference is not None for _, reference in self.pairs)
        if (
            self.reference_lost
            or not compared
            or not self.reference_total
            or self.unknown == self.count()
        ):
            return None
        return round(100 * self.disagree / self.reference_total, 2)


@dataclass(frozen=True)
class RowSummary:
    """All that a check or a comment needs of a platform's rows."""

    # By group, status and reference's status.
    counts: Frame
    # The rows that disagree or fail, or that are newly expected to fail.
    amiss: Frame


def summarised(rows: pl.DataFrame) -> RowSummary:
    counts = rows.group_by("group", "status", "reference_status").len()
    is_amiss = DISAGREES | failing() | pl.col("novelty").is_not_null()
    return RowSummary(counts.sort("group"), rows.filter(is_amiss))


@dataclass(frozen=True)
class PlatformParity:
    platform: str
    # One row for each test on either side: its key, its columns of `TESTS`, the reference's as
    # `reference_*`, then `reason`, `assignee`, `comments`, and `novelty`, which for a disagreement
    # that the baseline lacks is "stopped_agreeing" or "added".
    rows: LargeFrame
    # One row for each test file and group, with each side's time and counts.
    files: Frame
    has_baseline: bool = False
    # Disagreements of the baseline that are gone.
    resolved: int = 0
    # The groups in which the reference lost tests that no row shows.
    reference_lost: tuple[str, ...] = ()
    # Of `rows`. Where a stored report has none, it is worked out again.
    summary: RowSummary | None = None

    @cached_property
    def every_row(self) -> pl.DataFrame:
        return collected(self.rows)

    @cached_property
    def _summary(self) -> RowSummary:
        return self.summary or summarised(self.every_row)

    @property
    def amiss(self) -> pl.DataFrame:
        return self._summary.amiss

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """By group."""
        tallies: dict[str, Tally] = {}
        for group, status, reference_status, tests in self._summary.counts.iter_rows():
            tally = tallies.setdefault(group, Tally(Counter(), group in self.reference_lost))
            tally.pairs[status, reference_status] += tests
        return tallies

    @cached_property
    def overall(self) -> Tally:
        pairs = sum((tally.pairs for tally in self.tallies.values()), Counter())
        return Tally(pairs, bool(self.reference_lost))

    def novel(self, novelty: str) -> pl.DataFrame:
        return self.amiss.filter(pl.col("novelty") == novelty)


@dataclass(frozen=True)
class Parity:
    reference: str
    platforms: tuple[PlatformParity, ...]
    # All that may hide a test, with the absences that were meant and are not reported.
    gaps: tuple[Gap, ...] = ()

    @property
    def alone(self) -> bool:
        """There is only the reference, so there are counts and no comparison."""
        return [side.platform for side in self.platforms] == [self.reference]

    def findings(self, has_base: bool) -> Iterator[Finding]:
        """Where there is no base commit, a failure is judged by the reference."""
        for side in self.platforms:
            rows = (
                side.novel("stopped_agreeing") if has_base else side.amiss.filter(FAILS_ONLY_HERE)
            )
            reason = "new_disagreement" if has_base else "fails_only_here"
            for test in rows.select(KEY).rows():
                yield Finding("parity", reason, key_of("parity", (side.platform, *test)))
            if not has_base and side.overall.failures > rows.height:
                yield Finding("parity", "unjudged", count=side.overall.failures - rows.height)


@dataclass(frozen=True)
class Step:
    """A report that has been taken in."""

    subject: str
    # It changes when the report does.
    folder: str
    repo: str
    sha: str
    created_at: datetime
    updated_at: datetime
    # No result of the platform or of its reference was missing.
    complete: bool = True
    # Standing disagreements on which it had no word.
    unconfirmed: int = 0
    # That of a nightly or manual run. Earlier releases did not keep it.
    workflow: str = ""

    @property
    def kind(self) -> str:
        return self.subject.partition(":")[0]

    @property
    def line(self) -> str:
        """Reports of one line run the same tests."""
        return f"{self.kind}:{self.workflow}" if self.workflow else self.kind


@dataclass(frozen=True)
class Backlog:
    # By number, oldest first. Step 0 is the first ever: what stood then is of unknown age.
    steps: dict[int, Step] = field(default_factory=dict)
    spells: Frame = field(default_factory=INTERVALS.to_frame)

    def __post_init__(self) -> None:
        # What stood in the backlog of an earlier release was shown by its last report.
        if "lines" not in self.spells:
            lines = pl.lit([self.steps[max(self.steps)].line])
            spells = self.spells.with_columns(lines=lines).select(INTERVALS.names())
            object.__setattr__(self, "spells", spells)


@dataclass(frozen=True)
class LinkedIssue:
    """What GitHub last said of an issue that a skip names."""

    read_at: datetime = field(default=datetime.fromtimestamp(0, UTC))
    # None where it cannot, or may not, be read.
    closed: bool | None = None
    private: bool = False

    def is_due(self, now: datetime) -> bool:
        return now - self.read_at > timedelta(hours=1)
