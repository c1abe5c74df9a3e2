"""What a file says beside its values: the machine, the rounds, spreads and failed requests."""

import json

import pytest

from bot.compare.benchmarks import compare_benchmarks
from bot.config.schema import SuiteConfig
from bot.model.machines import machine, other_hardware
from bot.model.manifest import Label
from bot.model.results import ParsedArtifact
from bot.render.sections.benchmarks import benchmark_blocks
from bot.render.writers.markdown import markdown
from bot.results.merge import merge_results
from tests.formats.sample_files import read_files


def compared(base, head):
    def rows(files):
        artifact = ParsedArtifact("a", Label(), read_files(files))
        return merge_results([artifact], SuiteConfig()).measurements

    return compare_benchmarks(rows(head), rows(base), SuiteConfig())


def outcomes(base, head):
    comparison = compared(base, head)
    assert comparison.gaps == ()
    return [change.outcome for change in comparison.changes]


def shown(base, head):
    return markdown(benchmark_blocks(compared(base, head), (), full=False))


def google(*times, cores=8, iterations=900):
    rows = [
        {"name": f"BM_{n}", "iterations": iterations, "real_time": time}
        for n, time in enumerate(times)
    ]
    return {"a.json": {"context": {"num_cpus": cores, "mhz_per_cpu": 2400}, "benchmarks": rows}}


def pytest_benchmark(time, rounds, max_time=1.0):
    stats = {"median": time, "rounds": rounds, "iterations": 1}
    row = {"fullname": "test_a", "stats": stats, "options": {"max_time": max_time}}
    return {"a.json": {"benchmarks": [row]}}


def go(time, rounds):
    return {"a.txt": f"BenchmarkA-8 \t{rounds}\t{time} ns/op\n"}


def v3(file="a.json", extra=None, **metrics):
    about = {"benchmark": {"name": "serving"}, "model": {"name": "tiny"}}
    records = [
        about | {"metric": {"name": name, "benchmark_values": [value], "extra_info": extra}}
        for name, value in metrics.items()
    ]
    return {file: json.dumps(records)}


def custom(unit="ms", **values):
    return {"a.json": [{"name": n, "unit": unit, "value": v} for n, v in values.items()]}


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        (machine("Chip 9", cores=8, megahertz=3200, caches={3: 2**25}), False),
        ("CHIP(R) 9", False),
        (machine(cores=8), False),
        (machine("Chip 7", cores=8), True),
        (machine("Chip 9", cores=2), True),
        (machine(megahertz=3700), True),
        (machine(caches={3: 2**24}), True),
    ],
)
def test_machines_differ_only_in_what_both_files_say(other, differs):
    ours = machine("Chip 9", cores=8, megahertz=2400, caches={3: 2**25})
    assert other_hardware(ours, other) == other_hardware(other, ours) == differs


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ((22, 23, 21, 22), ["suspect"] * 4),
        ((40, 23, 21, 22), ["suspect"] * 4),
        ((50, 23, 21, 22), ["regressed", "suspect", "suspect", "suspect"]),
        ((90, 90, 10, 10), ["regressed", "regressed", "unchanged", "unchanged"]),
        ((15, 5, 5, 5), ["regressed", "improved", "improved", "improved"]),
        ((11, 5, 5, 5), ["suspect", "improved", "improved", "improved"]),
    ],
)
def test_another_machine_explains_only_what_the_benchmarks_share(head, expected):
    sides = google(10, 10, 10, 10), google(*head, cores=2)
    assert outcomes(*sides) == expected
    assert "ran on `8 cores, 2.4 GHz`, and this on `2 cores, 2.4 GHz`" in shown(*sides)


