"""What a task has to work with."""

from dataclasses import KW_ONLY, dataclass

from bot.gather.context import Context
from bot.github.app import GitHubApp
from bot.store.inbox import Inbox
from bot.store.repositories import RepoStore


@dataclass(frozen=True)
class TaskContext(Context):
    store: RepoStore
    _: KW_ONLY
    app: GitHubApp
    inbox: Inbox

    def keeps_history(self, branch: str) -> bool:
        return branch == self.github.repo.default_branch or self.store.history.keeps(branch)
