"""What `paritybot send` finds in each CI's variables, and whom it talks to."""

import threading
from dataclasses import asdict

import pytest
from flask import Flask, redirect, request
from werkzeug.serving import make_server

from handlers.send.packing import files_in
from handlers.send.variables import found_in, link
from tests.support import cli
from tests.support.reports import write

BUILD = ["--sha", "a" * 40, "--pull-request", 1, "--pipeline", "gpu", "--build", 1]
VARIABLES = {
    "jenkins": (
        "JENKINS_URL=x JOB_NAME=acme/shop/release%2F1 BRANCH_NAME=release/1 BUILD_NUMBER=7 "
        "GIT_URL=https://ci:hunter2@github.com/acme/shop.git",
        {"repo": "acme/shop", "pipeline": "acme/shop", "branch": "release/1", "build": "7"},
    ),
    "freestyle": (
        "JENKINS_URL=x JOB_NAME=gpu/nightly GIT_BRANCH=origin/main GIT_URL=/srv/git/shop",
        {"repo": "", "pipeline": "gpu/nightly", "branch": "main", "pull_request": ""},
    ),
    "gitlab": (
        "GITLAB_CI=true CI_PROJECT_NAME=shop CI_PIPELINE_ID=7 CI_EXTERNAL_PULL_REQUEST_IID=3 "
        "CI_NODE_INDEX=2 CI_NODE_TOTAL=2",
        {"pipeline": "shop", "build": "7", "pull_request": "3", "shard": (2, 2)},
    ),
    "circleci": (
        "CIRCLECI=true CIRCLE_WORKFLOW_ID=w CIRCLE_BUILD_NUM=9 CIRCLE_NODE_INDEX=0 "
        "CIRCLE_NODE_TOTAL=1 CIRCLE_PULL_REQUEST=https://github.com/acme/shop/pull/3",
        {"build": "w", "pull_request": "3", "shard": None},
    ),
}


@pytest.mark.parametrize("system", VARIABLES)
def test_a_build_is_found_in_its_variables(system):
    variables, expected = VARIABLES[system]
    found = asdict(found_in(dict(each.split("=") for each in variables.split())))
    assert {key: found[key] for key in expected} == expected


def test_passwords_and_hidden_files_stay_behind(tmp_path):
    assert link("https://ci:hunter2@ci.example/job/a b/1/") == "https://ci.example/job/a%20b/1/"
    write(tmp_path, dict.fromkeys(["a/x.xml", "a/.env", "a/.git/config", "b/c/y.xml"], ""))
    (tmp_path / "a" / "loop").symlink_to(tmp_path / "a")
    paths = [f"{tmp_path}/a", f"{tmp_path}/b/**/*.xml", f"{tmp_path}/absent"]
    assert list(files_in(paths)) == ["a/x.xml", "b/c/y.xml"]


@pytest.fixture
def server():
    """It gives the answers in `app.answers` to uploads, and notes every request."""
    app = Flask(__name__)
    app.answers, app.seen = [], []

    @app.route("/<path>", methods=["GET", "POST"])
    def answer(path):
        app.seen.append((request.method, path, request.form.get("last")))
        limits = {"repo": "acme/shop", "artifact_bytes": 1000, "log_bytes": 1000}
        return limits if request.method == "GET" else app.answers.pop(0)

    served = make_server("127.0.0.1", 0, app)
    threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{served.port}"
    app.env = {"PARITYBOT_SERVER": url, "PARITYBOT_TOKEN": "secret", "NO_PROXY": "127.0.0.1"}
    yield app
    served.shutdown()


def test_it_tries_again(server, monkeypatch):
    monkeypatch.setattr("handlers.send.client.time.sleep", lambda seconds: None)
    stored = {"name": "", "sha": "a" * 40, "ended": True, "counts": True}
    server.answers += [("", 502), ({"error": "too many"}, 429), stored]
    assert cli.run("send", "--last", *BUILD, env=server.env).status == 0
    assert server.seen[1:] == [("POST", "upload", "true")] * 3


@pytest.mark.parametrize(
    ("answer", "says"), [(redirect("/elsewhere"), "redirects"), ("<p>Sign in", "not as paritybot")]
)
def test_only_our_own_answer_is_a_success(server, answer, says):
    server.answers.append(answer)
    outcome = cli.run("send", "--last", *BUILD, env=server.env)
    assert (outcome.status, says in outcome.err, len(server.seen)) == (2, True, 2)
