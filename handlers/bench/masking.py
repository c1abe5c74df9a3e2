"""Keeping secrets out of the `--out` folder, which is made to be uploaded."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bot.model.masking import MASK, mask_name, masked_data
from bot.render.writers.plain import printable

# A shorter value would be found in ordinary text.
_SHORTEST_SECRET = 8
# Lists of samples are most of a large file, and masking them would take seconds after each run.
_SAMPLES = re.compile(r"(\[[\d\s.,eE+-]{200,}\])")


class Masker:
    """Masks what looks like a secret, and the values of variables that are named like one.

    GitHub hides a job's secrets in its log, whatever they look like, but not in its artifacts.
    """

    def __init__(self, variables: Mapping[str, str]) -> None:
        values = (v for name, v in variables.items() if MASK in masked_data({name: v}).values())
        self._secrets = sorted((v for v in values if len(v) >= _SHORTEST_SECRET), key=len)

    def text(self, text: str) -> str:
        for secret in reversed(self._secrets):
            text = text.replace(secret, MASK)
        parts = _SAMPLES.split(text)
        parts[::2] = map(printable, parts[::2])
        return "".join(parts)

    def copy(self, source: Path, target: Path, most_bytes: int) -> None:
        """Copies a folder's text files. Others cannot be masked, and a link may lead anywhere."""
        for path in source.rglob("*"):
            data = None
            with suppress(OSError):
                if path.is_file() and path.resolve() == path and path.stat().st_size <= most_bytes:
                    data = path.read_bytes()
            if data is not None and b"\0" not in data:
                copy = target.joinpath(*map(mask_name, path.relative_to(source).parts))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_text(self.text(data.decode(errors="replace")), encoding="utf-8")
