"""A secret in any text that we read is in nothing that we write."""

# ruff: noqa: F811

import csv
import html
import io
import json
import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from bot.model.masking import mask_name
from bot.model.tasks import Task
from bot.store.tables import reports, tracking_issues
from handlers.app import create_app
from handlers.server_settings import load_settings
from tests.scenarios.story import (
    MARKER,
    comment,
    finished,
    land,
    propose,
    roll_up,
    say,
)
from tests.scenarios.story import tracking_issues as issues_of
from tests.scenarios.test_breakages import bot, chat, chat_server  # noqa: F401
from tests.support import cli
from tests.support.jobs import start_job
from tests.support.planted import Planter, artifacts, log, twins
from tests.support.reports import case, suite, write

CONFIG = """
suites:
  all: {artifact: 'results-{platform}--{group}', reference: cuda, tracking_issue: true}
notify: {culprit: true, webhook: oncall}
"""
FORMATS = ("text", "markdown", "json")


@pytest.fixture
def plant(request):
    """Seeded by the test's name, so each has other secrets, and the same ones in every run."""
    return Planter(request.node.name)


def failing(run, plant):
    details = {"step": plant.secret("step"), "runner": plant.token("runner"), "log": log(plant)}
    run.job(f"lint {plant.secret('job')}", "failure", annotations=[plant.prose("note")], **details)
    full = f"{plant.secret('disk')}: No space left on device"
    run.job(plant.secret("other job"), "failure", runner=plant.token("runner"), log=full)
    output = {part: plant.prose(f"check {part}") for part in ("title", "summary", "text")}
    run.repo.other_check(run.sha, plant.secret("check"), "failure", output)
    run.repo.set_status(run.sha, plant.secret("status"), "failure", plant.prose("description"))
    run.repo.set_status(run.sha, plant.secret("pending status"), "pending")
    for name, files in artifacts(plant, broken=True).items():
        run.upload(name, files)
    run.upload(f"results-cuda--{plant.token('artifact')}", b"PK\x03\x04 cut off")
    return run


def start_run(start, plant):
    return start(workflow=f"{plant.token('workflow')}.yml")


def files_in(folder):
    return {str(path): f"{path.name} {path.read_text()}" for path in folder.rglob("*.*")}


def on_github(repo):
    ours = [check for check in repo.checks if check.app_slug == "paritybot"]
    written = {f"check {c.id}": json.dumps([c.fields, c.annotations]) for c in ours}
    for issue in repo.issues.values():
        written[f"issue {issue.number}"] = issue.title + issue.body
        written |= {f"comment {c.id}": c.body for c in issue.comments if c.author.endswith("[bot]")}
    return written


def crawled(bot, repo):
    """Every page that links lead to, as HTML and from the API. Filters are followed once a page."""
    client = create_app(load_settings(bot.environment)).test_client()
    pages, todo, seen = {}, [f"/{repo.full_name}"], set()
    while todo:
        link = urlsplit(todo.pop())
        asked = dict(parse_qsl(link.query))
        kind = link.path, *(asked.get(part) for part in ("name", "platform", "against"))
        if kind in seen:
            continue
        seen.add(kind)
        for root in ("/api/v1/repos", "")["/files/" in link.path :]:
            address = f"{root}{link.path}?{link.query}"
            with client.get(address) as answer:
                assert answer.status_code == 200, address
                pages[address] = answer.text
        links = map(html.unescape, re.findall(rf'href="(/{repo.full_name}[^"]*)"', pages[address]))
        todo += (each for each in links if "test_plain" not in each)
    return pages


