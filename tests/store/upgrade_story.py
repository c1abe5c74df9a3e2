"""What happened on GitHub while a release wrote its data folder.

It is told twice: to that release, and later to nobody, to get the same GitHub back. So every id,
SHA and time is set here, and none may change while a folder that was made from it is kept.
"""

import hashlib
import itertools
from datetime import timedelta
from functools import partial
from unittest.mock import patch

from handlers.demo.standin.hub import Installation
from handlers.demo.standin.state import Comment, Commit, Pull
from tests.support.reports import junit, timings

REPO, REPO_ID, INSTALLATION_ID = "org/shop", 7_000_001, 7_000_002
ENVIRONMENT = {"PARITYBOT_ALLOWED_REPOS": "org/shop=up/stream", "PARITYBOT_POLL_SECONDS": "0"}
CONFIG_PATH = ".github/paritybot.yml"
CONFIG = """
suites:
  unit:
    workflow: ci.yml
    artifact: unit-{shard}-{shards}
    tracking_issue: true
  gpu:
    workflow: ci.yml
    artifact: gpu-{platform}
    files: ["*.xml"]
    reference: cuda
  sizes:
    workflow: ci.yml
    artifact: sizes
    csv: {key: target, values: {bytes: {unit: B, better: lower}}}
  speed:
    workflow: bench.yml
    artifact: timings
    dispatch: {sha_input: commit}
  upstream:
    repo: up/stream
    artifact: results
    tracking_issue: true
"""
RUNS = 14
TIMEOUT = '<failure message="TimeoutError: the queue did not drain"/>'
BUILD_LOG = "src/pay.cc:7:3: error: 'total' was not declared in this scope"
_WORKFLOWS = {"ci.yml": 7_000_011, "bench.yml": 7_000_012}


def ci_results(pay="pass", sync="pass", svd="pass", size=1000):
    return {
        "unit-1-2": junit(add="pass", pay=pay),
        "unit-2-2": junit(sync=sync),
        "gpu-cuda": junit(svd="pass", fft="pass"),
        "gpu-rocm": junit(svd=svd, fft="skip"),
        "sizes": {"sizes.csv": f"target,bytes\napp,{size}\n"},
    }


def bench_results(run=0, slower=1):
    wobble = (run * 7 % 5 - 2) / 2
    return {"timings": timings(sort=slower * (1 + 0.004 * wobble), scan=3 - 0.01 * wobble)}


