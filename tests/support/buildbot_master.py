"""A Buildbot master's config, which Buildbot runs in a process of its own.

It has one worker inside that process and opens no port. `job.json` says what to build.
"""

import json
from pathlib import Path

from buildbot.changes.base import ChangeSource
from buildbot.plugins import reporters, schedulers, steps, util, worker
from twisted.internet import defer, reactor

JOB = json.loads(Path("job.json").read_text())


class Pushes(ChangeSource):
    def activate(self):
        reactor.callLater(0, self.push)

    @defer.inlineCallbacks
    def push(self):
        if not self.master.initLock.locked:
            for change in JOB["changes"]:
                yield self.master.data.updates.addChange(author="dev", comments="", **change)
        else:
            reactor.callLater(0.05, self.push)


def has_failed(step):
    return step.build.results != util.SUCCESS


names = ["buildername", "buildnumber", "revision", "branch", "repository"]
env = {f"BUILDBOT_{name.upper()}": util.Interpolate(f"%(prop:{name})s") for name in names}
env["PARITYBOT_TOKEN"] = util.Transform(JOB["tokens"].get, util.Property("branch"))
send = [*JOB["paritybot"], "send", "junit.xml", "--name", "junit-rocm", "--log", "test.log"]
factory = util.BuildFactory(
    [
        steps.ShellCommand(command=JOB["test"], env=env),
        steps.ShellCommand(command=send, env=env, doStepIf=lambda step: not has_failed(step)),
        steps.ShellCommand(command=[*send, "--failed"], env=env, doStepIf=has_failed),
    ]
)

BuildmasterConfig = {
    # Otherwise Buildbot tells its makers that it is in use.
    "buildbotNetUsageData": None,
    "buildbotURL": "http://127.0.0.1/",
    "db": {"db_url": "sqlite://"},
    "protocols": {"null": {}},
    "workers": [worker.LocalWorker("agent", max_builds=1)],
    "change_source": [Pushes(name="pushes")],
    "schedulers": [schedulers.AnyBranchScheduler(name="all", builderNames=["gpu"])],
    "builders": [util.BuilderConfig(name="gpu", workernames=["agent"], factory=factory)],
    "services": [reporters.GitHubStatusPush(JOB["github_token"], baseURL=JOB["github"])],
}
