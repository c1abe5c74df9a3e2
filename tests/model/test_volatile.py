"""The quick searches that spare the slow patterns never hide a match."""

import random

import polars as pl
import pytest

from bot.model.volatile import IN_A_LOG, IN_A_NAME, IN_AN_ERROR, is_volatile, stable

PARTS = [
    *("0x7f3a9c001230", "deadbee1", "2026-03-04", "T05:06:07Z", "Mon Mar 4", "1.5", "12", "٣"),
    *("/tmp/a", "src/a.py:3", "a.cc(4,2)", "tmpab12cd34", "@1b6d3586", "localhost:8080", "(7%)"),
    *("pid", "line", "seed=", "at index (1, 2)", "ms", "GiB", "gw3", "1700000000", "::1", "(7)"),
    *("expected", "got", "größe", "東京", "panicked", "0000ABCDEF012345", *" :'[]-_.", *"      "),
]


def lines(count):
    pick = random.Random(0)
    return ["".join(pick.choices(PARTS, k=pick.randrange(1, 6))) for _ in range(count)]


@pytest.mark.parametrize("pattern", [IN_AN_ERROR, IN_A_LOG])
def test_a_line_loses_what_the_pattern_alone_would_take(pattern):
    given = lines(4000)
    found = [pattern.sub("#", line) for line in given]
    assert found == [pattern._pattern.sub("#", line) for line in given]
    assert 500 < sum(map(str.__eq__, found, given)) < 3500


def test_a_name_loses_what_the_pattern_alone_would_take():
    names, name = pl.DataFrame({"name": [*lines(4000), None]}), pl.col("name")
    assert names.select(stable("name")).equals(names.select(name.str.replace_all(IN_A_NAME, "#")))
    volatile = names.filter(is_volatile("name"))
    assert volatile.equals(names.filter(name.str.contains(IN_A_NAME)))
    assert 500 < volatile.height < 3500
