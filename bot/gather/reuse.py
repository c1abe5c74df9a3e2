"""What a look keeps, so that the next can tell that a suite's report still holds."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from bot.compare.evidence import Absence
from bot.config.schema import SuiteConfig
from bot.gather.context import Context
from bot.gather.memory import TO_REUSE
from bot.gather.target import Target
from bot.model.caching import cached_property
from bot.model.report import Baseline, SuiteReport
from bot.model.stored import digest
from bot.results.uploading_jobs import MeasuringJob, UploadingJob


@dataclass(frozen=True)
class Trail:
    """What a look went on to consult, and the little of its evidence that is needed later."""

    # As `BaselineSearch` has them.
    depths: dict[int, dict[bool, int]]
    # The head's runs whose workflow has results on the base branch.
    usual: Sequence[int]
    # False where the runs hold nothing for this suite.
    applies: bool = False
    baselines: Sequence[Baseline] = ()
    failing: Sequence[str] = ()
    runs_with_failing_tests: Sequence[int] = ()
    has_tests: bool = False
    zipped_bytes: int = 0
    uploaders: Sequence[UploadingJob] = ()
    measuring_jobs: Sequence[MeasuringJob] = ()
    absences: Sequence[Absence] = ()
    # As `SuiteRuns.interim_inputs` gave them.
    interim: str = ""


_KEPT = TypeAdapter(tuple[str, Trail])


class EarlierReport:
    """The stored report on a subject, and the trail behind each of its suites."""

    def __init__(self, context: Context, target: Target) -> None:
        self._context, self._target = context, target

    def trail(self, suite: str) -> tuple[str, Trail] | None:
        """With the inputs that it led to."""
        store = self._context.store
        try:
            return (
                _KEPT.validate_json((store.values.read(self._about(suite)) or [""])[0])
                if store
                else None
            )
        except ValidationError:
            return None

    def keep(self, suite: str, inputs: str, trail: Trail) -> None:
        if store := self._context.store:
            fact = _KEPT.dump_json((inputs, trail)).decode()
            store.values.write(self._about(suite), fact, self._context.now)

    def suite(self, name: str, inputs: str, trail: Trail) -> SuiteReport | None:
        self._context.memory.reserve(TO_REUSE * trail.zipped_bytes)
        return next((s for s in self._suites if (s.name, s.inputs) == (name, inputs)), None)

    @cached_property
    def _suites(self) -> Sequence[SuiteReport]:
        store = self._context.store
        report = store.reports.load_if_whole(self._target.key) if store else None
        return report.suites if report else ()

    def _about(self, suite: str) -> str:
        return f"trail of {suite} for {self._target.key}"


def inputs_key(context: Context, suite: SuiteConfig, inputs: object) -> str:
    return digest([rules_key(context, suite), to_jsonable_python(inputs, bytes_mode="hex")], 32)


def rules_key(context: Context, suite: SuiteConfig) -> str:
    """The code, the config and the limits. Nothing that is keyed on it has to outlast them."""
    live, policy = context.live, context.policy
    rules = [live.config, live.lost, suite, policy.limits, dict(policy.stores)]
    return digest([_code_version(), to_jsonable_python(rules)])


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    files = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".toml"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
