"""Today's code carries on from the data folders that releases wrote. See `make_folder.py`."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

from bot.model.report import Report
from bot.model.results import Contents
from bot.store.blobs import Blobs
from handlers.app import create_app
from tests.scenarios.story import comment, replies, run_state, states, summary, tracking_issues
from tests.store.in_process import look_again, settings_for, work
from tests.store.make_folder import unpack
from tests.store.upgrade_story import (
    CONFIG,
    CONFIG_PATH,
    ENVIRONMENT,
    REPO,
    RUNS,
    TIMEOUT,
    Story,
    bench_results,
    ci_results,
)
from tests.support.deployment import deployment
from tests.support.nearby import running_nearby

FOLDERS = sorted((Path(__file__).parent / "folders").glob("*.tar.xz"))
QUEUED_KINDS = {
    *("commit", "run", "pull", "comment", "command"),
    *("history", "backfill", "poll", "foreign", "issue"),
}


@dataclass
class Upgraded:
    story: Story
    folder: Path
    now: datetime

    def work(self, **variables):
        work(self.story.hub, self.folder, self.now, **variables)

    def states(self, pull):
        shown = states(pull.repo, pull.sha)
        return {name.removeprefix("paritybot / "): state for name, state in shown.items()}


def retold(hub, start):
    story = Story(hub, start)
    story.before_the_upgrade()
    story.github_forgets()
    story.while_no_worker_ran()
    return story


@pytest.fixture(params=FOLDERS, ids=lambda path: path.name.partition(".")[0])
def archive(request):
    return request.param


@pytest.fixture
def upgraded(archive, tmp_path):
    start, end = unpack(archive, tmp_path)
    with running_nearby() as hub:
        story = retold(hub, start)
        hub.deliveries.clear()
        yield Upgraded(story, tmp_path, end + timedelta(days=1))


def test_there_is_a_folder():
    assert FOLDERS


def test_the_queued_tasks_run(archive, tmp_path):
    start, _ = unpack(archive, tmp_path)
    # A real server goes by today's date, when the folder may be years old.
    forever = {"PARITYBOT_KEEP_DAYS": "36500", "PARITYBOT_KEEP_ARTIFACT_DAYS": "36500"}
    with deployment(tmp_path, ENVIRONMENT | forever) as site:
        site.hub.delivering = False
        story = retold(site.hub, start)
        queued = site.queue.backlog()
        site.serve()
        site.settle()
        ended = [line for line in site.log() if "outcome" in line]

    assert queued > len(QUEUED_KINDS)
    assert {line["outcome"] for line in ended} == {"done"}
    assert {line["task"].split(":")[1] for line in ended} >= QUEUED_KINDS
    assert states(story.repo, story.unseen.sha)["paritybot / gpu"] == "failure"
    # Since the first release, the job that once failed on main is kept as an open breakage.
    assert run_state(story.nightly) == ("success" if "42e7e8d" in archive.name else "neutral")
    [why] = replies(story.accepted)
    assert "was not declared" in why
    assert comment(story.benched)
    issues = {issue.title: issue.body for issue in tracking_issues(story.repo)}
    assert issues.keys() == {"paritybot: unit", "paritybot: upstream"}
    assert "1 new test failure" in issues["paritybot: upstream"]


def test_the_acceptance_and_the_diagnosis_hold_and_nothing_new_is_covered(upgraded):
    story, pull = upgraded.story, upgraded.story.accepted
    look_again(pull)
    upgraded.work()
    assert upgraded.states(pull)["unit"] == "neutral"
    shown = summary(story.repo, pull.sha, "paritybot / unit")
    assert "2 of 2 findings and gaps: `The total is meant to change`" in shown
    # The job's log is gone by now.
    assert "was not declared" in comment(pull)

    [run] = [run for run in story.repo.runs if (run.sha, run.workflow) == (pull.sha, "ci.yml")]
    story.finish(run, {"unit-2-2": ci_results(sync="fail")["unit-2-2"]})
    upgraded.work()
    assert upgraded.states(pull)["unit"] == "failure"


def test_a_dispatched_run_reports_on_its_pull_request(upgraded):
    story = upgraded.story
    story.finish(story.dispatched, bench_results(slower=2))
    upgraded.work()
    assert upgraded.states(story.benched)["speed"] == "failure"


@pytest.mark.parametrize(
    ("variables", "config"),
    [
        ({}, CONFIG),
        ({"PARITYBOT_MAX_COMMANDS_PER_MINUTE": "11"}, CONFIG),
        ({"PARITYBOT_MAX_FILES": "500"}, CONFIG),
        ({}, CONFIG.replace("{shards}\n", "{shards}\n    files: junit.xml\n")),
    ],
    ids=["as it was", "unrelated limit", "reading limit", "files added"],
)
def test_a_new_pull_request_has_the_expired_baseline(upgraded, variables, config):
    story = upgraded.story
    story.repo.resolve("main").files[CONFIG_PATH] = config.encode()
    pull = story.propose(ci_results(pay="fail", svd="fail", size=2000), bench_results(slower=2))
    upgraded.work(**variables)
    found = {
        "unit": "1 new test failure",
        "gpu": "1 new test failure",
        "sizes": "1 regressed benchmark",
    }
    for suite, finding in (found | {"speed": "1 slower benchmark"}).items():
        shown = summary(story.repo, pull.sha, f"paritybot / {suite}")
        assert upgraded.states(pull)[suite] == "failure"
        assert finding in shown
        assert story.repo.branches["main"][:7] in shown
        assert "expired" not in shown


def test_the_history_is_used(upgraded):
    pull = upgraded.story.propose(ci_results(sync=TIMEOUT), bench_results(slower=1.25))
    upgraded.work()
    assert f"failed 3 of the last {RUNS} on main" in comment(pull)
    assert f"noise learned from {RUNS} runs" in comment(pull)


def test_a_breakage_keeps_its_first_bad_commit(archive, tmp_path):
    start, end = unpack(archive.parent / "broken" / archive.name, tmp_path)
    with running_nearby() as hub:
        story = Story(hub, start)
        story.main_breaks()
        story.github_forgets()
        hub.deliveries.clear()
        for _ in range(2):
            story.run(story.commit(story.repo, "main"), ci_results(pay="fail", svd="fail"))
            work(hub, tmp_path, end + timedelta(days=1))
            client = create_app(settings_for(hub, tmp_path)).test_client()
            shown = client.get(f"/api/v1/repos/{REPO}/breakages").json["open"]
            assert {each["suite"]: each["first_bad"]["sha"] for each in shown} == {
                "unit": story.broke["pay"],
                "gpu": story.broke["svd"],
            }


def test_the_dashboard_opens_the_old_report(upgraded):
    story = upgraded.story
    upgraded.work()
    client = create_app(settings_for(story.hub, upgraded.folder)).test_client()
    report = f"/reports/commit/{story.accepted.sha}"
    expected = {
        "": story.accepted.sha[:7],
        "/reports": story.accepted.sha[:7],
        "/benchmarks": "sort",
        "/backlog": "Standing tests",
        "/backlog.csv": "test_name",
        "/runners": "Infrastructure failures",
        report: "The total is meant to change",
        f"{report}/tests": "totals differ in pay",
        f"{report}/parity": "needs two devices",
        f"{report}/benchmarks?suite=speed": "sort",
        f"{report}/jobs": "was not declared",
    }
    for path, text in expected.items():
        for root in ("", "/api/v1/repos"):
            page = client.get(f"{root}/{REPO}{path}", follow_redirects=True)
            assert page.status_code == 200, root + path
            assert root or text in page.text, path


def test_every_stored_value_survives_loading_and_saving(archive, tmp_path):
    """A field that was renamed would load as its default, and be saved under another key."""
    unpack(archive, tmp_path)
    blobs, kinds = Blobs(tmp_path.as_uri()), {"artifacts": Contents, "reports": Report}
    for name, kind in kinds.items():
        written = sorted(tmp_path.glob(f"results/*/{name}/*"))
        assert written
        for folder in (tmp_path / "filled" / name, *written):
            blobs.save("again", blobs.load(folder.relative_to(tmp_path).as_posix(), kind))
            before, after = values_in(folder), values_in(tmp_path / "again")
            assert {path: after.get(path, "lost") for path in before} == before


def values_in(folder):
    def leaves(value, path):
        if isinstance(value, str) and value.endswith(".parquet"):
            value = pl.read_parquet(folder / value).to_dict(as_series=False)
        if isinstance(value, list):
            value = (
                {key: key for key in value}
                if path.endswith(".concerns")
                else dict(enumerate(value))
            )
        if not isinstance(value, dict):
            yield path, value
            return
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")

    return dict(leaves(json.loads((folder / "document.json").read_text())["data"], ""))
