"""Reports other than JUnit, from the upload to the comment."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.formats import contents, registry
from bot.formats.tests.junit import reader as junit_reader
from tests.formats.sample_files import FILES
from tests.scenarios.story import comment, first_line, land, propose, roll_up, states
from tests.store.in_process import work
from tests.store.upgrade_story import Story
from tests.support.nearby import running_nearby
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only

GREEN = junit(add="pass")
TRITON = "N,Triton,Torch\n256.000000,{}.000000,590.000000\n"


def test_a_failure_in_another_format_is_not_hidden_by_a_passing_junit_file(bot, repo):
    land(repo, {"test-results": GREEN | {"cli.tap": "1..1\nok 1 reads config\n"}})
    failing = propose(repo, {"test-results": GREEN | {"cli.tap": "1..1\nnot ok 1 reads config\n"}})
    more = {"cli.tap": "1..1\nok 1 reads config\n", "api.trx": FILES["crashed.trx"]}
    crashed = propose(repo, {"test-results": GREEN | more})
    bot.settle()
    assert first_line(failing).endswith("needs attention: 1 new test failure")
    assert roll_up(crashed) == "action_required"
    assert "Test host process crashed" in comment(crashed)


def test_results_that_are_not_understood_are_named_until_the_config_leaves_them_out(bot, new_repo):
    files = GREEN | {"jest.json": FILES["jest.json"], "times.csv": "model,latency\nbert,12\n"}
    plain = new_repo()
    told = new_repo(
        "suites: {tests: {exclude_files: jest.json}, benchmarks: {exclude_files: '*.csv'}}"
    )
    for repo in (plain, told):
        land(repo, {"test-results": GREEN})
    unread, left_out = (propose(repo, {"test-results": files}) for repo in (plain, told))
    bot.settle()
    assert set(states(plain, unread.sha).values()) == {"action_required"}
    assert all(word in comment(unread) for word in ("jest.json", "jest-junit", "times.csv"))
    assert states(told, left_out.sha) == {"paritybot": "success", "paritybot / tests": "success"}


def test_a_table_that_one_suite_describes_is_no_gap_in_another(bot, new_repo):
    table = "csv: {key: model, values: {latency: {unit: ms}}}"
    repo = new_repo(f"suites: {{unit: {{artifact: out}}, speed: {{artifact: out, {table}}}}}")
    files = {"out": GREEN | {"times.csv": "model,latency\nbert,12\n"}}
    land(repo, files)
    pull = propose(repo, files)
    bot.settle()
    assert roll_up(pull) == "success"


def test_a_large_move_with_no_direction_cannot_be_told_until_the_config_gives_one(bot, new_repo):
    line = 'better: {"softmax": higher}'
    pulls = []
    for repo in (new_repo(), new_repo(f"suites:\n  benchmarks:\n    {line}\n")):
        land(repo, {"benchmarks": {"softmax.csv": TRITON.format(600)}})
        pulls.append(propose(repo, {"benchmarks": {"softmax.csv": TRITON.format(200)}}))
    bot.settle()
    assert [roll_up(pull) for pull in pulls] == ["action_required", "failure"]
    assert line in comment(pulls[0])


@pytest.mark.parametrize(
    ("expired", "state"), [(False, "success"), (True, "action_required")], ids=["kept", "expired"]
)
def test_what_an_earlier_release_passed_over_is_read_again_or_never_blamed(
    tmp_path, monkeypatch, expired, state
):
    now, files = datetime(2026, 3, 2, tzinfo=UTC), {"results": GREEN | {"a.trx": FILES["run.trx"]}}
    with running_nearby() as hub:
        story = Story(hub, now - timedelta(hours=1), "suites: {unit: {artifact: results}}")
        base = story.run(story.repo.branches["main"], files)
        with monkeypatch.context() as earlier:
            for module in (registry, contents):
                earlier.setattr(module, "FORMATS", (junit_reader.FORMAT,))
            earlier.setattr(contents, "as_unsupported", lambda source: None)
            work(hub, tmp_path, now)
        base.artifacts[0].expired = expired
        pull = story.propose(files)
        work(hub, tmp_path, now)
        assert roll_up(pull) == state
        assert ("1 failure with no baseline" if expired else "1 also failing") in comment(pull)
        assert "No baseline for" not in comment(pull)
