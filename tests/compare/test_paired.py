"""Verdicts from paired runs, and from repeats that were not paired."""

import itertools
import json

import numpy as np
import pytest

from benchmarks.paired_verdicts import trial
from bot.compare.benchmarks.signed_ranks import Costs, critical_sum
from bot.results.repeats import with_repeats_pooled
from tests.support import cli
from tests.support.measurements import noisy, row
from tests.support.pairs import recorded, steady
from tests.support.reports import write


def judged(folder, *flags, **benchmarks):
    done = cli.run("compare", write(folder, recorded(**benchmarks)), *flags, "--format", "json")
    return done.status, {change["name"]: change for change in done.json["benchmarks"]}


def test_over_all_orders_of_the_runs_the_error_rate_is_exact():
    # Spikes, drift and ties, and every way in which chance could have ordered ten pairs.
    runs = np.log([5, 5, 6, 9, 5, 40, 7, 7, 8, 6, 30, 9, 9, 10, 11, 9, 12, 80, 12, 13])
    swapped = np.array(list(itertools.product([False, True], repeat=10)))
    base, head = (np.where(flip, runs[::2], runs[1::2]) for flip in (swapped, ~swapped))
    worse, _ = Costs(base, head, np.zeros(1024)).rank_sums(np.zeros(1024))
    assert 0 < (worse >= critical_sum(10, 0.025)).mean() <= 0.025
    # As in the published tables of the signed-rank test, where the lower sums are 8 and 37.
    assert (critical_sum(10, 0.025), critical_sum(20, 0.005)) == (55 - 8, 210 - 37)


def test_a_thousand_noisy_benchmarks_give_no_false_alarm_and_hide_no_slowdown():
    chance = np.random.default_rng(1)
    timings = noisy(122, 1000, 0.05) * np.where(chance.random((122, 1000)) < 0.1, 2, 1)
    assert trial(timings, 0.25, chance).blamed == {0}


@pytest.mark.parametrize("slowdown", [0, 0.05])
def test_a_quiet_machine_needs_only_the_first_look(slowdown):
    done = trial(noisy(122, 1000, 0.005), slowdown, np.random.default_rng(1))
    assert (done.pairs, done.blamed) == (10, {0} if slowdown else set())


def test_each_change_has_its_interval_and_its_pairs(tmp_path):
    sides = {"slow": 1.1, "same": 1, "slight": 1.015, "fast": 0.5}
    status, changes = judged(tmp_path, **{name: steady(f) for name, f in sides.items()})
    outcomes = [changes[name]["outcome"] for name in sides]
    assert (status, outcomes) == (1, ["regressed", "unchanged", "unchanged", "improved"])
    for name, factor in sides.items():
        change = changes[name]
        assert change["low"] < factor - 1 < change["high"] < change["low"] + 0.005
        assert change["change"] == pytest.approx(change["head"] / change["base"] - 1)
        assert change["pairs"] == 12
    text = cli.run("compare", tmp_path, "--format", "markdown").out
    assert "`······│·····█`" in text and "own threshold" not in text


@pytest.mark.parametrize(
    ("better", "factor", "outcome"),
    [
        ("higher", 0.9, "regressed"),
        ("higher", 1.1, "improved"),
        (None, 0.9, "changed"),
        (None, 1, "unchanged"),
    ],
)
def test_a_rate_and_a_metric_with_no_direction(tmp_path, better, factor, outcome):
    _, changes = judged(tmp_path, unit="", better=better, rate=steady(factor))
    assert changes["rate"]["outcome"] == outcome
    assert changes["rate"]["low"] < factor - 1 < changes["rate"]["high"]


def test_equal_values_and_zeros(tmp_path):
    sides = {"same": (8, 8), "just": (100, 103), "none": (0, 0), "some": (0, 2)}
    _, changes = judged(tmp_path, **{n: ([a] * 10, [b] * 10) for n, (a, b) in sides.items()})
    outcomes = [changes[name]["outcome"] for name in sides]
    assert outcomes == ["unchanged", "regressed", "unchanged", "changed"]


@pytest.mark.parametrize(
    ("base", "head", "outcome"),
    [
        ([0, 1, 0, 0, 1] * 4, [1, 0, 1, 0, 1] * 4, "unsettled"),
        ([-1, 2, 1, -2] * 5, [3, -1, -2, 2] * 5, "unsettled"),
        ([100] * 20, [150] * 19 + [0], "regressed"),
        ([-5, -6] * 10, [-1, -2] * 10, "regressed"),
        ([2, 3] * 10, [0] * 20, "changed"),
    ],
)
def test_values_of_zero_or_less_take_the_same_test(tmp_path, base, head, outcome):
    status, changes = judged(tmp_path, count=(base, head))
    assert (status, changes["count"]["outcome"]) == (int(outcome == "regressed"), outcome)
    assert changes["count"]["head"] == pytest.approx(np.mean(head))


