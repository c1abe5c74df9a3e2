"""What a GitHub workflow file says: when the workflow runs, and how its jobs are arranged."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import yaml

from bot.model.globs import matches
from bot.model.limits import Limits
from bot.model.paths import is_selected
from bot.model.text import decode

WORKFLOWS = ".github/workflows/"
_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.DOTALL)
_MATRIX_VALUE = re.compile(r"\$\{\{\s*matrix\.([\w.-]+)\s*\}\}")
_MATRIX_TEST = re.compile(
    r"(?P<no>!)?(?:(?P<function>\w+)\()?matrix\.(?P<key>[\w.-]+)"
    r"(?:\s*(?P<sign>==|!=|,)\s*'?(?P<value>[^']*?)'?\)?)?"
)
_MOST_ROWS = 256
# GitHub's own limit is 10, but deeper calls are rare and each costs a request.
_DEEPEST_CALL = 2
# Stands for the `concurrency` group of a file that we cannot read.
_UNSEEN = "?"


@dataclass(frozen=True)
class Trigger:
    """One event under `on`, with its filters by their keys."""

    filters: Mapping[str, Sequence[str]]

    def takes_branch(self, branch: str) -> bool:
        has_branches = self.filters.keys() & {"branches", "branches-ignore"}
        only_tags = self.filters.keys() & {"tags", "tags-ignore"} and not has_branches
        return not only_tags and self._takes("branches", [branch])

    def takes_files(self, files: Sequence[str] | None) -> bool:
        # None stands for a change whose files are not known.
        return files is None or self._takes("paths", files)

    @property
    def is_for_every_push(self) -> bool:
        """Tells whether a pull request starts it with no label or other step."""
        return "types" not in self.filters or {"opened", "synchronize"} <= {*self.filters["types"]}

    def _takes(self, key: str, names: Sequence[str]) -> bool:
        if wanted := self.filters.get(key):
            return any(is_selected(wanted, name) for name in names)
        ignored = self.filters.get(f"{key}-ignore")
        return not ignored or not all(is_selected(ignored, name) for name in names)


@dataclass(frozen=True)
class Step:
    uses: str
    run: str
    # Its `if` and its `with`.
    condition: str
    inputs: Mapping[str, str]
    # It has a `continue-on-error`.
    is_tolerated: bool
    # If it uploads, a glob for the artifact's name in each job of the matrix.
    artifacts: tuple[str, ...]


@dataclass(frozen=True)
class WorkflowJob:
    # A called workflow's jobs have their caller's key and a slash before their own.
    key: str
    # Globs for the names that GitHub lists it under.
    names: tuple[str, ...]
    needs: tuple[str, ...]
    # Its `if`.
    condition: str
    steps: tuple[Step, ...]
    # Globs for the names under which its `continue-on-error` is known to hold.
    tolerated: tuple[str, ...]
    # It has a `continue-on-error` that only a run can work out.
    may_be_tolerated: bool
    # The expressions in its matrix.
    matrix_source: str
    # What its steps run, and the values that they and its outputs are given.
    script: str
    # Globs for the names of its artifacts. None where a step or workflow that it calls may upload.
    artifacts: tuple[str, ...] | None
    # The keys of its matrix whose values tell its jobs apart.
    matrix_keys: tuple[str, ...]
    # Its own or else the workflow's. A single word such as `read-all` is a key.
    permissions: Mapping[str, str]

    @property
    def step_conditions(self) -> tuple[str, ...]:
        return tuple(step.condition for step in self.steps)


@dataclass(frozen=True)
class Workflow:
    triggers: Mapping[str, Trigger]
    jobs: Sequence[WorkflowJob]
    # Its own `concurrency` group and those of its jobs.
    groups: Sequence[str] = ()

    def may_displace(self, input_name: str | None = None) -> bool:
        """Tells whether a new run may share a group with others, so that one is cancelled."""
        return bool(self._common_groups(input_name))

    def shares_a_group_with(self, other: "Workflow", input_name: str | None = None) -> bool:
        """Tells whether a new run may be in one group with a run of another workflow."""

        def globs(groups: Sequence[str]) -> list[str]:
            # GitHub ignores case in a group's name.
            return [
                _as_glob(g).lower() for g in groups if g != _UNSEEN and "github.workflow" not in g
            ]

        pairs = product(globs(self._common_groups(input_name)), globs(other._common_groups(None)))
        return any(matches([ours], theirs) or matches([theirs], ours) for ours, theirs in pairs)

    def _common_groups(self, input_name: str | None) -> list[str]:
        """Gives the groups that neither a run's id nor this input keeps to one run."""
        apart = ["github.run_id", "github.run_number"]
        apart += [f"inputs.{input_name}"] if input_name else []
        return [group for group in self.groups if not any(word in group for word in apart)]

    def job(self, name: str) -> WorkflowJob | None:
        """Gives the entry behind a job that GitHub lists: the one that spells most of its name."""
        fits = [
            (len(glob.replace("*", "")), job)
            for job in self.jobs
            for glob in job.names
            if matches([glob], name)
        ]
        return max(fits, key=lambda fit: fit[0])[1] if fits else None

    def tolerates(self, name: str) -> bool:
        """Tells whether the job of this name may fail.

        A name that is all expression proves nothing.
        """
        job = self.job(name)
        return job is not None and matches([glob for glob in job.tolerated if glob != "*"], name)

    def upstream(self, job: WorkflowJob) -> set[str]:
        """Gives the keys of the jobs that it needs, directly or through others."""
        found: set[str] = set()
        wanted = list(job.needs)
        while wanted:
            need = wanted.pop()
            for other in self.jobs:
                if other.key not in found and f"{other.key}/".startswith(f"{need}/"):
                    found.add(other.key)
                    wanted += other.needs
        return found


