"""From a SHA or a run to what the report is about."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from bot.config.schema import SuiteConfig
from bot.gather.context import Context
from bot.gather.trust import (
    BRANCH_EVENTS,
    PULL_EVENTS,
    STANDALONE_EVENTS,
    feeds,
    is_dispatched_by_us,
    is_trusted,
    manual_runs,
    pull_named_by,
    runs_of_commit,
    target_branch,
    with_other_refs,
)
from bot.github.errors import NotFoundError
from bot.model.ci import MANUAL_EVENTS, PullRequest, Run
from bot.model.report import Subject
from bot.model.tasks import SubjectKey

_COMMIT_EVENTS = (*PULL_EVENTS, *BRANCH_EVENTS, *MANUAL_EVENTS)


@dataclass(frozen=True)
class Target:
    subject: Subject
    key: SubjectKey
    runs: Sequence[Run]
    # Several pull requests can share a head, and so its checks. The first decides the baseline.
    pulls: Sequence[PullRequest] = ()
    # It was the head of a pull request, which has moved on.
    superseded: bool = False
    # By a run's id, the branch that it was merged with, where we know. A base can be changed.
    bases: Mapping[int, str] = field(default_factory=dict)
    # The runs that another pull request on this commit may have started, for another base.
    for_other_bases: Sequence[Run] = ()
    # By a run's id, its base branch's tip when we first saw it. What came later was not merged.
    tips: Mapping[int, str] = field(default_factory=dict)

    @property
    def pull(self) -> PullRequest | None:
        return self.pulls[0] if self.pulls else None

    @property
    def own_runs(self) -> list[Run]:
        """Gives its runs, without the companions of a run that is reported by itself."""
        return [run for run in self.runs if self.subject.run_id in (None, run.id)]

    @property
    def created_at(self) -> datetime | None:
        return min((run.created_at for run in self.own_runs), default=None)


def target_of(context: Context, subject: SubjectKey, known: Sequence[PullRequest] = ()) -> Target:
    """Gives what the subject's report is about. `known` is as for `commit_target`."""
    match subject.kind:
        case "pull":
            pull = context.github.code.pull(int(subject.ref))
            return commit_target(context, pull.head_sha, [pull])
        case "run":
            return run_target(context, context.runs.get(int(subject.ref)))
        case "foreign":
            repo, sha = context.github.repo, subject.ref.partition(":")[2]
            runs = runs_of_commit(watched_runs(context, subject), repo)
            return Target(Subject(repo.full_name, sha, repo.default_branch), subject, runs)
    return commit_target(context, subject.ref, known)


def subject_of(context: Context, run: Run) -> SubjectKey:
    """Gives the subject in whose report the run belongs."""
    if sha := commit_behind(context, run):
        return SubjectKey("commit", sha)
    if run.event in STANDALONE_EVENTS:
        return SubjectKey("run", str(run.id))
    return SubjectKey("commit", run.sha)


def target_around(
    context: Context, run: Run, pull: int | None = None, merge_sha: str = ""
) -> Target:
    """Gives the target that the run belongs to, or the run's own where that one is empty.

    `merge_sha` is what a pull request's run checked out. Only its job is told that.
    """
    known = [context.github.code.pull(pull)] if pull else []
    target = target_of(context, subject_of(context, run), known)
    if not (target.runs or target.pull):
        return replace(run_target(context, run), superseded=target.superseded)
    if run.event == "pull_request" and merge_sha not in ("", run.sha):
        for merged in context.branches.shas(merge_sha, 2)[1:]:
            target = replace(target, tips={**target.tips, run.id: merged})
    return target


def watching_suite(context: Context, subject: SubjectKey) -> dict[str, SuiteConfig]:
    """Gives, by its name, the one suite that reports on a watched repository's commit."""
    name = subject.ref.partition(":")[0]
    return {name: context.live.config.suites[name]}


def watched_runs(context: Context, subject: SubjectKey) -> list[Run]:
    """Gives every run that counts on a watched repository's commit."""
    [suite] = watching_suite(context, subject).values()
    runs = context.runs.of_commit(subject.ref.partition(":")[2])
    return [run for run in runs if is_watched(context, run, suite)]


def is_watched(context: Context, run: Run, suite: SuiteConfig) -> bool:
    on_default = run.branch == context.github.repo.default_branch
    trusted = is_trusted(run, suite.dispatched_by, context.own_login)
    return on_default and trusted and feeds(run, suite)


