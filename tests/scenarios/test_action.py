"""action.yml and the examples, run under act. The first two tests are the tutorial's routes."""

import json
import re
import subprocess
import uuid
import zipfile
from io import BytesIO

import pytest
import yaml

from bot.config.load import load_config
from tests.scenarios.story import comment, first_line, land, nightly, propose
from tests.support.act import Act
from tests.support.reports import junit, suite, write
from tests.support.tools import ROOT, tool

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = sorted(
    file for file in (ROOT / "examples").glob("*.yml") if file.name != "paritybot.yml"
)
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
TEST, WORKFLOW = re.findall(r"```(?:python|yaml)\n(.*?)```", TUTORIAL, re.S)
VERDICT = "### ❌ This pull request needs attention: 1 new test failure"
PASSED = '<testcase classname="test_cart" name="test_total"/>'
LOST = "{platform: rocm, shard: 2}"
# It builds itself, since the jobs cannot download a build backend.
PACKAGE = {
    "pyproject.toml": '[build-system]\nrequires=[]\nbuild-backend="pack"\nbackend-path=["."]\n',
    "pack.py": """import zipfile
def build_wheel(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/cart-1-py3-none-any.whl", "w") as wheel:
        wheel.write("src/cart.py", "cart.py")
        about = "Metadata-Version: 2.1\\nName: cart\\nVersion: 1"
        wheel.writestr("cart-1.dist-info/METADATA", about)
        wheel.writestr("cart-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr("cart-1.dist-info/RECORD", "")
    return "cart-1-py3-none-any.whl"
""",
    "test_speed.py": """import cart
def test_total(benchmark):
    benchmark.pedantic(cart.total, rounds=3)
""",
}


def example(name):
    return (ROOT / "examples" / name).read_text()


def shop(hub, files=None):
    return hub.create_repo(f"org-{uuid.uuid4().hex[:8]}/shop", files, installed=False)


@pytest.mark.slow
def test_the_tutorial_with_the_action(hub, tmp_path):
    act = Act(hub, tmp_path)
    repo = shop(hub, {".github/workflows/ci.yml": WORKFLOW, "test_cart.py": TEST})
    ran = act.run(repo.start_run(), WORKFLOW)
    assert ran.results == {"test": "success", "paritybot": "success"}, ran.log
    assert "Installed uv" in ran.log
    [(key, _)] = repo.caches

    pull = repo.open_pull(files={"test_cart.py": TEST.replace("5", "6")})
    ran = act.run(pull.start_run(), WORKFLOW, pull=pull)
    assert ran.results == {"test": "failure", "paritybot": "failure"}, ran.log
    assert (ran.outputs["verdict"], ran.outputs["new-failures"]) == ("findings", "1")
    assert first_line(pull) == VERDICT and VERDICT in TUTORIAL and VERDICT in ran.summary
    assert f"Cache to restore: {key}" in ran.log and len(repo.caches) == 1

    pull.push({"test_cart.py": TEST})
    ran = act.run(pull.start_run(), WORKFLOW, pull=pull)
    assert ran.results == {"test": "success", "paritybot": "success"}, ran.log
    assert first_line(pull).startswith("### ✅")


def test_the_tutorial_with_the_app(bot, new_repo):
    repo = new_repo()
    land(repo, {"junit": junit(total="pass")})
    pull = propose(repo, {"junit": junit(total="fail")})
    bot.settle()
    assert first_line(pull) == VERDICT


@pytest.mark.slow
def test_a_forks_job_gives_the_verdict_and_the_second_workflow_comments(hub, tmp_path):
    act, repo = Act(hub, tmp_path, has_uv=True), shop(hub, {"test_cart.py": TEST})
    land(repo, {"junit": {"junit.xml": suite(PASSED)}})
    files = {"test_cart.py": TEST.replace("5", "6"), "click.py": "raise SystemExit(9)"}
    pull = repo.open_pull(files=files, fork=repo.fork("stranger"))
    ran = act.run(tested := pull.start_run(), WORKFLOW, pull=pull)
    assert ran.results["paritybot"] == "failure" and VERDICT in ran.summary, ran.log
    assert "could not be posted" in ran.summary and comment(pull) is None
    assert "Installed uv" not in ran.log

    second = repo.start_run(workflow="forks.yml", event="workflow_run")
    ran = act.run(second, example("forks.yml"), after=tested)
    assert first_line(pull) == VERDICT, ran.log
    # It shows on main's commit.
    assert ran.results == {"paritybot": "success"} and not repo.caches


@pytest.mark.slow
def test_the_matrix_example_gives_parity_and_shows_a_lost_shard(hub, tmp_path):
    tests = TEST + TEST.replace("total", "tax")
    repo = shop(hub, {".github/paritybot.yml": example("paritybot.yml"), "test_cart.py": tests})
    workflow = example("gpu-matrix.yml").replace("[1, 2]", f"[1, 2]\n        exclude: [{LOST}]")
    pull = repo.open_pull()
    ran = Act(hub, tmp_path).run(run := pull.start_run(), workflow, pull=pull)
    names = {"junit-cuda-1-of-2", "junit-cuda-2-of-2", "junit-rocm-1-of-2"}
    assert {artifact.name for artifact in run.artifacts} == names, ran.log
    assert (ran.results["paritybot"], ran.outputs["verdict"]) == ("failure", "incomplete")
    assert "shard 2 of 2" in comment(pull) and "**Parity** with `cuda`" in comment(pull)


