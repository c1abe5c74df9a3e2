"""From a commit's parsed artifacts to its results and gaps."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.config.schema import SuiteConfig
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model.manifest import Label
from bot.model.results import ParsedArtifact
from bot.results.merge import merge_results
from bot.results.suites import share_of
from tests.support.reports import junit, timings

CUT_OFF = {"junit.xml": "<testsuites><testsuite><testcase name="}


def contents(files):
    return read_contents([File(name, text.encode()) for name, text in files.items()], ReadOptions())


def parsed(files, *label, name="results", age=0):
    return ParsedArtifact(name, Label(*label), contents(files), prefix=f"{name}/", age=age)


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def merge(*artifacts, expected=(), **config):
    return merge_results(artifacts, SuiteConfig(**config), expected=expected)


def rows(results, *columns):
    return sorted(results.tests.select(columns).rows())


def messages(results):
    return [gap.message for gap in results.gaps]


def test_shards_join_and_platforms_stay_apart():
    results = merge(
        parsed(junit(add="pass"), "cuda", "", 1, 2),
        parsed(junit(pay="fail"), "cuda", "", 2, 2),
        parsed(junit(pay="skip"), "rocm"),
    )
    assert rows(results, "platform", "name", "status", "shard") == [
        ("cuda", "add", "passed", "1/2"),
        ("cuda", "pay", "failed", "2/2"),
        ("rocm", "pay", "skipped", ""),
    ]
    assert not results.gaps


def test_reports_of_one_name_stay_with_their_artifacts():
    results = merge(
        parsed({}, "cpu"),
        parsed(junit(add="pass", pay="fail"), "cuda"),
        parsed({}, "mps"),
        parsed(junit(add="fail", pay="pass"), "rocm"),
        parsed(junit(add="fail"), "xpu"),
    )
    assert rows(results, "platform", "name", "status") == [
        ("cuda", "add", "passed"),
        ("cuda", "pay", "failed"),
        ("rocm", "add", "failed"),
        ("rocm", "pay", "passed"),
        ("xpu", "add", "failed"),
    ]
    last = results.last_failures.select("platform", "name").rows()
    assert sorted(last) == [("cuda", "pay"), ("xpu", "add")]


@pytest.mark.parametrize(
    ("shards", "total", "gaps"),
    [
        ([1, 3], 3, ["shard 2 of 3 is missing for cuda"]),
        ([1, 2], 3, ["shard 3 of 3 is missing for cuda"]),
        ([0, 1, 2], 3, []),
        ([1, 3], None, ["shard 2 is missing for cuda"]),
        ([1], 30, ["29 of 30 shards are missing for cuda"]),
    ],
)
def test_a_missing_shard_is_a_gap(shards, total, gaps):
    results = merge(*(parsed(junit(add="pass"), "cuda", "", shard, total) for shard in shards))
    assert messages(results) == gaps


def test_shards_that_only_jobs_promise_are_missing_unless_excluded():
    promised = [Label("rocm", "slow", 1, 2)]
    [gap] = merge(expected=promised).gaps
    assert (gap.platform, gap.group) == ("rocm", "slow")
    assert not merge(expected=promised, exclude_groups="slow").gaps


def test_a_replaced_attempt_does_not_fill_a_missing_shard():
    first, second = (parsed(junit(**{f"t{n}": "pass"}), "cuda", "", n, 2) for n in (1, 2))
    results = merge(first, replace(second, age=1))
    assert (rows(results, "name"), len(results.gaps)) == ([("t1",)], 1)


@pytest.mark.parametrize("files", [CUT_OFF, {}, {"notes.txt": "hello"}])
def test_an_artifact_without_results_hides_only_its_own_part_until_it_is_replaced(files):
    [gap] = merge(parsed(junit(add="pass"), "cuda"), parsed(files, "rocm", "slow")).gaps
    assert (gap.platform, gap.group) == ("rocm", "slow")
    assert not merge(parsed(junit(add="pass"), "rocm"), parsed(files, "rocm", age=1)).gaps


def test_a_file_that_the_config_names_must_be_there():
    [gap] = merge(parsed(junit(add="pass")), files=["junit.xml", "slow.xml", "*.json"]).gaps
    assert gap.file == "slow.xml"


def test_the_last_attempt_decides_and_an_earlier_failure_makes_a_pass_flaky():
    results = merge(
        parsed(junit(mended="fail", broke="pass", steady="pass", gone="fail"), age=1),
        parsed(junit(mended="pass", broke="fail", steady="pass")),
    )
    assert rows(results, "name", "status", "flaky") == [
        ("broke", "failed", False),
        ("mended", "passed", True),
        ("steady", "passed", False),
    ]


def test_replaced_measurements_are_kept_apart_oldest_first():
    results = merge(*(parsed(timings(sort=1.0 + age), "cuda", age=age) for age in (1, 0, 2)))
    assert [(m.platform, m.value) for m in results.measurements] == [("cuda", 1)]
    assert [[m.value for m in attempt] for attempt in results.earlier_attempts] == [[3], [2]]


@pytest.mark.parametrize(
    ("config", "kept"),
    [
        ({"exclude_platforms": "ro*"}, [("cuda", "fast"), ("cuda", "slow")]),
        ({"exclude_groups": "slow"}, [("cuda", "fast"), ("rocm", "fast")]),
        ({"groups": "slow"}, [("cuda", "slow")]),
        ({"platforms": {"cuda": {"groups": "slow"}}}, [("cuda", "slow"), ("rocm", "fast")]),
        ({"fold": {"slow": "fast"}}, [("cuda", "fast"), ("rocm", "fast")]),
        ({"exclude_classes": "Cart"}, []),
    ],
)
def test_the_config_leaves_out_and_folds(config, kept):
    parts = [("cuda", "fast"), ("cuda", "slow"), ("rocm", "fast")]
    results = merge(*(parsed(junit(add="pass"), *part) for part in parts), **config)
    assert (rows(results, "platform", "group"), messages(results)) == (kept, [])


def test_artifacts_inside_an_artifact_are_told_apart():
    files = inside("test-results-cuda-1-2", junit(add="pass")) | {"README.md": "left over"}
    results = merge(parsed(files | inside("test-results-rocm", CUT_OFF)))
    assert rows(results, "platform", "name") == [("cuda", "add")]
    assert sorted(gap.platform for gap in results.gaps) == ["cuda", "rocm"]


@pytest.mark.parametrize(
    ("folder", "label", "config", "platform"),
    [
        ("test-results-cuda", ["rocm"], {}, "rocm"),
        ("test-results-cuda", [], {"artifact": "results"}, ""),
        ("src/lib/backends/cuda", [], {}, ""),
    ],
    ids=["the outer name says", "the config names the artifact", "part of a source tree"],
)
def test_an_inner_folder_that_is_no_platform(folder, label, config, platform):
    results = merge(parsed(inside(folder, junit(add="pass")), *label), **config)
    assert rows(results, "platform") == [(platform,)]


def shares(name, files, **config):
    suite, held = SuiteConfig(**config), contents(files)
    found = {each: share_of(each, suite, name, held) for each in ("tests", "benchmarks")}
    return {
        each: (share.cases.height, len(share.measurements), len(share.gaps))
        for each, share in found.items()
        if share
    }


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("out", junit(add="pass"), {"tests": (1, 0, 0)}),
        ("out", junit(add="pass") | timings(a=1), {"tests": (1, 0, 0), "benchmarks": (0, 1, 0)}),
        ("out", CUT_OFF | timings(a=1), {"tests": (0, 0, 1), "benchmarks": (0, 1, 0)}),
        ("test-results", {}, {"tests": (0, 0, 0)}),
        ("benchmarks", {}, {"benchmarks": (0, 0, 0)}),
        ("out", {"notes.txt": "hello"}, {}),
        ("wheels", {}, {}),
    ],
)
def test_without_a_config_the_contents_choose_the_suite(name, files, expected):
    assert shares(name, files) == expected


def test_a_suite_that_names_its_artifact_gets_all_of_it():
    assert shares("out", junit(add="pass") | timings(a=1), artifact="out")["tests"] == (1, 1, 0)


outcomes = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["pass", "fail"]), min_size=1)
places = st.tuples(st.sampled_from(["cuda", "rocm"]), st.integers(1, 3))
uploads = st.dictionaries(places, outcomes, min_size=2)


def summed_up(results):
    return rows(results, "platform", "name", "status", "flaky"), sorted(messages(results))


@settings(max_examples=25)
@given(uploads, st.data())
def test_in_any_order_each_test_has_one_row_with_its_worst_status(uploaded, data):
    artifacts = [parsed(junit(**tests), p, "", shard, 3) for (p, shard), tests in uploaded.items()]
    worst = {}
    for (platform, _), tests in uploaded.items():
        for name, outcome in tests.items():
            if worst.get((platform, name)) != "failed":
                worst[platform, name] = f"{outcome}ed"
    results = merge(*data.draw(st.permutations(artifacts)))
    assert summed_up(results) == summed_up(merge(*artifacts))
    assert summed_up(results)[0] == sorted((*key, status, False) for key, status in worst.items())
    assert len(results.gaps) == 3 * len({platform for platform, _ in uploaded}) - len(uploaded)


@settings(max_examples=25)
@given(uploads)
def test_artifacts_zipped_together_give_what_they_give_apart(uploaded):
    apart, together = [], {}
    for (platform, shard), tests in uploaded.items():
        apart.append(parsed(junit(**tests), platform, "", shard, 3))
        together |= inside(f"test-results-{platform}-shard-{shard}-of-3", junit(**tests))
    assert summed_up(merge(parsed(together))) == summed_up(merge(*apart))
