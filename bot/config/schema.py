"""The keys of `.github/paritybot.yml`. Field docstrings become the JSON Schema's descriptions."""

import math
import re
from collections.abc import Sequence
from itertools import chain
from typing import Annotated, Any, Literal

import re2
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    model_validator,
)

from bot.model.ci import Run
from bot.model.findings import RerunReason
from bot.model.globs import check_glob, matches
from bot.model.units import Better

DEFAULT_SUITES = ("tests", "benchmarks")
PERCENT_KEYS = ("threshold", "max_lost")


def parse_percent(value: Any) -> float:
    """Gives a share: 0.05 for each of '5%', '5' and 5."""
    try:
        number = float(str(value).strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{value!r} is not a percentage; write it like 5%")
    return number / 100


def doubt_about_percent(value: Any) -> str | None:
    """Gives a warning for a bare 0.05, which is 0.05% and seldom what its writer meant."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return (
        f"{value} means {number:g}%; write {100 * number:g}% if you mean that"
        if 0 < number < 1
        else None
    )


def _check_regex(pattern: str) -> str:
    options = re2.Options()
    options.log_errors = False
    try:
        re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"not an RE2 pattern ({reason}); RE2 has no lookaround") from None
    return pattern


def _check_repo(name: str) -> str:
    if not re.fullmatch(r"[\w-][\w.-]*/\.*[\w-][\w.-]*", name, re.ASCII):
        raise ValueError("write a repository as owner/name")
    return name


def _check_suite_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,60}", name):
        raise ValueError("a suite's name is up to 60 letters, digits, '_', '.' and '-'")
    if name.lower() == "config":
        raise ValueError("the check `paritybot / config` has this name; give the suite another")
    return name


def _check_webhook(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,60}", name, re.ASCII):
        raise ValueError("give the NAME of the operator's PARITYBOT_NOTIFY_NAME, and never a URL")
    return name


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else [] if value is None else value


def _as_counts(value: Any) -> Any:
    if isinstance(value, int) or (isinstance(value, str) and value.strip().isdecimal()):
        return {"": value}
    if isinstance(value, list) and all(isinstance(group, str) for group in value):
        return dict.fromkeys(value)
    if not isinstance(value, dict):
        raise ValueError("write a whole number such as 1071, a list of groups, or 'group: number'")
    return value


Glob = Annotated[str, AfterValidator(check_glob)]
Regex = Annotated[str, AfterValidator(_check_regex)]
_OneOrMany = BeforeValidator(_as_list, json_schema_input_type=str | list[str])
Globs = Annotated[tuple[Glob, ...], _OneOrMany]
Names = Annotated[tuple[str, ...], _OneOrMany]
Percent = Annotated[float, BeforeValidator(parse_percent, json_schema_input_type=str | float)]
Counts = Annotated[
    dict[str, PositiveInt | None],
    BeforeValidator(_as_counts, json_schema_input_type=int | list[str] | dict[str, int | None]),
]
SuiteName = Annotated[str, AfterValidator(_check_suite_name)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _nothing_is_defaults(cls, value: Any) -> Any:
        return {} if value is None else value


class CsvValue(Section):
    unit: str = ""
    better: Better | None = None


class CsvTable(Section):
    key: Annotated[Names, Field(min_length=1)]
    """The columns that name a row."""
    values: Annotated[dict[str, CsvValue], Field(min_length=1)]
    """The columns to compare."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a table whose numbers could be read either way."""


class Platform(Section):
    workflow: Globs = ()
    """The file names of the workflows that test this platform."""
    job: Globs = ()
    """The names of its jobs."""
    optional: bool = False
    """Whether this platform's results may be missing."""
    groups: Globs = ()
    """The only groups that it runs."""

    @property
    def is_spread(self) -> bool:
        """Whether several workflows may each test a part of it."""
        return len(self.workflow) > 1 or any("*" in glob for glob in self.workflow)


class Dispatch(Section):
    inputs: dict[str, bool | int | float | str] = {}
    """The inputs that `/parity bench` sends. People may type other values for them."""
    allow: Names = ()
    """More inputs that people may type."""
    sha_input: str | None = None
    """The input that takes the pull request's SHA, which lets forks be measured."""

    def inputs_for(self, sha: str) -> dict[str, str]:
        given = {
            k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in self.inputs.items()
        }
        return given | ({self.sha_input: sha} if self.sha_input else {})


class Notify(Section):
    culprit: bool = False
    """Comment on the pull request that broke the base branch."""
    webhook: Annotated[str, AfterValidator(_check_webhook)] | None = None
    """The NAME of one of the operator's PARITYBOT_NOTIFY_NAME variables."""


class SkipRule(Section):
    """Names a kind of disagreement. All the patterns given must match."""

    reason: str
    message: Regex | None = None
    file: Regex | None = None
    class_: Regex | None = Field(default=None, alias="class")
    name: Regex | None = None
    group: Regex | None = None


class TriageRule(Section):
    pattern: Regex
    """Matched against each line of a failed job's log."""
    cause: Literal["infrastructure", "code", "unknown"]
    category: str = "custom"
    next_step: str = ""


class Triage(Section):
    rules: tuple[TriageRule, ...] = ()
    """Tried before the built-in rules."""


class SuiteConfig(Section):
    artifact: Globs = ()
    """Patterns for artifact names, which may use {platform}, {group}, {shard}, {shards}, {job}."""
    workflow: Globs = ()
    """File names of the workflows that feed this suite. Left out, any workflow may."""
    files: Globs = ()
    """Patterns for the files to read in an artifact, which may use {group} and {platform}."""
    reference: str | None = None
    """The platform that the others should agree with, or a benchmark variant not under test."""
    platforms: dict[str, Platform] = {}
    """The platforms to expect, and how to tell their artifacts apart."""
    exclude_platforms: Globs = ()
    """Platforms to leave out."""
    baseline: Literal["auto", "merge-base", "nightly", "none"] = "auto"
    """What to compare with. merge-base is for workflows that check out the head."""
    dispatched_by: Names = ()
    """Accounts whose manual runs are trusted as baselines and history."""
    threshold: Percent | None = None
    """The smallest slowdown that matters. It must also stand out from the benchmark's noise."""
    max_lost: Percent | None = None
    """The share of the baseline's tests that may stop running. 100% turns this off.

    Left out, it is 10% and at least 5 tests, not counting the files that the change touched.
    """
    required: bool = False
    """Its workflow must run for every pull request that it applies to."""
    paths: Names = ()
    """It applies only to changes that match, in the syntax of a workflow's `paths`."""
    expect: Counts = {}
    """The groups that must be present, with or without the number of rows in each."""
    groups: Globs = ()
    """Keep only these groups."""
    exclude_groups: Globs = ()
    """Groups to leave out."""
    exclude_files: Globs = ()
    """Test files to leave out."""
    exclude_classes: Globs = ()
    """Test classes to leave out."""
    exclude_jobs: Globs = ()
    """Jobs whose artifacts and failures are left out."""
    fold: dict[str, str] = {}
    """Count one group as another, such as distributed_4gpu: distributed."""
    skip_reasons: tuple[SkipRule, ...] = ()
    """Tried before the built-in rules."""
    previous_status: str | None = None
    """A status CSV in the default branch whose reasons, assignees and comments carry over."""
    csv: CsvTable | None = None
    """How to read a table of your own."""
    better: dict[Glob, Better] = {}
    """The direction of metrics or benchmarks whose files give none."""
    advisory: bool = False
    """Report findings and gaps without failing the check."""
    dispatch: Dispatch | None = None
    """Lets `/parity bench` start this suite's workflow."""
    bisect: bool = False
    """Search for the commit behind a breakage. Needs dispatch.sha_input."""
    archive: bool = False
    """Keep the reports and artifacts of its nightly and manual runs past retention."""
    tracking_issue: bool = False
    """Keep one issue up to date with the latest nightly or polled report."""
    repo: Annotated[str, AfterValidator(_check_repo)] | None = None
    """Another repository whose runs to report on. The operator must allow the pair."""
    store: str | None = None
    """A bucket of artifacts that the operator defined."""

    @model_validator(mode="after")
    def _can_bisect(self) -> "SuiteConfig":
        if self.bisect and (self.repo or not (self.dispatch and self.dispatch.sha_input)):
            raise ValueError("bisect needs dispatch.sha_input, and a suite of this repository")
        return self

    @property
    def selects_tests(self) -> bool:
        return (self.max_lost or 0) >= 1

    def runs_group(self, platform: str, group: str) -> bool:
        own = self.platforms[platform].groups if platform in self.platforms else ()
        chosen = all(matches(globs, group) for globs in (self.groups, own) if globs)
        excluded = matches(self.exclude_groups, group) or matches(self.exclude_platforms, platform)
        return chosen and not excluded

    def workflows(self) -> list[str]:
        """Gives the workflows that feed the suite, or none where any may."""
        own = [platform.workflow for platform in self.platforms.values()]
        return [*self.workflow, *chain(*own)] if self.workflow or all(own) else []

    def platforms_of(self, run: Run) -> dict[str, Platform]:
        """Gives the platforms that this run's workflow may test."""
        listed = self.platforms.items()
        return {name: p for name, p in listed if not p.workflow or is_of(run, p.workflow)}

    def is_optional(self, platform: str) -> bool:
        return platform in self.platforms and self.platforms[platform].optional


class Config(Section):
    comment: Literal["always", "on-findings", "never"] = "always"
    """When to comment on a pull request."""
    required_jobs: Globs = ("*",)
    """Jobs, other Apps' checks and commit statuses whose failure fails the check."""
    optional_jobs: Globs = ()
    """Jobs, other Apps' checks and commit statuses that never block."""
    exclude_artifacts: Globs = ()
    """Artifacts to ignore, although they are named like results."""
    keep_acceptances: bool = False
    """Whether accepted failures and slowdowns stay accepted after a push."""
    rerun: Annotated[
        tuple[RerunReason, ...],
        BeforeValidator(_as_list, json_schema_input_type=RerunReason | list[RerunReason]),
    ] = ()
    """What the App may run again by itself."""
    notify: Notify = Field(default_factory=Notify)
    """Whom to tell of a breakage."""
    suites: dict[SuiteName, SuiteConfig] = {}
    triage: Triage = Field(default_factory=Triage)

    def requires(self, job: str) -> bool:
        return matches(self.required_jobs, job) and not matches(self.optional_jobs, job)

    def named_jobs(self) -> list[str]:
        """Gives the globs that ask for a particular job or check, which must then report."""
        named = (glob for glob in self.required_jobs if glob.strip("*"))
        return [glob for glob in named if not matches(self.optional_jobs, glob)]

    def trusted_actors(self) -> tuple[str, ...]:
        return tuple(actor for suite in self.suites.values() for actor in suite.dispatched_by)

    def all_suites(self) -> dict[str, SuiteConfig]:
        """Gives the suites. Refining only `tests` or `benchmarks` keeps the other."""
        if all(sorts_by_content(name, suite) for name, suite in self.suites.items()):
            return {name: self.suites.get(name, SuiteConfig()) for name in DEFAULT_SUITES}
        return self.suites


def sorts_by_content(name: str, suite: SuiteConfig) -> bool:
    return name in DEFAULT_SUITES and not suite.artifact and not suite.repo


def is_of(run: Run, workflows: Sequence[str]) -> bool:
    """Tells whether the run is of a workflow that is given by its file, path or name."""
    return matches(map(file_name, workflows), run.workflow) or matches(workflows, run.name)


def file_name(workflow: str) -> str:
    return workflow.rpartition("/")[2]
