"""Reading a config, with a line and a suggestion for each mistake."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bot.config.schema import PERCENT_KEYS, Config, doubt_about_percent
from bot.model.limits import Limits, size, variable
from bot.model.masking import shortened
from bot.model.notices import UserError
from bot.model.text import decode

CONFIG_PATH = ".github/paritybot.yml"
_DEFAULT_LIMITS = Limits()
_MOST_MISTAKES = 50

Location = tuple[str, ...]


@dataclass(frozen=True)
class Mistake:
    line: int
    message: str


class ConfigError(UserError):
    def __init__(self, file: str, mistakes: list[Mistake]) -> None:
        super().__init__("\n".join(f"{file}, line {m.line}: {m.message}" for m in mistakes))
        self.mistakes = mistakes


class _Loader(yaml.SafeLoader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        # PyYAML lets Python's own errors out for a value that does not fit its tag.
        try:
            return super().construct_object(node, deep)
        except (LookupError, AttributeError, TypeError, ValueError, OverflowError):
            problem = f'not a valid {node.tag.rpartition(":")[2]}; put text in "quotes"'
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


def load_config(data: bytes, file: str = CONFIG_PATH, limits: Limits = _DEFAULT_LIMITS) -> Config:
    if len(data) > limits.yaml_bytes:
        most = f"{size(limits.yaml_bytes)} ({variable('yaml_bytes')})"
        raise ConfigError(file, [Mistake(1, f"the file is larger than {most}")])
    lines: dict[Location, int] = {}
    try:
        loader = _Loader(decode(data))
        if root := loader.get_single_node():
            _index(root, lines, limits)
        return Config.model_validate(root and loader.construct_document(root))
    except ValidationError as error:
        explained = (_explain(each, lines) for each in error.errors()[:_MOST_MISTAKES])
        mistakes = sorted(explained, key=lambda mistake: mistake.line)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        unquoted = "undefined alias" in str(error) or "scanning an alias" in str(error)
        hint = '; put a value that starts with * or { in "quotes"' if unquoted else ""
        mistakes = [Mistake(line, f"{error.problem}{hint}")]
    except RecursionError:
        mistakes = [
            Mistake(1, f"nested more than {limits.yaml_depth} deep ({variable('yaml_depth')})")
        ]
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mistakes = [Mistake(1, f"not readable as YAML ({str(error).splitlines()[0]})")]
    raise ConfigError(file, mistakes)


def config_warnings(data: bytes) -> list[str]:
    """Gives the warnings about a config that is valid."""
    suites = (yaml.load(decode(data), _Loader) or {}).get("suites") or {}
    return [
        f"suites.{name}.{key}: {doubt}"
        for name, suite in suites.items()
        for key in PERCENT_KEYS
        if (doubt := doubt_about_percent((suite or {}).get(key)))
    ]


def _index(root: yaml.Node, lines: dict[Location, int], limits: Limits) -> None:
    """Counts with aliases expanded, which is how a small file can grow without bound."""
    characters = 0

    def visit(node: yaml.Node, location: Location) -> None:
        nonlocal characters
        characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if len(location) > limits.yaml_depth:
            problem = f"nested more than {limits.yaml_depth} deep ({variable('yaml_depth')})"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        if len(lines) > limits.yaml_nodes or characters > limits.yaml_bytes:
            most = f"{limits.yaml_nodes:,} values or {size(limits.yaml_bytes)}"
            passed = variable("yaml_nodes" if len(lines) > limits.yaml_nodes else "yaml_bytes")
            problem = f"more than {most} once aliases are expanded ({passed})"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        for step, start, child in _children(node):
            if (*location, step) in lines:
                raise yaml.MarkedYAMLError(problem=f"'{step}' is given twice", problem_mark=start)
            lines[*location, step] = start.line + 1
            characters += len(step) if isinstance(node, yaml.MappingNode) else 0
            visit(child, (*location, step))

    visit(root, ())


def _children(node: yaml.Node) -> Iterator[tuple[str, Any, yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="not a plain key", problem_mark=key.start_mark)
            yield key.value, key.start_mark, value
    elif isinstance(node, yaml.SequenceNode):
        yield from ((str(i), item.start_mark, item) for i, item in enumerate(node.value))


def _explain(error: ErrorDetails, lines: dict[Location, int]) -> Mistake:
    location = tuple(str(step) for step in error["loc"])
    written = next((location[:n] for n in range(len(location), 0, -1) if location[:n] in lines), ())
    where = ".".join(location if error["type"] == "missing" else written) or "the file"
    if error["type"] == "extra_forbidden":
        message = f"unknown key '{where}'; {_suggest(location[-1], _keys_at(location[:-1]))}"
    elif error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        value = shortened(str(error["input"]), 60)
        message = f"{where} cannot be '{value}'; {_suggest(value, choices)}"
    elif error["type"] in ("model_type", "dict_type"):
        message = f"{where} should hold keys and values, as in 'key: value'"
    else:
        reason = error["msg"].removeprefix("Value error, ").replace("valid tuple", "list")
        message = f"{where}: {reason}"
    return Mistake(lines.get(written, 1), message)


def _suggest(word: str, choices: list[str]) -> str:
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"


def _keys_at(location: Location) -> list[str]:
    root = Config.model_json_schema()

    def resolved(schema: dict[str, Any]) -> dict[str, Any]:
        schema = schema.get("anyOf", [schema])[0]
        return dict(root["$defs"][schema["$ref"].split("/")[-1]]) if "$ref" in schema else schema

    schema = root
    for step in location:
        inner = [schema.get("properties", {}).get(step), schema.get("items")]
        inner += [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")]
        schema = resolved(next(filter(None, inner)))
    return list(schema["properties"])
