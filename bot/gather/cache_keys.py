"""The keys of parsed artifacts and diagnoses. Each holds only what can change the result."""

import hashlib
from collections.abc import Sequence

from bot.config.schema import CsvTable, TriageRule
from bot.formats.contents import ReadOptions
from bot.formats.registry import format_versions
from bot.model.limits import Limits
from bot.model.stored import digest
from bot.triage.rules import built_in_rules

_READING_LIMITS = (
    *("inflated_bytes", "file_bytes", "files", "archive_depth"),
    *("file_items", "measurements", "xml_depth"),
)
_VERSION_1_LIMITS = (
    *("webhook_bytes", "artifact_bytes", *_READING_LIMITS),
    *("yaml_bytes", "yaml_depth", "yaml_nodes", "log_bytes", "commands_per_minute"),
)


def artifact_key(options: ReadOptions) -> str:
    """What the config asks for, then how it was read."""
    limits = {name: getattr(options.limits, name) for name in _READING_LIMITS}
    return f"{_asked_for(options)}/{digest([format_versions(), limits])}"


def asks_the_same(key: str, options: ReadOptions) -> bool | None:
    """Whether a copy was read for this config. None where its key does not tell."""
    if "/" in key:
        return key.partition("/")[0] == _asked_for(options)
    return key in version_1_keys(options) or None


def version_1_keys(options: ReadOptions) -> list[str]:
    """Version 1 hashed Python's spelling of the options, with every limit among them."""
    keys = []
    for limits in (options.limits, Limits()):
        listed = ", ".join(f"{name}={getattr(limits, name)}" for name in _VERSION_1_LIMITS)
        table = _spelled(options.table) if options.table else None
        text = f"(1, ReadOptions(files={options.files!r}, table={table}, limits=Limits({listed})))"
        keys.append(hashlib.sha256(text.encode()).hexdigest()[:16])
    return keys


def diagnosis_key(rules: Sequence[TriageRule]) -> str:
    own = [[rule.pattern, rule.cause, rule.category, rule.next_step] for rule in rules]
    return digest([digest(built_in_rules()), own])


def _asked_for(options: ReadOptions) -> str:
    return digest([options.files, options.table and options.table.model_dump(mode="json")])


def _spelled(table: CsvTable) -> str:
    values = ", ".join(
        f"{name!r}: CsvValue(unit={value.unit!r}, better={value.better!r})"
        for name, value in table.values.items()
    )
    return f"CsvTable(key={table.key!r}, values={{{values}}}, decimal={table.decimal!r})"
