"""`paritybot report URL`, which people try before they create an App."""

from datetime import UTC, datetime, timedelta

import pytest

from handlers.demo.standin.hub import Token
from tests.scenarios.story import finished, land, propose, roll_up
from tests.support import cli
from tests.support.reports import junit, timings


@pytest.fixture
def env(hub):
    hub.tokens["personal"] = Token(None, datetime.now(UTC) + timedelta(hours=1))
    return {"GITHUB_API_URL": hub.url, "GITHUB_TOKEN": "personal"}


def test_a_pull_request_a_commit_and_a_run_give_one_report_and_no_write(hub, wire, env):
    repo = hub.create_repo("uninstalled/shop", installed=False)
    land(repo, {"junit": junit(a="pass")})
    pull = propose(repo, {"junit": junit(a="fail")}, fork=repo.fork("visitor"))
    page = f"{hub.url}/{repo.full_name}"
    for place in (
        f"pull/{pull.number}/files",
        f"commit/{pull.sha[:9]}",
        f"actions/runs/{repo.runs[-1].id}",
    ):
        outcome = cli.run("report", f"{page}/{place}", "--format", "json", env=env)
        [suite] = outcome.json["suites"]
        assert (outcome.status, suite["name"], len(suite["tests"]["new_failures"])) == (
            1,
            "tests",
            1,
        )
    text = cli.run("report", f"{page}/pull/{pull.number}", env=env).out
    assert text.startswith("❌ This pull request needs attention")
    assert {line.split()[0] for line in wire.lines(repo)} == {"GET"}


@pytest.mark.parametrize(
    ("token", "says"),
    [(None, "set GITHUB_TOKEN"), ("wrong", "Bad credentials"), ("personal", "does not exist")],
)
def test_refusals(hub, env, token, says):
    outcome = cli.run("report", f"{hub.url}/no/such/pull/1", env=env | {"GITHUB_TOKEN": token})
    assert outcome.status == 2
    assert says in outcome.err


def test_it_learns_from_earlier_runs_as_the_app_does(bot, hub, repo, env):
    for run in range(12):
        land(repo, {"bench": timings(sort=1 + run % 3 / 1000, scan=2 + run % 2 / 1000)})
    pull = propose(repo, {"bench": timings(sort=1.3, scan=2)})
    bot.settle()
    outcome = cli.run("report", f"{hub.url}/{repo.full_name}/pull/{pull.number}", env=env)
    assert (roll_up(pull), outcome.status) == ("failure", 1)
    assert "1 slower benchmark" in outcome.out and "threshold only" not in outcome.out


def test_any_two_commits_are_compared_and_their_files_saved(hub, wire, env, tmp_path):
    repo = hub.create_repo("upstream/shop", installed=False)
    old, _ = (land(repo, {"junit": junit(a=outcome)}) for outcome in ("pass", "fail"))
    repo.commit()
    new = repo.start_run()
    job = new.job("test / ../cuda", "failure", log="FAILED a")
    finished(new, {"junit": junit(a="fail"), "wheels": {"a.whl": "x"}})
    url = f"{hub.url}/{repo.full_name}/commit/{new.sha}"
    options = ["--baseline", old.sha[:9], "--save", tmp_path]
    [suite] = cli.data("report", url, *options, env=env)["suites"]
    assert len(suite["tests"]["new_failures"]) == 1
    log = tmp_path / f"head/{new.id}/logs/test _ .._cuda-{job.id}.txt"
    assert log.read_text("utf-8-sig") == "FAILED a"
    assert len(list(tmp_path.rglob("*.zip"))) == 2
    assert sorted(each.name for each in tmp_path.iterdir()) == ["base", "head"]
    assert sum(line.endswith(f"/{new.artifacts[0].id}/zip") for line in wire.lines(repo)) == 1
    assert (
        cli.run("compare", *tmp_path.glob("base/*/*.zip"), *tmp_path.glob("head/*/*.zip")).status
        == 1
    )
    assert "no commit or branch" in cli.run("report", url, "--baseline", "gone", env=env).err
