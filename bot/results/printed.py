"""Console output that only repeats a test report of the same run.

Many jobs upload their logs beside their reports, and some only when they fail.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bot.formats.unsupported import spellings
from bot.model.notices import Note
from bot.model.results import Contents, ParsedArtifact
from bot.model.tests import ever_failed, failing
from bot.results.names import role_of


def without_repeated_output(artifacts: Sequence[ParsedArtifact]) -> list[ParsedArtifact]:
    """Leaves out the tests of each log whose platform, or whose run, has them in a report."""

    def reports_beside(own: ParsedArtifact) -> pl.DataFrame:
        # The name of an artifact of logs need not be that of the platform.
        platform = own.label.platform
        is_placed = platform and role_of(own.name) != "by_product"
        has_reports = platform in {a.label.platform for a in artifacts if _reported(a).height}
        near = (
            a for a in artifacts if a.label.platform == platform or not (is_placed or has_reports)
        )
        return pl.concat(map(_reported, near))

    return [
        replace(a, contents=_without(a.contents, reports_beside(a))) if a.contents.printed else a
        for a in artifacts
    ]


def _reported(artifact: ParsedArtifact) -> pl.DataFrame:
    cases, printed = artifact.contents.cases, artifact.contents.printed
    return cases.filter(~pl.col("source").is_in(printed)) if printed else cases


def _without(contents: Contents, reported: pl.DataFrame) -> Contents:
    if reported.is_empty():
        return contents
    known = spellings(reported["name"].unique())
    has_failure = reported.select(ever_failed().any()).item()
    # CTest keeps a log of the programs that it reports on as one test each.
    is_wrapped = reported.select((pl.col("framework") == "ctest").any()).item()
    repeated = set()
    for (file,), own in contents.cases.filter(pl.col("source").is_in(contents.printed)).group_by(
        "source"
    ):
        shared = sum(not known.isdisjoint(spellings([name])) for name in own["name"])
        is_told = 2 * shared > own.height or (is_wrapped and "LastTest" in file)
        # The same names with another verdict are another run.
        if is_told and (has_failure or not own.select(failing().any()).item()):
            repeated.add(file)
    note = "not counted, since a report has the same tests"
    return replace(
        contents,
        cases=contents.cases.filter(~pl.col("source").is_in(list(repeated))),
        reports={file: time for file, time in contents.reports.items() if file not in repeated},
        printed=[file for file in contents.printed if file not in repeated],
        gaps=[gap for gap in contents.gaps if gap.file not in repeated],
        notes=[*contents.notes, *(Note(file, note) for file in sorted(repeated))],
    )
