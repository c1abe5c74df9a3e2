"""One platform's disagreements over a branch's reports."""

from dataclasses import dataclass, field
from datetime import datetime

import polars as pl

from bot.model.stored import Frame
from bot.model.tests import KEY

# A spell is the time for which a test disagreed for one reason.
SPELLS = pl.Schema(
    {
        **dict.fromkeys([*KEY, "path", "status", "reason", "assignee", "issue"], pl.String()),
        "message": pl.String(),
        # The first report of the spell, and the first after it, by their steps' numbers.
        "opened": pl.Int32(),
        "closed": pl.Int32(),
        # The same step as `opened`, unless the test disagreed for another reason just before.
        "first": pl.Int32(),
        # Of that step, which may since have expired.
        "since": pl.Datetime("us", "UTC"),
        "since_sha": pl.String(),
        # What closed it: the test's new status, "removed" or `RECLASSIFIED`.
        "outcome": pl.String(),
    }
)
RECLASSIFIED = "reclassified"
STANDING = pl.col("closed").is_null()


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


@dataclass(frozen=True)
class Backlog:
    # By number, oldest first. Step 0 is the first ever: what stood then is of unknown age.
    steps: dict[int, Step] = field(default_factory=dict)
    spells: Frame = field(default_factory=SPELLS.to_frame)
