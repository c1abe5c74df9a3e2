"""What gathering has to work with."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from bot.config.load import CONFIG_PATH, ConfigError, load_config
from bot.config.schema import Config
from bot.gather.branches import Branches
from bot.gather.late import Late
from bot.gather.memory import MemoryShare
from bot.gather.run_lists import RunLists
from bot.github.repository import RepoApi
from bot.model.caching import cached_property
from bot.model.limits import Limits
from bot.model.tasks import SubjectKey
from bot.render.links import report_url

if TYPE_CHECKING:
    from bot.store.copy_folder import CopyFolder
    from bot.store.repositories import RepoStore


@dataclass(frozen=True)
class Policy:
    """What the operator decides."""

    limits: Limits = field(default_factory=Limits)
    public_url: str = ""
    # Runs appear one by one after a push, so a first green waits this long.
    grace: timedelta = timedelta(0)
    # Pairs of our repository and the other one whose runs it may read, in lower case.
    allowed_repos: frozenset[tuple[str, str]] = frozenset()
    # How many jobs or workflows we may start unasked in one repository in 24 hours.
    runs_per_day: int = 50
    # Artifact buckets by name.
    stores: Mapping[str, str] = field(default_factory=dict)
    # The URLs that take news of breakages, by name. They are secrets.
    webhooks: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class LiveConfig:
    config: Config
    # As the default branch has it, valid or not.
    data: bytes | None = None
    problem: str = ""
    # The file is broken, and there is no earlier one to fall back on.
    lost: bool = False


@dataclass(frozen=True)
class Context:
    # Where the runs are.
    github: RepoApi
    # Without one, nothing is cached and nothing is known of earlier looks.
    store: "RepoStore | None"
    live: LiveConfig
    policy: Policy
    now: datetime
    app_id: int | None = None
    own_login: str = ""
    # Our own repository, where the runs are another's.
    home: RepoApi | None = None
    memory: MemoryShare = field(default_factory=MemoryShare)
    # What a CI job has in place of a store: a folder of parsed artifacts, so many earlier runs to
    # read for noise and flakes, and the time until which it can wait for a baseline.
    copies: "CopyFolder | None" = None
    past_runs: int = 0
    waits_until: datetime | None = None

    @cached_property
    def late(self) -> Late:
        return Late(self.store.values if self.store else None, self.now)

    @cached_property
    def runs(self) -> RunLists:
        # Another repository sends us no events.
        seen = self.store.seen if self.store and not self.home else None
        return RunLists(self.github.actions, seen, self.late, self.now)

    @cached_property
    def branches(self) -> Branches:
        ours = self.store.seen if self.store and not self.home else None
        return Branches(self.github, ours)

    @property
    def awaits_all(self) -> bool:
        """Whether every workflow and other CI is waited for. A CI job does so only if told to."""
        config = self.live.config
        is_told = self.waits_until is None or "required_jobs" in config.model_fields_set
        return bool(config.required_jobs) and is_told

    def is_early(self, sha: str) -> bool:
        """Whether more of this commit's runs may yet appear."""
        if not (self.store and self.policy.grace):
            return False
        return self.now < self.store.seen.first_seen(sha, self.now) + self.policy.grace

    def link_to(self, subject: SubjectKey) -> str:
        repo = (self.home or self.github).repo
        return report_url(self.policy.public_url, repo.full_name, subject)


def live_config(github: RepoApi, store: "RepoStore | None", limits: Limits) -> LiveConfig:
    """Always the default branch's. A failed fetch is raised, since it is not "no config"."""
    data = github.code.file(CONFIG_PATH, github.repo.default_branch)
    try:
        config = load_config(data or b"", limits=limits)
    except ConfigError as error:
        mistake = str(error).partition("\n")[0]
        # What an earlier release took for valid may no longer be.
        with suppress(ConfigError):
            if store and (last_good := store.last_good_config()) is not None:
                problem = f"{mistake}. The last valid config is in use."
                return LiveConfig(load_config(last_good, limits=limits), data, problem)
        return LiveConfig(Config(), data, f"{mistake}. The defaults are in use.", lost=True)
    if store:
        store.keep_config(data or b"")
    return LiveConfig(config, data)
