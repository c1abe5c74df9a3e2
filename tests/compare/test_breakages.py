"""Deriving breakages from a branch's runs, and bisecting one."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.compare.breakages.bisection import advance
from bot.compare.breakages.derive import derive
from bot.compare.breakages.records import carried_over
from bot.compare.breakages.streaks import Statuses
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Measurement
from bot.model.breakages import Bisection, BranchRun, Fault, Part, RunFacts
from bot.model.history import PastRun, history_of, history_points

START = datetime(2026, 1, 1, tzinfo=UTC)
# F and G are two errors. A run with a gap (?) says nothing of the test.
WORDS = {".": "passed", "F": "failed", "G": "failed", "s": "skipped", "r": "passed"}


def part(name):
    return Part("test", ("cuda", "", "", "Cart", name))


def derived(started=None, without=(), asked=None, **tests):
    """Each test has a letter for each commit. `started` is the order in which those ran."""
    count = len(next(iter(tests.values())))
    runs = []
    for turn, at in enumerate(started or range(count)):
        letters = {name: own[at] for name, own in tests.items()}
        faults = tuple(
            Fault(
                part(name),
                "KeyError: 'g'" if letter == "G" else "ValueError: f",
                False,
                letter == "r",
            )
            for name, letter in letters.items()
            if letter in "FGr"
        )
        run = BranchRun(f"c{at}", at, START + timedelta(hours=turn), workflow="ci.yml")
        whole = () if "?" in letters.values() else (("cuda", ""),)
        runs += [RunFacts(run, 1, ("cuda",), whole, faults)] * (at not in without)

    def statuses(facts, parts):
        if asked is not None:
            asked.append(facts.run.run_id)
        letters = {each: tests[each.key[-1]][facts.run.run_id] for each in parts}
        return {each: WORDS[letter] for each, letter in letters.items() if letter in WORDS}

    commits = [f"c{at}" for at in reversed(range(count))]
    return derive(runs, commits, Statuses(statuses, lambda *_: ()), SuiteConfig())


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


def test_only_the_runs_at_a_streaks_ends_are_read():
    asked = []
    derived(pay="." * 60 + "F" * 30 + "." * 60, asked=asked)
    assert sorted(asked) == [59, 90]


histories = st.integers(2, 9).flatmap(
    lambda n: st.tuples(
        st.lists(st.text("...FFFGs?-r", min_size=n, max_size=n), min_size=1, max_size=3),
        st.permutations(range(n)),
    )
)


@settings(max_examples=80, deadline=None)
@given(histories)
def test_the_order_in_which_commits_ran_changes_nothing(history):
    letters, order = history
    tests = dict(zip("abc", letters, strict=False))
    in_turn, shuffled = derived(**tests), derived(order, **tests)
    assert [(b.parts, outline(b)) for b in in_turn] == [(b.parts, outline(b)) for b in shuffled]


@settings(max_examples=30, deadline=None)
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


def test_creep_is_a_breakage_with_no_culprit():
    def points(at):
        value = 1.003**at * (1 + 0.002 * (at * 7 % 5 - 2))
        return history_points([Measurement("sort", "time", value, "s", "lower")])

    runs = [BranchRun(f"c{at}", at + 1, START + timedelta(at), "", "ci.yml") for at in range(70)]
    history = history_of([(PastRun(r.sha, r.run_id, r.created_at), points(r.run_id)) for r in runs])
    [creep] = derive(map(RunFacts, runs), [], Statuses(None, None), SuiteConfig(), history)
    assert (creep.kind, creep.confirmed, creep.culprit) == ("creep", True, None)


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
