"""One run's results, reduced to what breakages are derived from."""

from collections.abc import Iterator, Sequence

import polars as pl

from bot.compare.benchmarks.rows import fails
from bot.compare.tests.flakes import failures_to_remember
from bot.config.schema import SuiteConfig
from bot.model.breakages import BranchRun, Fault, Part, RunFacts
from bot.model.ci import Run
from bot.model.diagnosis import FailedJob
from bot.model.masking import mask
from bot.model.results import Results
from bot.model.tests import IDENTITY, ever_failed, failing
from bot.triage import fault_in

# Of one platform in one run. More add nothing to where a breakage began.
MOST_TESTS = 2000


def facts_of(
    run: Run,
    mark: BranchRun,
    suite: SuiteConfig,
    results: Results,
    jobs: Sequence[FailedJob],
) -> RunFacts:
    """`jobs` is the run's failed ones."""
    faults = [*_of_tests(results), *_of_benchmarks(results)]
    unexplained = run.conclusion != "success" and not (jobs and all(j.explained for j in jobs))
    return RunFacts(
        mark,
        run.attempt,
        tuple(sorted(results.platforms())),
        () if unexplained else _whole(results, suite),
        tuple(faults),
        {platform: dict(own) for platform, own in results.platform_versions.items()},
        tuple(
            (m.series, m.value, m.unit)
            for attempt in results.earlier_attempts
            for m in attempt
            if m.status == "ok" and m.value is not None
        ),
    )


def job_faults(jobs: Sequence[FailedJob], earlier: Sequence[FailedJob]) -> Iterator[Fault]:
    """Those that failed for a reason in the code, and not just because a test did."""
    before = {(job.name, job.diagnosis.fingerprint) for job in earlier}
    for job in jobs:
        diagnosis = job.diagnosis
        if diagnosis.cause == "code" and not (job.explained or job.is_unproven):
            error = next(iter(diagnosis.excerpt), diagnosis.category or "")
            repeated = (job.name, diagnosis.fingerprint) in before
            yield Fault(Part("job", (job.workflow, job.name)), error, repeated)


def _of_tests(results: Results) -> Iterator[Fault]:
    red = results.tests.filter(ever_failed()).sort(IDENTITY)
    red = red.filter(pl.int_range(pl.len()).over("platform") < MOST_TESTS)
    earlier = set(results.earlier_failures.join(red, IDENTITY, "semi").select(IDENTITY).rows())
    errors = failures_to_remember(red)["error"]
    rows = red.select(*IDENTITY, "kind", "framework", failed=failing()).rows()
    for (*key, kind, framework, failed), error in zip(rows, errors, strict=True):
        if not fault_in(error, kind, framework):
            repeated = failed and tuple(key) in earlier
            yield Fault(Part("test", tuple(key)), mask(error), repeated, not failed)


def _of_benchmarks(results: Results) -> Iterator[Fault]:
    earlier = {m.series for attempt in results.earlier_attempts for m in attempt if fails(m)}
    for m in [m for m in results.measurements if fails(m)][:MOST_TESTS]:
        error = "wrong answer" if m.status == "wrong" else m.detail or "failed"
        if not fault_in(m.detail):
            yield Fault(Part("benchmark", tuple(m.series)), mask(error), m.series in earlier)


def _whole(results: Results, suite: SuiteConfig) -> tuple[tuple[str, str], ...]:
    places = {(m.platform, m.group) for m in results.measurements}
    # One that met a fault of the host has neither a value nor a fault.
    places -= {
        (m.platform, m.group) for m in results.measurements if fails(m) and fault_in(m.detail)
    }
    places |= set() if suite.selects_tests else results.test_groups()
    # A report that ends with a failure may have been stopped by it.
    places -= set(results.last_failures.select("platform", "group").rows())
    return tuple(
        (platform, group)
        for platform, group in sorted(places)
        if not any(
            g.platform in (None, platform) and g.group in (None, group) for g in results.gaps
        )
    )
