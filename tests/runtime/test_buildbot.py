"""A real CI sends to the real server, which is killed before it has looked at anything."""

import json
import sys
from pathlib import Path

import psutil
import pytest

from tests.scenarios.story import first_line, roll_up
from tests.support import cli
from tests.support.deployment import until
from tests.support.reports import junit

ROOT = Path(__file__).parents[2]
MASTER = """
from buildbot.master import BuildMaster
from twisted.application.service import Application
application = Application("buildmaster")
BuildMaster(".", "master.cfg").setServiceParent(application)
"""
# As on an agent that has only click: no other library can be imported.
PARITYBOT = """
import sys
class Absent:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "click", "bot", "handlers"}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from handlers.cli.main import main
main()
"""
PASSING, FAILING = (junit(add="pass", pay=pay)["junit.xml"] for pay in ("pass", "fail"))
TEST = f"""
if [ "$BUILDBOT_BRANCH" = main ]; then echo '{PASSING}' > junit.xml; echo "2 passed" > test.log
else echo '{FAILING}' > junit.xml; echo "FAILED Cart::pay - AssertionError" > test.log; exit 1; fi
"""


@pytest.mark.slow
def test_buildbot(deploy, tmp_path):
    site = deploy()
    server = site.serve("--no-worker")
    repo = site.hub.create_repo("acme/shop", {".github/paritybot.yml": "optional_jobs: buildbot/*"})
    pull = repo.open_pull(fork=repo.fork("visitor"))
    heads = {"main": repo.branches["main"], f"refs/pull/{pull.number}/head": pull.sha}

    def token(branch):
        options = ["--repo", repo.full_name, *["--baselines"] * (branch == "main")]
        return cli.run("token", "create", *options, env=site.environment).out.strip()

    remote = {"repository": f"{site.hub.url}/acme/shop", "project": repo.full_name}
    job = {
        "changes": [{"branch": branch, "revision": sha, **remote} for branch, sha in heads.items()],
        "tokens": {branch: token(branch) for branch in heads},
        "paritybot": [sys.executable, "-c", PARITYBOT],
        "test": TEST,
        "github": site.hub.url,
        "github_token": site.hub.job_token(repo, statuses="write"),
    }
    (folder := tmp_path / "buildbot").mkdir()
    (folder / "job.json").write_text(json.dumps(job))
    (folder / "master.tac").write_text(MASTER)
    (folder / "master.cfg").write_text((ROOT / "tests/support/buildbot_master.py").read_text())
    twistd = [sys.executable, "-c", "from twisted.scripts.twistd import run; run()"]
    variables = {key: site.environment[key] for key in ("PATH", "NO_PROXY", "no_proxy")}
    variables |= {"PARITYBOT_SERVER": site.url, "PYTHONPATH": str(ROOT)}
    master = psutil.Popen([*twistd, "-ny", "master.tac", "-l", "log"], cwd=folder, env=variables)
    site.processes.append(master)

    def endings():
        assert master.poll() is None, (folder / "log").read_text()
        return {each.sha: each.state for each in repo.statuses if each.state != "pending"}

    until(lambda: len(endings()) == 2)
    assert endings() == {heads["main"]: "success", pull.sha: "failure"}
    assert not [each for each in master.net_connections() if each.status == psutil.CONN_LISTEN]
    for process in (master, *server.children(), server):
        process.kill()

    site.serve()
    site.settle()
    assert roll_up(pull) == "failure"
    assert "needs attention: 1 new test failure" in first_line(pull)
