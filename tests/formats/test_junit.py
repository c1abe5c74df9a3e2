import gzip
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handlers.demo.standin.state import zipped
from tests.support import cli
from tests.support.reports import case, suite, write

FAIL = '<failure message="wanted 4">at cart:12</failure>'


def read(content, name="report.xml"):
    with tempfile.TemporaryDirectory() as folder:
        files = content if isinstance(content, dict) else {name: content}
        path = write(Path(folder), files) / ("" if isinstance(content, dict) else name)
        return cli.run("read", path, "--format", "json")


def results(content):
    return {t["name"]: t["status"] + " flaky" * t["flaky"] for t in read(content).json["tests"]}


@pytest.mark.parametrize(
    ("children", "expected"),
    [
        ("<failure/>", "failed"),
        ("<skipped/>", "skipped"),
        ("<error/><failure/>", "failed"),
        ("<skipped/><error/>", "error"),
        ('<skipped type="pytest.xfail"/>', "xfailed"),
        ('<skipped type="XFAIL"/>', "xfailed"),
        ('<skipped message="TEST_CASE tagged with !mayfail"/><failure/>', "xfailed"),
        ("<rerun/><rerun/>", "passed flaky"),
        ("<flakyFailure><stackTrace>x</stackTrace></flakyFailure>", "passed flaky"),
        ("<rerun/><skipped/>", "skipped"),
        ("<failure/><rerunFailure/>", "failed"),
        ("<system-out>failure</system-out><properties><property/></properties>", "passed"),
    ],
)
def test_the_children_decide(children, expected):
    assert results(suite(case("a", children))) == {"a": expected}


@pytest.mark.parametrize(
    ("attempts", "expected"),
    [
        ("fail pass", "passed flaky"),
        ("pass pass", "passed"),
        ("pass fail", "failed"),
        ("fail error", "failed"),
        ("fail skip", "failed"),
        ("skip fail", "failed"),
        ("pass error", "error"),
        ("fail pass skip", "passed flaky"),
    ],
)
def test_repeats_in_one_file_are_attempts(attempts, expected):
    assert results(suite(*(case("a", outcome) for outcome in attempts.split()))) == {"a": expected}


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": suite(case("a", "fail", file="x.js"), case("a", "pass", file="y.js"))},
        {"first-job/a.xml": suite(case("a", "fail")), "other-job/a.xml": suite(case("a"))},
        {"linux.xml": suite(case("a", "fail")), "macos.xml": suite(case("a"))},
        {
            "a.xml": f'<testsuites><testsuite hostname="ip-10-1">{case("a", "fail")}</testsuite>'
            f'<testsuite hostname="ip-10-2">{case("a")}</testsuite></testsuites>'
        },
    ],
)
def test_a_namesakes_pass_hides_no_failure(files):
    assert results(files) == {"a": "failed"}


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("junit.xml", "junit-retry.xml"),
        ("junit-attempt9.xml", "junit-attempt10.xml"),
        ("cart/test_attempts/attempt_1.xml", "cart/test.xml"),
    ],
)
def test_of_files_named_for_retries_the_last_decides(first, last):
    red, green = suite(case("a", "fail")), suite(case("a"))
    assert results({first: red, last: green}) == {"a": "passed flaky"}
    assert results({first: green, last: red}) == {"a": "failed"}


def test_browsers_are_separate_tests():
    suites = (
        f'<testsuite hostname="{h}">{case("a", o)}</testsuite>'
        for h, o in [("webkit", "fail"), ("firefox", "pass")]
    )
    tests = read(f"<testsuites>{''.join(suites)}</testsuites>").json["tests"]
    assert {t["class"]: t["status"] for t in tests} == {
        "Cart [webkit]": "failed",
        "Cart [firefox]": "passed",
    }


def test_every_message_of_a_failed_test_is_kept():
    [test] = read(suite(case("a", FAIL), case("a", '<error message="teardown broke"/>'))).json[
        "tests"
    ]
    assert all(part in test["message"] for part in ("wanted 4", "at cart:12", "teardown broke"))