@pytest.mark.parametrize(
    ("base", "head", "outcome"),
    [
        (pytest_benchmark(1e-3, 1000), pytest_benchmark(3e-3, 5), "suspect"),
        (pytest_benchmark(1e-3, 1000), pytest_benchmark(3e-3, 300), "regressed"),
        (pytest_benchmark(1e-3, 5), pytest_benchmark(3e-3, 5), "regressed"),
        (pytest_benchmark(1e-3, 1000), pytest_benchmark(3e-3, 30, max_time=0.1), "regressed"),
        (go(100, 9000), go(300, 100), "suspect"),
        (go(100, 9000), go(300, 3000), "regressed"),
        (google(10), google(30, iterations=9), "suspect"),
    ],
)
def test_far_too_few_rounds_show_a_disturbed_run(base, head, outcome):
    assert outcomes(base, head) == [outcome]
    assert ("disturbed" in shown(base, head)) == (outcome == "suspect")


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (v3(mean_ms=9, std_ms=1), v3(mean_ms=9, std_ms=3)),
        (v3(latency=9, latencyStdDev=0), v3(latency=9, latencyStdDev=3)),
        (custom(sort=9, sort_stddev=1), custom(sort=9, sort_stddev=8)),
    ],
)
def test_a_spread_is_shown_and_never_judged(base, head):
    assert outcomes(base, head) == ["unchanged", "changed"]
    assert list(compared(base, head).findings()) == []
    assert "1 spread changed" in shown(base, head)


def test_a_kernel_that_computes_a_spread_is_judged():
    base, head = custom(reduce_mean=9, reduce_std=12), custom(reduce_mean=9, reduce_std=30)
    assert outcomes(base, head) == ["unchanged", "regressed"]


@pytest.mark.parametrize(
    ("base", "head", "outcome"),
    [
        ({"completed": 200, "failed": 0}, {"completed": 180, "failed": 20}, "broken"),
        ({"completed": 200, "failed": 0}, {"completed": 198, "failed": 2}, "improved"),
        ({"completed": 160, "failed": 40}, {"completed": 152, "failed": 48}, "improved"),
        ({"completed": 3, "failed": 197}, {"completed": 200, "failed": 0}, "fixed"),
        ({"completed": 8, "num_prompts": 8}, {"completed": 5, "num_prompts": 8}, "broken"),
        ({"completed": 9, "failed": 0}, {"completed": 4, "failed": 0, "num_prompts": 9}, "broken"),
        ({"completed": 1, "failed": 0}, {"completed": 0, "failed": 1}, "broken"),
        ({"checks_failed": 0}, {"checks_failed": 40}, "broken"),
        ({}, {"completed": 3, "failed": 197}, "broken"),
    ],
)
def test_clearly_more_failed_requests_break_a_benchmark(base, head, outcome):
    assert outcomes(v3(extra=base, ttft_ms=80), v3(extra=head, ttft_ms=40)) == [outcome]


def test_failures_may_be_a_metric_of_their_own():
    sides = v3(ttft_ms=80, failed_requests=0), v3(ttft_ms=40, failed_requests=197)
    assert outcomes(*sides) == ["broken", "broken"]
    assert "| 197 requests or checks failed, against 0 on the base |" in shown(*sides).replace(
        "`", ""
    )
    assert outcomes(custom("count", pay_errors=1), custom("count", pay_errors=90)) == ["broken"]


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (("4qps-20260105-101500", "9qps-20260105-101600"), ("4qps-20260106-0800", "9qps-20260106")),
        (("r_2026-01-05T10-15-00", "r_2026-01-05T10-16-00"), ("r_1767690009", "r_1767690001")),
    ],
)
def test_dates_in_file_names_keep_no_benchmarks_apart(base, head):
    def run(names, times):
        files = (
            v3(f"{name}.json", {"request_rate": rate}, ttft_ms=time)
            for name, rate, time in zip(names, (4, 9), times, strict=True)
        )
        return {name: data for file in files for name, data in file.items()}

    assert outcomes(run(base, (10, 50)), run(head, (30, 50))) == ["regressed", "unchanged"]


def test_a_group_that_is_named_after_its_file_loses_the_date():
    base, head = (
        {f"run-{day}.txt": go(t, 9)["a.txt"]} for day, t in ((20260105, 1), (20260106, 3))
    )
    assert outcomes(base, head) == ["regressed"]
