import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.benchmark_samples import (
    BANNER,
    CONV,
    FAIL,
    IREE,
    MM,
    PASS,
    aten,
    boo_csv,
    boo_log,
    hipblaslt_row,
    judged,
    messages,
    read,
    read_all,
    timed,
)

ABSENT = ["N.A."]
SEVERAL = "unsupported stat calculation"


def row_for(command):
    return boo_csv([command, *timed(10)], backends=[IREE], numerics=False)


def problem_of(text):
    return read(text).measurements[0].problem


@pytest.mark.parametrize(
    ("cells", "torch", "iree"),
    [
        ([*timed(10), *timed(12), *PASS], ("ok", 10), ("ok", 12)),
        ([*timed(10), *timed(2), *FAIL], ("ok", 10), ("wrong", 2)),
        ([*timed(10), *timed(2), "FAIL", *ABSENT * 10], ("ok", 10), ("failed", None)),
        ([*timed(10), *ABSENT * 5, *FAIL], ("ok", 10), ("failed", None)),
        ([*["untimed"] * 10, *FAIL], ("untimed", None), ("wrong", None)),
        ([*timed(0), SEVERAL, SEVERAL, 7, SEVERAL, 200, *PASS], ("failed", None), ("ok", 7)),
        (ABSENT * 12, ("failed", None), ("failed", None)),
    ],
)
def test_each_kind_of_row(cells, torch, iree):
    reading = read(boo_csv([CONV, *cells]), "conv.csv")
    assert judged(reading, "status", "value") == [torch, iree]
    assert judged(reading, "group", "name", "variant") == [
        ("conv", CONV, "torch"),
        ("conv", CONV, IREE),
    ]
    assert not reading.gaps


def test_dispatches_are_per_launch_and_lost_events_spoil_a_total():
    rows = [
        [f"{CONV} --iter 10", SEVERAL, SEVERAL, 7, SEVERAL, 20],
        [CONV, SEVERAL, SEVERAL, 7, SEVERAL, 170],
    ]
    reading = read(boo_csv(*rows, backends=[IREE], numerics=False))
    assert [(row.metric, row.value, row.context) for row in reading.measurements] == [
        ("time", 7, False),
        ("dispatches", 2, True),
        ("time", None, False),
    ]


def test_the_oldest_layout():
    reading = read("arguments,min_time (us)\nconv -n 1,3.50\nconv -n 2,N.A.\n")
    assert judged(reading, "value", "status") == [(3.5, "ok"), (None, "failed")]


@given(st.lists(st.text("ab '\";$[]", min_size=1).filter(str.strip), max_size=4), st.booleans())
def test_the_command_pastes_as_the_same_words(words, is_quoted):
    arguments = shlex.join(["conv", *words]) if is_quoted else "conv " + ";$x ".join("ab")
    row = read(row_for(arguments)).measurements[0]
    expected = ["iree-boo-driver", f"--backend={IREE}", *shlex.split(arguments)]
    assert row.command == shlex.join(expected)
    assert row.name.split() == " ".join(expected[2:]).split()


def test_a_cut_inside_any_row_is_a_gap_and_never_a_wrong_time():
    whole = boo_csv([CONV, *timed(10), *timed(12), *PASS], [MM, *timed(345), *timed(678), *FAIL])
    for end in range(whole.index('"aten') + 1, whole.rindex(",")):
        reading = read(whole[:end], "gemm.csv")
        assert judged(reading, "value") == [(10,), (12,)]
        assert reading.gaps[0].message.startswith("line 3: ")


def test_a_log_gives_what_its_table_gives():
    table = boo_csv([MM, *timed(10), *timed(12), *FAIL], [CONV, *timed(5), *ABSENT * 5, *PASS])
    log = boo_log(MM, torch=10, **{IREE: 12}) + f"=== {MM} ===\nVERDICT: FAIL\n"
    log += boo_log(CONV, torch=5) + "RuntimeError: out of memory\nNumerics: PASS\n"
    fields = ("series", "value", "status", "command", "problem")
    assert judged(read(log, "a.log"), *fields) == judged(read(table, "a.csv"), *fields)

    for log_name in ("a_iree.log", "a.log", "job.txt"):
        both = read_all({log_name: log, "a_iree.csv": table})
        assert judged(both, *fields) == judged(read(table, "a_iree.csv"), *fields)
        assert not both.gaps
    both = read_all({"a.log": log, "a.csv": table})
    assert both.measurements[-1].detail == "nearby in the log: RuntimeError: out of memory"


