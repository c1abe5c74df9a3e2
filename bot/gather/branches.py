"""What is on a branch. A run's branch is only a name, which a tag or a merge queue can bear too."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bot.github.repository import RepoApi
from bot.github.transport import PAGE_SIZE
from bot.model.ci import Commit, Run

if TYPE_CHECKING:
    from bot.store.seen import Seen


class Branches:
    def __init__(self, github: RepoApi, seen: "Seen | None") -> None:
        self._code, self._repo, self._seen = github.code, github.repo, seen
        self._chains: dict[str, Iterator[Commit]] = {}
        self._on: dict[tuple[str, str], bool] = {}

    def chain(self, ref: str) -> Iterator[Commit]:
        """Its first parents, from itself back. Each page is fetched once, when reached."""
        source = self._chains.get(ref) or self._code.chain(ref)
        self._chains[ref], copy = itertools.tee(source)
        return copy

    def shas(self, ref: str, most: int) -> list[str]:
        return [commit.sha for commit in itertools.islice(self.chain(ref), most)]

    def has(self, branch: str, sha: str) -> bool:
        if (branch, sha) not in self._on:
            recent = itertools.islice(self.chain(branch), PAGE_SIZE)
            self._on[branch, sha] = (
                any(commit.sha == sha for commit in recent)
                or self._code.merge_base(branch, sha) == sha
            )
        return self._on[branch, sha]

    def vouch_for(self, run: Run) -> bool:
        """Whether what it ran is the code of the branch that it names."""
        if run.event == "schedule":
            return True
        return self.has(run.branch, run.sha) and not self.is_a_forks(run)

    def is_a_forks(self, run: Run) -> bool:
        """Whether its commit is a fork's proposal, which was pushed to a ref of ours to test it."""
        if run.branch == self._repo.default_branch or not self._seen:
            return False
        pulls = map(self._code.pull, self._seen.pulls_once_at(run.sha))
        return any(p.head_repo_id != self._repo.id and p.base_branch != run.branch for p in pulls)