def commit_target(context: Context, sha: str, known: Sequence[PullRequest] = ()) -> Target:
    """Gives a commit's target. `known` is pull requests that may have, or have had, this head."""
    github = context.github
    every_run = context.runs.of_commit(sha, _COMMIT_EVENTS)
    # What we started for a fork's pull request sits on the default branch's commit.
    every_run = [run for run in every_run if not is_dispatched_by_us(run, context.own_login)]
    known = pulls_once_at(context, sha, known)
    if pulls := pulls_at(context, sha, every_run, known):
        return _pull_target(context, pulls, every_run)
    pushes = [run for run in every_run if run.event in BRANCH_EVENTS and not run.forked]
    runs = runs_of_commit(pushes, github.repo)
    was_pull = bool(known) or any(run.event in PULL_EVENTS for run in every_run)
    superseded = was_pull and all(any(_is_for(run, pull) for pull in known) for run in runs)
    subject = Subject(github.repo.full_name, sha, next(map(target_branch, runs), ""))
    return Target(subject, SubjectKey("commit", sha), runs, superseded=superseded)


def run_target(context: Context, run: Run) -> Target:
    """Gives a run's target, with the other workflows' nightlies that feed the same suites."""
    suites = [s for s in context.live.config.suites.values() if not s.repo]
    spread = [
        s for s in suites if len({w for p in s.platforms.values() for w in p.workflow or [""]}) > 1
    ]
    others = [
        other
        for other in (context.runs.of_commit(run.sha) if spread else ())
        if other.workflow_id != run.workflow_id and other.finished
        if any(is_trusted(other, s.dispatched_by, context.own_login) for s in spread)
    ]
    subject = Subject(
        context.github.repo.full_name, run.sha, run.branch, run_id=run.id, workflow=run.workflow
    )
    return Target(
        subject, SubjectKey("run", str(run.id)), [run, *runs_of_commit(others, context.github.repo)]
    )


def commit_behind(context: Context, run: Run) -> str | None:
    """Finds the pull request's head that a manual run is for, if it is for one."""
    if is_dispatched_by_us(run, context.own_login):
        return dispatched_for(context, run)
    if not run.manual or run.branch == context.github.repo.default_branch:
        return None
    pulls = context.github.code.open_pulls(run.head_owner, run.branch)
    return run.sha if any(pull.head_sha == run.sha for pull in pulls) else None


def _pull_target(context: Context, pulls: Sequence[PullRequest], every_run: list[Run]) -> Target:
    pull, repo = pulls[0], context.github.repo
    for each in pulls:
        context.store.seen.saw_pull(each.number, pull.head_sha, context.now)
    merged = [run for run in every_run if run.event in PULL_EVENTS and run.conclusion != "skipped"]
    bases = {run.id: _base_of(context, run, pulls) for run in merged}
    on_branch = [run for run in every_run if _is_from(run, pull)]
    # Projects test a head, above all a fork's, by pushing it to a branch or a tag of their own.
    elsewhere = [run for run in every_run if not run.forked and run not in on_branch]
    automatic = [run for run in merged if pull.head_repo_id in (None, run.head_repo_id)]
    automatic += [run for run in on_branch if run.event == "push"]

    several_bases = len({each.base_branch for each in pulls if each.is_open}) > 1
    its_own = {run.id for run in merged if several_bases and bases[run.id] == pull.base_branch}
    runs = runs_of_commit(automatic, repo, its_own)
    runs = with_other_refs(runs, [run for run in elsewhere if run.event == "push"])
    by_hand = [*on_branch, *(run for run in elsewhere if run.branch != repo.default_branch)]
    runs += manual_runs([*by_hand, *dispatched_runs(context, pull.head_sha)])
    tips = {
        run.id: _tip_of(context, run, bases[run.id] or pull.base_branch)
        for run in runs
        if run.event == "pull_request"
    }
    for_other_bases = [
        run for run in merged if several_bases and run not in runs and not run.cut_short
    ]
    subject = Subject(repo.full_name, pull.head_sha, pull.head_branch, pull.number)
    key = SubjectKey("commit", pull.head_sha)
    return Target(
        subject, key, runs, pulls, bases=bases, for_other_bases=for_other_bases, tips=tips
    )


def _is_for(run: Run, pull: PullRequest) -> bool:
    """Tells whether it was pushed to that ref for the pull request's sake."""
    return run.branch == pull.head_branch or pull_named_by(run) == pull.number or run.mirrored


def _is_from(run: Run, pull: PullRequest) -> bool:
    return (run.head_repo_id, run.branch) == (pull.head_repo_id, pull.head_branch)


