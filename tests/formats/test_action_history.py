import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.compare.benchmarks import compare_benchmarks
from bot.config.schema import SuiteConfig
from bot.formats.action_history import read_action_history
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model.history import history_of, history_points
from bot.model.notices import UserError

DAY = 86_400_000


def run(tool, benches, day=0):
    return {"commit": {"id": f"{day:040x}"}, "date": day * DAY, "tool": tool, "benches": benches}


def bench(name, value, unit, extra=""):
    return {"name": name, "value": value, "unit": unit, "extra": extra}


def data_js(*runs):
    script = f"window.BENCHMARK_DATA = {json.dumps({'entries': {'Suite': runs}}, indent=1)};\n"
    return File("data.js", script.encode())


def rows_of(tool, *benches):
    ((_, rows),) = read_action_history(data_js(run(tool, benches)))["Suite"]
    return rows


def test_runs_come_oldest_first():
    file = data_js(*(run("cargo", [bench("add", day, "ns/iter")], day) for day in (2, 1)))
    (first, rows), (second, _) = read_action_history(file)["Suite"]
    assert (first.created_at, second.sha) == (datetime(1970, 1, 2, tzinfo=UTC), f"{2:040x}")
    assert [(row.name, row.value, row.better) for row in rows] == [("add", 1, "lower")]


GO_OUTPUT = "pkg: shop/cart\nBenchmarkAdd/small-8 \t 100\t 20 ns/op\t 3 allocs/op\nPASS\n"
GO_COMBINED = bench("BenchmarkAdd/small", 20, "ns/op\t       3 allocs/op", "100 times\n8 procs")
JMH_RESULT = {"score": 9, "scoreUnit": "ops/ms"}


@pytest.mark.parametrize(
    ("tool", "benches", "output"),
    [
        ("cargo", [bench("add", 12, "ns/iter")], "test add ... bench: 12 ns/iter (+/- 1)\n"),
        ("go", [GO_COMBINED], GO_OUTPUT),
        (
            "go",
            [
                GO_COMBINED | {"name": "BenchmarkAdd/small (shop/cart)"},
                bench("BenchmarkAdd/small (shop/cart) - ns/op", 20, "ns/op", "8 procs"),
                bench("BenchmarkAdd/small (shop/cart) - allocs/op", 3, "allocs/op", "8 procs"),
            ],
            GO_OUTPUT,
        ),
        (
            "pytest",
            [bench("t.py::test_add[8]", 4, "iter/sec")],
            {
                "machine_info": {},
                "benchmarks": [{"fullname": "t.py::test_add[8]", "stats": {"median": 0.25}}],
            },
        ),
        (
            "googlecpp",
            [
                bench(f"BM_Add/8_{aggregate}", value, "us/iter")
                for aggregate, value in {"mean": 9, "median": 7, "stddev": 1, "cv": 0.1}.items()
            ],
            {"benchmarks": [{"name": "BM_Add/8", "real_time": 7000, "time_unit": "ns"}]},
        ),
        (
            "jmh",
            [bench('a.B.add ( {"n":"8","k":"x"} )', 9, "ops/ms", "forks: 1\nthreads: 4")],
            [
                {"benchmark": "a.B.add", "mode": "thrpt", "primaryMetric": JMH_RESULT}
                | {"threads": 4, "params": {"n": "8", "k": "x"}}
            ],
        ),
        ("customSmallerIsBetter", [bench("load", 3, "ms")], [bench("load", 3, "ms")]),
    ],
)
def test_the_past_joins_what_the_tools_own_output_gives(tool, benches, output):
    data = (output if isinstance(output, str) else json.dumps(output)).encode()
    today = read_contents([File("output.txt", data)], ReadOptions()).measurements
    for row in today:
        row.platform = "linux"
    past = read_action_history(data_js(*(run(tool, benches, day) for day in range(30))))["Suite"]
    history = history_of([(past_run, history_points(rows)) for past_run, rows in past])
    slower = read_contents([File("output.txt", data)], ReadOptions()).measurements
    for row in slower:
        row.platform, row.value = "linux", row.value * (1.5 if row.better == "lower" else 0.6)

    changes = compare_benchmarks(slower, today, SuiteConfig(), history=history).changes
    assert {change.outcome for change in changes} == {"regressed"}
    for change in changes:
        assert change.recent[:-1] == pytest.approx([change.base] * 19)


def test_the_tool_gives_the_direction_of_a_custom_unit():
    (row,) = rows_of("customBiggerIsBetter", bench("quality", "3.5", "points"))
    assert (row.value, row.better) == (3.5, "higher")


def test_go_repeats_are_one_result_unless_their_processors_differ():
    counts = [bench("BenchmarkA", value, "ns/op", "8 procs") for value in (1, 2, 9)]
    assert [(row.name, row.value) for row in rows_of("go", *counts)] == [("BenchmarkA", 2)]
    cpus = rows_of("go", bench("BenchmarkA", 8, "ns/op"), counts[0])
    assert [row.name for row in cpus] == ["BenchmarkA", "BenchmarkA-8"]


def test_a_result_without_a_number_is_a_failure():
    assert [row.status for row in rows_of("cargo", bench("a", None, "ns/iter"))] == ["failed"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (File("data.js", b""), "not a data.js"),
        (File("data.js", b"[1]"), "no entries"),
        (File("data.js", data_js(run("go", [])).data[:80]), r"line \d+"),
        (File("data.js", b'{"entries": {"A": 1}}'), "not a list of runs"),
        (data_js(run("go", []), {"benches": []}), "run 2 of 'Suite': it has no commit id"),
        (data_js(run("go", [bench("a", "fast", "s")])), "'fast', not a number"),
        (data_js(run("go", [], 10**20)), "no date"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(file, message):
    with pytest.raises(UserError, match=f"^data.js: .*{message}"):
        read_action_history(file)


anything = st.recursive(
    st.none() | st.floats() | st.integers() | st.text("a/[]( ) -\t1_"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner),
    max_leaves=3,
)


@pytest.mark.parametrize("key", ["name", "value", "unit", "extra"])
@given(st.sampled_from(["go", "pytest", "jmh", "googlecpp", "cargo"]), anything)
def test_any_result_is_read_or_refused(key, tool, odd):
    """One field is odd at a time, or the first to be refused would hide the others."""
    try:
        rows = rows_of(tool, bench("whole", 7, "ns"), bench("odd", 3, "ns") | {key: odd})
    except UserError as error:
        assert str(error).startswith("data.js: run 1 of 'Suite': ")
        assert key != "extra"
        assert not (key == "value" and isinstance(odd, int | float) and abs(odd) < 1e15)
    else:
        assert (len(rows), rows[0].name, rows[0].value) == (2, "whole", 7)
        assert key == "value" or rows[1].value == 3
        assert history_points(rows)["value"].is_finite().all()
