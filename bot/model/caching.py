"""A cached property that takes no lock.

Python 3.11's own holds one lock for all instances of a class, so one thread that waits for GitHub
inside it would hold up every other installation.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property:  # noqa: N801
        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Of two threads that both work it out, both get the first one's value.
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
