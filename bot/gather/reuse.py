"""Telling that a suite's inputs are as they were, without opening any of its artifacts."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors
from bot.gather.context import Context
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.model.ci import Run
from bot.model.digests import digest
from bot.model.limits import MIB
from bot.model.report import Baseline, SuiteReport
from bot.results.attempts import RunListing, choose_artifacts
from bot.results.uploading_jobs import MeasuringJob, UploadingJob

# Zipped. This is some 80,000 tests.
_LARGE_BYTES = MIB


@dataclass(frozen=True)
class Trail:
    """What a look went on to consult, and the little of its evidence that is needed later."""

    # As `BaselineSearch` has them.
    depths: dict[int, list[int]]
    # The head's runs whose workflow has results on the base branch.
    usual: Sequence[int]
    # False where the runs hold nothing for this suite.
    applies: bool = False
    baselines: Sequence[Baseline] = ()
    failing: Sequence[str] = ()
    runs_with_failing_tests: Sequence[int] = ()
    has_tests: bool = False
    uploaders: Sequence[UploadingJob] = ()
    measuring_jobs: Sequence[MeasuringJob] = ()
    # The inputs as `interim_listings` narrows them, where it does.
    interim: str = ""


_KEPT = TypeAdapter(tuple[str, Trail])


class EarlierReport:
    """The stored report on a subject, and the trail behind each of its suites."""

    def __init__(self, context: Context, target: Target) -> None:
        self._context, self._target = context, target

    def trail(self, suite: str) -> tuple[str, Trail] | None:
        """With the inputs that it led to."""
        store = self._context.store
        try:
            return (
                _KEPT.validate_json(store.observations.recall(self._about(suite)))
                if store
                else None
            )
        except ValidationError:
            return None

    def keep(self, suite: str, inputs: str, trail: Trail) -> None:
        if store := self._context.store:
            fact = _KEPT.dump_json((inputs, trail)).decode()
            store.observations.note(self._about(suite), fact, self._context.now)

    def suite(self, name: str, inputs: str) -> SuiteReport | None:
        return next((s for s in self._suites if (s.name, s.inputs) == (name, inputs)), None)

    @cached_property
    def _suites(self) -> Sequence[SuiteReport]:
        store = self._context.store
        report = store.reports.load_if_whole(self._target.key) if store else None
        return report.suites if report else ()

    def _about(self, suite: str) -> str:
        return f"trail of {suite} for {self._target.key}"


def interim_listings(listings: Sequence[RunListing], suite: SuiteConfig) -> list[RunListing] | None:
    """While there is no verdict, a large suite is worked out again only for a run that failed."""
    chosen = choose_artifacts(listings, suite)
    if sum(choice.artifact.size for choice in chosen) <= _LARGE_BYTES:
        return None
    red = {choice.run.id for choice in chosen if choice.run.conclusion == "failure"}
    return [listing for listing in listings if listing.run.id in red]


def run_inputs(
    reader: RunReader,
    anchors: Anchors,
    listings: Sequence[RunListing],
    suite: SuiteConfig,
    trail: Trail,
) -> list[object]:
    """The head's runs with their artifacts and jobs, and every run that the baseline search met."""
    inputs = list(map(_listed, listings))
    for run in (listing.run for listing in listings):
        for other_workflows, depth in enumerate(trail.depths.get(run.id, ())):
            met = itertools.islice(anchors.candidates(run, suite, bool(other_workflows)), depth)
            inputs.append([(each.distance, _offered(reader, each.run, suite)) for each in met])
    return inputs


def inputs_key(context: Context, suite: SuiteConfig, inputs: object) -> str:
    return digest([rules_key(context, suite), to_jsonable_python(inputs, bytes_mode="hex")], 32)


def rules_key(context: Context, suite: SuiteConfig) -> str:
    """The code, the config and the limits. Nothing that is keyed on it has to outlast them."""
    live, policy = context.live, context.policy
    rules = [live.config, live.lost, suite, policy.limits, dict(policy.stores)]
    return digest([_code_version(), to_jsonable_python(rules)])


def _listed(listing: RunListing) -> object:
    artifacts = sorted((a.id, a.name, a.expired, a.unlisted) for a in listing.artifacts)
    return _stage(listing.run), artifacts, listing.jobs


def _offered(reader: RunReader, run: Run, suite: SuiteConfig) -> object:
    """A run may deliver before it ends, and an artifact may be listed after that."""
    if not reader.has_delivered(run, suite):
        return _stage(run)
    return _stage(run), sorted(artifact.id for artifact in reader.listing(run, suite).artifacts)


def _stage(run: Run) -> object:
    return run.id, run.attempt, run.status, run.conclusion


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".toml"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
