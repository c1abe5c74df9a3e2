"""When a parsed artifact, a diagnosis or an acceptance that we stored still counts."""

import json
from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

import pytest

from bot.config.schema import CsvTable, SuiteConfig, TriageRule
from bot.formats.contents import ReadOptions
from bot.gather import artifacts
from bot.gather.artifacts import artifact_key, diagnosis_key, version_1_keys
from bot.model.findings import Acceptance, State
from bot.model.limits import Limits
from bot.model.manifest import Label
from bot.model.notices import Gap, UserError
from bot.model.report import Report, Subject, SuiteReport
from bot.results.merge import merge_results
from bot.store.blobs import Blobs
from handlers.app import create_app
from handlers.demo.standin.state import zipped
from tests.scenarios.story import comment, roll_up
from tests.store.in_process import look_again, settings_for, work
from tests.store.upgrade_story import BUILD_LOG, CONFIG_PATH, REPO, Story
from tests.support.nearby import running_nearby
from tests.support.reports import case, junit, suite

NOW = datetime(2026, 3, 2, tzinfo=UTC)
READING_LIMITS = {
    *("inflated_bytes", "file_bytes", "files", "archive_depth"),
    *("file_items", "measurements", "xml_depth"),
}
TABLE = {"key": "name", "values": {"ms": {}}}
ODD_TABLE = {
    "key": ["op", "shape"],
    "values": {"time": {"unit": "µs", "better": "lower"}, "it's": {}},
    "decimal": ",",
}
OTHER_READING = {"PARITYBOT_MAX_FILES": "500"}


def config(files="[]"):
    return f"suites: {{unit: {{artifact: results, files: {files}}}}}"


def results(pay="pass", ship="pass"):
    return {"results": {"a.xml": suite(case("pay", pay)), "b.xml": suite(case("ship", ship))}}


@pytest.fixture
def story():
    with running_nearby() as hub:
        yield Story(hub, NOW - timedelta(hours=1), config())


@pytest.fixture
def settle(story, tmp_path):
    return lambda **variables: work(story.hub, tmp_path, NOW, **variables)


def configure(story, files):
    story.repo.resolve("main").files[CONFIG_PATH] = config(files).encode()


def set_version(folder, version):
    paths = list(folder.rglob("document.json"))
    assert paths
    for path in paths:
        path.write_text(json.dumps({**json.loads(path.read_text()), "version": version}))


def test_a_newer_document_is_refused_with_what_to_do(tmp_path):
    blobs = Blobs(tmp_path.as_uri())
    blobs.save("report", Report(Subject(), ()))
    set_version(tmp_path, 99)
    with pytest.raises(UserError, match=r"report/document.json has format version 99.*upgrade"):
        blobs.load("report", Report)


def test_after_a_downgrade_pages_say_why_and_artifacts_are_read_again(story, settle, tmp_path):
    story.run(story.repo.branches["main"], results())
    old = story.propose(results())
    settle()
    set_version(tmp_path / "results", 99)
    client = create_app(settings_for(story.hub, tmp_path)).test_client()
    page = client.get(f"/{REPO}/reports/commit/{old.sha}")
    assert page.status_code >= 400
    assert "newer" in page.text

    pull = story.propose(results(pay="fail"))
    settle()
    assert "1 new test failure" in comment(pull)


@pytest.mark.parametrize("limit", [field.name for field in fields(Limits)])
def test_only_a_limit_on_reading_changes_the_key(limit):
    changed = ReadOptions(limits=Limits(**{limit: 11}))
    assert (artifact_key(changed) != artifact_key(ReadOptions())) == (limit in READING_LIMITS)


def test_files_and_every_part_of_a_table_change_the_key():
    changes = [
        {},
        {"key": "op"},
        {"decimal": ","},
        {"values": {"us": {}}},
        {"values": {"ms": {"unit": "ms"}}},
        {"values": {"ms": {"better": "lower"}}},
    ]
    options = [ReadOptions(table=CsvTable(**TABLE | change)) for change in changes]
    options += [ReadOptions(files) for files in ((), ("a.xml",), ("a.xml", "b.xml"))]
    assert len(set(map(artifact_key, options))) == len(options)


@pytest.mark.parametrize(
    ("options", "computed_by_the_release"),
    [
        (ReadOptions(), "ccaf5e374322225b"),
        (ReadOptions(("a.xml",)), "b84072bed9528ea0"),
        (ReadOptions(("it's/*.xml", "größe/{group}.csv")), "34e122c92c2b0033"),
        (ReadOptions(table=CsvTable(**TABLE)), "93f210355c8709f3"),
        (ReadOptions(("*.csv",), CsvTable(**ODD_TABLE)), "8dce10ac3fd2ed64"),
        (ReadOptions(limits=Limits(commands_per_minute=11, files=5)), "56ae15e5e12a8c26"),
        # The limit was set only after the copy was stored.
        (ReadOptions(limits=Limits(commands_per_minute=11)), "ccaf5e374322225b"),
    ],
)
def test_the_keys_of_version_1_are_found(options, computed_by_the_release):
    assert computed_by_the_release in version_1_keys(options)


