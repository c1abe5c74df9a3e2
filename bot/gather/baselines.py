"""For each platform, the nearest trusted run with complete results."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors, Candidate
from bot.gather.change import Change
from bot.gather.expected import RUNS_TO_SEE, Uploads, landed, telling_runs, uploads_in
from bot.gather.reuse import inputs_key
from bot.gather.runs import RunReader
from bot.model.ci import Run
from bot.model.manifest import Label, Part
from bot.model.notices import Gap
from bot.model.report import Baseline
from bot.model.results import Results
from bot.results.completeness.expectations import is_complete
from bot.results.merge import side_by_side
from bot.results.run_artifacts import RunArtifacts


@dataclass(frozen=True)
class _Option:
    """A run's complete results on one platform."""

    candidate: Candidate
    artifacts: RunArtifacts
    results: Results


@dataclass
class BaselineSearch:
    reader: RunReader
    anchors: Anchors
    suite_name: str
    suite: SuiteConfig
    baselines: list[Baseline] = field(default_factory=list)
    # The base branch's runs that are still going, and would be better baselines.
    awaited: list[Run] = field(default_factory=list)
    # By the id of a head run, what its workflow uploads on the base branch.
    usual: dict[int, Uploads] = field(default_factory=dict)
    # By the id of a head run, how many candidates were seen: with other workflows', and without.
    depths: dict[int, dict[bool, int]] = field(default_factory=dict)
    _gaps: list[Gap] = field(default_factory=list)
    _taken: dict[tuple[int, str], _Option] = field(default_factory=dict)
    _by_run: dict[tuple[int, str | None], RunArtifacts] = field(default_factory=dict)

    def search(self, runs: Sequence[Run], head: RunArtifacts) -> None:
        """A manual run shares the baseline of the automatic one that it adds to."""
        searched: set[tuple[str, str]] = set()
        for run in sorted(runs, key=lambda run: run.manual):
            self.usual[run.id] = self._usual_uploads(run)
            usual = {label.platform for label in self.usual[run.id]}
            for platform in sorted(head.platforms(run) | usual):
                shared = run.manual and (run.workflow, platform) in searched
                if self.suite.baseline != "none" and not shared:
                    searched.add((run.workflow, platform))
                    self._find(run, platform, head.of(run).on(platform))

    def results(self) -> Results:
        taken = list(self._taken.values())
        results = side_by_side([option.results for option in taken]) or sum(
            (option.artifacts for option in taken), RunArtifacts()
        ).results(self.suite)
        usual = [Part(Label(label.platform)) for own in self.usual.values() for label in own]
        return replace(results, parts=[*results.parts, *usual], gaps=[*results.gaps, *self._gaps])

    def _candidates(self, run: Run, other_workflows: bool) -> Iterator[Candidate]:
        """Finding that there is no more counts as one."""
        depths = self.depths.setdefault(run.id, {})
        candidates = self.anchors.candidates(run, self.suite, other_workflows)
        for seen, candidate in enumerate(itertools.chain(candidates, [None]), 1):
            depths[other_workflows] = max(depths.get(other_workflows, 0), seen)
            if candidate:
                yield candidate

    def _usual_uploads(self, run: Run) -> Uploads:
        usual: dict[Label, str] = {}
        for base, green in telling_runs(self.reader, self._candidates(run, other_workflows=False)):
            for label, name in uploads_in(self._held_by(base)).items():
                if label not in usual and (not green or self._was_left_out(green, name, label)):
                    usual[label] = name
        return usual

    def _was_left_out(self, run: Run, artifact: str, label: Label) -> bool:
        absence = landed(self.reader, run).absence(run, artifact, label, self.suite)
        return absence.reason in ("skipped_by_filter", "not_applicable")

    def _lost_groups(self, run: Run, base: RunArtifacts, head: RunArtifacts) -> set[str]:
        """What only the head has is new if the base ran all its jobs and was green."""
        here, there = (
            {(b.label.group, None if b.label.shards else b.label.shard) for b in side.parsed}
            for side in (head, base)
        )
        lost = {group for group, _ in here - there}
        is_green = run.conclusion == "success"
        return (
            set() if lost and is_green and not landed(self.reader, run).filtered_jobs(run) else lost
        )

    def _distance(self, run: Run, candidate: Candidate) -> int:
        """How far back the baseline is. Commits that its tests do not apply to do not count."""
        anchor = (
            candidate.distance and not candidate.nightly and self.anchors.anchor(run, self.suite)
        )
        if not anchor:
            return candidate.distance
        nearer = itertools.takewhile(
            lambda other: other.distance < candidate.distance, self._candidates(run, True)
        )
        runs = {other.run.sha: other.run for other in nearer}

        def is_left_out(sha: str) -> bool:
            change = Change(self.reader, sha, candidate.run.branch)
            if not change.concerns(self.suite):
                return True
            if sha in runs:
                return bool(change.filtered_jobs(runs[sha]))
            return change.starts(candidate.run.workflow) == "filtered" or change.is_docs

        between = self.reader.context.branches.shas(anchor, candidate.distance)
        return 0 if all(map(is_left_out, between)) else candidate.distance

    def _find(self, run: Run, platform: str, head: RunArtifacts) -> None:
        going: list[Candidate] = []
        options: list[tuple[tuple[int, int], _Option]] = []
        complete = self._complete(run, platform, head, going)
        for option in itertools.islice(complete, RUNS_TO_SEE):
            candidate, found = option.candidate, option.artifacts
            # A benchmark job stays green when it crashes, so only an earlier run can show the loss.
            unmeasured = head.benchmarks() - found.benchmarks()
            lack = len(self._lost_groups(candidate.run, found, head)), len(unmeasured)
            options.append((lack, option))
            if not any(lack):
                break
        if not options:
            self._gaps += [Gap(None, "no baseline", platform)] if head.chosen else []
        else:
            _, option = min(options, key=lambda pair: pair[0])
            candidate, found = option.candidate, option.artifacts
            self._take(option, platform, self._distance(run, candidate))
            lost = sorted(self._lost_groups(candidate.run, found, head))
            self._gaps += [Gap(None, "no baseline", platform, group or None) for group in lost]
            going = [other for other in going if other.distance < candidate.distance]
        self.awaited += [c.run for c in going if head.chosen and c.run not in self.awaited]

    def _complete(
        self, run: Run, platform: str, head: RunArtifacts, going: list[Candidate]
    ) -> Iterator[_Option]:
        """Nearest first. The nearest runs that have not ended yet are added to `going`."""
        nearest = None
        for tried, candidate in enumerate(self._candidates(run, other_workflows=True)):
            nearest = candidate.distance if nearest is None else nearest
            if not self.reader.has_delivered(candidate.run, self.suite):
                going += [candidate] if candidate.distance == nearest else []
                continue
            if self._is_known_incomplete(candidate.run, platform):
                continue
            found = self._held_by(candidate.run, platform if tried >= RUNS_TO_SEE else None)
            found = found.on(platform)
            comparable = candidate.run.workflow_id == run.workflow_id or found.overlaps(head)
            if found.platforms() and comparable:
                results = found.results(self.suite)
                if is_complete(results, self.suite):
                    yield _Option(candidate, found, results)
                    continue
                self._note_incomplete(candidate.run, platform)
            if candidate.distance == nearest and candidate.run.id in self.reader.undelivered:
                going.append(candidate)

    def _is_known_incomplete(self, run: Run, platform: str) -> bool:
        store = self.reader.context.store
        about = f"{self.suite_name} on {platform} in run {run.id}"
        known = (store.values.read(about) or [""])[0] if store else ""
        return bool(known) and known == self._incomplete(run)

    def _note_incomplete(self, run: Run, platform: str) -> None:
        """When main has long lacked a shard, every look would read all those runs again."""
        context = self.reader.context
        unsettled = self.reader.missed_a_download or context.late.look_again(run.id)
        if context.store and run.finished and not unsettled:
            about = f"{self.suite_name} on {platform} in run {run.id}"
            context.store.values.write(about, self._incomplete(run), context.now)

    def _incomplete(self, run: Run) -> str:
        artifacts = sorted(a.id for a in self.reader.listing(run, self.suite).artifacts)
        return inputs_key(self.reader.context, self.suite, ["incomplete", run.attempt, artifacts])

    def _held_by(self, run: Run, platform: str | None = None) -> RunArtifacts:
        if (run.id, platform) not in self._by_run:
            only = None if platform is None else [platform]
            self._by_run[run.id, platform] = self.reader.artifacts_of(
                [run], self.suite_name, self.suite, only
            )
        return self._by_run[run.id, platform]

    def _take(self, option: _Option, platform: str, distance: int) -> None:
        candidate, run = option.candidate, option.candidate.run
        if self._taken.setdefault((run.id, platform), option) is not option:
            return
        where = run.sha, run.branch, run.id, run.created_at, run.url
        self.baselines += [
            Baseline(name, *where, distance, candidate.nightly)
            for name in sorted(option.results.platforms())
        ]
