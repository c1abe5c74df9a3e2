"""For each platform, the nearest trusted run with complete results."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bot.compare.completeness import is_complete
from bot.config.schema import Suite
from bot.gather.anchors import Anchors, Candidate
from bot.gather.runs import Haul, RunReader
from bot.model.ci import Run
from bot.model.notices import Gap
from bot.model.report import Baseline
from bot.model.results import Label, Results

# A workflow with no results is looked up only to see whether it should have had some.
_RUNS_TO_SEE = 3


@dataclass
class BaselineSearch:
    reader: RunReader
    anchors: Anchors
    suite: str
    rules: Suite
    haul: Haul = field(default_factory=Haul)
    baselines: list[Baseline] = field(default_factory=list)
    # The base branch's runs that are still going, and would be better baselines.
    awaited: list[Run] = field(default_factory=list)
    # The platforms that the base branch has, whether or not any of its runs is complete.
    had: set[str] = field(default_factory=set)
    unmatched: set[str] = field(default_factory=set)
    _done: set[tuple[str, str]] = field(default_factory=set)

    def search(self, runs: Sequence[Run], head: Haul) -> None:
        """Newest first, since a newer run's artifacts have replaced an older one's."""
        for run in sorted(runs, key=lambda run: run.created_at, reverse=True):
            self._for_run(run, head.platforms(run))

    def results(self) -> Results:
        results = self.haul.results(self.rules)
        return replace(
            results,
            labels=results.labels | {Label(platform) for platform in self.had},
            gaps=[*results.gaps, *(Gap(None, "no baseline", name) for name in self.unmatched)],
        )

    def _for_run(self, run: Run, own: set[str]) -> None:
        done = {platform for workflow, platform in self._done if workflow == run.workflow}
        wanted, surveyed = set(own), False
        for tried, candidate in enumerate(self.anchors.candidates(run, self.rules)):
            same_workflow = candidate.run.workflow_id == run.workflow_id
            if not wanted and (tried >= _RUNS_TO_SEE or not same_workflow):
                break
            if not candidate.run.finished:
                if own and not candidate.distance and same_workflow:
                    self.awaited.append(candidate.run)
                continue
            survey = same_workflow and not surveyed
            only = None if survey else wanted - done
            found = self.reader.haul([candidate.run], self.suite, self.rules, only)
            if survey and (found.platforms() or candidate.run.conclusion == "success"):
                surveyed = True
                with_results = {b.label.platform for b in found.bundles if b.contents.has_results}
                self.had |= with_results
                wanted |= with_results
            done |= self._take(candidate, found, wanted - done)
            if wanted <= done and (surveyed or not same_workflow):
                break
        self._done |= {(run.workflow, platform) for platform in done}
        self.unmatched |= own - done

    def _take(self, candidate: Candidate, found: Haul, wanted: set[str]) -> set[str]:
        run, taken = candidate.run, set()
        for platform in sorted(wanted & found.platforms()):
            part = found.on(platform)
            results = part.results(self.rules)
            if is_complete(results, self.rules):
                taken.add(platform)
                self.haul += part
                self.baselines += [
                    Baseline(
                        name,
                        run.sha,
                        run.branch,
                        run.id,
                        run.created_at,
                        run.url,
                        candidate.distance,
                        candidate.nightly,
                    )
                    for name in sorted(results.platforms())
                ]
        return taken
