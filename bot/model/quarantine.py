"""A test that still runs and is still shown, but blocks nobody for a while."""

from dataclasses import dataclass
from datetime import datetime

# On the base branch. So many in a row end a quarantine.
CLEAN_RUNS = 30


@dataclass(frozen=True)
class Quarantine:
    # It holds on every platform and in every group.
    file: str
    class_name: str
    name: str
    who: str
    reason: str
    since: datetime
    until: datetime
    pull_request: int | None = None
    # Where the test is written, for finding its owners.
    path: str = ""

    @property
    def test(self) -> tuple[str, str, str]:
        return self.file, self.class_name, self.name
