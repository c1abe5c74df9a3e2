"""Each suite of the documented config, from event to check. `rocm` is in test_watching.py."""

import pytest

from tests.scenarios.example import BOO_ROWS, CONFIG, boo_artifact, helion_artifact
from tests.scenarios.story import (
    comment,
    finished,
    land,
    nightly,
    propose,
    roll_up,
    run_state,
    run_summary,
    say,
    states,
    store_of,
)
from tests.support.reports import junit

BOO = "ci_boo_on_mi355.yml"


@pytest.fixture
def repo(new_repo):
    return new_repo(CONFIG)


def test_unit_and_custom(bot, repo):
    def uploads(pay, latency):
        shards = {1: junit(add="pass"), 2: junit(pay="pass")}
        files = {f"test-results-cuda-{number}-2": shard for number, shard in shards.items()}
        files |= {"test-results-rocm-1-2": shards[1], "test-results-rocm-2-2": junit(pay=pay)}
        return files | {"timings": {"t.csv": f"model,batch,latency\nnet,8,{latency}\n"}}

    land(repo, uploads("pass", 10))
    slow, skipping = propose(repo, uploads("pass", 30)), propose(repo, uploads("skip", 10))
    bot.settle()
    assert states(repo, slow.sha) == {
        "paritybot": "neutral",
        "paritybot / unit": "success",
        "paritybot / custom": "neutral",
    }
    assert "advisory suite custom" in comment(slow)
    assert states(repo, skipping.sha)["paritybot / unit"] == "failure"
    assert "1 new disagreement" in comment(skipping)


def test_kernels(bot, repo):
    def dispatched(artifacts, actor="github-actions[bot]"):
        return nightly(repo, artifacts, "benchmark.yml", "workflow_dispatch", actor=actor)

    usual = helion_artifact("softmax") | helion_artifact("matmul")
    first = dispatched(usual)
    one_kernel = dispatched(helion_artifact("softmax"), "maintainer")
    trial = dispatched(usual | helion_artifact("softmax", (0.5, 0.5, 0.5)), "maintainer")
    lost_job = dispatched(helion_artifact("softmax"))
    bot.settle()
    assert [run_state(run) for run in (first, one_kernel, trial, lost_job)] == [
        "neutral",
        "success",
        "failure",
        "action_required",
    ]
    assert "matmul" in run_summary(lost_job)

    worse = helion_artifact("softmax", (2.0, 1.0, 3.0)) | helion_artifact(
        "matmul", accuracy=(1, 1, 0)
    )
    last = dispatched(worse)
    bot.settle()
    shown = run_summary(last, "paritybot / kernels")
    assert run_state(last) == "failure"
    assert "1 slower" in shown.partition("\n")[0]
    assert "1 broken" in shown.partition("\n")[0]
    kept = {str(run.run_id) for run in store_of(bot, repo).history.of("kernels", "main").runs}
    assert kept == {str(run.id) for run in (first, lost_job, last)}


def test_boo(bot, repo):
    first = nightly(repo, boo_artifact(), BOO)
    crashed = nightly(repo, boo_artifact(BOO_ROWS | {"prod_conv": 200}), BOO)
    changes = {"slower": [("prod_conv", 400)], "wrong": [("gemm", 3)], "iree": "3.10.0"}
    worse = nightly(repo, boo_artifact(**changes), BOO)
    bot.settle()
    assert [run_state(run) for run in (crashed, worse)] == ["action_required", "failure"]
    assert "only 200 of the 589 expected rows" in run_summary(crashed)
    shown = run_summary(worse, "paritybot / boo")
    for part in (
        f"/runs/{first.id})",
        "-n 416 ",
        "50% slower",
        "3.9.0",
        "3.10.0",
        "<code>hipblaslt</code>",
    ):
        assert part in shown
    assert "1 broken" in shown.partition("\n")[0]

    pull = repo.open_pull()
    assert f"Started `{BOO}`" in say(bot, pull, "/parity bench")
    assert repo.runs[-1].inputs == {"run_gemm": "true"}
    finished(repo.runs[-1], boo_artifact({"gemm": 316}, **changes))
    bot.settle()
    assert roll_up(pull) == "success"
