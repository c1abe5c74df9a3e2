"""Our requests and the stand-in's answers, against GitHub's own description of its API."""

import json
import os
import re
from pathlib import Path

import pytest

from handlers.demo.samples import job_log
from tests.scenarios.story import finished, land
from tests.support.reports import case, junit, suite

BESIDE_THE_CHECKOUT = Path(__file__).parents[3] / "shared/corpus/github/openapi_subset.json"
DESCRIPTION = Path(os.environ.get("PARITYBOT_TEST_OPENAPI", BESIDE_THE_CHECKOUT))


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


@pytest.mark.skipif(not DESCRIPTION.is_file(), reason="PARITYBOT_TEST_OPENAPI names no description")
def test_every_call_keeps_to_the_description(bot, hub, wire, new_repo):
    from openapi_core import OpenAPI
    from openapi_core.templating.paths.exceptions import OperationNotFound, PathNotFound
    from openapi_core.templating.responses.exceptions import ResponseNotFound
    from openapi_core.testing import MockRequest, MockResponse

    first = len(wire.calls)
    use_everything(bot, new_repo)
    api = OpenAPI.from_dict(json.loads(DESCRIPTION.read_text()) | {"servers": [{"url": hub.url}]})
    kinds = {}
    for call in wire.calls[first:]:
        line = re.sub(r"[0-9a-f]{40}|\d+", "N", call.line)
        body = sorted(call.request.get_json(silent=True) or ())
        kinds[line, tuple(call.request.args), tuple(body), call.response.status_code] = call

    checked = set()
    for (line, *_), call in kinds.items():
        # The validator cannot route a parameter that holds a slash.
        path = re.sub(r"(?<=/contents/).*", lambda m: m[0].replace("/", "%2F"), call.request.path)
        request = MockRequest(
            hub.url,
            call.request.method,
            path,
            args=call.request.args,
            data=call.request.data or None,
        )
        try:
            api.validate_request(request)
        except (PathNotFound, OperationNotFound):
            continue
        status = call.response.status_code
        try:
            api.validate_response(
                request, MockResponse(call.response.data, status, dict(call.response.headers))
            )
        except ResponseNotFound:
            assert status in (304, 404), line
        checked.add(line)
    assert len(checked) >= 20, sorted(checked)
