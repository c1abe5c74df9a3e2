import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model.units import convert, direction, is_time, shown


@pytest.mark.parametrize(
    ("value", "unit", "to", "expected"),
    [
        (1.02, "ms", "µs", 1020),
        (1500, "ns/op", "us", 1.5),
        (7, "ns/iter", "nanoseconds", 7),
        (2, "ops/ms", "ops/sec", 2000),
        (1, "MiB", "bytes", 2**20),
        (3, "TFLOPS", "GFLOP/s", 3000),
        (2, "ms.", "us", 2000),
        (2, "(ms)", "us", 2000),
        (4, "widgets", "widgets", 4),
        (1, "ms", "MB", None),
        (1, "ms/op", "ops/ms", None),
        (1, "Mbps", "MB/s", None),
        (1, "", "s", None),
        (1e308, "s", "ns", None),
    ],
)
def test_convert(value, unit, to, expected):
    assert convert(value, unit, to) == expected


@pytest.mark.parametrize(
    ("unit", "metric", "expected"),
    [
        ("us", "", "lower"),
        ("ms/token", "", "lower"),
        ("cycles/iter", "", "lower"),
        ("MS/s", "", "higher"),
        ("qps", "", "higher"),
        ("", "compile_time_speedup", "higher"),
        ("MB", "peak_memory", "lower"),
        ("MB", "free_memory", None),
        ("MB", "", None),
        ("errors/s", "", None),
        ("ms", "error_path_latency", "lower"),
        ("%", "sparsity", None),
    ],
)
def test_direction(unit, metric, expected):
    assert direction(unit, metric) == expected


def test_is_time():
    assert [is_time(unit) for unit in ("s", "ns/op", "MS/s", "B", "")] == [True] * 2 + [False] * 3


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (0.000312, "s", "312 µs"),
        (999.9, "us", "1 ms"),
        (4000, "s", "4,000 s"),
        (1420, "MB/s", "1.42 GB/s"),
        (2.4, "x", "2.4×"),
        (0, "B/op", "0 B/op"),
        (3086359081, "", "3,086,359,081"),
    ],
)
def test_shown(value, unit, expected):
    assert shown(value, unit) == expected


@given(st.floats(allow_nan=False, allow_infinity=False), st.text("kMGiBbSsnµ/op %x"))
def test_any_spelling_converts_to_itself_and_can_be_shown(value, unit):
    assert convert(value, unit, unit) == value
    assert any(map(str.isdigit, shown(value, unit)))
    assert direction(unit) in ("lower", "higher", None)
