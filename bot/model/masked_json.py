"""JSON data with its secrets masked, whatever keys it has. `upload` runs this without polars."""

import json
import re
from functools import cache
from typing import Any

from bot.model.masking import MASK, mask, mask_name

# The columns and keys that tell one thing from another. Any other is masked too, without a tag.
NAMES = frozenset(
    {
        *("platform", "group", "file", "class", "name", "case", "variant", "metric"),
        *("path", "reference_path", "source", "reference", "against", "comparisons", "runner"),
        *("platforms", "suite_platforms", "test_config", "test_file", "test_class", "test_name"),
    }
)
# Keys that may label their value as a secret. A package's name, such as tiktoken, does not.
_LABEL = re.compile(r"[A-Z0-9_]+|(?i:(?:.*[_-])?(?:password|passwd|secret|token|api[_-]?key))")


class MaskedList(list[Any]):
    """Made from a masked table, and too long to go through again."""


def masked_json(data: Any, **options: Any) -> str:
    return json.dumps(masked_data(data), **options)


def masked_data(data: Any) -> Any:
    """A copy of nested dicts, lists and tuples. Subclasses of `str`, such as HTML, stay."""
    as_text, as_name = cache(mask), cache(mask_name)
    is_label = cache(lambda key: _LABEL.fullmatch(str(key)))

    def walk(part: Any, is_name: bool) -> Any:
        if type(part) is str:
            return as_name(part) if is_name else as_text(part)
        if isinstance(part, list | tuple) and not isinstance(part, MaskedList):
            return [walk(item, is_name) for item in part]
        if isinstance(part, dict):
            return {walk(k, True): value_of(k, v, is_name) for k, v in part.items()}
        return part

    def value_of(key: Any, value: Any, is_name: bool) -> Any:
        shown = walk(value, is_name or key in NAMES)
        if type(shown) is str and is_label(key) and MASK not in shown:
            return MASK if as_text(f'{key}="{shown}"').startswith(f'{key}="{MASK}') else shown
        return shown

    return walk(data, False)
