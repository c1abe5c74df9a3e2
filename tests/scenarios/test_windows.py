"""A busy workflow does not push a periodic one's history out."""

from datetime import timedelta

import pytest

from bot.store.tables import runs
from bot.tasks import history
from tests.scenarios.story import finished, land, roll_up, store_of
from tests.support.reports import junit

pytestmark = pytest.mark.baselines_only

TIMEOUT = '<failure message="TimeoutError: the queue did not drain"/>'


def periodic(platform, fails):
    return {f"junit-{platform}": junit(sync=TIMEOUT if fails else "pass")}


def with_flaky_periodic_runs(repo, platform):
    """A run of the busy workflow comes between any two of them."""
    busy = []
    for number in range(5):
        busy.append(land(repo, {"junit-cuda": junit(pay="pass")}))
        finished(repo.start_run("main", "periodic.yml"), periodic(platform, number % 2))
    return busy


def flaking(repo, platform):
    pull = repo.open_pull()
    finished(pull.start_run(), {"junit-cuda": junit(pay="pass")})
    finished(pull.start_run("periodic.yml"), periodic(platform, True))
    return pull


@pytest.mark.postgresql
@pytest.mark.parametrize("platform", ["rocm", "cuda"])
def test_a_periodic_flake_is_known_after_a_thousand_other_runs(bot, repo, platform):
    busy = with_flaky_periodic_runs(repo, platform)[-1]
    bot.settle()
    db = store_of(bot, repo).history.db
    row = db.one(runs, repo_id=repo.id, run=str(busy.id))._asdict()
    moments = (row["created_at"] - timedelta(microseconds=n) for n in range(1, 1100))
    copies = [row | {"run": str(10**12 + n), "created_at": at} for n, at in enumerate(moments)]
    with db.transaction() as connection:
        connection.execute(runs.insert(), copies)
    pull = flaking(repo, platform)
    bot.settle()
    assert roll_up(pull) == "neutral"


def test_the_backfill_reaches_past_a_full_list(bot, hub, repo, monkeypatch):
    monkeypatch.setattr(history, "_LISTED_RUNS", 4)
    hub.delivering = False
    with_flaky_periodic_runs(repo, "rocm")
    hub.delivering = True
    pull = flaking(repo, "rocm")
    bot.settle()
    assert roll_up(pull) == "neutral"