@pytest.mark.parametrize("table", ["", row_for(MM)])
def test_the_log_fills_in_for_a_killed_driver(table):
    log = boo_log(MM, **{IREE: 10}) + boo_log(CONV, **{IREE: 4}) + boo_log("conv -n 9")
    reading = read_all({"a.log": log, "a_iree.csv": table})
    assert sorted(judged(reading, "group", "status", "value"), key=str) == [
        ("a_iree", "ok", 10),
        ("a_iree", "ok", 4),
    ]
    assert {gap.file for gap in reading.gaps} == {"a.log", "a_iree.csv"}


def test_a_log_that_ends_during_a_command_is_a_gap_even_after_an_error():
    reading = read(boo_log(MM, **{IREE: 10}) + boo_log(CONV) + "ValueError: of an earlier one\n")
    assert judged(reading, "status") == [("ok",), ("failed",)]
    assert messages(reading.gaps) == [f"line 5: the log ends during '{CONV}'"]


def test_a_log_is_not_mistaken_for_the_twin_of_a_larger_suite():
    log = boo_log(MM, **{IREE: 10})
    reading = read_all({"all.csv": row_for(MM), "all.log": log, "gemm.log": log})
    assert judged(reading, "group") == [("all",), ("gemm",)]


def test_hipblaslt_takes_each_process_s_best_candidate():
    text = BANNER + hipblaslt_row(0, 8) + hipblaslt_row(1, 2) + "Winner: \n" + hipblaslt_row(1, 2)
    text += BANNER + hipblaslt_row(0, 5, k=32) + hipblaslt_row(1, 6, k=32)
    text += BANNER + hipblaslt_row(0, 7, k=8, atol="failed")
    text += BANNER + "error: NO solution found!\n"
    reading = read(text)
    assert judged(reading, "value", "status") == [
        (2, "ok"),
        (5, "ok"),
        (7, "wrong"),
        (None, "failed"),
    ]
    assert reading.measurements[0].hardware == "Some GPU gfx942"
    assert reading.versions["hipblaslt"] == "900" and not reading.gaps


def test_tables_that_went_through_a_spreadsheet():
    for text in (BANNER + hipblaslt_row(us=2.5), row_for(CONV)):
        saved = text.replace(",", ";").replace(".", ",")
        assert read(saved).measurements == read(text).measurements


def test_hipblaslt_cut_off():
    whole = BANNER + hipblaslt_row(us=125.5)
    assert judged(read(whole[:-1]), "value") == [(125.5,)]
    assert messages(read(whole[:-4]).gaps) == ["line 6: the result is cut off"]
    assert messages(read(whole + BANNER).gaps) == ["line 7: hipblaslt-bench gave no result"]


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        (MM, {}),
        ("gemmfp16 --a_w 32 --a_h 64 --b_w 16 --transB 1", {}),
        ("gemmfp16 -k 32 -m 64 -n 16 -u 1", {"transA": "N", "lda": 16, "transB": "T", "ldb": 32}),
        (aten("mm", [[32, 64], [64, 16]], [[80, 1], [1, 64]]), {"ldb": 80}),
        (aten("addmm", [[16], [32, 64], [64, 16]], [[1], [64, 1], [1, 64]]), {"bias_vector": 1}),
        (
            aten("bmm", [[3, 32, 64], [3, 64, 16]], [[2048, 64, 1], [0, 1, 64]]),
            {"batch_count": 3, "stride_a": 0},
        ),
        (aten("mm", [[1, 64], [64, 16]], [[1, 1], [1, 64]]), {"n": 1}),
        (aten("mm", [[1, 64], [64, 16]], [[64, 1], [1, 64]]), {"n": 1, "transB": "T", "ldb": 1}),
    ],
)
def test_the_same_gemm_has_the_same_problem_in_both_tools(command, changes):
    assert problem_of(row_for(command)) == problem_of(hipblaslt_row(**changes)) != ""


def test_any_difference_makes_another_problem():
    changes = [{}, {"m": 8}, {"lda": 72}, {"transB": "T"}, {"a_type": "bf16_r"}]
    changes += [{"bias_vector": 1}, {"batch_count": 2}, {"activation_type": "relu"}]
    assert len({problem_of(hipblaslt_row(**change)) for change in changes}) == len(changes)
    assert problem_of(row_for(CONV)) == problem_of(row_for("gemm -F 2")) == ""
