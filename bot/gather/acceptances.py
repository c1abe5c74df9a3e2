"""The acceptances that hold for a commit. They follow a pull request onto the base branch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.compare.evidence import SuiteEvidence
from bot.gather.context import Context
from bot.gather.target import Target
from bot.gather.trust import queued_pull
from bot.model.ci import PullRequest
from bot.model.findings import JOBS, Acceptance
from bot.model.tasks import SubjectKey

# How far back towards the baseline other pull requests' acceptances are looked for.
_MOST_COMMITS = 20


def acceptances_of(
    context: Context, target: Target, suites: Sequence[SuiteEvidence]
) -> dict[str, list[Acceptance]]:
    """By suite, and under `JOBS` those that belong to none."""
    store = context.store
    if store is None or not store.commands.any_accepted():
        return {}
    pulls = [target.pull] if target.pull else list(_merged_since_baseline(context, target, suites))
    current = {target.key, *(SubjectKey("commit", pull.head_sha) for pull in pulls)}
    heads = (sha for pull in pulls for sha in store.seen.heads_of(pull.number))
    earlier = {SubjectKey("commit", sha) for sha in heads if context.live.config.keep_acceptances}
    accepted = store.commands.accepted
    return {
        name: [
            *(replace(each, findings_only=True) for each in accepted(earlier - current, name)),
            *accepted(current, name),
        ]
        for name in (*(suite.name for suite in suites), JOBS)
    }


def _merged_since_baseline(
    context: Context, target: Target, suites: Sequence[SuiteEvidence]
) -> Iterator[PullRequest]:
    """A queued commit also holds those ahead of it, whose findings are as new to the baseline."""
    github = context.github
    baselines = {baseline.sha for suite in suites for baseline in suite.baselines or ()}
    if context.home:
        return
    commits = [target.subject.sha]
    if baselines:
        commits = context.branches.shas(commits[0], _MOST_COMMITS)
        oldest = max((commits.index(sha) for sha in baselines if sha in commits), default=None)
        commits = commits[:oldest]
    has_queue = context.store and context.store.seen.has_merge_queue()
    for sha in commits:
        runs = target.runs
        if sha != target.subject.sha:
            runs = context.runs.of_commit(sha, ["merge_group"]) if has_queue else ()
        if queued := set(filter(None, map(queued_pull, runs))):
            yield from map(github.code.pull, sorted(queued))
        else:
            yield from (pull for pull in github.code.pulls_with(sha) if not pull.is_open)
