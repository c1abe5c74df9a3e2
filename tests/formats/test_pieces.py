"""A large report is read in pieces and packed in batches, and nothing depends on where they end."""

import json
import random

import pytest

from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model.limits import Limits
from tests.formats.sample_files import FILES, read_files

INSIDE = [
    *[""] * 4,
    "<skipped message='not here'>größe &amp; more</skipped>",
    "<failure message='1 != 2' file='b.py' line='3'>one\ntwo</failure>",
    "<failure/><system-out>what it printed</system-out>",
    "<rerun message='once'/><error>twice</error><error>thrice</error>",
    "<flakyFailure message='once'/>",
    "<properties><property name='a' value='b'/></properties><failure message='after'/>",
]
ATTRIBUTES = ["classname='C'", "time='0.5'", "file='a.py'", "status='notrun'", "flaky='true'"]
OF_SUITES = ["name='S'", "file='s.py'", "hostname='firefox'", "failures='40'"]


def report(pick):
    def some(attributes):
        return " ".join(each for each in attributes if pick.random() < 0.4)

    def case():
        name = f"name='t{pick.randrange(40)}'" if pick.random() < 0.97 else ""
        return f"<testcase {name} {some(ATTRIBUTES)}>{pick.choice(INSIDE)}</testcase>"

    def suite(depth):
        nested = (suite(depth + 1) if depth < 2 and pick.random() < 0.15 else "" for _ in range(6))
        own = "<error message='set-up'/>" if pick.random() < 0.1 else ""
        inside = "".join(case() + each for each in nested)
        return f"<testsuite {some(OF_SUITES)}>{inside}{own}</testsuite>"

    whole = f"<testsuites>{suite(0)}{suite(0)}{suite(0)}</testsuites>".encode()
    return whole[: pick.randrange(40, len(whole))] if pick.random() < 0.3 else whole


def assert_same_in_pieces(files, size, monkeypatch):
    whole = read_files(files)
    monkeypatch.setattr("bot.formats.xml._PIECE_BYTES", size)
    monkeypatch.setattr("bot.formats.records.BATCH", 2)
    pieces = read_files(files)
    assert (pieces.cases.rows(), pieces.gaps) == (whole.cases.rows(), whole.gaps)
    return whole


@pytest.mark.parametrize("seed", range(25))
def test_junit_reports_read_the_same_in_any_pieces(seed, monkeypatch):
    pick = random.Random(seed)
    files = {f"{number}.xml": report(pick) for number in range(3)}
    assert assert_same_in_pieces(files, pick.randrange(20, 400), monkeypatch).cases.height


def test_every_sample_reads_the_same_in_pieces(monkeypatch):
    assert assert_same_in_pieces(FILES, 97, monkeypatch).cases["source"].n_unique() > 10


def test_indenting_a_report_does_not_take_it_past_the_limit():
    tests = [{"name": f"t{number}", "status": "passed", "duration": 1} for number in range(100)]
    document = {"reportFormat": "CTRF", "results": {"tool": {"name": "jest"}, "tests": tests}}
    file = File("ctrf.json", json.dumps(document, indent=2).encode())
    contents = read_contents([file], ReadOptions(limits=Limits(file_items=600)))
    assert (contents.cases.height, contents.gaps) == (100, [])
