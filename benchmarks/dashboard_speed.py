"""A filtered page of a large report against one read of that report's Parquet data.

    python benchmarks/dashboard_speed.py [--tests N] [--tree DIR]

A page is a whole request to the real app, from the check of access to the HTML. Pages and reads
take turns, and each figure is a median. Exits 1 if a page costs more than three reads.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median

from parity_speed import generate

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import Platform, SuiteConfig
from bot.model.ci import Repository
from bot.model.report import Report, Subject
from bot.model.tasks import SubjectKey
from bot.render.report import report_blocks
from bot.render.writers.html import report_page
from bot.results.merge import merge_results
from bot.store.reports import Rendering
from bot.store.repositories import Store
from handlers.app import create_app
from handlers.cli.inputs import read_artifacts
from handlers.demo.standin.hub import Hub
from handlers.demo.standin.server import running
from handlers.server_settings import Settings, load_settings

MOST_READS = 3
REPEATS = 9
NAME, SHA, SIDES = "big/tests", "0" * 40, ("cuda", "rocm")
FILTERS = [
    "",
    "show=disagreements",
    "status=skipped&reference_status=passed&group=default",
    "reason=unclassified",
    "q=float16",
    "q=test_ops+float32&status=passed&page=20",
    "q=no-such-test",
    "q=t+e+s+_+c+u+d+a",
    "status=passed&page=1000",
]


def parity_report(tree: Path) -> Report:
    suite = SuiteConfig(reference=SIDES[0], platforms={side: Platform() for side in SIDES})
    read = read_artifacts([tree / f"{side}_xml" for side in SIDES], suite)
    bundles = [
        replace(bundle, label=replace(bundle.label, platform=side))
        for side, own in zip(SIDES, read, strict=True)
        for bundle in own
    ]
    evidence = SuiteEvidence("tests", suite, merge_results(bundles, suite), platforms_only=True)
    return evaluate(Evidence(Subject(NAME, SHA, "main"), [evidence]))


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def store_report(hub: Hub, settings: Settings, report: Report) -> Store:
    repo, now = hub.create_repo(NAME), datetime.now(UTC)
    store = Store(settings.database_url, settings.storage_url)
    store.db.migrate()
    store.saw(Repository(repo.id, NAME, "main", False, ""), repo.installation_id)
    reports, words = store.of(repo.id).reports, Rendering("A large report", "", False, "1")
    reports.record(SubjectKey("commit", SHA), report, words, trusted=True, created_at=now, now=now)
    return store


def measure(report: Report, folder: Path) -> float:
    with running() as hub:
        settings = load_settings({**hub.environment(), "PARITYBOT_DATA_DIR": str(folder)})
        store = store_report(hub, settings, report)
        results = folder / "results"
        files = [str(path.relative_to(results)) for path in results.glob("*/reports/*/*.parquet")]
        client = create_app(settings).test_client()

        def read() -> None:
            for file in files:
                store.blobs.get_frame(file)

        def get(path: str) -> None:
            with client.get(f"/{NAME}/reports/commit/{SHA}{path}") as response:
                assert response.status_code == 200 and response.data, response.text

        print(f"the summary, the first time: {seconds(partial(get, '')):.2f} s")
        csv = partial(get, "/files/tests/all_tests_status_rocm.csv")
        print(f"the status CSV: {seconds(csv):.2f} s")
        worst = 0.0
        for query in FILTERS:
            # The same address again would be answered from memory.
            pages = (partial(get, f"/parity?{query}&turn={n}") for n in range(REPEATS))
            turns = [(seconds(page), seconds(read)) for page in pages]
            cost, floor = map(median, zip(*turns, strict=True))
            worst = max(worst, cost / floor)
            print(f"{cost / floor:4.1f}× {cost * 1e3:5.0f} ms / {floor * 1e3:4.0f} ms  ?{query}")
        return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tests", type=int, default=400_000)
    parser.add_argument("--tree", type=Path, help="a tree that parity_tree.py made")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report = parity_report(given.tree or generate(Path(scratch, "tree"), given.tests, False))
        print(f"{report.suites[0].parity.platforms[0].every_row.height:,} rows")
        times = [
            seconds(lambda: report_page(report, report_blocks(report, full=True), ""))
            for _ in range(REPEATS)
        ]
        print(f"report.html: {median(times):.2f} s")
        worst = measure(report, Path(scratch, "data"))
    print(f"worst: {worst:.1f} reads (target: at most {MOST_READS})")
    raise SystemExit(worst > MOST_READS)


if __name__ == "__main__":
    main()
