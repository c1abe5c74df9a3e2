"""Deriving breakages from a branch's runs, and bisecting one."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from unittest.mock import Mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.compare.breakages.bisection import advance
from bot.compare.breakages.derive import carried_over, derive, in_order
from bot.compare.breakages.statuses import Statuses, facts_of
from bot.compare.flakes import flaky_tests
from bot.compare.history import History, to_remember
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Measurement
from bot.model.breakages import Bisection, RunFacts
from bot.model.history import TEST_RUNS, Item, PastRun, Window
from bot.model.notices import Gap
from bot.model.results import Results
from bot.model.tests import IDENTITY, TESTS

START = datetime(2026, 1, 1, tzinfo=UTC)
# A run with a gap (?) says nothing of the test, and - is a run without it.
WORDS = {".": "passed", "s": "skipped", "r": "passed"}
ERRORS = {"F": "ValueError: f", "r": "ValueError: f", "G": "KeyError: 'g'"}
ERRORS |= {code[0]: f"assert {code} != 200" for code in ("302", "404", "500")}


def part(name):
    return Item("test", ("cuda", "", "", "Cart", name))


@cache
def results_of(letters):
    rows = [
        {
            **dict(zip(IDENTITY, part(name).key, strict=True)),
            "status": WORDS.get(letter, "failed"),
            "flaky": letter == "r",
            "message": ERRORS.get(letter),
        }
        for name, letter in (*letters, ("other", "."))
        if letter not in "?-"
    ]
    gaps = [Gap(None, "a shard is missing")] * ("?" in dict(letters).values())
    return Results(pl.DataFrame(rows, TESTS), gaps=gaps)


def branch(started=None, without=(), nightly=(), **tests):
    """Each test has a letter for each commit. `started` is the order in which those ran."""
    count, held, facts = len(next(iter(tests.values()))), [], []
    for turn, at in enumerate(started or range(count)):
        run = PastRun(f"c{at}", at, START + timedelta(hours=turn), "", "ci.yml", at in nightly)
        results = results_of(tuple((name, own[at]) for name, own in tests.items()))
        if at not in without:
            held.append(to_remember(run, results))
            facts.append(facts_of(run, SuiteConfig(), results, is_explained=True))
    history = History.of(held)
    facts = [replace(each, run=run) for each, run in zip(facts, history.runs, strict=True)]
    return history, in_order(facts, [f"c{at}" for at in reversed(range(count))])


def derived(*order, **tests):
    history, facts = branch(*order, **tests)
    return derive(Statuses(facts, history.read, None), SuiteConfig())


def outline(each):
    ending = each.ending and (each.ending.how, each.ending.run.run_id)
    return each.last_good and each.last_good.run_id, each.first_bad.run_id, each.confirmed, ending


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("..F", [(1, 2, False, None)]),
        ("..FF", [(1, 2, True, None)]),
        (".?F?F?", [(0, 2, True, None)]),
        (".FF.", [(0, 1, True, ("mended", 3))]),
        (".FF-", [(0, 1, True, ("removed", 3))]),
        (".FFs", [(0, 1, True, ("removed", 3))]),
        ("--FF", [(1, 2, True, None)]),
        (".sFF", [(0, 2, True, None)]),
        ("FF", [(None, 0, True, None)]),
        (".GFF", [(0, 2, True, None)]),
        (".45", [(0, 2, False, None)]),
        (".455", [(0, 2, True, None)]),
        (".453", [(0, 2, True, None)]),
        (".r.FF", []),
        (".r.GG", [(2, 3, True, None)]),
        (".r.FFFFF", [(2, 3, True, None)]),
    ],
)
def test_one_test(letters, expected):
    assert list(map(outline, derived(pay=letters))) == expected


@pytest.mark.parametrize(
    ("before", "is_flake"), [(".F.F.", True), (".F?.F.", False), ("-F.F.", False)]
)
def test_a_flake_is_one_by_the_verdicts_rule(before, is_flake):
    assert any(each.confirmed for each in derived(pay=before + "FF")) != is_flake


def test_one_range_and_one_error_are_one_breakage_until_all_of_it_ends():
    together, other = derived(a=".FF.", b=".FFF", c=".FFF", d=".GGG")
    assert (together.parts, together.ending) == ((part("b"), part("c")), None)
    assert other.parts == (part("d"),)


def test_renaming_a_broken_test_breaks_nothing():
    [renamed] = derived(old=".FF--", new="---FF")
    assert (renamed.parts, outline(renamed)) == ((part("new"),), (0, 1, True, None))
    assert [each.last_good for each in derived(old=".FF??", new="---FF")[1:]] == [None]


def test_once_its_changes_are_known_no_run_is_read_and_a_late_one_mends_the_next():
    history, facts = branch(pay="..FF..F.")

    def again(facts):
        read = Mock(wraps=history.read)
        statuses = Statuses(facts, read, None)
        found = list(map(outline, derive(statuses, SuiteConfig())))
        learned = [statuses.learned.get(each.run.run_id, each) for each in facts]
        return found, {call.args[0][0].run_id for call in read.mock_calls}, learned

    expected, *_ = again(facts)
    *_, known = again([*facts[:4], *facts[5:]])
    found, read, known = again([*known[:4], facts[4], *known[4:]])
    assert (found, read) == (expected, {3, 4, 5})
    assert again(known)[:2] == (expected, set())


def test_statuses_are_read_where_too_many_changed(monkeypatch):
    tests = {"a": ".FF.-FFs", "b": "s.FF..FF", "c": "-s.s.FF."}
    expected = derived(**tests)
    monkeypatch.setattr("bot.compare.breakages.statuses._MOST_CHANGES", 1)
    assert derived(**tests) == expected


def test_a_nightly_test_has_only_the_nights_for_a_history():
    nights, letters = range(0, 14, 2), ".-F-.-F-.-F-F-"
    history, _ = branch(nightly=nights, pay=letters)
    past = history.failures(Window(TEST_RUNS))
    assert flaky_tests(past.rows).select("flakes", "runs").rows() == [(2, 7)]
    assert not any(each.confirmed for each in derived(nightly=nights, pay=letters))


def test_pushes_crowd_no_nights_out_of_the_window():
    history, _ = branch(nightly=range(5), pay=".F.F." + "-" * 6)
    assert flaky_tests(history.failures(Window(5)).rows)["flakes"].to_list() == [2]


histories = st.integers(2, 9).flatmap(
    lambda n: st.tuples(
        st.lists(st.text("...FFFGs?-r", min_size=n, max_size=n), min_size=1, max_size=3),
        st.permutations(range(n)),
    )
)


@settings(max_examples=30, deadline=None)
@given(histories)
def test_the_order_in_which_commits_ran_changes_nothing(history):
    letters, order = history
    tests = dict(zip("abc", letters, strict=False))
    in_turn, shuffled = derived(**tests), derived(order, **tests)
    assert [(b.parts, outline(b)) for b in in_turn] == [(b.parts, outline(b)) for b in shuffled]


@settings(max_examples=15, deadline=None)
@given(st.integers(1, 5), st.integers(2, 5), st.data())
def test_missing_runs_only_widen_the_range_and_late_ones_keep_its_identity(good, bad, data):
    letters, recorded, ids = "." * good + "F" * bad, [], set()
    arriving = data.draw(st.permutations(range(good + bad)))
    for count in range(1, len(arriving) + 1):
        recorded = list(carried_over(derived(without=arriving[count:], pay=letters), recorded))
        for each in recorded:
            assert each.first_bad.run_id >= good > (each.last_good.run_id if each.last_good else -1)
            ids.add(each.id)
    assert (list(map(outline, recorded)), len(ids)) == ([(good - 1, good, True, None)], 1)


def measured(values, hardware=None):
    """The breakages of a benchmark with these values. A run with None lacks it."""
    held = []
    for at, value in enumerate(values):
        run = PastRun(f"c{at}", at + 1, START + timedelta(at), "", "ci.yml")
        machine = (hardware or {}).get(at, "EPYC 7763")
        noisy = {"other": 1, "sort": value and value * (1 + 0.002 * (at * 7 % 5 - 2))}
        rows = [
            Measurement(n, "time", v, "s", "lower", hardware=machine) for n, v in noisy.items() if v
        ]
        held.append(to_remember(run, Results(measurements=rows)))
    history = History.of(held)
    facts = [RunFacts(run, ("",), (("", ""),)) for run in history.runs]
    return derive(Statuses(facts, history.read, None), SuiteConfig(), history.values(Window(100)))


def test_creep_is_a_breakage_with_no_culprit():
    [creep] = measured([1.003**at for at in range(70)])
    assert (creep.kind, creep.confirmed, creep.culprit) == ("creep", True, None)


@pytest.mark.parametrize(
    ("later", "elsewhere", "ending"),
    [
        ([1], [16], None),
        ([1, 1.4], [16], None),
        ([1, 1, 1], [16], ("mended", 18)),
        ([1, None], [16], ("removed", 18)),
        ([1] * 20, range(16, 36), ("removed", 36)),
    ],
)
def test_a_run_on_other_hardware_says_nothing_of_a_slowdown(later, elsewhere, ending):
    [step] = measured([1] * 12 + [1.4] * 4 + later, dict.fromkeys(elsewhere, "Xeon 8370C"))
    assert outline(step) == (12, 13, True, ending)


def bisected(count, answer_at):
    commits, bisection = [str(at) for at in range(1, count + 1)], Bisection("")
    while (bisection := advance(bisection, "0", commits)).testing:
        sha = bisection.testing
        answers = (*bisection.answers.get(sha, ()), answer_at(int(sha)))
        bisection = replace(bisection, answers={**bisection.answers, sha: answers})
    return bisection


@pytest.mark.parametrize("count", [2, 3, 7, 16, 33])
def test_halving_finds_any_culprit_within_its_bound(count):
    for culprit in range(1, count + 1):
        done = bisected(count, lambda at, culprit=culprit: "bad" if at >= culprit else "good")
        assert (done.state, done.left) == ("found", (str(culprit),))
        assert done.runs <= math.log2(count) + 3


@pytest.mark.parametrize("doubt", ["no result", "ambiguous", "absent"])
def test_a_commit_that_gives_no_answer_leaves_a_range(doubt):
    done = bisected(8, lambda at: doubt if at == 4 else "bad" if at > 4 else "good")
    assert (done.state, done.left) == ("range", ("4", "5"))
