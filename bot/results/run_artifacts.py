"""What some runs hold for one suite."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from bot.config.schema import Suite
from bot.model.ci import Run
from bot.model.measurements import Measurement
from bot.model.notices import Gap
from bot.model.results import Contents, JobLog, Label, ParsedArtifact, Results
from bot.results.attempts import ChosenArtifact
from bot.results.measurements import labelled_measurements
from bot.results.merge import merge_results


@dataclass(frozen=True)
class RunArtifacts:
    picks: list[ChosenArtifact] = field(default_factory=list)
    # One for each pick.
    bundles: list[ParsedArtifact] = field(default_factory=list)
    logs: list[JobLog] = field(default_factory=list)
    expected: list[Label] = field(default_factory=list)

    def __add__(self, other: "RunArtifacts") -> "RunArtifacts":
        return RunArtifacts(
            self.picks + other.picks,
            self.bundles + other.bundles,
            self.logs + other.logs,
            self.expected + other.expected,
        )

    def platforms(self, run: Run | None = None) -> set[str]:
        bundles = self.of(run).bundles if run else self.bundles
        return {b.label.platform for b in bundles if not _only_versions(b.contents)}

    def of(self, run: Run) -> "RunArtifacts":
        return self._where(lambda pick, _: pick.run.id == run.id)

    def on(self, platform: str) -> "RunArtifacts":
        """Package versions that were uploaded by themselves go with every platform."""
        return replace(
            self._where(lambda _, b: b.label.platform == platform or _only_versions(b.contents)),
            logs=[log for log in self.logs if log.label.platform == platform],
            expected=[label for label in self.expected if label.platform == platform],
        )

    def benchmarks(self) -> set[tuple[str, str, str]]:
        current = (bundle.contents for bundle in self.bundles if not bundle.age)
        return {(m.group, m.name, m.case) for each in current for m in each.measurements}

    def overlaps(self, other: "RunArtifacts") -> bool:
        """Whether any test or benchmark is in both."""
        return not self._names().isdisjoint(other._names())

    def results(self, rules: Suite) -> Results:
        results = merge_results(self.bundles, rules, logs=self.logs, expected=self.expected)
        stopped = {
            (pick.jobs[0].name, pick.label.platform, pick.label.group)
            for pick in self.picks
            if not pick.age and len(pick.jobs) == 1 and not pick.run.cut_short
            if pick.jobs[0].conclusion in ("cancelled", "timed_out")
        }
        gaps = [
            Gap(job, "the job was stopped before its end", platform, group or None, about="stopped")
            for job, platform, group in sorted(stopped)
        ]
        return self._remeasured(replace(results, gaps=[*results.gaps, *gaps]), rules)

    def _remeasured(self, results: Results, rules: Suite) -> Results:
        """A manual run may cover a part, so it replaces just the benchmarks that it measured."""
        runs = sorted({pick.run for pick in self.picks}, key=lambda run: (run.created_at, run.id))
        if len(runs) < 2 or not any(run.manual for run in runs):
            return results
        automatic = self._where(lambda pick, _: not pick.run.manual)
        current: list[Measurement] = []
        earlier = list(results.earlier_attempts)
        for layer in (automatic, *(self.of(run) for run in runs if run.manual)):
            new = labelled_measurements([b for b in layer.bundles if not b.age], rules)
            series = {m.series for m in new}
            if replaced := [m for m in current if m.series in series]:
                earlier.append(replaced)
            current = [m for m in current if m.series not in series] + new
        return replace(results, measurements=current, earlier_attempts=earlier)

    def _names(self) -> set[str]:
        contents = [bundle.contents for bundle in self.bundles]
        tests = {name for each in contents for name in each.cases["name"].unique()}
        return tests | {m.name for each in contents for m in each.measurements}

    def _where(self, wanted: Callable[[ChosenArtifact, ParsedArtifact], bool]) -> "RunArtifacts":
        kept = [pair for pair in zip(self.picks, self.bundles, strict=True) if wanted(*pair)]
        return RunArtifacts([pick for pick, _ in kept], [bundle for _, bundle in kept])


def _only_versions(contents: Contents) -> bool:
    return bool(contents.versions) and not (contents.has_results or contents.gaps)