def test_the_benchmarks_example(hub, tmp_path):
    test = "def test_sum(benchmark):\n    benchmark.pedantic(sum, [range(9)], rounds=5)\n"
    repo = shop(hub, {"test_speed.py": test})
    ran = Act(hub, tmp_path).run(repo.start_run(), example("benchmarks.yml"))
    assert ran.results == {"bench": "success", "paritybot": "success"}, ran.log
    assert "**Benchmarks** 1 measured" in ran.summary


@pytest.mark.slow
def test_the_paired_example_blames_the_first_pull_request(hub, tmp_path):
    project = write(tmp_path / "project", PACKAGE)
    git = ["git", "-C", project, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    for seconds in (0.001, 0.03):
        write(project, {"src/cart.py": f"import time\ndef total(): time.sleep({seconds})\n"})
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", "Add up"], check=True)
    pull = shop(hub).open_pull()
    workflow = example("paired.yml").replace("time: 20m", "pairs: 8")
    quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTEST_ADDOPTS": "-p pytest_benchmark.plugin"}
    ran = Act(hub, tmp_path, has_uv=True).run(
        pull.start_run(), workflow, project, pull=pull, env=quick
    )
    assert ran.results == {"bench": "success", "paritybot": "failure"}, ran.log
    assert first_line(pull).endswith("needs attention: 1 slower benchmark"), ran.log
    assert "8 pairs of runs" in comment(pull)
    assert "### ❌ Needs attention: 1 slower benchmark" in ran.summary


def test_the_nightly_example_keeps_its_report(hub, tmp_path):
    repo = shop(hub, {"test_cart.py": TEST.replace("5", "6")})
    nightly(repo, {"junit": {"junit.xml": suite(PASSED)}})
    ran = Act(hub, tmp_path).run(run := repo.start_run(event="schedule"), example("nightly.yml"))
    assert (ran.results["paritybot"], ran.outputs["new-failures"]) == ("failure", "1"), ran.log
    assert "report.html" in zipfile.ZipFile(BytesIO(run.artifacts[-1].data)).namelist()


def test_the_upload_example_takes_its_inputs_as_text(hub, tmp_path):
    act, repo, bucket = Act(hub, tmp_path), shop(hub), tmp_path / "bucket"
    # Here there is neither PyTorch's bucket nor an EC2 machine to ask for credentials.
    workflow, count = re.subn(
        r"to: s3:.*\s+instance-role: true", f"to: {bucket.as_uri()}", example("upload.yml")
    )
    assert count == 1
    record = {"benchmark": {"name": "b"}, "metric": {"name": "m", "benchmark_values": [1]}}
    name = f'"; touch {tmp_path}/made; "$(touch {tmp_path}/made)'
    metadata = {"timestamp": 1, "schema_version": "v3", "name": name, "repo": "a/b", "job_id": 2}
    metadata |= {"head_branch": "main", "head_sha": "abc", "workflow_id": 1, "run_attempt": 1}
    inputs = {"benchmark-artifact": "results", "benchmark-metadata": json.dumps(metadata)}

    def upload(files, more=""):
        (run := repo.start_run(event="workflow_call")).upload("results", files)
        return act.run(run, f"{workflow}          {more}", inputs=inputs)

    ran = upload({"##[error].json": json.dumps([record])})
    assert ran.results == {"upload": "success"} and "error" not in ran.commands, ran.log
    assert (bucket / "v3/a/b/1/2/##[error].json").is_file() and not (tmp_path / "made").exists()
    cut = {"whole.json": json.dumps([record]), "cut.json": '{"metric'}
    assert upload(cut).results == {"upload": "failure"}
    assert upload(cut, "if-records-dropped: warn").results == {"upload": "success"}
    assert "error" in upload(cut, "cache: maybe").commands


def test_every_action_that_ours_uses_is_pinned_to_a_commit():
    used = [step["uses"] for step in ACTION["runs"]["steps"] if "uses" in step]
    assert used and all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", each) for each in used)


def test_the_examples_and_the_pages_agree_with_the_action():
    load_config((ROOT / "examples/paritybot.yml").read_bytes())
    for file in WORKFLOWS:
        steps = [
            s for job in yaml.safe_load(file.read_text())["jobs"].values() for s in job["steps"]
        ]
        ours = [step for step in steps if "/paritybot@" in step.get("uses", "")]
        assert ours and all(step.get("with", {}).keys() <= ACTION["inputs"].keys() for step in ours)
        last = yaml.safe_load(file.read_text())["jobs"].get("paritybot", {})
        assert "needs" not in last or last["if"] == "always()"
    page = (ROOT / "docs/guides/action.md").read_text()
    assert example("pytest.yml").partition("\n")[2] == WORKFLOW
    assert WORKFLOW[WORKFLOW.index("  paritybot:") :] in (ROOT / "README.md").read_text()
    assert [
        name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in page
    ] == []


def test_actionlint_accepts_the_examples_with_the_action(tmp_path):
    files = {".git/HEAD": "", "action.yml": (ROOT / "action.yml").read_text()}
    for file in WORKFLOWS:
        files[f".github/workflows/{file.name}"] = file.read_text().replace(
            "OWNER/paritybot@main", "./"
        )
    done = subprocess.run(
        [tool("bin/actionlint")], cwd=write(tmp_path, files), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
