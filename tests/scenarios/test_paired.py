"""The folder of `paritybot bench`, uploaded to the App."""

from bot.model.history import Window
from tests.scenarios.story import comment, finished, first_line, land, propose, roll_up, store_of
from tests.support.pairs import recorded, steady


def test_pairs_need_no_baseline_and_a_rerun_adds_to_them(bot, repo):
    pull = repo.open_pull()
    run = finished(pull.start_run(), {"benchmarks": recorded(sort=steady(1.1, pairs=5))})
    bot.settle()
    assert roll_up(pull) == "action_required" and "too few pairs" in comment(pull)

    run.restart()
    finished(run, {"benchmarks": recorded(sort=steady(1.1, pairs=5))})
    bot.settle()
    assert first_line(pull).endswith("needs attention: 1 slower benchmark")
    assert "10 pairs of runs" in comment(pull) and "│·····█" in comment(pull)
    assert "baseline" not in comment(pull) and "paritybot bench" not in comment(pull)


def test_a_trusted_run_feeds_the_trends_but_is_not_what_pairs_are_compared_with(bot, repo):
    land(repo, {"benchmarks": recorded(sort=([9] * 10, [4] * 10), gone=steady(1, pairs=10))})
    pull = propose(repo, {"benchmarks": recorded(sort=steady(1))})
    bot.settle()
    assert roll_up(pull) == "success"
    points = store_of(bot, repo).history.of("benchmarks", "main").values(Window(5)).points
    assert points.filter(name="sort")["value"].to_list() == [4]
