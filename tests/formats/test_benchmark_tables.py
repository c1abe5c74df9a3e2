import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.benchmark_samples import SAMPLES, TABLE, judged, messages, read


def read_table(content, table=TABLE):
    return read(content, "timings.csv", table)


@pytest.mark.parametrize(
    "content",
    [
        SAMPLES["table.csv"],
        "model;batch;latency\r\nnet;8;12,5\r\n;;\r\nnet;16;1.234,5\r\n",
        "sep=;\nTimings, May\n\nLatency ;Model;BATCH;\n12,5;net;8;\n1\u00a0234,5;net;16;",
        'model, batch, latency\n,,ms\nnet, 8.0, 12500 us\nnet, 16, "1,234.5"\nTotal,,1247\n',
        "model\tbatch\tlatency\nnet\t8\t12.5\nmodel\tbatch\tlatency\nnet\t16\t1.2345e3\n",
        SAMPLES["table.csv"].encode("utf-16"),
    ],
)
def test_a_table_as_spreadsheets_save_it(content):
    reading = read_table(content)
    assert judged(reading, "group", "name", "case", "metric", "value", "better") == [
        ("timings", "net", "batch=8", "latency", 12.5, "lower"),
        ("timings", "net", "batch=16", "latency", 1234.5, "lower"),
    ]
    assert not reading.gaps


@pytest.mark.parametrize(
    ("cell", "as_point", "as_comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)]
)
def test_an_ambiguous_number_is_never_guessed(cell, as_point, as_comma):
    content = f"model;batch;latency\nnet;8;{cell}\n"
    reading = read_table(content)
    assert not reading.measurements
    assert f"line 2: '{cell}' could be 1.234 or 1234; set `decimal`" in reading.gaps[0].message
    for mark, value in ((".", as_point), (",", as_comma)):
        configured = TABLE.model_copy(update={"decimal": mark})
        assert judged(read_table(content, configured), "value") == [(value,)]
        assert judged(read_table(f"{content}net;9;0{mark}5\n"), "value") == [(value,), (0.5,)]


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=5), st.booleans())
def test_numbers_survive_a_european_spreadsheet(hundredths, is_grouped):
    cells = [format(n / 100, ",.2f" if is_grouped else ".2f") for n in hundredths]
    rows = [f"net;{i};{cell.translate({44: 46, 46: 44})}\n" for i, cell in enumerate(cells)]
    reading = read_table("model;batch;latency\n" + "".join(rows))
    assert judged(reading, "value") == [(n / 100,) for n in hundredths]


@pytest.mark.parametrize("cell", ["", "N/A", "NaN", "inf", "1e999", "#DIV/0!", "timeout"])
def test_failure_cells(cell):
    reading = read_table(f"model,batch,latency\nnet,8,{cell}\n")
    assert judged(reading, "status", "value") == [("failed", None)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("net,8,about 12", "line 3: latency is 'about 12', not a number of ms"),
        ("net,8,12 MB", "line 3: latency is '12 MB', not a number of ms"),
        ("net,8,12,5", "line 3: the row has 4 cells for 3 columns"),
        ("Killed", "line 3: the row is cut off or is not a row (1 cells for 3 columns)"),
        (",8,12", "line 3: its model is empty"),
        ('net,8,"12', "line 3: the file is cut off inside a quoted cell"),
    ],
)
def test_a_bad_row_costs_only_itself(row, message):
    reading = read_table(f"model,batch,latency\nnet,1,2\n{row}\n")
    assert messages(reading.gaps) == [message] and judged(reading, "value") == [(2,)]


def test_repeated_rows_are_samples_unless_one_failed():
    reading = read_table("model,batch,latency\na,1,2\nb,1,2\na,1,4\nb,1,error\ntotal,1,7\n")
    assert judged(reading, "name", "samples", "status") == [
        ("a", (2, 4), "ok"),
        ("b", (), "failed"),
        ("total", (), "ok"),
    ]


def test_a_renamed_column_is_a_gap_and_an_unrelated_table_is_not():
    assert "no column 'latency'" in read_table("model,batch,time\nnet,8,1\n").gaps[0].message
    unrelated = read_table("file,lines\na.py,10\n")
    assert unrelated.notes and not unrelated.gaps


def test_a_header_alone_is_a_gap():
    assert messages(read_table("model,batch,latency\n").gaps) == [
        "the table has a header and no rows"
    ]
