"""What the base branch's past teaches: benchmarks' noise, and flaky tests."""

import json

import pytest

from tests.scenarios.story import (
    comment,
    finished,
    first_line,
    land,
    nightly,
    propose,
    roll_up,
    summary,
)
from tests.support import cli
from tests.support.reports import junit, timings

pytestmark = pytest.mark.baselines_only

RUNS = 14


def measured(run, **slower):
    wobble = (run * 7 % 5 - 2) / 2
    usual = {"steady": 1 + 0.004 * wobble, "noisy": 2 + 0.1 * wobble, "other": 3 - 0.01 * wobble}
    return {"benchmarks": timings(**{n: s * slower.get(n, 1) for n, s in usual.items()})}


def with_past(bot, hub, repo, artifacts=measured):
    """The runs are from before the installation, so only the backfill can find them."""
    hub.delivering = False
    for run in range(RUNS):
        land(repo, artifacts(run))
    hub.delivering = True
    added = [{"id": repo.id, "full_name": repo.full_name}]
    payload = {
        "action": "added",
        "installation": {"id": repo.installation_id},
        "repositories_added": added,
    }
    hub.send("installation_repositories", payload)
    bot.settle()


@pytest.mark.postgresql
def test_history_fills_itself_and_tells_noise_from_slowdowns(bot, hub, repo):
    with_past(bot, hub, repo)
    slow, wobbly = propose(repo, measured(0, steady=1.25)), propose(repo, measured(0, noisy=1.1))
    bot.settle()
    assert (roll_up(slow), roll_up(wobbly)) == ("failure", "success")
    assert f"noise learned from {RUNS} runs" in comment(slow)
    assert "Usual noise" in comment(slow)
    assert "▁" in comment(slow)
    assert "etect" in summary(repo, wobbly.sha, "paritybot / benchmarks")

    land(repo, measured(1, steady=1.25))
    after_the_shift = propose(repo, measured(2, steady=1.25))
    bot.settle()
    assert roll_up(after_the_shift) == "success"


def test_untrusted_runs_stay_out_of_history(bot, repo):
    fork = repo.fork("visitor")
    for run in range(6):
        finished(repo.start_run("main", head_repo=fork), measured(run))
        finished(repo.start_run("main", event="workflow_dispatch"), measured(run))
    land(repo, measured(0))
    pull = propose(repo, measured(0, steady=1.25))
    bot.settle()
    assert "threshold only" in comment(pull)


def test_another_attempt_confirms_or_clears_a_suspect(bot, hub, repo):
    with_past(bot, hub, repo)
    pulls = [propose(repo, measured(0, noisy=1.17)) for _ in range(2)]
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["neutral", "neutral"]
    assert "worth a re-run" in first_line(pulls[0])
    for run, factor in zip(repo.runs[-2:], (1.171, 1), strict=True):
        # A full re-run takes the first attempt's artifacts away.
        run.restart().artifacts.clear()
        finished(run, measured(0, noisy=factor))
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["neutral", "success"]
    doubtful = repo.runs[-2]
    doubtful.restart().artifacts.clear()
    finished(doubtful, measured(0, noisy=1.172))
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["failure", "success"]


def test_a_known_flake_is_excused_only_with_its_own_error(bot, hub, repo):
    def result(error):
        return {"junit": junit(sync=f'<failure message="{error}"/>' if error else "pass")}

    timeout = "TimeoutError: the queue did not drain"
    with_past(bot, hub, repo, lambda run: result(timeout if run in (2, 5, 9) else None))
    same, other = propose(repo, result(timeout)), propose(repo, result("KeyError: 'price'"))
    bot.settle()
    assert (roll_up(same), roll_up(other)) == ("neutral", "failure")
    assert f"failed 3 of the last {RUNS} on main" in comment(same)


def test_an_imported_past_is_used_and_can_be_replayed(bot, repo, tmp_path):
    def entry(run):
        benches = [{"name": "add", "value": 120 + run * 7 % 3, "unit": "ns/iter"}]
        date = 1_700_000_000_000 + run * 86_400_000
        return {"commit": {"id": f"{run:040x}"}, "date": date, "tool": "cargo", "benches": benches}

    def cargo(nanoseconds):
        return {"bench": {"out.txt": f"test add ... bench: {nanoseconds} ns/iter (+/- 3)\n"}}

    path = tmp_path / "data.js"
    path.write_text(
        "window.BENCHMARK_DATA = " + json.dumps({"entries": {"Cart": [*map(entry, range(60))]}})
    )
    for _ in range(2):
        imported = cli.run("import", path, "--repo", repo.full_name, env=dict(bot.environment))
        assert (imported.status, imported.out) == (0, "Cart: 60 runs imported into benchmarks\n")
    [replay] = cli.data("backtest", "--repo", repo.full_name, env=dict(bot.environment))["suites"]
    assert (replay["runs"], replay["result"]["false_alarm_rate"]) == (60, 0)
    assert replay["result"]["recall"]["25"] == 1

    land(repo, cargo(121))
    pull = propose(repo, cargo(150))
    bot.settle()
    assert roll_up(pull) == "failure"
    assert cli.run("backtest", "--repo", "no/such", env=dict(bot.environment)).status == 2


def test_a_test_that_another_workflow_always_fails_is_no_flake(bot, new_repo):
    repo = new_repo()
    green, red = ({"junit": junit(pay=outcome)} for outcome in ("pass", "fail"))
    for _ in range(2):
        land(repo, green)
        nightly(repo, red, workflow="latest-deps.yml")
        bot.settle()
    land(repo, green)
    pull = propose(repo, red)
    bot.settle()
    assert "1 new test failure" in first_line(pull)
