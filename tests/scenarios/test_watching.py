"""Another repository's runs, found by polling, with artifacts in a bucket."""

import pytest

from bot.model.tasks import Task
from bot.store.inbox import TaskState
from handlers.demo.standin.state import zipped
from tests.scenarios.example import CONFIG
from tests.scenarios.story import finished, land, store_of, tracking_issues
from tests.support.faults import Wire
from tests.support.nearby import running_nearby
from tests.support.reports import case, junit, suite
from tests.support.s3 import s3  # noqa: F401

GROUPS = ("default", "distributed", "inductor")
PREFIXES = {
    "cuda": "linux-jammy-cuda13.2-py3.11-gcc11",
    "mi350": "linux-noble-rocm-py3.11-mi350",
    "mi300": "linux-noble-rocm-py3.11-mi300",
}
ALLOWED = {"PARITYBOT_ALLOWED_REPOS": "ROCm/pytorch=pytorch/pytorch"}


@pytest.fixture
def wire():
    return Wire()


@pytest.fixture
def hub(wire):
    with running_nearby(wire.wrap) as hub:
        yield hub


@pytest.fixture
def ours(hub):
    return hub.create_repo("ROCm/pytorch", {".github/paritybot.yml": CONFIG})


@pytest.fixture
def theirs(hub):
    return hub.create_repo("pytorch/pytorch", installed=False)


@pytest.fixture
def shard(s3):  # noqa: F811
    """Adds a test job to a run, with its reports in the bucket, on GitHub, or in both."""

    def add(run, platform, group, svd="pass", *, variant="", bucket=True, github=False):
        prefix = (
            "unit-test / inductor-test" if run.workflow == "inductor.yml" else PREFIXES[platform]
        )
        job = run.job(f"{prefix} / test ({group}, 1, 1, linux.gpu-4{variant})")
        report = suite(case("test_add"), case("test_svd", svd))
        data = zipped(
            {f"test/test-reports/python-pytest/test_ops/test_ops-{job.id:016x}.xml": report}
        )
        name = f"test-{group}-1-1-linux.gpu-4_{job.id}.zip"
        if github:
            run.upload(f"test-reports-runattempt{run.attempt}-{name}", data)
        if bucket:
            key = f"{run.repo.full_name}/{run.id}/{run.attempt}/artifact/test-reports-{name}"
            s3.client.put_object(Bucket=s3.bucket, Key=key, Body=data if bucket is True else bucket)
        return job

    return add


def poll(bot, repo):
    bot.queue.add([Task("poll", repo.installation_id, repo.id, repo.full_name)])
    bot.settle()
    return next((issue.body for issue in tracking_issues(repo)), None)


