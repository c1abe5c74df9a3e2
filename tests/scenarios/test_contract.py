"""The check of GitHub's contract, which `conftest.py` applies to every scenario."""

import json

import pytest
from werkzeug import Request, Response

from handlers.demo.samples import job_log
from tests.scenarios.story import finished, land
from tests.support.contract import DESCRIPTION, Contract
from tests.support.faults import Call
from tests.support.reports import case, junit, suite
from tests.support.tools import tool


@pytest.fixture
def contract():
    tool(DESCRIPTION.name)
    return Contract()


def use_everything(bot, new_repo):
    config = "suites: {unit: {workflow: ci.yml, baseline: merge-base, dispatch: {inputs: {n: 1}}}}"
    repo = new_repo(config, {"cart.py": ""})
    land(repo, {"junit": junit(a="pass")})
    repo.commit()
    pull = repo.open_pull(files={".github/paritybot.yml": "comment: often"})
    run = pull.start_run()
    repo.set_status(pull.sha, "buildkite/shop", "failure", "Build 7 failed")
    bot.settle()
    run.job("test", "failure", log=job_log("pytest"), annotations=["Process completed"])
    finished(run, {"junit": {"a.xml": suite(case("a", "fail", file="cart.py"))}})
    for command in ("accept unit known", "rerun", "bench"):
        bot.settle()
        pull.comment(f"/parity {command}", "maintainer")
    land(repo, {"junit": junit(a="pass")}, "topic")
    bot.settle()


def test_every_call_keeps_to_the_description(bot, wire, new_repo, contract):
    first = len(wire.calls)
    use_everything(bot, new_repo)
    for call in wire.calls[first:]:
        contract.check(call)
    assert len(contract.operations) >= 20, contract.operations


@pytest.mark.parametrize(
    ("method", "path", "body", "answer", "says"),
    [
        ("GET", "actions/rns", None, {}, "has no GET"),
        ("GET", "actions/runs?sha=1", None, {}, "no such parameter"),
        ("GET", "actions/runs", None, {"total_count": 1, "workflow_runs": [{}]}, "required"),
        ("POST", "issues/comments/1/reactions", {"content": "wave"}, {}, "wave"),
    ],
)
def test_a_call_that_breaks_it_is_caught(contract, method, path, body, answer, says):
    def call(method, path, body, answer):
        request = Request.from_values(f"/repos/a/b/{path}", method=method, json=body)
        return Call(request, Response(json.dumps(answer), mimetype="application/json"))

    contract.check(call("GET", "actions/runs", None, {"total_count": 0, "workflow_runs": []}))
    with pytest.raises(AssertionError, match=says):
        contract.check(call(method, path, body, answer))
