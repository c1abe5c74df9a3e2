"""`paritybot doctor --repo`."""

from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path

from click.testing import CliRunner

from bot.model.builds import Build
from handlers.cli.main import main
from handlers.cli.stored import open_store
from tests.scenarios.story import finished, land, nightly, propose
from tests.support.reports import junit, timings

PASSING = junit(add="pass")
SHARDS = {"junit-cuda": PASSING, "junit-rocm-1-2": PASSING, "junit-rocm-2-2": junit(pay="pass")}


def doctor(env, repo="acme/shop"):
    return CliRunner().invoke(main, ["doctor", "--repo", repo], env=env)


def test_it_tells_what_it_finds_and_passes_over_and_writes_nothing(hub, token):
    repo = hub.create_repo("acme/shop")
    repo.stale_lists = True
    base = land(repo, SHARDS)
    nightly(repo, {"bench": timings(sort=1.0)}, "perf.yml", "workflow_dispatch")
    finished(repo.start_run(workflow="chat.yml", event="issue_comment"))
    pull = propose(repo, SHARDS | {"wheel": {"a.whl": "x"}, "junit-cuda": junit(add="fail")})
    for env in (hub.environment(), token):
        result = doctor(env)
        assert result.exit_code == 0, result.output
        for said in (
            "ci.yml (ci): 1 pull_request, 1 push",
            "1 new test failure",
            "junit-rocm-2-2: suite tests, platform rocm, shard 2/2, 1 test",
            f"Baseline of tests on rocm: main at {base.sha[:7]}",
            "Passed over wheel: it holds no results",
            "1 of chat.yml: a run for issue_comment",
            "maintainer started it and is not in `dispatched_by`",
            "A push costs about 18 API calls, with 1 workflow and 3 artifacts",
        ):
            assert said in result.output
    assert (repo.checks, pull.comments, list(Path().iterdir())) == ([], [], [])

    config = result.output.partition("paritybot.yml:\n")[2]
    assert 'reference: "cuda"' in config and 'dispatched_by: ["maintainer"]' in config
    repo.commit(files={".github/paritybot.yml": config})
    configured = doctor(token).output
    assert "junit-rocm-2-2: suite tests, platform rocm, shard 2/2" in configured
    assert "bench: suite benchmarks" in configured and "1 new test failure" in configured


def test_one_workflows_tests_and_benchmarks_need_no_config(hub, token):
    land(hub.create_repo("acme/shop"), {"junit-3.11": PASSING, "bench": timings(sort=1.0)})
    result = doctor(token)
    assert "No config is needed" in result.output and "suites:" not in result.output
    assert result.exit_code == 0


def test_a_main_without_results_fails_until_it_has_some(hub, token):
    def says(status, words):
        result = doctor(token)
        assert (result.exit_code, words in result.output) == (status, True), result.output
        return result.output

    repo = hub.create_repo("acme/shop")
    propose(repo, {"junit": PASSING})
    assert "rebase the open pull requests" in says(1, "ci.yml         it does not run on main")
    land(repo, {})
    says(1, "it runs on main but leaves no complete results")
    land(repo, {"junit": PASSING})
    says(0, "has no baseline, though main has results now")
    repo.commit(files={".github/paritybot.yml": "suits: {}"})
    says(1, "did you mean 'suites'?")


def test_a_missing_permission_is_named_with_its_mend(hub):
    repo = hub.create_repo("acme/shop", private=True)
    land(repo, {"junit": PASSING})
    installation = hub.installations[repo.installation_id]
    whole = installation.permissions
    for name, level, status in [
        ("actions", None, 2),
        ("contents", None, 2),
        ("checks", "read", 1),
        ("pull_requests", "read", 1),
    ]:
        installation.permissions = {k: v for k, v in (whole | {name: level}).items() if v}
        result = doctor(hub.environment())
        assert result.exit_code == status, result.output
        assert f"{name}: {'write' if level else 'read'}" in result.output
        assert "an owner of acme accepts it at" in result.output
    installation.suspended = True
    assert "unsuspend it at" in doctor(hub.environment()).output


def test_a_repository_with_no_runs_is_told_what_to_upload(hub, token):
    hub.create_repo("acme/shop")
    result = doctor(token)
    assert (result.exit_code, "No results were found" in result.output) == (0, True)


def test_the_servers_database_tells_whether_another_ci_sends_results(hub, token, tmp_path):
    def says(env, status, words):
        result = doctor(env)
        assert (result.exit_code, words in result.output) == (status, True), result.output

    repo = hub.create_repo("acme/shop")
    land(repo, {})
    says(token, 0, "unless another CI sends them")
    env = token | {"PARITYBOT_DATA_DIR": str(tmp_path / "data")}
    store, now = open_store(env), datetime.now(UTC)
    says(env, 1, "No results were found")
    blank = Build(**{field.name: "" for field in fields(Build)})
    numbers = {"id": 1, "attempt": 1, "pull_request": 1, "head_repo_id": repo.id, "held": False}
    build = replace(blank, pipeline="gpu", created_at=now, updated_at=now, **numbers)
    store.of(repo.id).builds.begin(build)
    says(env, 0, "a token made with --baselines")
    store.of(repo.id).builds.begin(replace(build, id=2, branch="main", pull_request=None))
    store.db.engine.dispose()
    says(env, 0, "ok       gpu            another CI sends its builds")


def test_what_stands_in_its_way_is_one_line(hub, token):
    hub.create_repo("acme/shop", installed=False)
    for env, repo, said in [
        ({"GITHUB_API_URL": hub.url}, "acme/shop", "set GITHUB_TOKEN"),
        (hub.environment(), "acme/shop", "not installed"),
        (token, "acme/nothing", "does not exist"),
        (token | {"GITHUB_TOKEN": "wrong"}, "acme/shop", "Bad credentials"),
        (token, "shop", "OWNER/NAME"),
    ]:
        result = doctor(env, repo)
        assert (result.exit_code, said in result.output) == (2, True), result.output
    assert doctor(hub.environment() | token).exit_code == 0
