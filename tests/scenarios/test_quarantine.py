"""A quarantined test still runs and is shown, but blocks nobody."""

import pytest

from tests.scenarios.story import checks, comment, finished, first_line, land, propose, roll_up, say
from tests.support.reports import case, junit, suite

pytestmark = pytest.mark.baselines_only

GREEN = {"junit": junit(add="pass", pay="pass")}
RED = {"junit": junit(add="pass", pay="fail")}


def state_of_next(bot, repo, artifacts=RED):
    pull = propose(repo, artifacts)
    bot.settle()
    return roll_up(pull)


@pytest.mark.postgresql
def test_it_unblocks_every_pull_request_until_it_is_ended(bot, repo):
    land(repo, GREEN)
    pull, other, fine = propose(repo, RED), propose(repo, RED), propose(repo, GREEN)
    assert "write access" in say(bot, pull, "/parity quarantine pay it's racy", "author")
    assert "`Cart::pay` is quarantined until" in say(bot, pull, "/parity quarantine pay it's racy")
    assert [roll_up(each) for each in (pull, other, fine)] == ["neutral", "neutral", "success"]
    assert first_line(other).endswith("1 failure in quarantine")
    assert "| `Cart::pay` | `maintainer` | `it's racy` | 20" in comment(other)
    assert state_of_next(bot, repo, {"junit": junit(add="fail", pay="fail")}) == "failure"
    assert "no longer quarantined" in say(bot, pull, "/parity unquarantine Cart::pay")
    assert (roll_up(pull), roll_up(other)) == ("failure", "failure")


def test_it_ends_at_its_date(bot, repo):
    land(repo, GREEN)
    say(bot, propose(repo, RED), "/parity quarantine pay for 3 days the fix is in review")
    bot.advance(days=2)
    passing = propose(repo, GREEN)
    assert state_of_next(bot, repo) == "neutral"
    assert "1 quarantined test did not fail" in comment(passing)
    bot.advance(days=2)
    assert state_of_next(bot, repo) == "failure"


@pytest.mark.parametrize("name", ["pay", "Cart::p*"])
def test_it_ends_after_thirty_clean_runs_in_a_row(bot, repo, monkeypatch, name):
    monkeypatch.setattr("bot.tasks.history.CLEAN_RUNS", 3)
    land(repo, GREEN)
    say(bot, propose(repo, RED), f"/parity quarantine {name} racy")
    repo.clock = bot.clock.now()
    for artifacts in (GREEN, {"junit": junit(add="pass", pay="flaky")}, GREEN, GREEN):
        land(repo, artifacts)
    assert state_of_next(bot, repo) == "neutral"
    land(repo, GREEN)
    bot.settle()
    assert state_of_next(bot, repo) == "failure"


def test_a_name_needs_as_much_as_makes_it_unique(bot, repo):
    places = ("tests.test_cart.TestPay", "tests.test_shop.TestPay", "tests.test_shop.TestRefund")
    cases = [case("test_total[a b]", classname=place) for place in places]
    pull = propose(repo, {"junit": {"a.xml": suite(*cases)}})

    def answer(test):
        return say(bot, pull, f"/parity quarantine {test} racy")

    ambiguous = answer('"TestPay::test_total[a b]"')
    assert "Nothing was done" in ambiguous
    assert [place in ambiguous for place in places] == [True, True, False]
    assert f'{places[2]}::test_total[a b]"` is quarantined' in answer(
        "`TestRefund::test_total[a b]`"
    )
    assert f"{places[0]}::" in answer("'tests/test_cart.py::TestPay::test_total[a b]'")
    assert "There is no test" in answer("test_totl")
    assert "Write it as" in say(bot, pull, "/parity quarantine test_total")


def test_a_known_flake_offers_a_command_that_works(bot, repo):
    land(repo, GREEN)
    finished(land(repo, RED).restart(), GREEN)
    pull = propose(repo, RED)
    bot.settle()
    assert "`/parity quarantine Cart::pay <reason>`" in comment(pull)
    say(bot, pull, "/parity quarantine Cart::pay racy")
    assert "/parity quarantine" not in comment(pull)


@pytest.mark.baselines_only(False)
def test_one_that_fails_every_time_on_the_base_is_a_breakage(bot, repo):
    land(repo, GREEN)
    say(bot, propose(repo, RED), "/parity quarantine pay racy")
    first, second = land(repo, RED), land(repo, RED)
    bot.settle()
    roll_up_on_main = checks(repo, second.sha)["paritybot"].fields
    assert roll_up_on_main["conclusion"] == "neutral"
    assert f"still broken since {first.sha[:7]}" in roll_up_on_main["output"]["title"]


def test_it_takes_a_function_a_glob_and_a_platform(bot, repo):
    def results(outcome):
        names = ("test_conv[1]", "test_conv[2]", "test_conv_back", "test_pool")
        own = suite(*(case(name, outcome, classname="tests.test_conv") for name in names))
        return {f"junit-{platform}": {"a.xml": own} for platform in ("cuda", "rocm")}

    def after(command):
        return say(bot, pull, f"/parity {command}"), first_line(pull)

    land(repo, results("pass"))
    pull = propose(repo, results("fail"))
    reply, line = after("quarantine test_conv for 3 days on rocm racy")
    assert "`tests.test_conv::test_conv` on `rocm` is quarantined" in reply
    assert ("covers 2 tests" in reply, "6 new test failures" in line) == (True, True)
    assert "2 new test failures" in after("quarantine test_conv* racy")[1]
    assert "1 new test failure" in after("quarantine tests/test_conv.py::* on cu* racy")[1]
    assert "2 new test failures" in after("unquarantine test_conv*")[1]
    assert "4 new test failures" in after("unquarantine test_conv on rocm")[1]
    assert "Did you mean `rocm`?" in after("quarantine test_pool on rcom racy")[0]
    assert "no test here is `test_z*`" in after("quarantine test_z* racy")[0]
    assert "every test" in after("quarantine * racy")[0]