class Story:
    def __init__(self, hub, start, config=CONFIG):
        self.hub = hub
        self._ids = itertools.count(8_000_000)
        self._times = (start + timedelta(seconds=5 * step) for step in itertools.count())
        hub.installations[INSTALLATION_ID] = Installation("org", id=INSTALLATION_ID)
        self.repo = self._repository(REPO, REPO_ID, {CONFIG_PATH: config})
        self.repo.installation_id = INSTALLATION_ID
        self.upstream = self._repository("up/stream", 7_000_003, {})

    def before_the_upgrade(self, settle=None):
        """`settle` waits for the bot. Without it, the story starts the run that the bot did."""
        wait = settle or (lambda: None)
        for number in range(RUNS):
            sha = self.commit(self.repo, "main")
            flaked = ci_results(sync=TIMEOUT if number in (2, 5, 9) else "pass")
            self.run(sha, flaked, log=BUILD_LOG if number == 9 else None)
            self.run(sha, bench_results(number), "bench.yml")
            wait()
        self.upstream_run(junit(theirs="pass"))
        self.hub.announce("repository", "edited", self.repo, {})

        results = ci_results(pay="fail")
        del results["unit-2-2"]
        self.accepted = self.propose(results, bench_results(), log=BUILD_LOG)
        wait()
        self.say(self.accepted, "/parity accept unit The total is meant to change")

        self.benched = self.propose(ci_results(), fork=self.repo.fork("visitor"))
        wait()
        start_run = partial(self.repo.start_run, id=next(self._ids))
        with patch.object(self.repo, "start_run", start_run):
            self.say(self.benched, "/parity bench speed")
            wait()
        if not settle:
            start_run("main", "bench.yml", event="workflow_dispatch", actor=self.hub.login)
        self.dispatched = self.repo.runs[-1]
        self.dispatched.created_at = next(self._times)

    def main_breaks(self, settle=lambda: None):
        """A story of its own: `svd` has failed twice by the upgrade, and `pay` once."""
        self.broke = {}
        for broken in ([], [], ["svd"], ["svd", "pay"]):
            sha = self.commit(self.repo, "main")
            self.run(sha, ci_results(**dict.fromkeys(broken, "fail")))
            self.broke = dict.fromkeys(broken, sha) | self.broke
            settle()

    def while_no_worker_ran(self):
        self.unseen = self.propose(ci_results(svd="fail"))
        self.nightly = self.run(self.repo.branches["main"], ci_results(), event="schedule")
        self.say(self.accepted, "/parity why build")
        self.upstream_run(junit(theirs="fail"))
        self.hub.announce("repository", "edited", self.repo, {})
        added = {"repositories_added": [{"id": REPO_ID, "full_name": REPO}]}
        payload = {"action": "added", "installation": {"id": INSTALLATION_ID}, **added}
        self.hub.send("installation_repositories", payload)

    def github_forgets(self):
        """The artifacts and logs so far, so that only our own copies are left."""
        for run in (*self.repo.runs, *self.upstream.runs):
            for artifact in run.artifacts:
                artifact.expired = True
            for job in run.jobs:
                job.log = ""

    def commit(self, repo, branch, files=None):
        parents = [repo.commits[repo.branches["main"]]] if repo.branches else []
        added = {name: text.encode() for name, text in (files or {}).items()}
        sha = hashlib.sha1(str(next(self._ids)).encode()).hexdigest()
        inherited = parents[0].files if parents else {}
        repo.commits[sha] = Commit(sha, parents, inherited | added, next(self._times))
        repo.branches[branch] = sha
        return sha

    def run(self, sha, artifacts, workflow="ci.yml", *, repo=None, log=None, **details):
        repo = repo or self.repo
        run = repo.start_run(
            details.pop("branch", "main"), workflow, sha=sha, id=next(self._ids), **details
        )
        run.created_at = next(self._times)
        if log:
            job = run.job("build", "failure", log=log, step="Compile", id=next(self._ids))
            job.started_at = run.created_at
        return self.finish(run, artifacts)

    def finish(self, run, artifacts):
        for name, files in artifacts.items():
            artifact = run.upload(name, files)
            artifact.id, artifact.created_at = next(self._ids), next(self._times)
        return run.finish()

    def upstream_run(self, files):
        self.run(self.commit(self.upstream, "main"), {"results": files}, repo=self.upstream)

    def propose(self, ci, bench=None, *, fork=None, log=None):
        # Above the numbers that the bot's tracking issues get.
        number = 100 + len(list(self.repo.pulls()))
        head, branch = fork or self.repo, f"change-{number}"
        sha = self.commit(head, branch)
        pull = Pull(
            self.repo, number, "author", head_repo=head, branch=branch, base="main", sha=sha
        )
        self.repo.issues[number] = pull
        self.hub.announce("pull_request", "opened", self.repo, {"pull_request": pull})
        own = {"branch": branch, "event": "pull_request", "head_repo": head, "actor": "author"}
        self.run(sha, ci, log=log, **own)
        if bench:
            self.run(sha, bench, "bench.yml", **own)
        return pull

    def say(self, pull, text):
        comment = Comment(text, "maintainer", next(self._times), id=next(self._ids))
        pull.comments.append(comment)
        self.hub.announce(
            "issue_comment", "created", self.repo, {"issue": pull, "comment": comment}
        )

    def _repository(self, name, repo_id, files):
        repo = self.hub.create_repo(name, installed=False)
        self.hub.repos[repo_id] = self.hub.repos.pop(repo.id)
        repo.id, repo.commits, repo.branches = repo_id, {}, {}
        repo.workflows = dict(_WORKFLOWS)
        self.commit(repo, "main", files)
        return repo
