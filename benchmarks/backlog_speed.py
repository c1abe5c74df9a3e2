"""The backlog of a large suite over 90 days against one read of one report's Parquet data.

    python benchmarks/backlog_speed.py [--tests N] [--commits-a-day N] [--tree DIR]

One test in ten disagrees at first, and each commit ports some and loses a few. To make the past
in reasonable time, its reports hold only the tests that ever disagree; no page reads them. The
latest are whole. Pages and reads take turns, and each figure is a median. Exits 1 if a page costs
more than five reads.
"""

import argparse
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median

import polars as pl
from dashboard_speed import NAME, REPEATS, parity_report, seconds
from parity_speed import generate

from bot.model.ci import Repository
from bot.model.history import PastRun
from bot.model.parity import summarised
from bot.model.report import Report, Subject
from bot.model.results import Results
from bot.model.tasks import SubjectKey
from bot.model.tests import STATUS
from bot.store.reports import Rendering
from bot.store.repositories import Store
from handlers.app import create_app
from handlers.demo.standin.server import running
from handlers.server_settings import load_settings

MOST_READS = 5
DAYS = 90
OWNERS = "* @org/core\n" + "".join(f"/test/*{n}.py @org/team-{n}\n" for n in range(100))
QUERIES = ["", "by=file", "by=owner", "days=30&show=resolved", "reason=reason+3", "q=float16"]


def at_commit(report: Report, progress: float, whole: bool) -> Report:
    """Of the tests that disagree at first, a third is ported by the end."""
    suite = report.suites[0]
    side = suite.parity.platforms[0]
    lot = pl.int_range(pl.len()).hash(1) % 100_000 / 100_000
    skipped = lot.is_between(progress / 30, 0.1 + progress / 200) & (pl.col("status") == "passed")
    reason = pl.format("reason {}", pl.col("class").hash(1) % 40)
    rows = side.every_row.with_columns(
        status=pl.when(skipped).then(pl.lit("skipped", STATUS)).otherwise("status"),
        reason=pl.when(skipped).then(reason.cast(pl.Categorical)).otherwise("reason"),
        message=pl.when(skipped).then(pl.format("not on ROCm: {}", reason)).otherwise("message"),
    ).filter(pl.lit(whole) | (lot < 0.11) | pl.col("status").is_in(["skipped", "missed"]))
    side = replace(side, rows=rows.lazy(), summary=summarised(rows))
    parity = replace(suite.parity, platforms=(side,))
    return replace(report, suites=(replace(suite, parity=parity),))


def measure(report: Report, commits: int, folder: Path) -> float:
    with running() as hub:
        repo, now = hub.create_repo(NAME, {"CODEOWNERS": OWNERS}), datetime.now(UTC)
        settings = load_settings({**hub.environment(), "PARITYBOT_DATA_DIR": str(folder)})
        store = Store(settings.database_url, settings.storage_url)
        store.db.migrate()
        store.saw(Repository(repo.id, NAME, "main", False, ""), repo.installation_id)
        reports, client = store.of(repo.id).reports, create_app(settings).test_client()

        # Each platform's run has a row in the history, which a page lists.
        listed = Results(versions={f"package-{n}": "1.0" for n in range(100)})

        def record(number: int, whole: bool) -> None:
            sha, at = f"{number:040x}", now - timedelta(DAYS * (1 - number / commits))
            for side in (0, 1):
                run = PastRun(sha, 2 * number + side + 1, at, f"https://ci/{NAME}/actions/runs/1")
                store.of(repo.id).history.remember("tests", "main", run, listed)
            own = at_commit(report, number / commits, whole)
            own = replace(own, subject=Subject(NAME, sha, "main"))
            words = Rendering("A large report", "", False, "")
            reports.record(
                SubjectKey("commit", sha), own, words, trusted=True, created_at=at, now=at
            )

        def read() -> None:
            for file in files:
                store.blobs.get_frame(str(file.relative_to(folder / "results")))

        def get(path: str) -> None:
            with client.get(f"/{NAME}/backlog{path}") as response:
                assert response.status_code == 200 and response.data, response.text

        def ratio(turns: list[tuple[float, float]], what: str) -> float:
            cost, floor = map(median, zip(*turns, strict=True))
            print(f"{cost / floor:4.1f}× {cost * 1e3:5.0f} ms / {floor * 1e3:4.0f} ms  {what}")
            return cost / floor

        for number in range(commits - REPEATS):
            record(number, whole=False)
        first = []
        for number in range(commits - REPEATS, commits):
            record(number, whole=True)
            files = list((folder / "results" / reports.settled()[-1].folder).glob("*.parquet"))
            first.append((seconds(partial(get, "")), seconds(read)))
        standing = client.get(f"/api/v1/repos/{NAME}/backlog").json["standing"]
        print(f"{commits} reports, {standing:,} standing disagreements")
        ratios = [ratio(first, "the first page after a new report")]
        for query in QUERIES:
            turns = [(seconds(partial(get, f"?{query}")), seconds(read)) for _ in range(REPEATS)]
            ratios.append(ratio(turns, f"?{query}"))
        print(f"the CSV: {seconds(partial(get, '.csv')):.2f} s")
        return max(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tests", type=int, default=400_000)
    parser.add_argument("--commits-a-day", type=int, default=5)
    parser.add_argument("--tree", type=Path, help="a tree that parity_tree.py made")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report = parity_report(given.tree or generate(Path(scratch, "tree"), given.tests, False))
        worst = measure(report, DAYS * given.commits_a_day, Path(scratch, "data"))
    print(f"worst: {worst:.1f} reads (target: at most {MOST_READS})")
    raise SystemExit(worst > MOST_READS)


if __name__ == "__main__":
    main()
