"""The documented backup, with work going on between its two steps, and the restore."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

from bot.store.retention import Keep, expire
from handlers.setup.storage_checks import results
from tests.scenarios.story import finished, land, propose, roll_up, store_of
from tests.support.bots import in_process_bot, listening
from tests.support.reports import junit
from tests.support.stores import results_of

GREEN, RED = {"junit": junit(pay="pass")}, {"junit": junit(pay="fail")}


def test_a_backup_taken_under_traffic_restores_whole(hub, tmp_path):
    live, restored = tmp_path / "live", tmp_path / "restored"
    restored.mkdir()
    with in_process_bot(hub, live) as bot, listening(hub, bot):
        repo, store = hub.create_repo("backed-up/shop"), bot.services.store
        base, pull = land(repo, GREEN), propose(repo, GREEN)
        bot.settle()
        with (
            closing(sqlite3.connect(store.db.engine.url.database)) as source,
            closing(sqlite3.connect(restored / "paritybot.db")) as copy,
        ):
            source.backup(copy)
        # The reports and the history are replaced, and retention finds the old ones.
        finished(base.restart(), GREEN)
        finished(pull.start_run(), RED)
        bot.advance(days=2)
        for hours in (0, 4):
            keep = Keep(timedelta(days=90), timedelta(days=30))
            expire(store, keep, bot.clock.now() + timedelta(hours=hours))
        shutil.copytree(results_of(bot), restored / "results")

    variables = {"PARITYBOT_DATA_DIR": str(restored)}
    with in_process_bot(hub, restored, variables) as bot, listening(hub, bot):
        assert [finding.level for finding in results(bot.environment)] == ["ok"]
        reports, subject = store_of(bot, repo).reports, f"commit:{pull.sha}"
        assert reports.load(reports.find(subject)).state == "success"
        pull.comment("/parity", "maintainer")
        bot.settle()
        assert roll_up(pull) == reports.load(reports.find(subject)).state == "failure"
        assert (
            len([comment for comment in pull.comments if "new test failure" in comment.body]) == 1
        )
