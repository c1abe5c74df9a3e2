"""Has a release write a data folder, and keeps that for `test_upgrade.py`.

    python -m tests.store.make_folder RELEASE/.venv/bin/paritybot tests/store/folders/NAME.tar.xz

A target in `folders/broken/` gets the story in which main is broken at the upgrade.

Add one for each release that stores something new. One that is there must stay as it is.
"""

import io
import json
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import requests

from handlers.demo.bot_process import bot_environment, free_port
from handlers.demo.standin.server import running
from tests.store.upgrade_story import ENVIRONMENT, INSTALLATION_ID, REPO, REPO_ID, Story
from tests.support.deployment import get, until

_UNFINISHED = "select 1 from workflow_status where status in ('ENQUEUED', 'PENDING', 'DELAYED')"


def make(program, target):
    with tempfile.TemporaryDirectory() as scratch, running() as hub:
        folder, port = Path(scratch), free_port()
        env = bot_environment(hub, folder, port, ENVIRONMENT)
        # It could lead the release to this checkout's code.
        env.pop("PYTHONPATH", None)
        hub.webhook_url = f"http://127.0.0.1:{port}/webhook"
        start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
        story = Story(hub, start)
        is_broken = target.parent.name == "broken"
        tell = story.main_breaks if is_broken else story.before_the_upgrade
        with _serving([program, "serve"], env, folder):
            tell(lambda: until(lambda: not _rows(folder, _UNFINISHED)))
        if not is_broken:
            _leave_tasks(program, story, env, folder)
        assert all(attempt.status in (200, 202) for attempt in hub.attempts)

        times = {"start": start.isoformat(), "end": datetime.now(UTC).isoformat()}
        files = {"times.json": json.dumps(times).encode(), **_files(folder)}
        private = [scratch, str(program.parent), hub.webhook_secret, "PRIVATE KEY", *hub.tokens]
        assert not [name for name in files for text in private if text.encode() in files[name]]
    with tarfile.open(target, "w:xz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def _leave_tasks(program, story, env, folder):
    with _serving([program, "serve", "--no-worker"], env, folder):
        story.while_no_worker_ran()
    script, tasks = Path(__file__).with_name("inside_release.py"), json.dumps(_follow_ups(story))
    command = [program.with_name("python"), "-P", script, folder, tasks]
    subprocess.run(command, env=env, cwd=folder, check=True)


def unpack(archive, folder):
    """When the story began, and when the release stopped."""
    with tarfile.open(archive) as packed:
        for member in packed:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(packed.extractfile(member).read())
    with closing(sqlite3.connect(folder / "paritybot.db")) as db:
        db.executescript((folder / "dump.sql").read_text("utf-8"))
    times = json.loads((folder / "times.json").read_text())
    return datetime.fromisoformat(times["start"]), datetime.fromisoformat(times["end"])


@contextmanager
def _serving(command, env, folder):
    def answers():
        assert process.poll() is None, "the server stopped"
        with suppress(requests.RequestException):
            return get(f"{env['PARITYBOT_PUBLIC_URL']}/healthz") is not None

    with subprocess.Popen(command, env=env, cwd=folder) as process:
        try:
            until(answers)
            yield
        finally:
            process.terminate()


def _follow_ups(story):
    """No event queues these kinds: only other tasks do."""
    where = {"installation_id": INSTALLATION_ID, "repo_id": REPO_ID, "repo": REPO}
    refs = {
        "comment": str(story.benched.number),
        "foreign": f"upstream:{story.upstream.branches['main']}",
        "issue": "unit",
    }
    return [{"kind": kind, "ref": ref, **where} for kind, ref in refs.items()]


def _rows(folder, query):
    with closing(sqlite3.connect(folder / "paritybot.db", timeout=30)) as db:
        return db.execute(query).fetchall()


def _files(folder):
    with closing(sqlite3.connect(folder / "paritybot.db")) as db:
        dump = "\n".join(db.iterdump()).encode()
    paths = sorted(path for top in ("results", "filled") for path in (folder / top).rglob("*.*"))
    return {"dump.sql": dump, **{p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}}


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute(), Path(sys.argv[2]))
