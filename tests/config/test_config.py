"""`paritybot config`, the published schema and the documented examples."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from bot.config.load import load_config
from tests.support.cli import run

DOCS = Path(__file__).parents[2] / "docs"
SCHEMA = json.loads((DOCS / "paritybot.schema.json").read_text())


def examples():
    pages = (page.read_text() for page in sorted(DOCS.rglob("*.md")))
    blocks = (block for page in pages for block in re.findall(r"```yaml\n(.*?)```", page, re.S))
    return [block for block in blocks if re.search(r"^(suites|triage|comment):", block, re.M)]


def check(tmp_path, text):
    (tmp_path / "paritybot.yml").write_text(text)
    return run("config", "check", str(tmp_path / "paritybot.yml"))


def test_the_published_schema_is_current():
    printed = run("config", "schema").out
    assert json.loads(printed) == SCHEMA, (
        "run: paritybot config schema > docs/paritybot.schema.json"
    )


def test_the_documented_examples_are_valid():
    Draft202012Validator.check_schema(SCHEMA)
    assert len(examples()) > 3
    for example in examples():
        load_config(example.encode())
        Draft202012Validator(SCHEMA).validate(yaml.safe_load(example))
    assert not Draft202012Validator(SCHEMA).is_valid({"suites": {"unit": {"artefact": "a"}}})


def test_every_key_is_documented():
    page = (DOCS / "reference/configuration.md").read_text()
    keys = {key for section in (SCHEMA, *SCHEMA["$defs"].values()) for key in section["properties"]}
    assert [key for key in sorted(keys) if not re.search(rf"[`.]{key}[`.]", page)] == []


def test_a_valid_config_lists_its_suites(tmp_path):
    result = check(tmp_path, "suites:\n  tests:\n    reference: cuda\n")
    assert (result.status, result.out.partition("Suites: ")[2]) == (0, "tests, benchmarks\n")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("    artefact: results", "did you mean 'artifact'?"),
        ("    baseline: nighty", "did you mean 'nightly'?"),
        ("    threshold: much", "write it like 5%"),
        ("    expect: 1,071", "a whole number such as 1071"),
        ("    files: *.csv", '"quotes"'),
        ("    artifact: results-{arch}", "{platform}"),
        ("    platforms: {cuda: {optionl: true}}", "did you mean 'optional'?"),
        ("    repo: pytorch", "owner/name"),
        ("    advisory: false", "given twice"),
        ("  config: {artifact: a}", "give the suite another"),
        ("  my suite: {artifact: a}", "letters, digits"),
    ],
)
def test_a_mistake_gets_its_line_and_advice(tmp_path, line, advice):
    result = check(tmp_path, f"suites:\n  unit:\n    advisory: true\n{line}\n")
    assert result.status == 2
    assert "line 4:" in result.err
    assert advice in result.err
