"""Any order and duplication of a scenario's events ends in the same comment and checks."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scenarios.story import checks, comment, finished, is_about, land
from tests.support.reports import junit, timings


def scenario(repo):
    """Yields after each step: None, and after the last, the pull request."""
    land(repo, {"junit-cuda": junit(a="pass", b="fail")})
    finished(repo.start_run("main", "bench.yml"), {"bench": timings(sort=1.0)})
    yield
    pull = repo.open_pull(fork=repo.fork("visitor"))
    superseded = pull.start_run()
    yield
    pull.push()
    tests, bench = pull.start_run(), pull.start_run("bench.yml")
    yield
    finished(superseded, {"junit-cuda": junit(a="pass", b="pass")})
    finished(bench, {"bench": timings(sort=3.0)})
    yield
    finished(tests, {"junit-cuda": junit(a="fail", b="fail")})
    yield pull


def outcome(pull):
    """Without what differs from one repository to the next."""
    shown = {
        name: (c.fields["conclusion"], c.fields["output"]["summary"])
        for name, c in checks(pull.repo, pull.sha).items()
    }
    return re.sub(
        r"\(http[^)]*\)|\b[0-9a-f]{7,40}\b", "", repr((comment(pull), sorted(shown.items())))
    )


def test_order_and_duplication_do_not_matter(bot, hub, new_repo):
    in_order = new_repo()
    for _ in scenario(in_order):
        bot.settle()
    expected = outcome(in_order.issues[1])
    assert "1 new test failure, 1 slower benchmark" in expected

    @settings(max_examples=4)
    @given(st.randoms(use_true_random=False))
    def shuffled(random):
        hub.delivering, first = False, len(hub.deliveries)
        repo, delivered = new_repo(), set()
        repo.stale_lists, repo.heaviest_page = True, 30
        for pull in scenario(repo):
            events = [d for d in hub.deliveries[first:] if is_about(repo, d)]
            chosen = random.choices(events, k=random.randint(0, 6))
            chosen += [event for event in events if pull and event not in delivered]
            random.shuffle(chosen)
            delivered.update(chosen)
            assert all(hub.deliver(event) in (200, 202) for event in chosen)
            if pull or random.random() < 0.5:
                bot.settle()
        assert outcome(pull) == expected

    shuffled()