def test_an_unsettled_benchmark_says_what_it_could_hide(tmp_path):
    status, changes = judged(tmp_path, wild=([100] * 12, [80, 120, 90, 110] * 3))
    assert (status, changes["wild"]["outcome"]) == (0, "unsettled")
    text = cli.run("compare", tmp_path, "--format", "markdown").out
    assert "1 unsettled benchmark could hide a slowdown of up to 2" in text.partition("\n")[0]
    assert "unchanged" not in text and "No change" not in text


def test_too_few_pairs_cannot_tell(tmp_path):
    status, changes = judged(tmp_path, slow=steady(3, pairs=4))
    assert (status, changes["slow"]["outcome"], changes["slow"]["high"]) == (3, "unsettled", None)
    assert "4 of the 8" in cli.run("compare", tmp_path).out


@pytest.mark.parametrize(
    ("each", "outcome"), [([9], "regressed"), ([4, 5], "suspect"), ([9, 9], "regressed")]
)
def test_pairs_from_a_rerun_take_a_stricter_test(tmp_path, each, outcome):
    for number, pairs in enumerate(each, 1):
        [text] = recorded(slow=steady(1.1, pairs)).values()
        write(tmp_path, {f"paritybot-pairs-{number}.json": text})
    [change] = cli.run("compare", tmp_path, "--format", "json").json["benchmarks"]
    assert (change["outcome"], change["pairs"]) == (outcome, sum(each))


def test_the_configs_threshold_goes_over_that_of_the_run(tmp_path):
    assert judged(tmp_path, threshold=0.2, slow=steady(1.1))[0] == 0
    assert "raised its own threshold, so up to 10% slower" in cli.run("compare", tmp_path).out
    assert judged(tmp_path, "--threshold", "5%", threshold=0.2, slow=steady(1.1))[0] == 1


FAILED = {"status": "failed", "detail": "overflow"}


@pytest.mark.parametrize(
    ("head", "status", "said"),
    [
        ([FAILED] * 12, 1, "1 broken benchmark"),
        ([*steady(1)[1][:-1], FAILED], 3, "1 of 12 runs on the head"),
        ([None] * 12, 3, "fewer benchmarks"),
        (["soon"] * 12, 3, "not a number"),
        ([1] * 5, 3, "an item for each run"),
    ],
)
def test_a_benchmark_without_values_on_the_head_is_never_clean(tmp_path, head, status, said):
    write(tmp_path, recorded(fine=steady(1), odd=(steady(1)[0], head)))
    done = cli.run("compare", tmp_path, "--format", "markdown")
    assert done.status == status and said in done.out


def timed(**values):
    return json.dumps([{"name": n, "unit": "ms", "value": v} for n, v in values.items()])


def test_other_results_are_not_judged_alone(tmp_path):
    done = cli.run("compare", write(tmp_path, {"bench.json": timed(sort=1)}))
    assert done.status == 2 and "Missing argument 'HEAD'" in done.err


@pytest.mark.parametrize("name", ["{}.json", "run-{}/bench.json", "results_0{}.json", "{}.txt"])
def test_repeats_are_pooled_so_that_a_spike_neither_blames_nor_hides(tmp_path, name):
    sides = {"base": [(10, 20), (10.1, 60), (9.9, 20.2)], "head": [(10, 25), (30, 25), (10, 25.1)]}
    for side, runs in sides.items():
        for number, (spiky, slow) in enumerate(runs, 1):
            go = f"BenchmarkSpiky 9 {spiky} ns/op\nBenchmarkSlow 9 {slow} ns/op\n"
            text = go if name.endswith(".txt") else timed(Spiky=spiky, Slow=slow)
            write(tmp_path / side, {name.format(number): text})
    words = ("compare", tmp_path / "base", tmp_path / "head", "--threshold", "5%")
    changes = cli.data(*words)["benchmarks"]
    assert [(c["group"], c["name"].removeprefix("Benchmark"), c["outcome"]) for c in changes] == [
        ("", "Spiky", "unchanged"),
        ("", "Slow", "regressed"),
    ]


@pytest.mark.parametrize("names", ["threads-1 threads-2", "128 256", "1 2 4", "py3.1 py3.2"])
def test_files_numbered_by_a_parameter_stay_apart(tmp_path, names):
    write(tmp_path, {f"{name}.json": timed(sort=1) for name in names.split()})
    assert len(cli.data("read", tmp_path)["measurements"]) == len(names.split())


def test_numbered_files_with_different_settings_stay_apart():
    rows = [row("serve", 5, source=f"{n}.json", settings=f"request_rate={n}") for n in (1, 2)]
    assert with_repeats_pooled(rows) == rows


def test_a_verdict_without_history_points_to_paired_runs(tmp_path):
    sides = [write(tmp_path / str(n), {"bench.json": timed(sort=n)}) for n in (10, 11)]
    assert "`paritybot bench`" in cli.run("compare", *sides, "--format", "markdown").out