def test_the_command_line(plant, tmp_path):
    for side, broken in (("base", False), ("head", True)):
        for name, files in artifacts(plant, broken).items():
            write(tmp_path / side / name, files)
    write(tmp_path / "logs", {f"{plant.token(n)}.txt": log(plant) for n in ("one", "two")})
    write(tmp_path / "bad", {f"{plant.token('unreadable')}.xml": "<testsuite><testcase"})
    config = write(tmp_path, {"config.yml": CONFIG}) / "config.yml"
    base, head, out = (tmp_path / name for name in ("base", "head", "out"))
    cuda, other = (head / name for name in artifacts(plant, True))
    commands = {
        "compare": ["compare", base, head, "--config", config, "--out", out / "compare"],
        "parity": ["parity", f"cuda={cuda}", f"rocm={other}", "--out", out / "parity"],
        "read": ["read", head, "--config", config],
        "triage": ["triage", tmp_path / "logs"],
        "refusal": ["read", tmp_path / "bad"],
    }
    done = {f"{n} {f}": cli.run(*c, "--format", f) for n, c in commands.items() for f in FORMATS}
    done["v3"] = cli.run("read", head, "--format", "v3")
    outputs = {name: each.out + each.err for name, each in done.items()}
    assert [name for name, text in outputs.items() if "***" not in text] == []
    assert plant.leaks(outputs | files_in(out)) == []

    shown = sorted(map(mask_name, twins(plant)))
    assert len(set(shown)) == 2
    compared = done["compare json"].json
    assert set(shown) < {test["name"] for test in compared["tests"]["new_failures"]}
    assert set(shown) == {b["name"] for b in compared["benchmarks"] if b["outcome"] == "regressed"}
    for text in (outputs["compare markdown"], (out / "parity/summary.md").read_text()):
        assert all(name in text for name in shown)


def test_remarks_in_a_status_csv_find_their_masked_tests_again(tmp_path):
    names = twins(Planter(0))
    for side, outcome in (("cuda", "pass"), ("rocm", "skip")):
        write(tmp_path / side, {"a.xml": suite(*(case(name, outcome) for name in names))})

    def rows(*flags):
        sides = (f"{side}={tmp_path / side}" for side in ("cuda", "rocm"))
        cli.run("parity", *sides, "--out", tmp_path, *flags)
        return list(
            csv.DictReader(io.StringIO((tmp_path / "all_tests_status_rocm.csv").read_text()))
        )

    first, second = (row["test_name"] for row in rows())
    # An earlier release wrote the true name.
    [true_name] = (name for name in names if mask_name(name) == second)
    header = "test_file,test_class,test_name,test_config,assignee"
    group = rows()[0]["test_config"]
    text = f"{header}\n,Cart,{first},{group},ada\n,Cart,{true_name},{group},bo\n"
    previous = write(tmp_path, {"previous.csv": text}) / "previous.csv"
    assert [row["assignee"] for row in rows("--previous", previous)] == ["ada", "bo"]


def test_the_action(hub, plant, tmp_path):
    files = {".github/paritybot.yml": CONFIG, f"tests/{plant.token('path')}.py": ""}
    repo = hub.create_repo(f"secrets-{len(hub.repos)}/shop", files, installed=False)
    finished(start_run(repo.start_run, plant), artifacts(plant, broken=False))
    pull = repo.open_pull()
    job = start_job(hub, tmp_path, failing(start_run(pull.start_run, plant), plant), pull)
    done = cli.run("ci", "--wait", 0, "--out", tmp_path / "out", env=job.env)
    assert (done.status, job.outputs["new-failures"]) == (1, "3")
    assert "***" in job.summary and "***" in pull.comments[0].body
    outputs = {"log": done.out + done.err, "summary": job.summary, "outputs": str(job.outputs)}
    assert plant.leaks(outputs | on_github(repo) | files_in(tmp_path / "out")) == []


