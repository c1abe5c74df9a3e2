"""Which files of a PyTorch artifact count, and what its tests are called."""

from collections.abc import Sequence
from typing import TypeVar

import polars as pl

from bot.formats.pytorch.reports import in_pytorch_layout, launched_module
from bot.model.notices import Gap, Note
from bot.model.results import ParsedArtifact

Notice = TypeVar("Notice", Gap, Note)
_IS_PYTORCH = pl.col("file") != ""


def test_files(artifact: ParsedArtifact) -> dict[str, str]:
    """Each report that counts, with the `file` of its tests.

    PyTorch's artifacts also hold XML that is checked in, outside the runner's folders.
    """
    reports = artifact.contents.reports
    laid_out = {name: launched_module(name) for name in reports if in_pytorch_layout(name)}
    if artifact.label.pytorch and laid_out:
        return laid_out
    return {name: laid_out.get(name, "") for name in reports}


def about_reports(artifact: ParsedArtifact, notices: Sequence[Notice]) -> list[Notice]:
    """PyTorch uploads every XML and CSV file of its test folder, broken fixtures included."""
    if not artifact.label.pytorch or not any(map(in_pytorch_layout, artifact.contents.reports)):
        return list(notices)
    return [
        notice
        for notice in notices
        if not (notice.file or "").endswith((".xml", ".csv"))
        or in_pytorch_layout(notice.file or "")
    ]


def module_hidden_by(gap: Gap, artifact: ParsedArtifact) -> str | None:
    """A bad report costs only the module that wrote it."""
    is_report = gap.file and artifact.contents.has_results and in_pytorch_layout(gap.file)
    return launched_module(gap.file or "") if is_report else None


def pytorch_name() -> pl.Expr:
    """As its own tools have it: cut at an object's address."""
    name = pl.col("name")
    return pl.when(_IS_PYTORCH).then(name.str.replace(r"(?s)at 0x.*", "")).otherwise(name)


def with_pytorch_classes(tests: pl.DataFrame) -> pl.DataFrame:
    """As its own tools have them: undotted."""
    is_dotted = tests["class"].str.contains(".", literal=True)
    if not (tests["file"].filter(is_dotted) != "").any():
        return tests
    short = pl.col("class").str.replace(r"(?s).*\.", "")
    return tests.with_columns(pl.when(_IS_PYTORCH).then(short).otherwise("class").alias("class"))
