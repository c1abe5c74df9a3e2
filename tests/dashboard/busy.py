"""A busy repository, written straight into the store: three months of commits.

There is one a day, and five on the last days. Each platform has a run of its own.
What happened on which day is below.
"""

import hashlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count
from unittest.mock import patch

import polars as pl

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Measurement
from bot.model.ci import Repository
from bot.model.history import PastRun
from bot.model.report import Subject
from bot.model.results import Results
from bot.model.tasks import SubjectKey
from bot.model.tests import TESTS
from bot.render.headline import headline
from bot.store.backlogs import Line
from bot.store.reports import Rendering, Reports

DAYS, A_DAY = 90, 5
# Read once, since the date may change while the tests run.
_MIDNIGHT = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
COMMITS = DAYS * A_DAY
# No page reads a test's runs from further back.
_RECENT = range(COMMITS - 55, COMMITS)
NUMBERS = [n for n in range(COMMITS) if n % A_DAY == 0 or n in _RECENT]
FILES = {
    ".github/paritybot.yml": "suites: {unit: {reference: cuda}, kernels: {reference: cuda}}",
    ".github/CODEOWNERS": "* @org/core\n/tests/test_fft.py @org/signal @ada\n",
}
ISSUE = "https://github.com/org/shop/issues/7"
# On rocm, ten FFT tests are ported on each of these days, and on this one twenty others are lost.
PORTED, LOST = (20, 50, 80), 70
# The last day of mi200 and of the benchmark `legacy`, and the first of the new GPU.
RETIRED, NEW_GPU = 5, 40
# `copy` slows by a third, and `allocations` rises from 0.
SLOWER, FROM_ZERO = 60, 75
# The commits in which `test_pay` needs a retry. Most are more than 30 runs ago.
FLAKES = {"rocm": range(COMMITS - 48, COMMITS - 30, 2), "cuda": [COMMITS - 3]}
TRACEBACK = "\n".join([*(f"  frame {n}" for n in range(600)), "E   TimeoutError: slow start"])
CONFIG = SuiteConfig(reference="cuda")


def sha(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def moment(number):
    return _MIDNIGHT + timedelta(days=number // A_DAY - DAYS, hours=8 + 2 * (number % A_DAY))


def table(platform, rows):
    usual = {"platform": platform, "group": "", "file": "", "class": "Cart", "flaky": False}
    return pl.DataFrame([{**usual, "status": "passed", **row} for row in rows], TESTS)


def report_of(**suites):
    evidence = [SuiteEvidence(name, CONFIG, head, head) for name, head in suites.items()]
    return evaluate(Evidence(Subject(), evidence))


@cache
def small_report():
    return report_of(tests=Results(table("cuda", [{"name": "add"}])))


def remember(store, repo, number, results, suite="tests", nightly=False, run_id=None):
    run_id = run_id or number + 1
    url = f"https://github.com/{repo.full_name}/actions/runs/{run_id}"
    run = PastRun(sha(number), run_id, moment(number), url, "ci.yml", nightly)
    store.history.remember(suite, "main", run, results)


def install(store, repo):
    known = Repository(repo.id, repo.full_name, "main", repo.private, "")
    store.saw(known, repo.installation_id)
    return store.of(repo.id)


def record(store, repo, number, report, version="", nightly=""):
    subject = Subject(repo.full_name, sha(number), "main", workflow=nightly)
    report = replace(report, subject=subject)
    words, at = Rendering(headline(report), "", False, f"v{version}"), moment(number)
    key = SubjectKey("run", str(number + 1)) if nightly else SubjectKey("commit", sha(number))
    store.reports.record(key, report, words, trusted=True, created_at=at, now=at)


@cache
def _unit(platform, ported, lost, flaky):
    skip = {"status": "skipped"} if platform != "cuda" else {}
    fft = {"path": "tests/test_fft.py", "class": "TestFFT"}
    ops = {"path": "tests/test_ops.py", "class": "TestOps"}
    no_fft = skip and {**skip, "message": f"hipFFT lacks this: {ISSUE}"}
    retry = {"flaky": True, "message": "TimeoutError: slow start", "text": TRACEBACK}
    rows = [{**fft, "name": f"test_{n}", **(no_fft if n >= ported else {})} for n in range(40)]
    rows += [{**ops, "name": f"test_{n}", **(skip if n < lost else {})} for n in range(59)]
    job = {"job_url": "https://ci.example/job/1"}
    return table(platform, [*rows, {**ops, **job, "name": "test_pay", **(retry if flaky else {})}])


def _measurements(platform, number):
    day, jitter = number // A_DAY, 1 + number * 7 % 5 / 500
    values = {"copy": (4 if day >= SLOWER else 3 if day >= NEW_GPU else 9) * jitter}
    values |= {"allocations": 2 * (day >= FROM_ZERO)} | ({"legacy": 1} if day <= RETIRED else {})
    where = {"platform": platform, "hardware": "MI300X" if day >= NEW_GPU else "MI250"}
    return [Measurement(n, "time", value, "ms", "lower", **where) for n, value in values.items()]


@cache
def _report(states):
    unit = Results(pl.concat(_unit(*state) for state in states))
    kernels = Results(measurements=_measurements("rocm", 0))
    return report_of(kernels=kernels, unit=unit)


# The backlogs are worked out in one go at the end, which is several times as fast.
@patch.object(Reports, "_keep_up_backlogs", lambda *_: None)
def build(whole_store, repo):
    store, run_ids = install(whole_store, repo), count(1)
    store.keep_config(FILES[".github/paritybot.yml"].encode())

    for number in NUMBERS:
        day = number // A_DAY
        ported, lost = 10 * sum(day >= each for each in PORTED), 20 * (day >= LOST)
        platforms = ["cuda", "rocm", *["mi200"] * (day <= RETIRED)]
        states = tuple((p, ported, lost, number in FLAKES.get(p, ())) for p in platforms)
        record(store, repo, number, _report(states))
        for state in states if number in _RECENT else ():
            remember(store, repo, number, Results(_unit(*state)), "unit", run_id=next(run_ids))
        versions, timed = {"rocm": {"torch": "2.9"}}, _measurements("rocm", number)
        measured = Results(measurements=timed, platform_versions=versions)
        remember(store, repo, number, measured, "kernels", run_id=next(run_ids))
    for platform in ("rocm", "mi200"):
        store.backlogs.caught_up(Line("unit", "main", platform), store.reports.settled(), 3600)
