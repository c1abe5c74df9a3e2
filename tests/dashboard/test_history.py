"""The trends of a busy repository."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest

from bot.model.benchmarks import Measurement
from bot.model.ci import Job, Run
from bot.model.diagnosis import Diagnosis, JobReading
from bot.model.notices import Gap
from bot.model.results import Results
from bot.model.tests import KEY
from tests.dashboard import busy as story

pytestmark = pytest.mark.xdist_group("dashboard")

COPY = {"suite": "kernels", "platform": "rocm", "name": "copy", "metric": "time"}
PAY = {"suite": "unit", "class": "TestOps", "name": "test_pay"}


def day(number):
    return str(story.moment(number * story.A_DAY).date())


@pytest.fixture
def past(bot, new_repo):
    """A repository's path, and a function that adds a run to its history."""
    repo = new_repo()
    return f"/{repo.full_name}", partial(
        story.remember, story.install(bot.services.store, repo), repo
    )


def test_parity_covers_every_report_or_the_chosen_days(api, bot, visitor, busy):
    rocm, mi200 = api(busy)["parity"]
    assert (len(rocm["points"]), rocm["retired"], mi200["retired"]) == (
        len(story.NUMBERS),
        False,
        True,
    )
    [line] = api(busy, **{"from": day(60), "to": day(74)})["parity"]
    assert [line["points"][end]["disagree"] for end in (0, -1)] == [20, 40]
    assert len(line["points"]) == 15
    assert "up from 60.00%" in visitor.get(f"{bot.url}{busy}").text
    assert "down from 80.00%" in visitor.get(f"{bot.url}{busy}?days=30").text
    for query in ("from=yesterday", "days=0", f"from={day(9)}&to={day(8)}"):
        assert visitor.get(f"{bot.url}{busy}?{query}").status_code == 400


def test_the_flakiest_tests_page_shows_the_runs_that_were_counted(api, busy):
    [test] = api(busy)["flaky_tests"]
    assert (test["name"], test["flakes"], test["runs"]) == ("test_pay", 10, 100)
    assert [(p["platform"], p["flakes"]) for p in test["platforms"]] == [("rocm", 9), ("cuda", 1)]
    commits = api(f"{busy}/test", **PAY)["commits"]
    assert len(commits) == 50
    flakes = [r for commit in commits for r in commit["results"].values() if r["flaky"]]
    assert len(flakes) == 10
    assert (flakes[0]["message"], flakes[0]["job_url"]) == (
        story.TRACEBACK,
        "https://ci.example/job/1",
    )
    assert commits[0]["subject"] == f"commit:{story.sha(story.COMMITS - 1)}"


def test_a_test_that_was_flaky_only_on_a_retired_platform_comes_last(api, past):
    path, add = past
    runs = [("mi200", "old", True)] * 3 + [("rocm", "new", n == 0) for n in range(4)]
    for number, (platform, name, flaky) in enumerate(runs):
        add(number, Results(story.table(platform, [{"name": name, "flaky": flaky}])))
    listed = api(path)["flaky_tests"]
    ranked = [(test["name"], test["platforms"][0]["retired"]) for test in listed]
    assert ranked == [("new", False), ("old", True)]


def test_tests_rank_by_how_often_they_flip(api, past):
    path, add = past
    runs = {"streaks": "ffppffppffppff", "lone": "pfpppfpppppppp", "broken": "pppppppfffffff"}
    for number in range(14):
        red = {name: {"status": "failed"} for name, own in runs.items() if own[number] == "f"}
        add(number, Results(story.table("", [{"name": n, **red.get(n, {})} for n in runs])))
    ranked = [(t["name"], t["failures"], t["flips"], t["flakes"]) for t in api(path)["flaky_tests"]]
    assert ranked == [("streaks", 8, 6, 0), ("lone", 2, 4, 2)]


def test_a_tests_page_tells_a_lost_shard_from_a_run_without_it(api, past):
    path, add = past
    tests = story.table("rocm", [{"name": "a"}, {"name": "b"}])
    add(0, Results(tests))
    add(1, Results(tests.head(1), gaps=[Gap(None, "shard 2 is missing", "rocm")]))
    add(2, Results(tests.head(1)))
    page = api(f"{path}/test", name="b", **{"class": "Cart"})
    assert (page["suite"], [run["unknown"] for run in page["runs"]]) == (
        "tests",
        [[], ["rocm"], []],
    )


