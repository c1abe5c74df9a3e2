"""The webhook's latency and the web process's memory while `paritybot send` uploads 1 GiB.

python -m benchmarks.large_upload
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.webhook_burst import burst
from bot.model.limits import MIB
from tests.scenarios.story import propose
from tests.support import cli
from tests.support.deployment import child_of, deployment


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    # Zipping adds a little to what cannot be compressed, and the limit is 1,024.
    parser.add_argument("--mib", type=int, default=1023)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, deployment(Path(folder), {}) as site:
        web = child_of(site.serve("--no-worker"), worker=False)
        repo = site.hub.create_repo("acme/shop")
        pull = propose(repo, {})
        event = json.dumps(site.hub.deliveries[-1].payload).encode()
        token = cli.run("token", "create", "--repo", repo.full_name, env=site.environment).out
        with (results := Path(folder, "results.bin")).open("wb") as file:
            file.writelines(os.urandom(MIB) for _ in range(given.mib))

        def measure(is_going):
            times, memory = [], 0
            address, secret = site.url.removeprefix("http://"), site.hub.webhook_secret.encode()
            while is_going(times):
                [(status, seconds)] = burst(address, secret, "workflow_run", [event], 1)[1]
                assert status == 202
                times.append(seconds * 1000)
                memory = max(memory, web.memory_info().rss)
                time.sleep(0.05)
            times.sort()
            return (
                f"{len(times)} webhooks, median {times[len(times) // 2]:.0f} ms, "
                f"slowest {times[-1]:.0f} ms; web process {memory // MIB} MiB"
            )

        print("idle:", measure(lambda times: len(times) < 100))
        build = ["--pipeline", "gpu", "--build", "1", "--sha", pull.sha]
        command = ["send", str(results), *build, "--pull-request", str(pull.number)]
        env = {**site.environment, "PARITYBOT_SERVER": site.url, "PARITYBOT_TOKEN": token}
        with subprocess.Popen([sys.executable, "-m", "handlers", *command], env=env) as send:
            # It packs the files first, and the server then spools them to one of its own.
            while send.poll() is None and not _is_receiving(web):
                time.sleep(0.05)
            began = time.monotonic()
            during = measure(lambda times: send.poll() is None or not times)
        print(f"upload of {given.mib} MiB in {time.monotonic() - began:.0f} s:", during)
        assert send.returncode == 0


def _is_receiving(process):
    return process.io_counters().write_chars > 50 * MIB


if __name__ == "__main__":
    main()