def test_the_app_and_its_dashboard(bot, new_repo, plant, chat):
    repo = new_repo(CONFIG, {f"tests/{plant.token('path')}.py": ""})
    finished(start_run(repo.start_run, plant), artifacts(plant, broken=False))
    pull = repo.open_pull()
    failing(start_run(pull.start_run, plant), plant).finish()
    twin = mask_name(twins(plant)[0])
    assert "is quarantined" in say(bot, pull, f"/parity quarantine {twin} {plant.secret('reason')}")
    for command in ("why", "why nothing", "compare main", "platforms a b", "quarantine test_ x"):
        assert "***" in say(bot, pull, f"/parity {command}")
    assert "2 new test failures" in comment(pull) and "Failing in quarantine" in comment(pull)
    pull.merge()
    for _ in range(2):
        failing(start_run(repo.start_run, plant), plant).finish()
        bot.settle()
    assert "***" in chat.texts[0] and "***" in issues_of(repo)[0].body

    pages = crawled(bot, repo)
    assert plant.leaks({"chat": "".join(chat.texts)} | on_github(repo) | pages) == []
    downloads = {address.rpartition("/")[2].rstrip("?") for address in pages}
    assert {"report.md", "report.html", "report.json", "summary.csv"} < downloads
    for page, history in (("test", "runs"), ("benchmark", "points")):
        root = f"/api/v1/repos/{repo.full_name}/{page}?"
        found = [json.loads(text) for address, text in pages.items() if address.startswith(root)]
        assert set(map(mask_name, twins(plant))) <= {e["name"] for e in found if e[history]}


def test_a_search_of_the_dashboard_does_not_spell_out_a_secret(bot, new_repo):
    repo, plant = new_repo(CONFIG), Planter(0)
    land(repo, artifacts(plant, broken=False))
    repo.commit()
    run = failing(repo.start_run(), plant).finish()
    bot.settle()
    client = create_app(load_settings(bot.environment)).test_client()
    report = f"/reports/commit/{run.sha}"
    secret, runner = twins(plant)[0].partition("ci:")[2][:8], plant.token("runner")[-8:]
    for page in (f"{report}/tests", f"{report}/parity", f"{report}/benchmarks", "/benchmarks"):
        address = f"/api/v1/repos/{repo.full_name}{page}"
        found = [client.get(address, query_string={"q": q}).json["total"] for q in ("twin", secret)]
        assert found[0] >= 2 and found[1] == 0, page
    address = f"/api/v1/repos/{repo.full_name}/runners"
    assert [client.get(f"{address}?q={q}").json["total"] for q in ("", runner)] == [1, 0]


def test_an_acceptance_covers_one_of_two_tests_that_differ_in_a_secret(bot, repo):
    def results(*outcomes):
        return {"junit": {"a.xml": suite(*map(case, twins(Planter(0)), outcomes))}}

    red = '<failure message="no"/>'
    land(repo, results("pass", "pass"))
    pull = propose(repo, results(red, "pass"))
    say(bot, pull, "/parity accept tests known")
    assert roll_up(pull) == "neutral"
    run = repo.runs[-1].restart()
    finished(run, results(red, red))
    bot.settle()
    assert roll_up(pull) == "failure"


def test_markdown_that_an_earlier_release_stored_is_masked_when_posted(bot, new_repo):
    repo, plant = new_repo(CONFIG), Planter(0)
    land(repo, artifacts(plant, broken=False))
    pull = propose(repo, artifacts(plant, broken=False))
    bot.settle()
    old, db = f"| `{plant.token('a')}` | `a?sig=abc` | b |\n\n", bot.services.store.db
    db.change(reports, {"comment": old + MARKER}, repo_id=repo.id)
    db.change(tracking_issues, {"body": old}, repo_id=repo.id)
    kinds = (("comment", str(pull.number)), ("issue", "all"))
    bot.queue.add(
        Task(kind, repo.installation_id, repo.id, repo.full_name, ref) for kind, ref in kinds
    )
    bot.settle()
    for text in (comment(pull), issues_of(repo)[0].body):
        assert text.startswith("| `***` | `a?sig=***` | b |")


def test_no_writer_of_json_or_csv_goes_round_the_masking():
    root = Path(__file__).parents[2]
    writers = ("bot/render", "handlers/ci", "handlers/cli", "handlers/dashboard")
    files = [
        root / "handlers/report_files.py",
        *(f for w in writers for f in (root / w).rglob("*.py")),
    ]
    direct = re.compile(r"json\.dump|jsonify|write_(?:csv|json)|csv\.\w*[wW]riter")
    # The config's schema, the session's cookie, and the one writer of CSV.
    allowed = {"setup.py", "sessions.py", "parity_csv.py"}
    assert {file.name for file in files if direct.search(file.read_text())} <= allowed