@pytest.mark.parametrize(
    ("fate", "variables", "state"),
    [
        ("kept", {}, "failure"),
        ("kept", OTHER_READING, "success"),
        ("expired", OTHER_READING, "failure"),
        ("deleted", OTHER_READING, "failure"),
        ("damaged", OTHER_READING, "failure"),
    ],
)
def test_an_older_copy_stands_in_only_if_the_artifact_is_gone(
    story, settle, fate, variables, state
):
    base = story.run(story.repo.branches["main"], results())
    settle()
    # The failure is new only by the stored copy, so the state tells which was read.
    [artifact] = base.artifacts
    artifact.data, artifact.digest = zipped(results(pay="fail")["results"]), None
    artifact.expired = fate == "expired"
    if fate == "deleted":
        base.artifacts.clear()
    if fate == "damaged":
        artifact.data = b"<html>"
    pull = story.propose(results(pay="fail"))
    settle(**variables)
    assert roll_up(pull) == state


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[a.xml]", "[a.xml, b.xml]"),
        ("[a.xml]", "[]"),
        ("[a.xml]", "['*.xml']"),
    ],
)
def test_a_copy_that_may_lack_files_is_no_baseline(story, settle, before, after):
    configure(story, before)
    story.run(story.repo.branches["main"], results(ship="fail"))
    settle()
    story.github_forgets()
    configure(story, after)
    pull = story.propose(results(ship="fail"))
    settle()
    assert roll_up(pull) == "action_required"
    assert "new test failure" not in comment(pull)


def test_a_copy_is_cut_down_to_the_files_now_asked_for(story, settle):
    story.run(story.repo.branches["main"], results())
    settle()
    story.github_forgets()
    configure(story, "[a.xml]")
    pull = story.propose(results(pay="fail"))
    settle()
    assert "1 new test failure" in comment(pull)
    assert "removed" not in comment(pull)


def test_a_diagnosis_is_made_again_for_new_rules_unless_its_log_is_gone(story, settle, monkeypatch):
    pull = story.propose({"results": junit(pay="pass")}, log=BUILD_LOG)
    [job] = story.repo.runs[-1].jobs
    settle()

    def shown_with(log, rules=None):
        job.log = log
        if rules:
            monkeypatch.setattr(artifacts, "built_in_rules", lambda: rules)
        look_again(pull)
        settle()
        return comment(pull)

    other_log = BUILD_LOG.replace("total", "price")
    assert "'total' was not declared" in shown_with(other_log)
    assert "'price' was not declared" in shown_with(other_log, "second")
    assert "'price' was not declared" in shown_with("", "third")


def test_every_part_of_a_rule_changes_the_key_of_a_diagnosis():
    rule = {"pattern": "lost", "cause": "code"}
    changes = [{}, {"pattern": "x"}, {"cause": "unknown"}, {"category": "x"}, {"next_step": "x"}]
    keys = {diagnosis_key([TriageRule(**rule | change)]) for change in changes}
    assert len(keys | {diagnosis_key([])}) == len(changes) + 1


def state_of(gaps, accepted):
    acceptance = Acceptance("maintainer", "known", frozenset(gap.finding.key for gap in accepted))
    return SuiteReport("unit", gaps=gaps, acceptances=(acceptance,)).state


def test_an_acceptance_outlives_the_wording_of_its_gap():
    gaps = merge_results([], SuiteConfig(), expected=[Label("cuda", "", 1, 2)]).gaps
    gaps = (*gaps, Gap("a.xml", "it is cut off"))
    reworded = tuple(replace(gap, message="in other words") for gap in gaps)
    assert state_of(reworded, accepted=gaps) == State.NEUTRAL


@pytest.mark.parametrize(
    "change",
    [
        {"about": "shard 3"},
        {"platform": "rocm"},
        {"platform": None},
        {"group": "slow"},
        {"file": "b.xml"},
        {"test_file": "test_ops"},
    ],
)
def test_an_acceptance_covers_no_other_gap(change):
    gap = Gap(None, "a shard is missing", "cuda", about="shard 2")
    assert state_of((replace(gap, **change),), accepted=(gap,)) == State.ACTION_REQUIRED


def test_an_accepted_shard_does_not_excuse_another(story, settle):
    story.repo.resolve("main").files[CONFIG_PATH] = b""
    shards = {f"results-{n}-3": junit(**{f"test_{n}": "pass"}) for n in (1, 2, 3)}
    pull = story.propose({name: shards[name] for name in ("results-1-3", "results-3-3")})
    settle()
    story.say(pull, "/parity accept tests Its runner is away")
    settle()
    assert roll_up(pull) == "neutral"

    del shards["results-3-3"]
    story.run(pull.sha, shards, branch=pull.branch, event="pull_request")
    settle()
    assert "shard 3 of 3 is missing" in comment(pull)
    assert roll_up(pull) == "action_required"
