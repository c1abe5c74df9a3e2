"""Many pull requests while everything goes wrong. `benchmarks/fault_run.py` is the full size."""

import random
import re
import threading
import time
from collections import Counter, deque
from contextlib import ExitStack, suppress
from functools import partial

import psutil

from handlers.demo.samples import job_log
from tests.scenarios.story import MARKER, finished, land, propose, replies, roll_up
from tests.support.deployment import child_of, until
from tests.support.fault_doubts import Doubts
from tests.support.faults import Fault, Wire
from tests.support.reports import case, suite
from tests.support.stores import blocked, results_of

# Shorter than the defaults, so that the run takes minutes and not an hour.
SETTINGS = {
    "PARITYBOT_SWEEP_SECONDS": "3",
    "PARITYBOT_RETRY_SECONDS": "1,1,2,2,2,2,2,2",
    "PARITYBOT_TAKEOVER_SECONDS": "10",
    "PARITYBOT_RUNS_PER_DAY": "1000",
}
_LEAST_REPOSITORIES, _PULLS_PER_REPOSITORY = 4, 25
# No more are opened while this share has no comment, so that the faults meet all of the work.
_UNANSWERED, _LEAST_UNANSWERED = 0.05, 8
# Well within the retries.
_OUTAGE_SECONDS = 2
_FILES = {"cart.py": "", ".github/paritybot.yml": "rerun: [infrastructure]"}
_DISK = job_log("make docs", "OSError: [Errno 28] No space left on device")
_EARLY = ("paritybot", "neutral")
_WITHDRAWN = ("paritybot / tests", "success")


class BadWire(Wire):
    def __init__(self, seed):
        super().__init__()
        self.chance, self.counts = random.Random(seed), Counter()
        # Those of a long run would fill the memory.
        self.calls = deque(maxlen=1000)

    def _fault_for(self, line):
        roll, is_write = self.chance.random(), not line.startswith("GET")
        if roll < 0.002:
            self.counts["rate limits"] += 1
            return Fault("", self.chance.choice([403, 429]), headers={"Retry-After": "1"})
        if roll < (0.06 if is_write else 0.02):
            self.counts["5xx answers"] += 1
            return Fault("", self.chance.choice([500, 502, 503]))
        if is_write and roll < 0.14:
            self.counts["writes whose answer was lost"] += 1
            return Fault("", carried_out=True)
        return None


def _results(failing):
    cases = (case(n, "fail" if n == failing else "pass", file="cart.py") for n in ("add", "pay"))
    return {"junit": {"junit.xml": suite(*cases)}}


def _drop_deliveries(hub, chance, counts):
    deliver = hub.deliver

    def badly(delivery):
        if (roll := chance.random()) < 0.05:
            counts["deliveries that GitHub lists as failed"] += 1
            hub.record(delivery, 0)
        elif roll < 0.10 and _can_be_found_again(delivery):
            counts["deliveries lost without a trace"] += 1
        elif not deliver(delivery):
            counts["deliveries that met no server"] += 1

    hub.deliver = badly


def _can_be_found_again(delivery):
    """Nothing would tell of a command that left no trace."""
    return not delivery.was_tried and delivery.event != "issue_comment"


def _harm_store(site, how, chance):
    """While the pull requests keep coming. A bucket is left alone."""
    counts, folder = site.wire.counts, results_of(site)
    is_folder = not site.environment.get("PARITYBOT_STORAGE_URL", "").startswith("s3:")
    if how == "lock":
        with site.db.engine.begin() as connection:
            lock = "BEGIN IMMEDIATE" if site.db.is_sqlite else "LOCK TABLE reports, artifacts"
            connection.exec_driver_sql(lock)
            time.sleep(_OUTAGE_SECONDS)
        counts["locks on the database"] += 1
    elif how == "outage" and is_folder:
        with ExitStack() as stack:
            for repo_id in list(site.hub.repos):
                stack.enter_context(blocked(folder / str(repo_id)))
            time.sleep(_OUTAGE_SECONDS)
        counts["outages of the store"] += 1
    elif how == "loss" and is_folder:
        for path in sorted(folder.glob("*/*/*/*.*")):
            if "#" not in path.name and chance.random() < 0.2:
                path.write_bytes(b"") if chance.random() < 0.5 else path.unlink()
                counts["result files deleted or emptied"] += 1


def _propose(repo, failing, disk_is_full):
    pull = repo.open_pull(f"change-{len(repo.issues)}")
    run = pull.start_run()
    if disk_is_full:
        run.job("test")
        run.job("docs", "failure", log=_DISK)
    return pull, finished(run, _results(failing))


def _end_reruns(runs, doubts):
    doubts.end_reruns()
    for run in runs:
        if run.status != "completed":
            run.job("docs")
            run.finish()


def _spread(things, count, pulls, offset):
    """By the number of a pull request, what happens after it."""
    return {int(pulls * (n + offset) / (count + 1)): things[n % len(things)] for n in range(count)}


