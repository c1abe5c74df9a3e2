"""Finds each platform's baseline: the nearest trusted run with complete results."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from bot.config.schema import SuiteConfig
from bot.gather.change import Change
from bot.gather.context import Context
from bot.gather.expected import RUNS_TO_SEE, Uploads, landed, usual_on_base
from bot.gather.runs import RunReader
from bot.gather.target import Target
from bot.gather.trust import (
    BRANCH_EVENTS,
    STANDALONE_EVENTS,
    age_order,
    as_landed,
    feeds,
    is_trusted,
    target_branch,
)
from bot.github.transport import PAGE_SIZE
from bot.model.ci import Run
from bot.model.manifest import Manifest, Place
from bot.model.notices import Gap
from bot.model.report import Baseline, Unbased

MOST_COMMITS = 50
_NIGHTLY = "nightly"
_BASE_EVENTS = (*BRANCH_EVENTS, *STANDALONE_EVENTS)
# Of all workflows together, a page covers few commits.
_MOST_RUNS = 300


@dataclass(frozen=True)
class Candidate:
    run: Run
    # Commits from the anchor, or for a nightly, runs from the latest.
    distance: int
    nightly: bool = False


class Anchors:
    """Lists the runs that could be a head run's baseline, nearest first.

    The anchor is the commit that the head is best compared with. `against` overrules the usual
    choice: a SHA, a branch, or "nightly". `as_ended` is asked about each run that is reached.
    """

    def __init__(
        self, context: Context, target: Target, against: str | None, as_ended: Callable[[Run], Run]
    ) -> None:
        self._context, self._target, self._against = context, target, against
        self._as_ended = cache(as_ended)
        self._github = context.github
        self._merge_base = cache(context.github.code.merge_base)
        self._base_when_created = cache(self._find_base_when_created)
        self._at = cache(self._runs_at)
        self._of_branches = cache(self._runs_of_branches)

    def candidates(
        self, run: Run, suite: SuiteConfig, other_workflows: bool = True
    ) -> Iterator[Candidate]:
        """Lists them. Another workflow's stand in only if this one does not run on the base."""
        standalone = run.event == "schedule" or (run.manual and not self._target.pull)
        nightly = suite.baseline == "nightly" or standalone
        if self._against == _NIGHTLY or (nightly and not self._against):
            find = self._earlier_runs
        else:
            find = self._ancestors_runs
        may_borrow = other_workflows and not standalone
        for candidate in find(run, suite, run.workflow_id):
            may_borrow = False
            yield candidate
        if may_borrow and not self._listed(run, suite, run.workflow_id):
            yield from find(run, suite, None)

    def anchor(self, run: Run | None, suite: SuiteConfig) -> str | None:
        pull = self._target.pull
        if self._against:
            return next(iter(self._first_parents(self._against)), None)
        if pull is None:
            return next(iter(self._first_parents(self._target.subject.sha)[1:]), None)
        if run is None:
            return pull.base_sha
        if run.event == "pull_request" and suite.baseline != "merge-base":
            return self._base_when_created(run) or pull.base_sha
        return self._merge_base(self._branches(run)[0], pull.head_sha)

    def merged_into(self, runs: Sequence[Run]) -> str:
        """Gives the commit that Actions merged the pull request into, if a run tested a merge."""
        pull, run = self._target.pull, next((r for r in runs if r.event == "pull_request"), None)
        return (self._base_when_created(run) or pull.base_sha) if pull and run else ""

    def _branches(self, run: Run) -> list[str]:
        """Names the branches whose runs may be baselines. A young one has only the default's."""
        pull = self._target.pull
        own = (self._target.bases.get(run.id) or pull.base_branch) if pull else target_branch(run)
        return list(dict.fromkeys(filter(None, [own, self._github.repo.default_branch])))

    def _find_base_when_created(self, run: Run) -> str | None:
        """Finds the base's commit that Actions merged, which a run does not record."""
        if run.base_sha:
            return run.base_sha
        branch = self._branches(run)[0]
        anchor, later = None, []
        for commit in self._context.branches.chain(self._target.tips.get(run.id) or branch):
            if commit.committed_at and commit.committed_at > run.created_at:
                later.append(commit.sha)
            elif (self._arrival(commit.sha, branch) or run.created_at) <= run.created_at:
                anchor = commit.sha
                break
        # A committer's clock may be ahead of GitHub's.
        for sha in reversed(later):
            if not (arrival := self._arrival(sha, branch)) or arrival > run.created_at:
                break
            anchor = sha
        return anchor

    def _arrival(self, sha: str, branch: str) -> datetime | None:
        """Tells when the commit became the branch's, as far as its runs show."""
        runs = [r for r in self._at(sha) if r.branch == branch and not r.forked]
        # Another CI's build is first heard of when a job has ended.
        pushed = [run.created_at for run in runs if run.event == "push" and not run.is_sent]
        queued = [run.updated_at or run.created_at for run in runs if run.landed and run.finished]
        return min(pushed or queued, default=None)

    def _runs_at(self, sha: str) -> list[Run]:
        return list(map(as_landed, self._context.runs.of_commit(sha, _BASE_EVENTS)))

    def _earlier_runs(
        self, run: Run, suite: SuiteConfig, workflow: int | None
    ) -> Iterator[Candidate]:
        runs = [r for r in self._listed(run, suite, workflow) if r.finished or r.is_paused]
        if self._against:
            runs = [other for other in runs if other.event not in BRANCH_EVENTS]
        else:
            runs = [other for other in runs if age_order(other) < age_order(run)]
        runs = [other for other in runs if other.branch == self._branches(run)[0]] or runs
        ended = (other for other in map(self._as_ended, runs[:MOST_COMMITS]) if other.finished)
        vouched = filter(self._context.branches.vouch_for, ended)
        return (Candidate(other, number, True) for number, other in enumerate(vouched))

    def _ancestors_runs(
        self, run: Run, suite: SuiteConfig, workflow: int | None
    ) -> Iterator[Candidate]:
        if (anchor := self.anchor(run, suite)) is None:
            return
        at_anchor = self._usable(self._at(anchor), run, suite)
        for other in at_anchor:
            if workflow in (None, other.workflow_id) and self._is_the_bases(other):
                yield Candidate(self._as_ended(other), 0)
        # The usual case ends above, before any of these calls.
        up_to = max((r.id for r in at_anchor if r.workflow_id == workflow), default=None)
        runs = [r for r in self._listed(run, suite, workflow, up_to) if r not in at_anchor]
        for distance, sha in enumerate(self._first_parents(anchor) if runs else ()):
            here = (other for other in runs if other.sha == sha and self._is_the_bases(other))
            yield from (Candidate(self._as_ended(other), distance) for other in here)

    def _is_the_bases(self, run: Run) -> bool:
        # An ancestor may be an earlier entry of a merge queue, or a fork's commit.
        branches = self._context.branches
        return branches.has(run.branch, run.sha) if run.landed else not branches.is_a_forks(run)

    def _listed(
        self, run: Run, suite: SuiteConfig, workflow: int | None, up_to: int | None = None
    ) -> list[Run]:
        branches = self._branches(run)
        if self._against and self._against != _NIGHTLY:
            branches.append(self._against)
        return self._usable(self._of_branches(workflow, up_to, *branches), run, suite)

    def _runs_of_branches(
        self, workflow: int | None, up_to: int | None, *branches: str
    ) -> list[Run]:
        lists, most = self._context.runs, PAGE_SIZE if workflow else _MOST_RUNS
        own = [run for each in branches for run in lists.of_branch(each, workflow, most, up_to)]
        return [*own, *map(as_landed, lists.of_event("merge_group", workflow, up_to=up_to))]

    def _usable(self, runs: Iterable[Run], head: Run, suite: SuiteConfig) -> list[Run]:
        """Keeps the runs that can be trusted, newest first."""
        usable = {
            run.id: run
            for run in runs
            if is_trusted(run, suite.dispatched_by, self._context.own_login) and feeds(run, suite)
            if self._against or run.branch in self._branches(head)
            if run.conclusion != "skipped" and not run.cut_short and run.id != head.id
        }
        return sorted(usable.values(), key=age_order, reverse=True)

    def _first_parents(self, ref: str) -> list[str]:
        return self._context.branches.shas(ref, MOST_COMMITS + 1)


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
    # The head runs that have a baseline on some platform.
    based: set[Run] = field(default_factory=set)
    # The base branch's runs that are still going, and would be better baselines.
    awaited: list[Run] = field(default_factory=list)
    # By head run, what its workflow uploads on the base branch.
    usual: dict[Run, Uploads] = field(default_factory=dict)
    # Each head run, with each place in which its baseline has results.
    places: list[tuple[Run, Place]] = field(default_factory=list)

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

    def unbased(self, head: Mapping[Run, Manifest], branch: str) -> Iterator[Unbased]:
        """Gives the workflows of a pull request into `branch` that found no baseline at all."""
        if self.suite.baseline in ("none", _NIGHTLY):
            return
        for run, own in head.items():
            if own.uploaded and not run.manual and run not in self.based:
                has_run = any(self.anchors.candidates(run, self.suite, other_workflows=False))
                name = run.name if run.is_sent else run.workflow
                yield Unbased(name, branch, tuple(sorted(own.uploaded)), has_run, run.is_sent)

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
        """Gives the complete runs, nearest first. The nearest unfinished ones go in `going`."""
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
        """Finds the groups that the base may have lost. If it ran all its jobs, they are new."""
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
        self.based.add(run)
        self.places += [(run, place) for place in base.tested | base.measured]
        if (taken := (candidate.run, platform)) in self.taken:
            return
        self.taken.append(taken)
        self.has_tests |= bool(base.tested)
        own, distance = candidate.run, self._distance(run, candidate)
        where = own.sha, own.branch, own.id, own.created_at, own.url, distance, candidate.nightly
        self.baselines += [Baseline(name, *where) for name in sorted(base.platforms)]

    def _distance(self, run: Run, candidate: Candidate) -> int:
        """Counts the commits back to the baseline, without those that its tests do not apply to."""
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
