"""Pull requests under kills and the faults of GitHub and the store: are all reports right?

python -m benchmarks.fault_run sqlite
python -m benchmarks.fault_run postgresql
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.databases import KINDS, running_postgres
from tests.support.deployment import deployment
from tests.support.fault_run import SETTINGS, BadWire, fault_run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=KINDS)
    parser.add_argument("--pulls", type=int, default=200)
    parser.add_argument("--kills", type=int, default=12)
    parser.add_argument("--store-faults", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=0, help="the least time to open them in")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--patience", type=float, default=240, help="the longest wait, in seconds")
    given = parser.parse_args()
    with ExitStack() as stack:
        folder, extra = Path(stack.enter_context(tempfile.TemporaryDirectory())), dict(SETTINGS)
        extra["PARITYBOT_STORAGE_URL"] = (folder / "results").as_uri()
        # Each sweep has the stand-in write out every run and pull request.
        extra["PARITYBOT_SWEEP_SECONDS"] = str(max(given.pulls // 50, 3))
        if given.database == "postgresql":
            extra["DATABASE_URL"] = stack.enter_context(running_postgres(True)).new_database()
        site = stack.enter_context(deployment(folder, extra, BadWire(given.seed)))
        began = time.monotonic()
        counts, mistakes = fault_run(
            site,
            given.pulls,
            given.kills,
            given.store_faults,
            given.seconds,
            given.seed,
            given.patience,
        )
        for name, count in sorted(counts.items()):
            print(f"{count:5} {name}")
        print(f"{given.pulls - len(mistakes)} of {given.pulls} pull requests are right,", end=" ")
        print(f"after {time.monotonic() - began:.0f} s")
        for pull, mistake in mistakes.items():
            print(pull, mistake)
        for line in site.log(level="error"):
            print("logged:", line["message"], line.get("traceback", ""))
    sys.exit(bool(mistakes))


if __name__ == "__main__":
    main()