def test_suites_nest_and_can_fail_by_themselves():
    inner = '<testsuite name="inner"><testcase name="a"/><error message="no class"/></testsuite>'
    tests = read(
        f'<testsuite name="outer">{inner}<testcase name="a" status="disabled"/></testsuite>'
    ).json["tests"]
    assert [(t["class"], t["status"]) for t in tests] == [
        ("inner", "error"),
        ("inner", "passed"),
        ("outer", "skipped"),
    ]


@pytest.mark.parametrize(
    ("time", "seconds"),
    [
        ("1,310.25", 1310.25),
        ("0,25", 0.25),
        ("2e-3", 0.002),
        ("", None),
        ("NaN", None),
        ("-1", None),
    ],
)
def test_times(time, seconds):
    assert read(suite(case("a", time=time))).json["tests"][0]["seconds"] == seconds


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.encode("utf-32"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace("UTF-8", "ISO-8859-1").encode(),
        lambda text: text.replace("UTF-8", "cp850").encode("cp850"),
        lambda text: f"\n\n{text}".encode(),
        lambda text: text.replace("wanted", "\x1b[31mwan\x00ted&#27;[0m&#0;").encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: zipped({"deep/results": text, "__MACOSX/._results": "\0"}),
    ],
)
def test_the_bytes_are_trusted_over_the_declaration(save):
    text = '<?xml version="1.0" encoding="UTF-8"?>' + suite(case("größe", FAIL))
    outcome = read(save(text), "report")
    [test] = outcome.json["tests"]
    assert (outcome.status, test["name"], test["message"]) == (0, "größe", "wanted 4\nat cart:12")


def test_a_huge_message_keeps_both_ends():
    [test] = read(suite(case("a", f"<failure>start{'x' * 5_000_000}end</failure>"))).json["tests"]
    assert (test["message"][:5], test["message"][-3:]) == ("start", "end")
    assert len(test["message"]) < 20_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (suite(case("b"))[:-5], "cut off"),
        (suite(case("b")) * 2, "broken at line 1"),
        (f'<testsuite failures="2">{case("b", "fail")}</testsuite>', "counters claim 2"),
        (suite('<testcase time="0"/>'), "interrupted"),
        ('<!DOCTYPE t [<!ENTITY a "b">]>' + suite(case("b")), "DOCTYPE"),
        (suite("<a>" * 500), "nested"),
    ],
)
def test_a_bad_file_is_a_gap_and_costs_no_other(content, cause):
    outcome = read({"bad.xml": content, "good.xml": suite(case("a"))})
    [gap] = outcome.json["gaps"]
    assert (outcome.status, Path(gap["file"]).name) == (3, "bad.xml")
    assert cause in gap["message"]
    assert "a" in [test["name"] for test in outcome.json["tests"]]


def test_a_nameless_test_does_not_make_up_for_a_failure_that_the_counters_claim():
    retried = '<testcase name="pays"><rerun/></testcase>'
    report = f'<testsuite failures="2"><testcase/>{retried}</testsuite>'
    assert any("claim 2 failures" in gap["message"] for gap in read(report).json["gaps"])


def test_other_xml_is_a_note_beside_results_and_a_refusal_alone():
    beside = read({"coverage.xml": "<coverage/>", "good.xml": suite(case("a"))})
    assert (beside.status, len(beside.json["notes"])) == (0, 1)
    alone = read("<coverage/>")
    assert alone.status == 2
    assert "report.xml" in alone.err
    assert "<coverage>" in alone.err


STATUSES = {
    "pass": "passed",
    "fail": "failed",
    "error": "error",
    "skip": "skipped",
    "xfail": "xfailed",
}
names = st.text(st.characters(exclude_categories=["Cs", "Cc", "Cn"]), min_size=1, max_size=12)
outcomes = st.dictionaries(names, st.sampled_from(list(STATUSES)), min_size=1, max_size=6)


