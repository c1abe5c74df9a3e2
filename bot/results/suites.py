"""Which suite an artifact's contents go to, and which of its files are left out."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.config.schema import Config, SuiteConfig, sorts_by_content
from bot.model.builds import NO_FILES
from bot.model.globs import file_captures
from bot.model.notices import NOT_UNDERSTOOD, TOO_MUCH, Gap, Note
from bot.model.results import Contents
from bot.results.names import artifact_captures, names_benchmarks, role_of

# A file of these kinds that cannot be read says nothing of results.
_OPAQUE = re.compile(
    r"(?:^|/)[^./]*$|\.(?:7z|rar|zst|xz|bz2|lz4|zip|tar|tgz|jar|whl|bin|exe|so|a|dll|dylib|img|iso"
    r"|deb|rpm|dmg|apk|pt|png|jpe?g|webm|mp4|tar\.gz)$",
    re.IGNORECASE,
)


def share_of(name: str, suite: SuiteConfig, artifact: str, contents: Contents) -> Contents | None:
    """Gives the part of an artifact's contents that goes to this suite, if any does."""
    contents = without_excluded_files(contents, suite)
    if not suite.artifact and not is_worth_reporting(artifact, contents):
        return None
    if not sorts_by_content(name, suite):
        return contents

    def is_ours(notice: Gap | Note) -> bool:
        if isinstance(notice, Gap) and notice.about == NOT_UNDERSTOOD:
            # Only what looks like benchmarks has a group.
            return name == ("benchmarks" if notice.group else "tests")
        return _suite_of(notice.file, artifact, contents) == name

    share = replace(
        contents,
        gaps=list(filter(is_ours, contents.gaps)),
        notes=list(filter(is_ours, contents.notes)),
    )
    if name == "tests":
        share = replace(share, measurements=(), versions={})
    else:
        share = replace(share, cases=contents.cases.clear(), reports={}, logs={})
    empty = not (contents.has_results or contents.gaps or contents.versions or contents.logs)
    lands_here = empty and _suite_of(None, artifact, contents) == name
    holds = share.has_results or share.gaps or share.versions or share.logs
    return share if holds or lands_here else None


def why_unread(artifact: str, contents: Contents) -> str:
    """Says why an artifact that is left out of every suite could not be read through."""
    if not contents.gaps or is_worth_reporting(artifact, contents):
        return ""
    first = contents.gaps[0]
    return first.message if first.file in (None, artifact) else f"{first.file}: {first.message}"


def is_worth_reporting(artifact: str, contents: Contents) -> bool:
    """Whether an artifact holds results, or its name or files say that it should."""
    if contents.has_results or contents.reports or contents.logs or contents.versions:
        return True
    if role_of(artifact) == "results" or any(gap.about == NO_FILES for gap in contents.gaps):
        return True
    like_results = any(
        gap.about == TOO_MUCH or (gap.file and not _OPAQUE.search(gap.file))
        for gap in contents.gaps
    )
    return like_results and role_of(artifact) != "by_product"


def _suite_of(file: str | None, artifact: str, contents: Contents) -> str:
    if file and (file in contents.reports or file.lower().endswith(".xml")):
        return "tests"
    if contents.measurements or (names_benchmarks(artifact) and not contents.reports):
        return "benchmarks"
    return "benchmarks" if file and names_benchmarks(file) else "tests"


def without_excluded_files(contents: Contents, suite: SuiteConfig) -> Contents:
    return _excused(contents, suite.exclude_files, "left out, as `exclude_files` asks")


def without_others_tables(
    contents: Contents, artifact: str, suite: SuiteConfig, config: Config
) -> Contents:
    """Leaves out the tables that another suite's `csv:` describes."""
    is_described = not suite.csv and any(
        other.csv and artifact_captures(other.artifact or ["*"], artifact) is not None
        for other in config.suites.values()
    )
    tables = ["*.csv", "*.tsv"] if is_described else []
    return _excused(contents, tables, "left to the suite whose `csv:` describes it")


def _excused(contents: Contents, globs: Sequence[str], why: str) -> Contents:
    excused = {
        gap.file: Note(gap.file, why)
        for gap in contents.gaps
        if gap.about == NOT_UNDERSTOOD and file_captures(globs, gap.file or "") is not None
    }
    if not excused:
        return contents
    gaps = [gap for gap in contents.gaps if gap.file not in excused]
    return replace(contents, gaps=gaps, notes=[*contents.notes, *excused.values()])