@pytest.mark.slow
def test_rocm(hub, wire, s3, shard, ours, theirs, start_bot):  # noqa: F811
    def on_cuda(trunk):
        """Its inductor tests have a workflow of their own."""
        inductor = theirs.start_run(workflow="inductor.yml")
        for group in GROUPS:
            shard(inductor if group == "inductor" else trunk, "cuda", group)
        inductor.finish()

    on_cuda(base := theirs.start_run(workflow="trunk.yml"))
    for group in GROUPS:
        shard(base, "mi350", group, bucket=False, github=True)
    theirs.commit()
    on_cuda(head := theirs.start_run(workflow="trunk.yml"))
    shard(head, "mi350", "default", "skip", bucket=False, github=True)
    shard(head, "mi350", "distributed", bucket=b"<Error>SlowDown</Error>", github=True)
    shard(head, "mi350", "inductor", "fail", variant=", mem_leak_check")
    slowest = shard(head, "mi350", "inductor")
    slowest.conclusion = base.jobs[0].conclusion = None
    head.job("macos / build", None)
    late = theirs.start_run(workflow="periodic-rocm-mi300.yml")

    variables = {**s3.environment, "PARITYBOT_STORE_PYTORCH_CI": s3.url}
    with start_bot(variables | ALLOWED) as bot:
        assert poll(bot, ours) is None

        base.jobs[0].conclusion = slowest.conclusion = "success"
        base.finish()
        report = poll(bot, ours)
        assert report.startswith("### ❌ This commit needs attention: 1 new disagreement;")
        assert f"`{head.sha[:7]}` against `main` at `{base.sha[:7]}`" in report
        assert "83.33%" in report

        seen = len(wire.calls)
        assert poll(bot, ours) == report
        again = [call.line for call in wire.calls[seen:]]
        assert not [c for c in again if not c.startswith("GET") or c.endswith(("/zip", "/commits"))]

        for group in GROUPS:
            shard(late, "mi300", group)
        late.finish()
        assert "`mi300` 100.00%" in poll(bot, ours)

        head.finish().restart()
        shard(head, "mi350", "default")
        head.finish()
        report = poll(bot, ours)
        assert "disagreement" not in report.partition("\n")[0]
        assert store_of(bot, ours).reports.find(f"foreign:rocm:{head.sha}").state == "neutral"
    assert (len(tracking_issues(ours)), theirs.checks, ours.checks) == (1, [], [])

    # The operator takes the pair off the list. This time the server polls by itself.
    theirs.commit()
    theirs.start_run(workflow="trunk.yml").finish()
    seen = len(wire.calls)
    with start_bot(variables | {"PARITYBOT_POLL_SECONDS": "1"}, server=True) as bot:
        bot.wait_for(lambda: "not being watched" in tracking_issues(ours)[0].body, 30)
        bot.queue.add(
            [Task("foreign", ours.installation_id, ours.id, ours.full_name, f"rocm:{head.sha}")]
        )
        bot.settle()
    assert tracking_issues(ours)[0].body.endswith(report)
    assert wire.lines(theirs, seen) == []


def test_what_cannot_or_may_not_be_read_is_said(hub, wire, s3, ours, theirs, start_bot):  # noqa: F811
    secret = hub.create_repo("ROCm/secret", private=True)
    spying = {".github/paritybot.yml": "suites: {spy: {repo: ROCm/secret}}"}
    stranger = hub.create_repo("visitor/pytorch", {".github/paritybot.yml": CONFIG})
    nosy = hub.create_repo("ROCm/public", spying)
    theirs.start_run(workflow="trunk.yml").finish()
    variables = {**s3.environment, "PARITYBOT_STORE_PYTORCH_CI": "s3://no-such-bucket"}
    with start_bot(variables | ALLOWED) as bot:
        pull = ours.open_pull(files=spying, fork=ours.fork("visitor"))
        pull.comment("/parity compare ../../secret/commits", "author")
        assert "has not allowed this repository to read pytorch/pytorch" in poll(bot, stranger)
        assert "the bucket cannot be listed" in poll(bot, ours)
        poll(bot, nosy)
    assert wire.lines(secret) == []
    [notice] = nosy.checks
    assert "has not allowed" in notice.fields["output"]["summary"]


def test_a_green_report_does_not_stand_alone_while_the_next_fails(hub, theirs, start_bot):
    config = "suites: {up: {repo: pytorch/pytorch, tracking_issue: true}}"
    ours = hub.create_repo("ROCm/pytorch", {".github/paritybot.yml": config})
    run = land(theirs, {"junit": junit(add="pass")})
    with start_bot(ALLOWED) as bot:
        green = poll(bot, ours)
        finished(run.restart(), {"junit": junit(add="fail")})
        look = Task("foreign", ours.installation_id, ours.id, ours.full_name, f"up:{run.sha}")
        with bot.queue.inbox.db.transaction() as connection:
            bot.queue.inbox.end(connection, look, TaskState(failures=1))
        assert "not being watched" not in green
        assert "newer runs could not be reported" in poll(bot, ours)
        assert "not being watched" not in poll(bot, ours)