def _plain(tests):
    children = {"pass": "", "fail": "<failure/>"}
    return suite(*(case(name, children.get(outcome, outcome)) for name, outcome in tests.items()))


@given(outcomes)
def test_what_is_written_is_read(tests):
    assert results(_plain(tests)) == {name: STATUSES[outcome] for name, outcome in tests.items()}


def _read_damaged(data):
    """A reader's crash is a gap too, so it must be told from a finding."""
    outcome = read({"report.xml": data, "good.xml": suite(case("beside the damage"))})
    assert not [gap for gap in outcome.json["gaps"] if "reader failed" in gap["message"]]
    found = {test["name"]: test["status"] for test in outcome.json["tests"]}
    assert found.pop("beside the damage") == "passed"
    return outcome.status, found


def _whole_before(tests, end):
    """The tests that are written in full in the first `end` bytes."""
    closed = _plain(tests).encode()[:end].count(b"</testcase>")
    return {name: STATUSES[outcome] for name, outcome in list(tests.items())[:closed]}


@given(outcomes, st.floats(0, 1, exclude_max=True))
def test_a_cut_file_is_a_gap_that_keeps_the_whole_tests_and_invents_none(tests, share):
    whole = _plain(tests).encode()
    end = int(len(whole) * share)
    status, found = _read_damaged(whole[:end])
    assert status == 3
    assert _whole_before(tests, end).items() <= found.items()
    assert all(status == STATUSES[tests[name]] for name, status in found.items())


@given(outcomes, st.floats(0, 1), st.binary(min_size=1, max_size=8))
def test_damage_spares_the_tests_before_it(tests, share, junk):
    tests = {f"test {n}": outcome for n, outcome in enumerate(tests.values())}
    whole = _plain(tests).encode()
    middle = int(len(whole) * share)
    _, found = _read_damaged(whole[:middle] + junk + whole[middle:])
    assert _whole_before(tests, middle).items() <= found.items()


some_attributes = st.lists(st.sampled_from(["classname", "time", "other"]), unique=True)
layouts = some_attributes.flatmap(lambda some: st.permutations(["name", *some]))


@given(st.lists(st.lists(layouts, min_size=1, max_size=4), min_size=1, max_size=2))
def test_each_test_keeps_its_own_attributes_whichever_it_has_and_in_any_order(reports):
    files, expected = {}, {}
    for number, report in enumerate(reports):
        cases = []
        for layout in report:
            n = len(expected)
            values = {"name": f"test {n}", "classname": f"C{n}", "time": n, "other": "name"}
            cases.append("<testcase " + " ".join(f'{k}="{values[k]}"' for k in layout) + "/>")
            own = {key: values[key] for key in layout}
            expected[own["name"]] = own.get("classname", "all"), own.get("time")
        files[f"{number}.xml"] = f'<testsuite name="all">{"".join(cases)}</testsuite>'
    found = read(files).json["tests"]
    assert {t["name"]: (t["class"], t.get("seconds")) for t in found} == expected


def test_a_folder_is_read_once_through_its_links_and_a_broken_link_is_a_gap(tmp_path):
    reports = write(tmp_path / "reports", {"deep/er/a.xml": suite(case("near"))})
    (reports / "deep" / "loop").symlink_to(reports)
    (reports / "linked").symlink_to(write(tmp_path / "other", {"b.xml": suite(case("far"))}))
    (reports / "deep" / "gone.xml").symlink_to(tmp_path / "nothing")
    outcome = cli.run("read", reports, "--format", "json")
    assert sorted(test["name"] for test in outcome.json["tests"]) == ["far", "near"]
    assert [Path(gap["file"]) for gap in outcome.json["gaps"]] == [reports / "deep" / "gone.xml"]
    assert outcome.status == 3


def test_endless_attribute_names_are_refused():
    cases = "".join(f'<testcase name="t" a{n}="{"x" * 60}"/>' for n in range(60_000))
    outcome = read(f"<testsuite>{cases}</testsuite>")
    assert "different names" in outcome.err
