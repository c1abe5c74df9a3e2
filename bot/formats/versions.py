"""Package versions from the output of `pip freeze`."""

import re

from bot.formats import logs
from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.source import SMALL_BYTES, Source
from bot.model.masking import mask_name

_NAME = r"([A-Za-z0-9][\w.-]*)(?:\[[\w,.-]*\])?"
_PINNED = re.compile(rf"{_NAME} ?===? ?(\d[\w.+!-]*)(?: *[;\\].*)?")
_FROM_URL = re.compile(rf"{_NAME} @ (\w[\w+]*:\S+)(?: *;.*)?")
_EDITABLE = re.compile(r"-e (\S+)#egg=([\w.-]+)\S*")
# Workflows that build a package from source put its commit in place of the URL.
_COMMIT = re.compile(rf"{_NAME} ([0-9a-f]{{7,40}})")
_RANGE = re.compile(rf"{_NAME} ?(?:[<>]|[~!]=|==[\d.]*\*).*")
_LONGEST_LINE = 2000


def read_versions(text: str, *, allow_other_lines: bool = False) -> dict[str, str]:
    """Gives the packages' versions, or none unless the text lists exact ones."""
    versions = {}
    has_requirement = False
    for raw in text.splitlines():
        line = raw[:_LONGEST_LINE].partition(" #")[0].strip()
        if match := _PINNED.fullmatch(line) or _COMMIT.fullmatch(line):
            versions[_normalised(match[1])] = match[2]
            has_requirement |= match.re is _PINNED
        elif match := _FROM_URL.fullmatch(line):
            versions[_normalised(match[1])] = _version_in(match[2])
            has_requirement = True
        elif match := _EDITABLE.fullmatch(line):
            versions[_normalised(match[2])] = _version_in(match[1])
        elif not line or line.startswith(("#", "-e ", "--")):
            continue
        elif _RANGE.fullmatch(line) or not allow_other_lines:
            return {}
    return versions if has_requirement or allow_other_lines else {}


def _normalised(package: str) -> str:
    # Masked first, since a token in this form would not be known for one.
    return re.sub(r"[-_.]+", "-", mask_name(package)).lower()


def _version_in(url: str) -> str:
    """Gives the commit, a wheel's version, or the last part.

    Never the host, which may hold a token.
    """
    path = re.split("[#?]", url)[0].partition("//")[2].partition("/")[2].rstrip("/")
    if "@" in path:
        return path.rpartition("@")[2]
    last = path.rpartition("/")[2].replace("%2B", "+")
    return last.split("-")[1] if last.endswith(".whl") and "-" in last else last or "unknown"


def _read(source: Source, results: FileResults) -> None:
    if results.is_untouched():
        is_named = bool(re.fullmatch(r"versions?|.*freeze.*", results.stem.lower()))
        results.versions = read_versions(logs.text(source.log), allow_other_lines=is_named)


FORMAT = Format("package versions", 1, lambda source: len(source.data) <= SMALL_BYTES, _read)
