"""For each platform, the nearest trusted run with complete results."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from bot.config.schema import SuiteConfig
from bot.gather.anchors import Anchors, Candidate
from bot.gather.change import Change
from bot.gather.expected import RUNS_TO_SEE, Uploads, landed, usual_on_base
from bot.gather.runs import RunReader
from bot.model.ci import Run
from bot.model.manifest import Manifest
from bot.model.notices import Gap
from bot.model.report import Baseline


@dataclass
class BaselineSearch:
    reader: RunReader
    anchors: Anchors
    suite_name: str
    suite: SuiteConfig
    # Each run that was chosen, with the platform that its artifacts' names give.
    taken: list[tuple[Run, str]] = field(default_factory=list)
    baselines: list[Baseline] = field(default_factory=list)
    has_tests: bool = False
    # Where there is no baseline.
    gaps: list[Gap] = field(default_factory=list)
    # The base branch's runs that are still going, and would be better baselines.
    awaited: list[Run] = field(default_factory=list)
    # By head run, what its workflow uploads on the base branch.
    usual: dict[Run, Uploads] = field(default_factory=dict)

    def search(self, head: Mapping[Run, Manifest]) -> None:
        """Fills in the fields. A manual run shares the baseline of the automatic one."""
        searched: set[tuple[str, str]] = set()
        for run in sorted(head, key=lambda run: run.manual):
            own = self.anchors.candidates(run, self.suite, other_workflows=False)
            ended = (candidate.run for candidate in own if candidate.run.finished)
            self.usual[run] = usual_on_base(self.reader, ended, self.suite_name, self.suite)
            for platform in sorted(head[run].uploaded | {k.platform for k in self.usual[run]}):
                shared = run.manual and (run.workflow, platform) in searched
                if self.suite.baseline != "none" and not shared:
                    searched.add((run.workflow, platform))
                    self._find(run, platform, head[run])

    def _find(self, run: Run, platform: str, head: Manifest) -> None:
        going: list[Candidate] = []
        options: list[tuple[tuple[int, int], set[str], Candidate, Manifest]] = []
        for candidate, base in itertools.islice(self._complete(run, platform, going), RUNS_TO_SEE):
            # A benchmark job stays green when it crashes, so only an earlier run can show the loss.
            unmeasured = head.benchmarks.get(platform, set()) - base.benchmarks.get(platform, set())
            lost = self._lost_groups(candidate.run, platform, base, head)
            options.append(((len(lost), len(unmeasured)), lost, candidate, base))
            if not (lost or unmeasured):
                break
        has_uploads = platform in head.uploaded
        if options:
            _, lost, candidate, base = min(options, key=lambda option: option[0])
            self._take(run, candidate, platform, base)
            self.gaps += [Gap(None, "no baseline", platform, each or None) for each in sorted(lost)]
            going = [other for other in going if other.distance < candidate.distance]
        elif has_uploads:
            self.gaps.append(Gap(None, "no baseline", platform))
        self.awaited += [c.run for c in going if has_uploads and c.run not in self.awaited]

    def _complete(
        self, run: Run, platform: str, going: list[Candidate]
    ) -> Iterator[tuple[Candidate, Manifest]]:
        """The complete ones, nearest first. The nearest that have not ended are put in `going`."""
        nearest = None
        for candidate in self.anchors.candidates(run, self.suite):
            nearest = candidate.distance if nearest is None else nearest
            has_delivered = self.reader.has_delivered(candidate.run, self.suite)
            if has_delivered:
                base = self.reader.manifest(candidate.run, self.suite_name, self.suite, platform)
                if (
                    base.platforms
                    and not base.gaps
                    and self._is_comparable(run, candidate, platform)
                ):
                    yield candidate, base
                    continue
            is_coming = not has_delivered or candidate.run.id in self.reader.undelivered
            going += [candidate] if is_coming and candidate.distance == nearest else []

    def _is_comparable(self, run: Run, candidate: Candidate, platform: str) -> bool:
        """Whether it is the same workflow's, or shares a test or a benchmark with the head."""
        if candidate.run.workflow_id == run.workflow_id:
            return True
        reader, runs = self.reader, (run, candidate.run)
        states = [reader.listed_state(each, self.suite) for each in runs]
        key = reader.context.inputs_key(self.suite, [self.suite_name, platform, states])
        known = reader.context.store.values.overlap(key)
        if (overlaps := known.get()) is None:
            head, base = (
                reader.artifacts_of([r], self.suite_name, self.suite, platform) for r in runs
            )
            overlaps = head.overlaps(base)
            if reader.is_settled:
                known.set(overlaps, reader.context.now)
        return overlaps

    def _lost_groups(self, run: Run, platform: str, base: Manifest, head: Manifest) -> set[str]:
        """The groups that the base may have lost. If it ran all its jobs well, they are new."""
        here, there = (
            {
                (k.group, None if k.shards else k.shard)
                for k in side.labels
                if k.platform == platform
            }
            for side in (head, base)
        )
        lost = {group for group, _ in here - there}
        if lost and run.conclusion == "success" and not landed(self.reader, run).filtered_jobs(run):
            return set()
        return lost

    def _take(self, run: Run, candidate: Candidate, platform: str, base: Manifest) -> None:
        if (taken := (candidate.run, platform)) in self.taken:
            return
        self.taken.append(taken)
        self.has_tests |= bool(base.tested)
        own, distance = candidate.run, self._distance(run, candidate)
        where = own.sha, own.branch, own.id, own.created_at, own.url, distance, candidate.nightly
        self.baselines += [Baseline(name, *where) for name in sorted(base.platforms)]

    def _distance(self, run: Run, candidate: Candidate) -> int:
        """How far back the baseline is. Commits that its tests do not apply to do not count."""
        is_behind = candidate.distance and not candidate.nightly
        if not (anchor := is_behind and self.anchors.anchor(run, self.suite)):
            return candidate.distance
        nearer = itertools.takewhile(
            lambda other: other.distance < candidate.distance,
            self.anchors.candidates(run, self.suite),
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
