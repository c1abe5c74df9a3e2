"""When a file that looks like results, and was not understood, is no gap after all."""

from collections.abc import Sequence
from dataclasses import replace

from bot.config.schema import Config, SuiteConfig
from bot.model.globs import file_captures
from bot.model.notices import NOT_UNDERSTOOD, Note
from bot.model.results import Contents
from bot.results.names import artifact_captures


def without_excluded_files(contents: Contents, suite: SuiteConfig) -> Contents:
    return _excused(contents, suite.exclude_files, "left out, as `exclude_files` asks")


def without_others_tables(
    contents: Contents, artifact: str, suite: SuiteConfig, config: Config
) -> Contents:
    """Each suite reads an artifact by itself, and only one of them need describe its tables."""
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
