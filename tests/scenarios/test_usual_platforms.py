"""A workflow that only pull requests run has no baseline to show what it should upload."""

import pytest

from tests.scenarios.story import comment, finished, land, roll_up
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only

CONFIG = "suites: {tests: {artifact: 'junit-{platform}'}}"
CPU, ROCM = ({f"junit-{platform}": junit(add="pass")} for platform in ("cpu", "rocm"))


def push(repo, **uploads):
    pull = repo.open_pull(f"change-{len(repo.issues)}")
    for workflow, artifacts in {"ci": CPU, **uploads}.items():
        finished(pull.start_run(f"{workflow}.yml"), artifacts)
    return pull


@pytest.fixture
def repo(repo):
    repo.commit(files={".github/paritybot.yml": CONFIG})
    land(repo, CPU)
    return repo


@pytest.mark.parametrize("runs_between", [0, 100])
def test_a_platform_that_it_always_uploaded_is_missed(bot, hub, repo, runs_between):
    hub.delivering = False
    earlier = push(repo, gpu=ROCM)
    for _ in range(runs_between):
        earlier.start_run("lint.yml").finish()
    hub.delivering = True
    pull = push(repo, gpu={})
    bot.settle()
    assert roll_up(pull) == "action_required"
    assert "no results on rocm, though its last green runs had them" in comment(pull)
