"""The patterns of signals.toml and causes.toml, compiled."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Generic, TypeVar

import re2

from bot.formats.tests.runners import runner_patterns
from bot.model.diagnosis import Cause

# Raise this when the code gives a log another diagnosis. A change to the rules needs nothing.
_CODE_VERSION = 3


@dataclass(frozen=True)
class Signal:
    """A shape of line. signals.toml explains the fields."""

    name: str
    patterns: Sequence[str]
    unless: str = ""
    weight: float = 0
    cap: float | None = None
    hidden: bool = False
    after: int = 1


@dataclass(frozen=True)
class Rule:
    """A known cause. causes.toml explains the fields."""

    cause: Cause
    category: str
    next_step: str
    patterns: Sequence[str] = ()
    unless: str = ""
    breaks_anything: bool = False
    knock_on: bool = False
    depth: int = 0


Entry = TypeVar("Entry", Signal, Rule)


class Matcher(Generic[Entry]):
    """Tries every pattern in one pass over a line."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._set = re2.Set.SearchSet(_options())
        self._entries: dict[int, Entry] = {}
        self._exceptions: dict[int, int] = {}
        for entry in entries:
            index = self._set.Add("|".join(f"(?:{pattern})" for pattern in entry.patterns))
            self._entries[index] = entry
            if entry.unless:
                self._exceptions[index] = self._set.Add(entry.unless)
        self._set.Compile()

    def matching(self, text: str) -> list[Entry]:
        """Gives the entries that match, in the order of the file."""
        found = self._set.Match(text.encode())
        if not found:
            return []
        return [
            self._entries[index]
            for index in sorted(found)
            if index in self._entries and self._exceptions.get(index) not in found
        ]


@cache
def signals() -> Matcher[Signal]:
    return Matcher(signal_rules())


def signal_rules() -> list[Signal]:
    return [Signal(**entry) for entry in _read("signals.toml")["signal"]]


@cache
def causes() -> Matcher[Rule]:
    return Matcher(cause_rules())


def cause_rules() -> list[Rule]:
    return [Rule(**entry) for entry in _read("causes.toml")["rule"]]


@cache
def sieve() -> Any:
    return compiled("|".join(_read("signals.toml")["sieve"]))


@cache
def runner_notes() -> list[tuple[bytes, str]]:
    return [(entry["text"].encode(), entry["note"]) for entry in _read("causes.toml")["note"]]


def built_in_rules() -> list[object]:
    """Gives all that decides a diagnosis, apart from the log and the repository's own rules."""
    return [_CODE_VERSION, _read("signals.toml"), _read("causes.toml"), runner_patterns()]


def compiled(pattern: str) -> Any:
    """Searches text or bytes. The library keeps recent patterns compiled."""
    return re2.compile(pattern, _options())


@cache
def _options() -> Any:
    options = re2.Options()
    options.max_mem = 32 << 20
    options.log_errors = False
    options.never_capture = True
    return options


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files("bot.triage").joinpath(name).read_text(encoding="utf-8"))
