"""Four weeks of the sample library's main branch: a push each day, and a larger nightly.

Only the last runs go through the stand-in. The others are written straight into the store.
"""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from bot.compare.breakages.derive import shown_on, subject_of
from bot.compare.breakages.statuses import facts_of
from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.config.load import load_config
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model import ci
from bot.model.diagnosis import JobReading
from bot.model.findings import Quarantine
from bot.model.history import PastRun
from bot.model.manifest import Label
from bot.model.report import Subject
from bot.model.results import Contents, ParsedArtifact, Results
from bot.render.headline import headline
from bot.results.merge import merge_results
from bot.store.reports import Rendering
from bot.store.repositories import RepoStore
from bot.triage import diagnose
from handlers.demo import samples
from handlers.demo.standin.state import Files, Issue, Repo, new_id

DAYS, BREAKING_DAY = 28, 24
FLAKY_TEST = ("attention", "test_backward_float16")
FLAKY_ERROR = "AssertionError: results differ between two launches"

_TRITON_DAY, _FUSION_DAY, _ROCM_DAY = 8, 14, 16
_NIGHTS = range(2, DAYS, 3)
# On these days mi300 loses its second shard.
_SHORT_PUSH, _SHORT_NIGHT = 19, _NIGHTS[-1]
_BROKEN_ON_MAIN = {("fft", "test_large_float16"): ("failure", "RuntimeError: cuFFT plan failed")}
# The platform, the test, what becomes of it, and on which days.
_FLAKES = [
    ("mi300", FLAKY_TEST, "flaky", (1, 4, 5, 9, 13, 17, 20, 23, 26)),
    ("mi350", ("conv", "test_deterministic_bfloat16"), "failure", (3, 11, 15, 21)),
    ("cuda", ("fft", "test_strided_float64"), "flaky", (6, 19)),
]
_NIGHTLY_FLAKE, _FLAKY_NIGHTS = ("collectives", "test_broadcast_float32"), (5, 14, 20)
_CLOSED_ISSUE = 3
_GPU_HANG = "HW Exception by GPU node-2 (Agent handle: 0x5581c0) reason :GPU Hang"
_DISK_FULL = "OSError: [Errno 28] No space left on device"
_NO_NETWORK = "curl: (6) Could not resolve host: downloads.example.com"
_BAD_RUNNER = "gpu-runner-07"
# By day, the runner that failed and what it said.
FAULTS = {
    **dict.fromkeys((2, 7, 12, 22, DAYS), (_BAD_RUNNER, _GPU_HANG)),
    10: (_BAD_RUNNER, _DISK_FULL),
    5: ("gpu-runner-02", _DISK_FULL),
    13: ("gpu-runner-02", _NO_NETWORK),
    17: ("gpu-runner-11", _NO_NETWORK),
}

Uploads = Mapping[Label, Files]


def outcomes_on_main(platform: str, day: int) -> samples.Outcomes:
    outcomes = samples.standing_skips(platform, day)
    if platform == "cuda" and day >= BREAKING_DAY:
        outcomes |= _BROKEN_ON_MAIN
    for where, test, kind, days in _FLAKES:
        if where == platform and day in days:
            outcomes[test] = kind, FLAKY_ERROR
    return outcomes


def benchmarks_on_main(day: int, slower: Mapping[tuple[str, str], float]) -> Files:
    factors: dict[tuple[str, str], float] = {}
    if day >= _TRITON_DAY:
        factors |= {("cross_entropy", shape): 1.18 for shape in samples.SHAPES[2:]}
    if day >= _FUSION_DAY:
        factors["rms_norm", samples.SHAPES[0]] = 0.88
    triton = "3.6.0" if day >= _TRITON_DAY else "3.5.1"
    rocm = "7.2.0" if day >= _ROCM_DAY else "7.1.1"
    return {
        **samples.benchmark_files(random.Random(day), {**factors, **slower}),
        "versions.txt": f"numpy==2.3.4\nrocm=={rocm}\ntorch==2.10.0\ntriton=={triton}\n",
    }


def _push(day: int) -> dict[str, Uploads]:
    tests = {
        Label(platform, "", shard, 2): samples.junit_files(shard, outcomes_on_main(platform, day))
        for platform in samples.PLATFORMS
        for shard in (1, 2)
        if (platform, shard, day) != ("mi300", 2, _SHORT_PUSH)
    }
    return {"tests": tests, "benchmarks": {Label("mi350"): benchmarks_on_main(day, {})}}