def fault_run(site, pulls, kills, store_faults, seconds, seed, patience):
    """Takes `seconds` at least. Returns what was done to the bot, and its mistakes."""
    chance, counts, hub = random.Random(seed), site.wire.counts, site.hub
    several_machines = not site.db.is_sqlite
    serve, other = site.serve(), site.worker_on("other-0") if several_machines else None
    site.wait_for_workers(1 + several_machines)
    repositories = max(_LEAST_REPOSITORIES, pulls // _PULLS_PER_REPOSITORY)
    repos = [hub.create_repo(f"org-{n}/shop", _FILES) for n in range(repositories)]
    for number, repo in enumerate(repos):
        repo.stale_lists, repo.heaviest_page = number % 2 == 0, 30
        land(repo, _results(None))
    flaky = hub.create_repo("org-flaky/shop", _FILES)
    land(flaky, _results(None))
    doubts = Doubts(hub)
    _drop_deliveries(hub, chance, counts)
    quarantined, runs = propose(flaky, _results("pay")), {}
    victims = ["serve", *["other machine"] * several_machines, "worker", "web"]
    moments = _spread(victims, kills, pulls, 1)
    harms, harming = _spread(["outage", "lock", "loss"], store_faults, pulls, 1.5), None
    window = max(_UNANSWERED * pulls, _LEAST_UNANSWERED)
    wanted, began = {}, time.monotonic()
    for number in range(pulls):
        time.sleep(max(began + seconds * number / pulls - time.monotonic(), 0))
        deadline = time.monotonic() + patience
        while sum(not pull.comments for pull in wanted) >= window:
            assert time.monotonic() < deadline, "the bot has stopped answering"
            _end_reruns(runs.values(), doubts)
            time.sleep(0.1)
        failing = chance.choice([None, "add", "pay"])
        pull, run = _propose(chance.choice(repos), failing, disk_is_full=number % 2 == 0)
        wanted[pull], runs[pull] = failing, run
        _end_reruns(runs.values(), doubts)
        # None in the short run, since their re-runs would double its time.
        if number % _PULLS_PER_REPOSITORY == _PULLS_PER_REPOSITORY // 2:
            doubts.open_one_of_each()
        if number == pulls // 2:
            quarantined.comment("/parity quarantine pay racy", "maintainer")
        if how := harms.get(number):
            if harming:
                harming.join()
            harming = threading.Thread(target=_harm_store, args=(site, how, random.Random(number)))
            harming.start()
        if victim := moments.get(number):
            time.sleep(chance.uniform(0, 0.5))
            whole = {"serve": serve, "other machine": other}
            with suppress(psutil.NoSuchProcess):
                (whole.get(victim) or until(partial(child_of, serve, victim == "worker"))).kill()
                counts[f"kills: {victim}"] += 1
            if victim == "serve":
                serve = site.start("serve")
            elif victim == "other machine":
                other = site.worker_on(f"other-{number}")

    if harming:
        harming.join()

    def mistakes():
        _end_reruns(runs.values(), doubts)
        found = {p: _wrong_reruns(runs[p], f) or _mistake(p, f, runs[p]) for p, f in wanted.items()}
        found |= doubts.mistakes()
        if (roll_up(quarantined), len(replies(quarantined))) != ("neutral", 1):
            found[quarantined] = f"not quarantined once: {replies(quarantined)}"
        return {f"{p.repo.full_name}#{p.number}": text for p, text in found.items() if text}

    deadline = time.monotonic() + patience
    while (site.queue.unfinished() or mistakes()) and time.monotonic() < deadline:
        _end_reruns(runs.values(), doubts)
        time.sleep(0.5)
    return counts, mistakes()


def _wrong_reruns(run, failing):
    deserves_one = not failing and any(job.conclusion == "failure" for job in run.jobs)
    return run.restarts != [["docs"]] * deserves_one and f"run again for {run.restarts}"


def _mistake(pull, failing, run):
    comments = [comment.body for comment in pull.comments if MARKER in comment.body]
    if len(comments) != 1:
        return f"{len(comments)} comments"
    named = re.findall(r"Cart::(\w+)", comments[0])
    verdict = "1 new test failure" if failing else "Nothing to do"
    if verdict not in comments[0].partition("\n")[0] or named != [failing] * bool(failing):
        return f"a wrong comment: {comments[0]}"
    checks = [check for check in pull.repo.checks if check.sha == pull.sha]
    newest = {check.fields["name"]: check.fields.get("conclusion") for check in checks}
    state = "failure" if failing else "success"
    if newest != {"paritybot": state, "paritybot / tests": state}:
        return f"wrong checks: {newest}"
    # A pull request that is seen before its run gets a neutral roll-up, which cannot be reopened.
    hidden = [c for c in checks[:-1] if any(_hides(later, c) for later in checks)]
    doubled = [(c.fields["name"], c.fields.get("conclusion")) for c in hidden]
    # Nor can the suite's, whose verdict a second attempt withdraws.
    if [each for each in doubled if each != _EARLY] not in ([], [_WITHDRAWN] * len(run.restarts)):
        return f"doubled checks: {[(c.fields['name'], c.fields.get('conclusion')) for c in checks]}"
    annotations = sum(len(check.annotations) for check in checks)
    return None if annotations == bool(failing) else f"{annotations} annotations"


def _hides(later, earlier):
    return later.id > earlier.id and later.fields["name"] == earlier.fields["name"]
