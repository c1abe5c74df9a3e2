"""A file as the readers get it."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class File:
    """`name` is a relative path with forward slashes. `data` is already out of any archive."""

    name: str
    data: bytes
