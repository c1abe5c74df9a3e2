"""How often the gate is wrong, on a simulated project whose every fault is known.

    python benchmarks/gate.py [--pulls 2000] [--seed 0]

Each pull request's JUnit report goes through the reader and `evaluate`. The project's main breaks
and is reverted, its flaky tests come and go, and for a fifth of the time it runs with `-x`.
"""

import argparse
import random
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from xml.sax.saxutils import quoteattr

import polars as pl

from bot.compare.evaluate import evaluate
from bot.compare.evidence import Evidence, SuiteEvidence
from bot.compare.history import History, failures_of, to_remember
from bot.config.schema import SuiteConfig
from bot.formats.contents import ReadOptions, read_contents
from bot.formats.source import File
from bot.model.history import PastRun, Window, past_rows
from bot.model.manifest import Label
from bot.model.report import Subject
from bot.model.results import ParsedArtifact
from bot.model.tests import failing
from bot.results.merge import merge_results

FILES, TESTS_PER_FILE, FLAKY_TESTS, HISTORY = 20, 10, 4, 50
PULLS_PER_COMMIT = 4
# For each commit of main.
BREAKS, BREAKS_AN_IMPORT, IS_MENDED, FLAKE_IS_REPLACED = 0.04, 0.003, 0.4, 0.01
# For each run.
DISK_FILLS, GPU_IS_LOST, RED_MAIN_IS_RERUN, IS_A_FORK = 0.01, 0.004, 0.5, 0.2
INNOCENT = {"plain": 60, "adds tests": 12, "deletes a file": 2, "moves a file": 6, "mends main": 5}
GUILTY = {
    "breaks a test": 8,
    "adds a failing test": 2,
    "brings a reverted bug back": 1.5,
    "gross error in a flaky test": 1,
    "breaks an import": 1,
    "leaves a stray -k": 0.75,
    "skips a module elsewhere": 0.75,
}
CONFIG = SuiteConfig()


@dataclass
class Code:
    files: dict[str, list[str]]
    # By test, its error.
    bugs: dict[str, str] = field(default_factory=dict)
    # By test, how often it fails and how wrong it then is.
    flakes: dict[str, tuple[float, float]] = field(default_factory=dict)
    unimportable: str = ""
    skipped_file: str = ""
    selects: bool = False

    def copy(self):
        return replace(self, files=dict(self.files), bugs=dict(self.bugs))

    def tests(self):
        return [test for tests in self.files.values() for test in tests]


def mismatch(rng, size, elements):
    return (
        f"AssertionError: Tensor-likes are not close!\n\nMismatched elements: {elements} / 4096\n"
        f"Greatest absolute difference: {size:.3g} at index ({rng.randrange(4096)},)"
    )


def new_bug(rng):
    return rng.choice(
        [
            f"assert {rng.randrange(100)} == {rng.randrange(100, 200)}",
            f"KeyError: 'field_{rng.randrange(1000)}'",
            f"RuntimeError: shape '[{rng.randrange(2, 64)}]' is invalid for the input",
            mismatch(rng, rng.lognormvariate(2, 2), rng.randint(1000, 4096)),
        ]
    )


def new_flake(rng):
    return rng.uniform(0.02, 0.12), rng.uniform(1e-4, 1e-3)


def run(code, rng, stops):
    """The report, and the tests that failed by chance."""
    cases, flaked = [], set()
    victim = rng.choice(code.tests()) if rng.random() < DISK_FILLS else None
    no_gpu = rng.random() < GPU_IS_LOST
    if code.unimportable:
        error = "<error message='collection failure'>E   ModuleNotFoundError: gone</error>"
        return f"<testcase classname='' name='tests.{code.unimportable}'>{error}</testcase>", flaked
    for file, tests in code.files.items():
        for test in tests[:1] if code.selects else tests:
            error = code.bugs.get(test)
            rate, size = code.flakes.get(test, (0, 0))
            if not error and rng.random() < rate:
                error = mismatch(rng, size * rng.lognormvariate(0, 0.7), rng.randint(1, 8))
                flaked.add(test)
            if test == victim:
                error = "OSError: [Errno 28] No space left on device: '/scratch/cache.bin'"
            child = f"<failure message={quoteattr(error)}/>" if error else ""
            if no_gpu or file == code.skipped_file:
                child, error = "<skipped message='No GPU available'/>", None
            name = test + f"[{uuid.UUID(int=rng.getrandbits(128))}]" * test.endswith("_7")
            cases.append(f"<testcase classname='tests.{file}' name='{name}'>{child}</testcase>")
            if error and stops:
                return "".join(cases), flaked
    return "".join(cases), flaked


def results_of(cases):
    xml = f"<testsuites><testsuite name='pytest'>{cases}</testsuite></testsuites>"
    contents = read_contents([File("junit.xml", xml.encode())], ReadOptions())
    return merge_results([ParsedArtifact("junit", Label(), contents)], CONFIG)


def rerun(results, flaked):
    """The same commit passes where it failed by chance."""
    again = pl.col("name").str.replace(r"\[.*", "").is_in(list(flaked))
    passed = pl.when(again).then(pl.lit("passed", results.tests["status"].dtype))
    tests = results.tests.with_columns(status=passed.otherwise("status"), flaky=again)
    return replace(results, tests=tests)