def name_globs(name: str) -> tuple[str, ...]:
    """Gives globs for the names that a job takes once its matrix and its calls are spelled out."""
    glob = _as_glob(name)
    return glob, f"{glob} (*", f"{glob} / *"


def load_workflow(
    read: Callable[[str], bytes | None], file: str, limits: Limits, depth: int = 0
) -> Workflow | None:
    """Gives the workflow, if there is one. An unreadable one runs always, and excuses nothing."""
    if (data := read(WORKFLOWS + file)) is None:
        return None
    root: Mapping[str, Any] = {"on": "pull_request"}
    with suppress(yaml.YAMLError, RecursionError):
        if len(data) <= limits.yaml_bytes:
            # Every value stays text, or `on` would be read as true.
            root = _mapping(yaml.load(decode(data), yaml.BaseLoader))
    events = _mapping(root.get("on")) or dict.fromkeys(_texts(root.get("on")))
    triggers = {
        event: Trigger({key: _texts(value) for key, value in _mapping(filters).items()})
        for event, filters in events.items()
    }
    jobs: list[WorkflowJob] = []
    groups = [_group(root) if "jobs" in root else _UNSEEN]
    for key, entry in _mapping(root.get("jobs")).items():
        job = _job(key, {"permissions": root.get("permissions"), **_mapping(entry)})
        called = _text(_mapping(entry).get("uses")).partition(f"./{WORKFLOWS}")[2]
        is_read = called and depth < _DEEPEST_CALL
        inner = load_workflow(read, called, limits, depth + 1) if is_read else None
        jobs += _with_called_jobs(job, inner.jobs) if inner else [job]
        unseen = [_UNSEEN] if "uses" in _mapping(entry) else []
        groups += [_group(_mapping(entry)), *(inner.groups if inner else unseen)]
    return Workflow(triggers, jobs, list(filter(None, groups)))


def _group(owner: Mapping[str, Any]) -> str:
    given = owner.get("concurrency")
    return _text(given) or _text(_mapping(given).get("group"))


def _job(key: str, entry: Mapping[str, Any]) -> WorkflowJob:
    steps = list(map(_mapping, _list(entry.get("steps"))))
    artifacts = tuple(
        _as_glob(_text(_mapping(step.get("with")).get("name")) or "*")
        for step in steps
        if "upload-artifact" in _text(step.get("uses"))
    )
    calls = "uses" in entry or any(_text(step.get("uses")).startswith("./") for step in steps)
    name, tolerance = _text(entry.get("name")) or key, _text(entry.get("continue-on-error"))
    matrix = _mapping(entry.get("strategy")).get("matrix")
    source = " ".join(text for text in _values(matrix, 3) if "${{" in text)
    rows = [] if source else _matrix_rows(_mapping(matrix))
    legs = [(glob, row) for row, shown in rows for glob in _leg_names(name, row, shown)]
    # A matrix that was skipped is listed once, under its name as written.
    spelled_out = (*(glob for glob, _ in legs), re.sub("[{}*]", "?", name))
    names = spelled_out if legs and _MATRIX_VALUE.search(name) else name_globs(name)
    always = _holds(tolerance, None)
    strict = {glob for glob, row in legs if not _holds(tolerance, row)}
    return WorkflowJob(
        key,
        names,
        tuple(_texts(entry.get("needs"))),
        _text(entry.get("if")),
        tuple(_step(step, [row for row, _ in rows]) for step in steps),
        names if always else tuple(glob for glob, _ in legs if glob not in strict),
        "${{" in tolerance,
        source,
        " ".join(_values([entry.get("outputs"), entry.get("env"), *steps], 3)),
        None if calls and not artifacts else artifacts,
        _matrix_keys(_mapping(matrix)),
        _fields(entry["permissions"]) or dict.fromkeys(_texts(entry["permissions"]), ""),
    )