def test_a_large_shift_is_not_hidden_by_later_small_ones(api, text, past):
    path, add = past
    for number in range(14):
        values = {f"small {n}": 1.06 if number >= 10 else 1 for n in range(14)}
        values["large"] = 1 if number < 5 else 1.81 if number < 10 else 1.72
        add(
            number,
            Results(
                measurements=[Measurement(n, "time", v, "s", "lower") for n, v in values.items()]
            ),
        )
    overview = api(path)
    assert (overview["shift_count"], overview["shifts"][-1]["movement"]) == (16, "81% slower")
    by_size, by_date = (api(f"{path}/shifts", sort=sort)["rows"] for sort in ("size", "date"))
    assert by_size[0]["movement"] == by_date[-1]["movement"] == "81% slower"
    assert api(f"{path}/shifts", direction="better")["total"] == 1
    assert re.search(r"(?s)large.*81% slower.*faster.*small", text(f"{path}/benchmarks"))


def test_pushes_and_a_run_on_other_hardware_hide_nothing(api, text, past):
    path, add = past
    for number in range(20):
        is_nightly, machine = number % 4 == 0, "Xeon" if number == 19 else "EPYC"
        slow = [{"name": "slow", "flaky": number < 12}] if is_nightly else []
        seconds = (1.4 if 12 <= number < 19 else 1) + number % 3 / 500
        measured = [Measurement("sort", "time", seconds, "s", "lower", hardware=machine)]
        results = Results(story.table("", [{"name": "quick"}, *slow]), measurements=measured)
        add(number, results, nightly=is_nightly)
    overview = api(path)
    [test], [shift] = overview["flaky_tests"], overview["shifts"]
    assert (test["flakes"], test["runs"], shift["after"]["sha"]) == (3, 5, story.sha(12))
    page = api(f"{path}/test", suite="tests", **{part: test[part] for part in KEY})
    assert [run["sha"] for run in page["runs"]] == [story.sha(n) for n in (16, 12, 8, 4, 0)]
    assert api(f"{path}/benchmarks")["rows"][0]["shift"] == shift
    assert "on EPYC" in text(f"{path}/shifts")


def test_runs_on_earlier_hardware_are_shown_apart_from_the_band(api, bot, visitor, busy):
    points = api(f"{busy}/benchmark", **COPY)["points"]
    earlier = [point for point in points if point["other_hardware"]]
    assert earlier == points[: story.NEW_GPU]
    assert {(p["hardware"], p["low"]) for p in earlier} == {("MI250", None)}
    assert "The hardware changed" in visitor.get(f"{bot.url}{busy}/benchmark", params=COPY).text
    assert len(api(f"{busy}/benchmark", **COPY, to=day(9))["points"]) == 10


def test_a_step_from_zero_is_a_shift_and_a_retired_benchmark_says_so(api, bot, visitor, busy):
    shifts = [(s["name"], s["movement"], s["worse"]) for s in api(busy)["shifts"]]
    assert shifts == [("allocations", "from zero", True), ("copy", "33% slower", True)]
    assert "none changed" in visitor.get(f"{bot.url}{busy}").text
    rows = api(f"{busy}/benchmarks")["rows"]
    assert [row["name"] for row in rows if row["retired"]] == ["legacy"]


def test_single_use_runners_pool_and_every_failed_job_has_its_link(api, bot, new_repo):
    repo = new_repo()
    store = story.install(bot.services.store, repo)
    url = f"https://github.com/{repo.full_name}/actions/runs/1"
    details = ("push", "completed", "failure", "a", "main", repo.id, repo.id, "", "")
    run = Run(1, 1, "ci", "ci.yml", 1, *details, datetime.now(UTC), url)
    runners = [(f"i-{n}", "linux.gpu") for n in range(4)] + [("node-7", "linux.gpu")] * 3
    runners += [("arm-x7k2p-runner-bcdfg", ""), ("arm-x7k2p-runner-9qwzt", ""), ("node-8", "")]
    job = Job(0, 1, "test", True, "failure", None, "")
    reading = JobReading(Diagnosis(True, "infrastructure", "disk"))
    for n, (name, label) in enumerate(runners):
        own = replace(job, id=n, url=f"{url}/job/{n}", runner=name, runner_label=label)
        store.diagnoses.put(run, own, "", reading, True)
    rows = [(row["runner"], row["failures"]) for row in api(f"/{repo.full_name}")["runners"]]
    assert rows == [("linux.gpu", 4), ("node-7", 3), ("arm-*", 2), ("node-8", 1)]
    jobs = api(f"/{repo.full_name}/runners", runner="node-7")["rows"]
    assert {job["url"] for job in jobs} == {f"{url}/job/{n}" for n in (4, 5, 6)}