def _base_of(context: Context, run: Run, pulls: Sequence[PullRequest]) -> str:
    """Names a run's base branch, or none if pull requests with different bases may own it."""
    bases = {pull.base_branch for pull in pulls if pull.is_open and _is_from(run, pull)}
    base = bases.pop() if len(bases) == 1 else ""
    return context.store.values.base_of_run(run.id).first(base, context.now)


def _tip_of(context: Context, run: Run, branch: str) -> str:
    tip = context.store.values.tip_for_run(run.id)
    return tip.get() or tip.first("".join(context.branches.shas(branch, 1)), context.now)


def pull_of(context: Context, number: int) -> PullRequest:
    """Gives a pull request, if it can from its branch's list, which its report reads anyway."""
    head = context.store.values.head_of_pull(number).get()
    listed = context.github.code.open_pulls(*head) if head else ()
    return next((p for p in listed if p.number == number), None) or context.github.code.pull(number)


def pulls_once_at(
    context: Context, sha: str, known: Sequence[PullRequest] = ()
) -> list[PullRequest]:
    """Lists the `known` pull requests, and those that we have seen with this head."""
    seen = set(context.store.seen.pulls_once_at(sha))
    return [*known, *(pull_of(context, n) for n in sorted(seen - {p.number for p in known}))]


def pulls_at(
    context: Context, sha: str, runs: Sequence[Run], known: Sequence[PullRequest]
) -> list[PullRequest]:
    """Lists the pull requests with this head: open ones first, and then the oldest."""
    repo = context.github.repo
    pushed_to = {run.branch for run in runs if run.event == "push" and not run.forked}
    found = _candidates(context, sha, runs, known, repo.default_branch in pushed_to)
    # A tag can be named like a branch.
    bases = {repo.default_branch, *(pull.base_branch for pull in found)} if found else set()
    pushed_to -= {name for name in pushed_to & bases if not context.branches.has(name, sha)}
    # A commit that has landed or is queued is the branch's, whatever a fork opens on it.
    landed = repo.default_branch in pushed_to or any(run.event == "merge_group" for run in runs)
    pulls = [
        pull
        for pull in found
        if pull.base_branch not in pushed_to
        if not landed or (pull.head_repo_id == repo.id and pull.head_branch in pushed_to)
    ]
    return sorted(pulls, key=lambda pull: (not pull.is_open, pull.number))


def _candidates(
    context: Context, sha: str, runs: Sequence[Run], known: Sequence[PullRequest], on_default: bool
) -> list[PullRequest]:
    # A run's own list of pull requests is empty for forks, and wrong for superseded pushes.
    code, default = context.github.code, context.github.repo.default_branch
    elsewhere = [r for r in runs if (r.event == "push" or r.manual) and r.branch != default]
    merged = [run for run in runs if run.event in PULL_EVENTS]
    heads = {
        (run.head_owner, run.branch, run.head_repo_id)
        for run in (*merged, *elsewhere)
        if not run.mirrored or run in merged
    }
    found = {pull.number: pull for pull in known}

    def at_head() -> list[PullRequest]:
        return [pull for pull in found.values() if pull.head_sha == sha]

    for owner, branch, repo_id in sorted(heads, key=str):
        for pull in (p for p in code.open_pulls(owner, branch) if p.head_repo_id == repo_id):
            found[pull.number] = pull
            context.store.values.head_of_pull(pull.number).first((owner, branch), context.now)
    if not at_head() and not on_default:
        found |= {pull.number: pull for pull in code.pulls_with(sha)}
    if not at_head():
        for number in sorted({n for run in elsewhere if (n := pull_named_by(run))} - found.keys()):
            with suppress(NotFoundError):
                found[number] = code.pull(number)
    return at_head()


def dispatched_for(context: Context, run: Run) -> str | None:
    """Finds the commit that we asked this run to test."""
    if not context.store.requests.dispatch_of(run.id):
        _claim(context, run.workflow_id, [run])
    request = context.store.requests.dispatch_of(run.id)
    return request.sha if request else None


def dispatched_runs(context: Context, sha: str) -> list[Run]:
    runs = []
    for run_id in context.store.requests.runs_for(sha):
        with suppress(NotFoundError):
            runs.append(context.github.actions.run(run_id))
    return runs


def claim_runs(context: Context, workflow: str) -> None:
    _claim(context, context.github.actions.workflow_id(workflow))


def _claim(context: Context, workflow_id: int | None, known: Sequence[Run] = ()) -> None:
    """Matches all runs to requests at once: they go by order, and events arrive in any."""
    runs = (*known, *context.runs.of_event("workflow_dispatch", workflow_id))
    context.store.requests.claim(r for r in runs if is_dispatched_by_us(r, context.own_login))
