"""How long the Action takes to install itself and to make a small report, under act.

    .ci/tools && python -m benchmarks.action_start

A cold runner has an empty uv cache, as GitHub's own do, and downloads the packages from your
package index. A warm one has run the Action before. Both have Python and uv already.
"""

import os
import resource
import statistics
import tempfile
from pathlib import Path

from handlers.demo.standin.server import running
from tests.support.act import Act
from tests.support.reports import junit

WORKFLOW = """
on: push
jobs:
  paritybot:
    runs-on: ubuntu-latest
    permissions: {actions: read, checks: read, contents: read, statuses: read}
    steps:
      - uses: OWNER/paritybot@main
"""
ROUNDS = 3


def cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    network = {name: os.environ[name] for name in os.environ if name.startswith(("UV_", "SSL_"))}
    times: dict[str, list[tuple[float, ...]]] = {"cold": [], "warm": []}
    with tempfile.TemporaryDirectory() as scratch, running() as hub:
        act = Act(hub, Path(scratch, "runner"), has_uv=True)
        for number in range(ROUNDS):
            env = network | {"UV_OFFLINE": 0, "UV_CACHE_DIR": Path(scratch, f"uv-{number}")}
            for state, own in times.items():
                run = hub.create_repo(f"{state}/shop-{number}", installed=False).start_run()
                run.upload("junit", junit(total="pass"))
                before = cpu_seconds()
                ran = act.run(run, WORKFLOW, env=env)
                assert ran.results == {"paritybot": "success"}, ran.log
                own.append((ran.seconds["install"], ran.seconds[""], cpu_seconds() - before))
    for state, own in times.items():
        install, whole, cpu = map(statistics.median, zip(*own, strict=True))
        print(f"{state}: {install:.1f} s to install, {whole:.1f} s in all, {cpu:.1f} s of CPU")


if __name__ == "__main__":
    main()
