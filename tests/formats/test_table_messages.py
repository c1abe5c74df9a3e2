"""Tables that people describe, write and open."""

import pytest

from bot.config.load import load_config
from bot.render.exports.parity_csv import text_csv
from tests.formats.benchmark_samples import TABLE, messages, read


@pytest.mark.parametrize(
    ("rows", "column"), [(",8,1\n,9,2\n", "model"), ("net,,1\nnet,,2\n", "batch")]
)
def test_an_empty_key_column_is_named_once(rows, column):
    reading = read(f"model,batch,latency\n{rows}", "a.csv", TABLE)
    expected = f"the column '{column}' is empty in every row, so `key` cannot tell them apart"
    assert (messages(reading.gaps), reading.measurements) == ([expected], [])


def test_a_number_of_rows_may_be_in_quotes():
    config = load_config(b'suites: {gemm: {expect: "1071"}}')
    assert config.suites["gemm"].expect == {"": 1071}


def test_a_formula_behind_spaces_stays_text():
    written = text_csv(["a"], [[" =1+1"], ["\xa0@x"], [" -1"]], header=False).decode()
    assert written.split("\r\n") == ["' =1+1", "'\xa0@x", " -1", ""]
