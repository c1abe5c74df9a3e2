"""Where one file of an artifact belongs, and which of its tests count."""

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.globs import file_captures, glob_regex
from bot.model.results import ParsedArtifact
from bot.model.tests import shown_file


def platform_and_group(
    artifact: ParsedArtifact, source: str, suite: SuiteConfig, own: str = ""
) -> tuple[str, str]:
    """`own` is the group that the file names itself. Only the config overrules it."""
    captured = (suite.files and file_captures(suite.files, source)) or {}
    configured = any("{group}" in pattern for pattern in suite.artifact)
    group = captured.get("group") or (own if own and not configured else artifact.label.group)
    return artifact.label.platform or captured.get("platform", ""), suite.fold.get(group, group)


def without_excluded(tests: pl.DataFrame, suite: SuiteConfig) -> pl.DataFrame:
    for column, globs in (
        (shown_file(), suite.exclude_files),
        (pl.col("class"), suite.exclude_classes),
    ):
        if globs:
            tests = tests.filter(~column.str.contains("|".join(map(glob_regex, globs))))
    return tests
