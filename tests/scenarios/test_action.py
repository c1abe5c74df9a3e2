"""action.yml and the examples. The first two tests are the tutorial's two routes."""

import json
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
import yaml

from bot.config.load import load_config
from tests.scenarios.story import comment, finished, first_line, land, propose
from tests.support.jobs import commands, start_job
from tests.support.reports import junit, write
from tests.support.runner import ACTION, ROOT, run_action

WORKFLOWS = sorted(file for file in (ROOT / "examples").iterdir() if file.name != "paritybot.yml")
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
WORKFLOW = (ROOT / "examples/pytest.yml").read_text()
VERDICT = "### ❌ This pull request needs attention: 1 new test failure"


def test_the_tutorial_with_the_action(hub, tmp_path):
    name, files = f"org-{uuid.uuid4().hex[:8]}/shop", {".github/workflows/ci.yml": WORKFLOW}
    repo = hub.create_repo(name, files, installed=False)
    checkout = write(tmp_path / "checkout", {"click.py": "raise SystemExit(9)"})
    workflow = yaml.safe_load(WORKFLOW)
    allowed = {
        k.replace("-", "_"): v for k, v in workflow["jobs"]["paritybot"]["permissions"].items()
    }

    def last_job(run, pull, outcome):
        run.job("test", "failure" if outcome == "fail" else "success")
        run.upload("junit", junit(total=outcome))
        job = start_job(hub, tmp_path, run, pull, name="paritybot", **allowed)
        return run_action(job, checkout, repo, tmp_path / "saved", wait="0")

    status, log, _ = last_job(repo.start_run(), None, "pass")
    assert status == 0, log
    repo.runs[-1].finish()
    pull = repo.open_pull()
    status, log, outputs = last_job(pull.start_run(), pull, "fail")
    assert (status, outputs["verdict"], outputs["new-failures"]) == (1, "findings", "1"), log
    assert first_line(pull) == VERDICT and VERDICT in TUTORIAL
    [(key, _)] = repo.caches
    assert f"Cache to restore: {key}" in log
    assert Path(outputs["report-dir"], "report.html").is_file()


def test_the_tutorial_with_the_app(bot, new_repo):
    repo = new_repo()
    land(repo, {"junit": junit(total="pass")})
    pull = propose(repo, {"junit": junit(total="fail")})
    bot.settle()
    assert first_line(pull) == VERDICT


def test_the_matrix_examples_names_give_parity_and_show_a_lost_shard(bot, new_repo):
    repo = new_repo((ROOT / "examples/paritybot.yml").read_text())
    job = yaml.safe_load((ROOT / "examples/gpu-matrix.yml").read_text())["jobs"]["test"]
    name, matrix = job["steps"][-1]["with"]["name"], job["strategy"]["matrix"]
    name = name.replace("${{ matrix.", "{").replace(" }}", "}")
    uploads = {
        name.format(platform=platform, shard=shard): junit(**{f"t{shard}": "pass"})
        for platform in matrix["platform"]
        for shard in matrix["shard"]
    }
    land(repo, uploads)
    uploads.popitem()
    finished((pull := repo.open_pull()).start_run(), uploads)
    bot.settle()
    assert "Cannot tell" in first_line(pull) and "**Parity** with `cuda`" in comment(pull)


def test_upload_takes_its_inputs_as_text(hub, tmp_path):
    repo = hub.create_repo(f"org-{uuid.uuid4().hex[:8]}/shop", installed=False)
    folder = "-$(touch made) '"
    record = {"benchmark": {"name": "b"}, "metric": {"name": "m", "benchmark_values": [1]}}
    write(tmp_path, {f"{folder}/##[error].json": json.dumps([record])})
    metadata = {"timestamp": 1, "schema_version": "v3", "name": '"; touch made; "', "repo": "a/b"}
    metadata |= {"head_branch": "main", "head_sha": "abc", "workflow_id": 1, "run_attempt": 1}
    inputs = {"benchmark-results-dir": folder, "to": (tmp_path / "bucket").as_uri()}
    inputs["benchmark-metadata"] = json.dumps(metadata | {"job_id": 2})
    job = start_job(hub, tmp_path, repo.start_run())
    status, log, _ = run_action(job, tmp_path, repo, None, command="upload", **inputs)
    assert (status, commands(log)) == (0, []), log
    assert (tmp_path / "bucket/v3/a/b/1/2/##[error].json").is_file()
    assert not (tmp_path / "made").exists()
    write(tmp_path, {f"{folder}/cut.json": '{"metric'})
    for choice, expected in [({}, 3), ({"if-records-dropped": "warn"}, 0)]:
        status, log, _ = run_action(job, tmp_path, repo, None, command="upload", **inputs, **choice)
        assert status == expected, log
    assert run_action(job, tmp_path, repo, None, command="serve")[0] == 2


def test_the_examples_and_the_pages_agree_with_the_action():
    load_config((ROOT / "examples/paritybot.yml").read_bytes())
    for file in WORKFLOWS:
        steps = [
            s for job in yaml.safe_load(file.read_text())["jobs"].values() for s in job["steps"]
        ]
        [ours] = [step for step in steps if "/paritybot@" in step.get("uses", "")]
        assert ours.get("with", {}).keys() <= ACTION["inputs"].keys()
        last = yaml.safe_load(file.read_text())["jobs"].get("paritybot", {})
        assert "needs" not in last or last["if"] == "always()"
    example, page = (
        (ROOT / "examples/pytest.yml").read_text(),
        (ROOT / "docs/action.md").read_text(),
    )
    assert example.partition("\n")[2] in TUTORIAL
    assert example[example.index("  paritybot:") :] in (ROOT / "README.md").read_text()
    assert [
        name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in page
    ] == []


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_examples_with_the_action(tmp_path):
    files = {".git/HEAD": "", "action.yml": (ROOT / "action.yml").read_text()}
    for file in WORKFLOWS:
        files[f".github/workflows/{file.name}"] = file.read_text().replace(
            "OWNER/paritybot@main", "./"
        )
    done = subprocess.run(
        ["actionlint"], cwd=write(tmp_path, files), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
