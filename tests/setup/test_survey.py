"""`paritybot doctor --repo`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from handlers.cli.main import main
from handlers.demo.standin.hub import Token
from tests.scenarios.story import finished, land, nightly, propose
from tests.support.reports import junit, timings

PASSING = junit(add="pass")
SHARDS = {"junit-cuda": PASSING, "junit-rocm-1-2": PASSING, "junit-rocm-2-2": junit(pay="pass")}


@pytest.fixture
def token(hub):
    hub.tokens["a-token"] = Token(None, datetime.now(UTC) + timedelta(hours=1))
    return {"GITHUB_TOKEN": "a-token", "GITHUB_API_URL": hub.url}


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
            "A push costs about",
        ):
            assert said in result.output
    assert (repo.checks, pull.comments, list(Path().iterdir())) == ([], [], [])

    config = result.output.partition("paritybot.yml:\n")[2]
    repo.commit(files={".github/paritybot.yml": config})
    configured = doctor(token).output
    assert "junit-rocm-2-2: suite ci, platform rocm, shard 2/2" in configured
    assert "bench: suite perf" in configured and "1 new test failure" in configured


def test_a_suggested_pattern_takes_the_next_version_too(hub, token):
    land(hub.create_repo("acme/shop"), {"junit-3.11": PASSING})
    assert '- "junit-*"\n' in doctor(token).output


def test_a_repository_with_no_runs_is_told_what_to_upload(hub, token):
    hub.create_repo("acme/shop")
    result = doctor(token)
    assert (result.exit_code, "No results were found" in result.output) == (0, True)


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
