"""What a GitHub workflow file says: when the workflow runs, and how its jobs are arranged."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from bot.model.globs import matches
from bot.model.limits import Limits
from bot.model.paths import is_selected
from bot.model.text import decode

WORKFLOWS = ".github/workflows/"
_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.DOTALL)
_MATRIX_TEST = re.compile(
    r"(?P<no>!)?(?:(?P<function>\w+)\()?matrix\.(?P<key>[\w.-]+)"
    r"(?:\s*(?P<sign>==|!=|,)\s*'?(?P<value>[^']*?)'?\)?)?"
)
# GitHub's own limit is 10, but deeper calls are rare and each costs a request.
_DEEPEST_CALL = 2


@dataclass(frozen=True)
class Trigger:
    """One event under `on`, with its filters by their keys."""

    filters: Mapping[str, Sequence[str]]

    def takes_branch(self, branch: str) -> bool:
        has_branches = self.filters.keys() & {"branches", "branches-ignore"}
        only_tags = self.filters.keys() & {"tags", "tags-ignore"} and not has_branches
        return not only_tags and self._takes("branches", [branch])

    def takes_files(self, files: Sequence[str] | None) -> bool:
        """None stands for a change whose files are not known."""
        return files is None or self._takes("paths", files)

    @property
    def is_for_every_push(self) -> bool:
        """Whether a pull request starts it with no label or other step."""
        return "types" not in self.filters or {"opened", "synchronize"} <= {*self.filters["types"]}

    def _takes(self, key: str, names: Sequence[str]) -> bool:
        if wanted := self.filters.get(key):
            return any(is_selected(wanted, name) for name in names)
        ignored = self.filters.get(f"{key}-ignore")
        return not ignored or not all(is_selected(ignored, name) for name in names)


@dataclass(frozen=True)
class WorkflowJob:
    # A called workflow's jobs have their caller's key and a slash before their own.
    key: str
    # Globs for the names that GitHub lists it under.
    names: tuple[str, ...]
    needs: tuple[str, ...]
    # Its `if`.
    condition: str
    continue_on_error: str
    matrix: Mapping[str, Any]
    # Globs for the names of its artifacts. None where a step or workflow that it calls may upload.
    artifacts: tuple[str, ...] | None

    def may_fail(self, name: str) -> bool:
        """Whether `continue-on-error` holds for the job of this name, as far as the file tells."""
        text = self.continue_on_error.strip().removeprefix("${{").removesuffix("}}")
        return any(
            all(self._holds(test.strip(), name) for test in tests.split("&&"))
            for tests in text.split("||")
        )

    def _holds(self, test: str, name: str) -> bool:
        if not (found := _MATRIX_TEST.fullmatch(test)):
            return test.lower() == "true"
        value, other = self._value(found["key"], name).lower(), (found["value"] or "").lower()
        results = {
            "==": value == other,
            "!=": bool(value) and value != other,
            "contains": other in value,
            "startswith": value.startswith(other),
            "endswith": value.endswith(other),
            "": value not in ("", "false"),
        }
        result = results.get((found["function"] or found["sign"] or "").lower())
        return result is not None and result != bool(found["no"])

    def _value(self, key: str, name: str) -> str:
        """A matrix value of the job of this name. GitHub gives only the name, which has others."""

        def is_named(value: Any) -> bool:
            return bool(re.search(rf"(?<![\w.]){re.escape(str(value))}(?![\w.])", name))

        def fit(row: Mapping[str, Any]) -> int:
            own = [value for k, value in row.items() if k in self.matrix]
            return sum(map(is_named, row.values())) if all(map(is_named, own)) else 0

        rows = [_mapping(row) for row in _list(self.matrix.get("include"))]
        rows += [{key: value} for value in _list(self.matrix.get(key))]
        best = max(rows, key=lambda row: (fit(row), key in row), default={})
        return str(best.get(key, "")) if fit(best) else ""


@dataclass(frozen=True)
class Workflow:
    triggers: Mapping[str, Trigger]
    jobs: Sequence[WorkflowJob]

    def job(self, name: str) -> WorkflowJob | None:
        """The entry behind a job that GitHub lists: the one that spells most of its name."""
        fits = [
            (len(glob.replace("*", "")), job)
            for job in self.jobs
            for glob in job.names
            if matches([glob], name)
        ]
        return max(fits, key=lambda fit: fit[0])[1] if fits else None

    def upstream(self, job: WorkflowJob) -> set[str]:
        """The keys of the jobs that it needs, directly or through others."""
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
    """Globs for the names that a job takes once its matrix and its calls are spelled out."""
    glob = _as_glob(name)
    return glob, f"{glob} (*", f"{glob} / *"


def load_workflow(
    read: Callable[[str], bytes | None], file: str, limits: Limits, depth: int = 0
) -> Workflow | None:
    """None for a file that is absent or cannot be read, which then excuses nothing."""
    data = read(WORKFLOWS + file)
    try:
        fits = data and len(data) <= limits.yaml_bytes
        # Every value stays text, or `on` would be read as true.
        root = yaml.load(decode(data), yaml.BaseLoader) if data and fits else None
    except (yaml.YAMLError, RecursionError):
        return None
    if not isinstance(root, dict):
        return None
    events = _mapping(root.get("on")) or dict.fromkeys(_texts(root.get("on")))
    triggers = {
        event: Trigger({key: _texts(value) for key, value in _mapping(filters).items()})
        for event, filters in events.items()
    }
    jobs: list[WorkflowJob] = []
    for key, entry in _mapping(root.get("jobs")).items():
        jobs.append(caller := _job(key, _mapping(entry)))
        called = _text(_mapping(entry).get("uses")).partition(f"./{WORKFLOWS}")[2]
        if called and depth < _DEEPEST_CALL:
            inner = load_workflow(read, called, limits, depth + 1)
            jobs += _called_jobs(caller, inner.jobs if inner else ())
    return Workflow(triggers, jobs)


def _job(key: str, entry: Mapping[str, Any]) -> WorkflowJob:
    steps = [
        (_text(s.get("uses")), s.get("with")) for s in map(_mapping, _list(entry.get("steps")))
    ]
    artifacts = tuple(
        _as_glob(_text(_mapping(inputs).get("name")) or "*")
        for action, inputs in steps
        if "upload-artifact" in action
    )
    calls = "uses" in entry or any(action.startswith("./") for action, _ in steps)
    return WorkflowJob(
        key,
        name_globs(_text(entry.get("name")) or key),
        tuple(_texts(entry.get("needs"))),
        _text(entry.get("if")),
        _text(entry.get("continue-on-error")),
        _mapping(_mapping(entry.get("strategy")).get("matrix")),
        None if calls and not artifacts else artifacts,
    )


def _called_jobs(caller: WorkflowJob, jobs: Sequence[WorkflowJob]) -> Iterator[WorkflowJob]:
    for job in jobs:
        yield replace(
            job,
            key=f"{caller.key}/{job.key}",
            names=tuple(f"{outer} / {own}" for outer in caller.names[:2] for own in job.names),
            needs=(*caller.needs, *(f"{caller.key}/{need}" for need in job.needs)),
        )


def _as_glob(text: str) -> str:
    return re.sub("[{}]", "?", _EXPRESSION.sub("*", text))


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _texts(value: Any) -> list[str]:
    return [each for each in _list(value) if isinstance(each, str)]
