"""Many people open one large report at once, on the real server.

    python benchmarks/dashboard_load.py [--readers N] [--tests N] [--tree DIR]

All begin at the same moment. Each opens the summary, then the parity table, then a search of their
own, with no pause, and every fifth then downloads the status CSV. Webhooks keep coming meanwhile.
Exits 1 if any request is refused. The memory figure needs Linux.
"""

import argparse
import re
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from statistics import median

import requests
from dashboard_speed import NAME, SHA, parity_report, store_report
from parity_speed import generate

from handlers.demo.bot_process import running_bot
from handlers.demo.standin.server import running
from handlers.server_settings import load_settings

CSV = "/files/tests/all_tests_status_rocm.csv"


def read(url: str, number: int) -> list[tuple[str, int, float]]:
    paths = {"summary": "", "parity table": "/parity", "search": f"/parity?q=float+{number}"}
    answers = []
    with requests.Session() as session:
        session.trust_env = False
        for name, path in (paths | ({} if number % 5 else {"status CSV": CSV})).items():
            start = time.perf_counter()
            with session.get(url + path, stream=True) as answer:
                sum(map(len, answer.iter_content(2**20)))
            answers.append((name, answer.status_code, time.perf_counter() - start))
    return answers


def peak_megabytes(server: int) -> int:
    web = Path(f"/proc/{server}/task/{server}/children").read_text().split()[0]
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{web}/status").read_text())[1]) // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--readers", type=int, default=50)
    parser.add_argument("--tests", type=int, default=400_000)
    parser.add_argument("--tree", type=Path, help="a tree that parity_tree.py made")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, running() as hub:
        report = parity_report(given.tree or generate(Path(scratch, "tree"), given.tests, False))
        with running_bot(hub, Path(scratch), worker=False) as bot:
            store_report(hub, load_settings(bot.environment), report)
            url, answers = f"{bot.url}/{NAME}/reports/commit/{SHA}", []
            hub.send("ping", {})
            began = time.perf_counter()
            with ThreadPoolExecutor(given.readers) as pool:
                readers = [pool.submit(read, url, number) for number in range(given.readers)]
                while wait(readers, 0.25).not_done:
                    start = time.perf_counter()
                    hub.send("ping", {})
                    answers.append(
                        ("webhook", hub.attempts[-1].status, time.perf_counter() - start)
                    )
            print(f"all done after {time.perf_counter() - began:.1f} s")
            print(f"the web process's peak: {peak_megabytes(bot.process.pid)} MB")
    answers += [answer for reader in readers for answer in reader.result()]
    times = defaultdict(list)
    for name, _, seconds in answers:
        times[name].append(seconds)
    for name, own in times.items():
        print(f"{len(own):4} × {name}: median {median(own):.2f} s, longest {max(own):.2f} s")
    refused = sum(status != 200 for _, status, _ in answers)
    print(f"refused: {refused} of {len(answers)}")
    raise SystemExit(refused > 0)


if __name__ == "__main__":
    main()
