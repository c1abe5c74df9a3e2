"""A suite's runs on one commit, and all that can be said of them without opening an artifact."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors
from bot.gather.background import background_inputs
from bot.gather.change import Change
from bot.gather.expected import NotStarted, Uploads, lapses_of, telling_runs, usual_on_pulls
from bot.gather.reuse import Trail, inputs_key
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.model.caching import cached_property
from bot.model.ci import Run
from bot.model.limits import MIB
from bot.model.notices import Gap
from bot.results.attempts import RunListing, choose_artifacts, promised_shards

# Zipped. This is some 80,000 tests.
_LARGE_BYTES = MIB
# Each is loaded for every evaluation, so many workflows would cost the square of their number.
_MANY_ARTIFACTS = 15


@dataclass(frozen=True)
class SuiteRuns:
    reader: RunReader
    anchors: Anchors
    target: Target
    change: Change
    name: str
    suite: SuiteConfig
    runs: Sequence[Run]
    not_started: NotStarted
    waiting: Sequence[str]

    @cached_property
    def involved(self) -> list[Run]:
        """Those that list anything that the suite may want, or whose workflow does on the base."""
        return list(filter(self._is_involved, self.runs))

    def usual_on_pulls(self, on_base: Collection[int]) -> dict[int, Uploads]:
        """For the runs whose workflow has no results on the base. It waits as the verdict does."""
        runs = [run for run in self.runs if run.id not in on_base and not self.waiting]
        return {run.id: usual_on_pulls(self.reader, run, self.name, self.suite) for run in runs}

    def lapses(self, on_base: Collection[int]) -> list[Gap]:
        usual = self.usual_on_pulls(on_base)
        return lapses_of(self.reader, self.runs, usual, self.suite) if any(usual.values()) else []

    def inputs(self, trail: Trail) -> str:
        """Changes with anything that the suite's report is worked out from."""
        return self._key(trail, self._listings)

    def interim_inputs(self, trail: Trail) -> str:
        """While there is no verdict, a large suite is worked out again only for a run that failed.

        Empty for any other.
        """
        chosen = choose_artifacts(self._listings, self.suite) if self.waiting else []
        zipped_bytes = sum(choice.artifact.size for choice in chosen)
        if zipped_bytes <= _LARGE_BYTES and len(chosen) <= _MANY_ARTIFACTS:
            return ""
        red = {choice.run.id for choice in chosen if choice.run.conclusion == "failure"}
        return self._key(trail, [listing for listing in self._listings if listing.run.id in red])

    @cached_property
    def _listings(self) -> list[RunListing]:
        return [self.reader.listing(run, self.suite) for run in self.involved]

    def _is_involved(self, run: Run) -> bool:
        reader, suite = self.reader, self.suite
        if suite.workflows() or reader.listed_platforms(run, suite):
            return True
        if any(promised_shards([reader.listing(run, suite)], suite)):
            return True
        on_base = telling_runs(reader, self.anchors.candidates(run, suite, other_workflows=False))
        return run.finished and any(reader.listed_platforms(other, suite) for other, _ in on_base)

    def _key(self, trail: Trail, listings: Sequence[RunListing]) -> str:
        context = self.reader.context
        inputs = [
            [(_listed(listing), self._searched(listing.run, trail)) for listing in listings],
            [*self.not_started.gaps, *self.lapses(trail.usual)],
            background_inputs(context, self.target, self.name, self.suite, trail),
        ]
        return inputs_key(context, self.suite, inputs)

    def _searched(self, run: Run, trail: Trail) -> list[object]:
        """Every run that the search for its baseline met."""
        met = (
            itertools.islice(self.anchors.candidates(run, self.suite, other_workflows), depth)
            for other_workflows, depth in sorted(trail.depths.get(run.id, {}).items())
        )
        return [[(c.distance, self._offered(c.run)) for c in candidates] for candidates in met]

    def _offered(self, run: Run) -> object:
        """A run may deliver before it ends, and an artifact may be listed after that."""
        if not self.reader.has_delivered(run, self.suite):
            return _stage(run)
        return _stage(run), sorted(a.id for a in self.reader.listing(run, self.suite).artifacts)


def _listed(listing: RunListing) -> object:
    artifacts = sorted((a.id, a.name, a.expired, a.unlisted) for a in listing.artifacts)
    return _stage(listing.run), artifacts, listing.jobs


def _stage(run: Run) -> object:
    return run.id, run.attempt, run.status, run.conclusion