def _nightly(day: int, repo_url: str) -> dict[str, Uploads]:
    """Adds tests that are being ported, and a benchmark whose last run has another CPU."""
    tests = {}
    for platform in samples.PLATFORMS:
        own = samples.standing_skips(platform, day)
        if platform != "cuda":
            left = 12 - day // 3 + 4 * (platform == "mi300")
            why = ("skipped", "skipIfRocm: not ported yet")
            own |= {("collectives", name): why for name in samples.NAMES[:left]}
            why = ("skipped", f"Disabled until {repo_url}/issues/{_CLOSED_ISSUE} is fixed")
            own["collectives", samples.NAMES[-1]] = why
        elif day in _FLAKY_NIGHTS:
            own[_NIGHTLY_FLAKE] = "flaky", "TimeoutError: rank 3 did not join"
        tests[Label(platform, "", 1, 2)] = samples.junit_files(1, own)
        if (platform, day) != ("mi300", _SHORT_NIGHT):
            tests[Label(platform, "", 2, 2)] = samples.junit_files(2, own, "collectives")
    is_odd = day == _NIGHTS[-1]
    milliseconds = (150 if is_odd else 99 if day >= _FUSION_DAY else 120) + day % 4 / 5
    timed = samples.cpu_benchmark(milliseconds, "Intel Xeon 8370C" if is_odd else "AMD EPYC 7763")
    return {"tests": tests, "benchmarks": {Label("cpu"): timed}}


@dataclass(frozen=True)
class EarlierRun:
    day: int
    run: PastRun
    # By suite.
    results: Mapping[str, Results]


def earlier_runs(repo: Repo, server_url: str) -> list[EarlierRun]:
    """Gives the runs of every commit of main but the last, oldest first."""
    commits, found = repo.commits[repo.branches["main"]].ancestry()[1:DAYS][::-1], []
    repo_url = f"{server_url}/{repo.full_name}"
    for day, commit in enumerate(commits):
        push = earlier_run(repo_url, commit.sha, commit.date, "ci.yml")
        found.append(EarlierRun(day, push, results_of(_push(day))))
        if day in _NIGHTS:
            run = earlier_run(repo_url, commit.sha, commit.date + timedelta(hours=9), "nightly.yml")
            results = results_of(_nightly(day, repo_url))
            found.append(EarlierRun(day, replace(run, standalone=True), results))
    return found


def earlier_run(repo_url: str, sha: str, created_at: datetime, workflow: str) -> PastRun:
    run_id = new_id()
    return PastRun(sha, run_id, created_at, f"{repo_url}/actions/runs/{run_id}", workflow)


def results_of(uploads: Mapping[str, Uploads]) -> dict[str, Results]:
    return {
        suite: _merged(suite, tuple((label, tuple(files.items())) for label, files in own.items()))
        for suite, own in uploads.items()
    }


_FileItems = tuple[tuple[str, str | bytes], ...]
_SUITES = load_config(samples.CONFIG.encode()).all_suites()


# Most days are much like the day before.
@cache
def _merged(suite: str, uploads: tuple[tuple[Label, _FileItems], ...]) -> Results:
    artifacts = [
        ParsedArtifact(f"{suite}-{label.platform}", label, _contents(files))
        for label, files in uploads
    ]
    return merge_results(artifacts, _SUITES[suite])


@cache
def _contents(files: _FileItems) -> Contents:
    read = (File(name, data.encode() if isinstance(data, str) else data) for name, data in files)
    return read_contents(read, ReadOptions())


def remember(store: RepoStore, run: PastRun, results: Mapping[str, Results]) -> None:
    for suite, own in results.items():
        store.history.remember(suite, "main", run, own, facts_of(run, _SUITES[suite], own, True))


def add_to_dashboard(store: RepoStore, repo: Repo, runs: list[EarlierRun]) -> None:
    """Stores what only the dashboard shows: the runs' reports, runner faults and a quarantine."""
    breakages, previous = store.breakages.listed(), dict[object, EarlierRun]()
    for each in runs:
        run, base = each.run, previous.get(each.run.line, each)
        suites = [
            SuiteEvidence(name, _SUITES[name], own, base.results[name])
            for name, own in each.results.items()
        ]
        subject = Subject(repo.full_name, run.sha, "main")
        if run.standalone:
            subject = replace(subject, run_id=run.run_id, workflow=run.workflow)
        elif each.day in FAULTS:
            _add_fault(store, run, *FAULTS[each.day])
        broken = shown_on(breakages, [run.run_id], run.created_at)
        report = evaluate(Evidence(subject, suites, breakages=broken))
        words, at = Rendering(headline(report), "", False, run.url), run.created_at
        store.reports.record(subject_of(run), report, words, trusted=True, created_at=at, now=at)
        if not report.all_gaps:
            previous[run.line] = each

    repo.issues[_CLOSED_ISSUE] = Issue(repo, _CLOSED_ISSUE, "ada", "RCCL hangs", state="closed")
    now, (module, name) = datetime.now(UTC), _NIGHTLY_FLAKE
    test, why = ("", samples.CLASSES[module], name), "a rank sometimes starts late"
    until, path = now + timedelta(days=14), f"tests/test_{module}.py"
    store.quarantines.put(Quarantine(*test, "ada", why, now, until, path=path))


def _add_fault(store: RepoStore, past: PastRun, runner: str, line: str) -> None:
    ended = ("push", "completed", "failure", past.sha, "main", 0, 0, "", "")
    run = ci.Run(past.run_id, 1, "ci", past.workflow, 0, *ended, past.created_at, past.url)
    job = ci.Job(new_id(), 1, "examples", True, "failure", None, past.url, runner)
    diagnosis = diagnose(samples.job_log("make examples", line).encode(), failed=True)
    store.diagnoses.put(run, job, "", JobReading(diagnosis), trusted=True)