def propose(main, reverted, rng):
    """The kind of change, its code, and the files that it edits."""
    [kind] = rng.choices([*INNOCENT, *GUILTY], [*INNOCENT.values(), *GUILTY.values()])
    code, file = main.copy(), rng.choice(list(main.files))
    edited = ["src/kernels.py"]
    if kind in ("adds tests", "adds a failing test"):
        added = [f"test_new_{number}" for number in range(rng.randint(1, 30))]
        code.files[file] = code.files[file] + added
        code.bugs |= {rng.choice(added): new_bug(rng)} if kind in GUILTY else {}
        edited.append(f"tests/{file}.py")
    elif kind in ("deletes a file", "moves a file"):
        tests = code.files.pop(file)
        code.files |= {f"{file}_moved": tests} if kind == "moves a file" else {}
        edited += [f"tests/{file}.py", f"tests/{file}_moved.py"]
    elif kind == "mends main":
        code.unimportable = ""
        code.bugs = code.bugs if main.unimportable else dict(list(code.bugs.items())[1:])
    elif kind == "brings a reverted bug back" and reverted:
        code.bugs |= [rng.choice(reverted[-3:])]
    elif kind == "gross error in a flaky test":
        code.bugs[rng.choice(list(code.flakes))] = mismatch(rng, rng.lognormvariate(5, 2), 4096)
    elif kind == "breaks an import":
        code.unimportable = file
    elif kind == "leaves a stray -k":
        code.selects = True
    elif kind == "skips a module elsewhere":
        code.skipped_file = file
    elif kind in GUILTY:
        code.bugs[rng.choice(code.tests())] = new_bug(rng)
    return kind, code, edited


def next_commit(main, reverted, rng):
    if main.bugs and rng.random() < IS_MENDED:
        reverted.append(main.bugs.popitem())
    if main.unimportable and rng.random() < IS_MENDED:
        main.unimportable = ""
    if rng.random() < BREAKS:
        main.bugs[rng.choice(main.tests())] = new_bug(rng)
    if rng.random() < BREAKS_AN_IMPORT:
        main.unimportable = rng.choice(list(main.files))
    if rng.random() < FLAKE_IS_REPLACED:
        del main.flakes[next(iter(main.flakes))]
        main.flakes[rng.choice(main.tests())] = new_flake(rng)


def simulate(pulls, seed):
    """Yields each pull request's kind, what else happened in its run, and the check's state."""
    rng = random.Random(seed)
    names = range(TESTS_PER_FILE)
    main = Code({f"test_{f}": [f"test_{f}_{n}" for n in names] for f in range(FILES)})
    main.flakes = {test: new_flake(rng) for test in rng.sample(main.tests(), FLAKY_TESTS)}
    history, reverted, taught = [], [], []
    for commit in range(-HISTORY, pulls // PULLS_PER_COMMIT):
        stops = commit % 250 >= 200 and commit >= 0
        next_commit(main, reverted, rng)
        cases, flaked = run(main, rng, stops)
        base = results_of(cases)
        base = rerun(base, flaked) if rng.random() < RED_MAIN_IS_RERUN and not stops else base
        history = [*history[1 - HISTORY :], to_remember(PastRun(sha=""), base)]
        for number in range(PULLS_PER_COMMIT * (commit >= 0)):
            kind, code, edited = propose(main, reverted, rng)
            cases, flaked = run(code, rng, stops)
            head, is_fork = results_of(cases), rng.random() < IS_A_FORK
            evidence = SuiteEvidence("tests", CONFIG, head, base, changed_files=edited)
            if "<failure" in cases:
                red = head.tests.filter(failing())
                past = History.of(history).failures(Window(HISTORY), red, past_rows(*taught))
                evidence = replace(evidence, past_failures=past)
            state = evaluate(Evidence(Subject(), [evidence])).state.value
            # An author who is blamed for a flake runs the job again.
            if flaked and state == "failure" and not is_fork:
                seen = failures_of(rerun(head, flaked).tests.filter("flaky"))
                pull = commit * PULLS_PER_COMMIT + number
                taught.append(seen.with_columns(flaky=True, pull_request=pull))
            yield kind, circumstance(main, code, base, cases, flaked, stops), state


def circumstance(main, code, base, cases, flaked, stops):
    is_red = base.tests["status"].is_in(["failed", "error"]).any()
    return next(
        name
        for name, holds in {
            "main cannot be imported": main.unimportable,
            "a host's fault": "No space" in cases or ("No GPU" in cases and not code.skipped_file),
            "a flake": flaked,
            "-x on a red main": stops and is_red,
            "a red main": is_red,
            "nothing else": True,
        }.items()
        if holds
    )


def report(outcomes):
    counts, causes = Counter(), defaultdict(Counter)
    for kind, circumstance, state in outcomes:
        side = "guilty" if kind in GUILTY else "innocent"
        counts[side] += 1
        if side == "guilty" and state in ("success", "neutral"):
            causes["real bugs let through", side][f"{kind}, with {circumstance}"] += 1
        elif side == "innocent" and state == "failure":
            causes["innocent changes blamed", side][circumstance] += 1
        elif state == "action_required":
            causes[f"cannot tell, of the {side}", side][circumstance] += 1
    print(f"{counts['guilty']} changes with a real bug, {counts['innocent']} innocent")
    for (title, side), found in sorted(causes.items(), reverse=True):
        print(f"{title}: {found.total()} ({found.total() / counts[side]:.1%})")
        for cause, count in found.most_common():
            print(f"  {count:4}  {cause}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pulls", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    report(simulate(options.pulls, options.seed))
