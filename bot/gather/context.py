"""What gathering has to work with: the config, the operator's policy and a share of memory."""

import gc
import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python

from bot.config.load import CONFIG_PATH, ConfigError, load_config
from bot.config.schema import Config, SuiteConfig
from bot.gather.run_lists import Branches, Late, RunLists
from bot.github.repository import RepoApi
from bot.model.caching import cached_property
from bot.model.limits import MIB, Limits
from bot.model.stored import digest
from bot.model.tasks import SubjectKey
from bot.render.checks import report_url
from bot.store.in_memory import MemoryStore, Unknown

# For each byte of zipped reports, as `benchmarks/big_push.py` measures: with the tables that are
# made of them, and when only the report on them is loaded.
TO_EVALUATE, TO_REUSE = 40, 12
_SMALL_BYTES = 32 * MIB
# A task that has been put off for this long goes before any that has not begun.
_PATIENCE = timedelta(minutes=1)
# One that has not asked again for this long has gone to another worker.
_GONE = timedelta(seconds=20)


class NoRoomError(Exception):
    """Other tasks hold the memory. Waiting for it would hold a thread, so the task is put off."""


class MemoryBudget:
    """Bounds the memory of one process's tasks, by having large work take its turn.

    Small work never waits, and a task that is alone may take any amount.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._held: dict[str, int] = {}
        # When each task was first and last put off, the longest waiting first.
        self._put_off: dict[str, tuple[datetime, datetime]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def share(self, task: str, now: datetime) -> Iterator["MemoryShare"]:
        share = MemoryShare(partial(self._admit, task, now))
        try:
            yield share
        finally:
            # Tables are few objects, so a cycle that holds them never sets off a collection.
            if share.size > _SMALL_BYTES:
                gc.collect()
            with self._lock:
                # One that was refused holds nothing, and keeps its place.
                if self._held.pop(task, None):
                    self._put_off.pop(task, None)

    def _admit(self, task: str, now: datetime, size: int) -> None:
        with self._lock:
            self._put_off = {t: at for t, at in self._put_off.items() if now - at[1] < _GONE}
            # Given up at once, so that of two that grow together, one goes on.
            has_begun = self._held.pop(task, None)
            is_full = self._held and size + sum(self._held.values()) > self._most
            if is_full or (not has_begun and self._overdue(now) not in (None, task)):
                since, _ = self._put_off.get(task, (now, now))
                self._put_off[task] = since, now
                raise NoRoomError("large tasks are using the memory")
            self._held[task] = size

    def _overdue(self, now: datetime) -> str | None:
        waiting = (t for t, (since, _) in self._put_off.items() if now - since > _PATIENCE)
        return next((task for task in waiting if task not in self._held), None)


@dataclass
class MemoryShare:
    # Told the share's size as it grows.
    admit: Callable[[int], None] | None = None
    size: int = 0

    def reserve(self, more: int) -> None:
        self.size += more
        if self.admit and more and self.size > _SMALL_BYTES:
            self.admit(self.size)


if TYPE_CHECKING:
    from bot.store.repositories import RepoStore
    from bot.store.seen import Seen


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
    store: "RepoStore | MemoryStore"
    live: LiveConfig
    policy: Policy
    now: datetime
    app_id: int | None = None
    own_login: str = ""
    # Our own repository, where the runs are another's.
    home: RepoApi | None = None
    memory: MemoryShare = field(default_factory=MemoryShare)
    # With a store in memory: how many earlier runs to read for noise and flakes. In a CI job, also
    # the time until which it can wait.
    past_runs: int = 0
    waits_until: datetime | None = None

    @cached_property
    def late(self) -> Late:
        return Late(self.store.values, self.now)

    @cached_property
    def runs(self) -> RunLists:
        return RunLists(self.github.actions, self._seen, self.late, self.now)

    @cached_property
    def branches(self) -> Branches:
        return Branches(self.github, self._seen)

    @property
    def _seen(self) -> "Seen | Unknown":
        # Another repository sends us no events.
        return Unknown() if self.home else self.store.seen

    def inputs_key(self, suite: SuiteConfig, inputs: object) -> str:
        """Gives a digest of these inputs, the code, the config and the limits."""
        live, policy = self.live, self.policy
        rules = [live.config, live.lost, suite, policy.limits, dict(policy.stores)]
        return digest([_code_version(), to_jsonable_python([rules, inputs], bytes_mode="hex")], 32)

    @property
    def awaits_all(self) -> bool:
        """Whether every workflow and other CI is waited for. A CI job does so only if told to."""
        config = self.live.config
        is_told = self.waits_until is None or "required_jobs" in config.model_fields_set
        return bool(config.required_jobs) and is_told

    def is_early(self, sha: str) -> bool:
        """Whether more of this commit's runs may yet appear."""
        return self.now < self.store.seen.first_seen(sha, self.now) + self.policy.grace

    def link_to(self, subject: SubjectKey) -> str:
        repo = (self.home or self.github).repo
        return report_url(self.policy.public_url, repo.full_name, subject)


def live_config(github: RepoApi, store: "RepoStore | MemoryStore", limits: Limits) -> LiveConfig:
    """Loads the default branch's config. A failed fetch is raised, since it is not "no config"."""
    data = github.code.file(CONFIG_PATH, github.repo.default_branch)
    try:
        config = load_config(data or b"", limits=limits)
    except ConfigError as error:
        mistake = str(error).partition("\n")[0]
        # What an earlier release took for valid may no longer be.
        with suppress(ConfigError):
            if (last_good := store.last_good_config()) is not None:
                problem = f"{mistake}. The last valid config is in use."
                return LiveConfig(load_config(last_good, limits=limits), data, problem)
        return LiveConfig(Config(), data, f"{mistake}. The defaults are in use.", lost=True)
    store.keep_config(data or b"")
    return LiveConfig(config, data)


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".toml"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