def _step(step: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> Step:
    uses, inputs = _text(step.get("uses")), _fields(step.get("with"))
    name = inputs.get("name") or "artifact"
    is_upload = "upload-artifact" in uses
    return Step(
        uses,
        _text(step.get("run")),
        _text(step.get("if")),
        inputs,
        _text(step.get("continue-on-error")) not in ("", "false"),
        tuple(_spelled(name, row) for row in rows) or (_as_glob(name),) if is_upload else (),
    )


def _spelled(name: str, row: Mapping[str, Any]) -> str:
    """Gives a glob for a name in one job of a matrix."""
    return _as_glob(_MATRIX_VALUE.sub(lambda found: _value(row, found[1]), name)).strip()


def _matrix_keys(matrix: Mapping[str, Any]) -> tuple[str, ...]:
    axes = [key for key in matrix if key not in ("include", "exclude")]
    first = _mapping(next(iter(_list(matrix.get("include"))), None))
    return tuple(axes or islice(first, 1))


def _matrix_rows(matrix: Mapping[str, Any]) -> list[tuple[dict[str, Any], list[str]]]:
    """Gives each job's values, with those that GitHub puts in its name."""
    axes = {k: _list(values) for k, values in matrix.items() if k not in ("include", "exclude")}
    combinations = islice(product(*axes.values()), _MOST_ROWS) if axes else ()
    rows = [(dict(zip(axes, each, strict=True)), _values(list(each), 2)) for each in combinations]
    added = []
    for extra in map(_mapping, _list(matrix.get("include"))[:_MOST_ROWS]):
        own = {k: _values(value, 1) for k, value in extra.items() if k in axes}
        fitting = [row for row, _ in rows if all(_values(row[k], 1) == own[k] for k in own)]
        for row in fitting:
            row.update(extra)
        added += [] if fitting else [(dict(extra), _values(extra, 2))]
    return rows + added


def _leg_names(name: str, row: Mapping[str, Any], shown: Sequence[str]) -> list[str]:
    if _MATRIX_VALUE.search(name):
        glob = _spelled(name, row)
        return [glob, f"{glob} / *"]
    start = f"{_as_glob(name)} ({_as_glob(', '.join(shown))}"
    return [f"{start})", f"{start}, *"]


def _holds(expression: str, row: Mapping[str, Any] | None) -> bool:
    """Tells whether it is known to be true for these matrix values. With None, for any."""

    def is_true(test: str) -> bool:
        if row is None or not (found := _MATRIX_TEST.fullmatch(test)):
            return test.lower() == "true"
        value, other = _value(row, found["key"]).lower(), (found["value"] or "").lower()
        results = {
            "==": value == other,
            "!=": value != other,
            "contains": other in value,
            "startswith": value.startswith(other),
            "endswith": value.endswith(other),
            "": value not in ("", "false"),
        }
        result = results.get((found["function"] or found["sign"] or "").lower())
        return result is not None and result != bool(found["no"])

    text = expression.strip().removeprefix("${{").removesuffix("}}")
    return any(all(is_true(t.strip()) for t in tests.split("&&")) for tests in text.split("||"))


def _value(row: Mapping[str, Any], path: str) -> str:
    key, _, rest = path.partition(".")
    return _value(_mapping(row.get(key)), rest) if rest else _text(row.get(key))


def _values(value: Any, depth: int) -> list[str]:
    """Gives the texts in it. The bounds keep YAML's aliases from multiplying them."""
    if isinstance(value, str) or not depth:
        return [value] if isinstance(value, str) else []
    items = value.values() if isinstance(value, dict) else _list(value)
    return list(islice((text for item in items for text in _values(item, depth - 1)), _MOST_ROWS))


def _with_called_jobs(caller: WorkflowJob, jobs: Sequence[WorkflowJob]) -> Iterator[WorkflowJob]:
    def inside(names: Sequence[str]) -> tuple[str, ...]:
        outer = [name for name in caller.names if not name.endswith(" / *")]
        return tuple(f"{prefix} / {name}" for prefix in outer for name in names)

    # A caller that was skipped stands for all of its jobs.
    uploads = [job.artifacts for job in jobs]
    yield replace(caller, artifacts=None if None in uploads else sum(filter(None, uploads), ()))
    for job in jobs:
        yield replace(
            job,
            key=f"{caller.key}/{job.key}",
            names=inside(job.names),
            needs=(*caller.needs, *(f"{caller.key}/{need}" for need in job.needs)),
            tolerated=inside(job.tolerated),
        )


def _as_glob(text: str) -> str:
    return re.sub("[{}]", "?", _EXPRESSION.sub("*", text))


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _fields(value: Any) -> dict[str, str]:
    return {key: _text(each) for key, each in _mapping(value).items()}


def _list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _texts(value: Any) -> list[str]:
    return [each for each in _list(value) if isinstance(each, str)]
