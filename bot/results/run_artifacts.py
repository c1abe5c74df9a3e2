"""What some runs hold for one suite."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Measurement
from bot.model.ci import Run
from bot.model.manifest import Label
from bot.model.notices import Note
from bot.model.results import Contents, JobLog, ParsedArtifact, Results
from bot.model.tests import failing
from bot.results.attempts import ChosenArtifact
from bot.results.gaps import stopped_jobs
from bot.results.merge import merge_results
from bot.results.placing import labelled_measurements


@dataclass(frozen=True)
class RunArtifacts:
    chosen: list[ChosenArtifact] = field(default_factory=list)
    # One for each that was chosen.
    parsed: list[ParsedArtifact] = field(default_factory=list)
    logs: list[JobLog] = field(default_factory=list)
    expected: list[Label] = field(default_factory=list)
    # On the artifacts that could not be read, and that nothing says held results.
    notes: list[Note] = field(default_factory=list)

    def __add__(self, other: "RunArtifacts") -> "RunArtifacts":
        return RunArtifacts(
            self.chosen + other.chosen,
            self.parsed + other.parsed,
            self.logs + other.logs,
            self.expected + other.expected,
        )

    def platforms(self) -> set[str]:
        return {a.label.platform for a in self.parsed if not _only_versions(a.contents)}

    def of(self, run: Run) -> "RunArtifacts":
        return self._where(lambda choice, _: choice.run.id == run.id)

    def on(self, platform: str) -> "RunArtifacts":
        """Package versions that were uploaded by themselves go with every platform."""
        return replace(
            self._where(lambda _, a: a.label.platform == platform or _only_versions(a.contents)),
            logs=[log for log in self.logs if log.label.platform == platform],
            expected=[label for label in self.expected if label.platform == platform],
        )

    def with_reruns_settled(self) -> "RunArtifacts":
        """A job that ran again uploads the same tests, under a name that need not tell."""
        pairs = list(zip(self.chosen, self.parsed, strict=True))
        for new, parsed in sorted(pairs, key=lambda pair: pair[0].artifact.created_at):
            older = [
                i for i, (old, _) in enumerate(pairs) if new.artifact.id in old.maybe_replaced_by
            ]
            alike = [i for i in older if _names(pairs[i][1].contents) & _names(parsed.contents)]
            current = [i for i in alike if not pairs[i][0].age]
            # Of several with those tests, one that failed is a re-run job's if no job fails now.
            if len(current) > 1 and not any(job.failed for job in new.jobs):
                red = [
                    i for i in current if pairs[i][1].contents.cases.select(failing().any()).item()
                ]
                current = (red or current)[:1]
            for i in current if len(current) == 1 else ():
                pairs[i] = replace(pairs[i][0], age=1), replace(pairs[i][1], age=1)
        return replace(self, chosen=[c for c, _ in pairs], parsed=[p for _, p in pairs])

    def overlaps(self, other: "RunArtifacts") -> bool:
        """Whether any test or benchmark is in both."""
        return not self._names().isdisjoint(other._names())

    def results(self, suite: SuiteConfig) -> Results:
        results = merge_results(self.parsed, suite, logs=self.logs, expected=self.expected)
        gaps = stopped_jobs(self.chosen)
        return self._remeasured(replace(results, gaps=[*results.gaps, *gaps]), suite)

    def _remeasured(self, results: Results, suite: SuiteConfig) -> Results:
        """A manual run may cover a part, so it replaces just the benchmarks that it measured."""
        runs = sorted(
            {choice.run for choice in self.chosen}, key=lambda run: (run.created_at, run.id)
        )
        if len(runs) < 2 or not any(run.manual for run in runs):
            return results
        automatic = self._where(lambda choice, _: not choice.run.manual)
        current: list[Measurement] = []
        earlier = list(results.earlier_attempts)
        for layer in (automatic, *(self.of(run) for run in runs if run.manual)):
            new = labelled_measurements([a for a in layer.parsed if not a.age], suite)
            series = {m.series for m in new}
            if replaced := [m for m in current if m.series in series]:
                earlier.append(replaced)
            current = [m for m in current if m.series not in series] + new
        return replace(results, measurements=current, earlier_attempts=earlier)

    def _names(self) -> set[str]:
        return set().union(*(_names(artifact.contents) for artifact in self.parsed))

    def _where(self, wanted: Callable[[ChosenArtifact, ParsedArtifact], bool]) -> "RunArtifacts":
        kept = [pair for pair in zip(self.chosen, self.parsed, strict=True) if wanted(*pair)]
        return RunArtifacts([choice for choice, _ in kept], [artifact for _, artifact in kept])


def _names(contents: Contents) -> set[str]:
    return {*contents.cases["name"].unique(), *(m.name for m in contents.measurements)}


def _only_versions(contents: Contents) -> bool:
    return bool(contents.versions) and not (contents.has_results or contents.gaps)
