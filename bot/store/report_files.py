"""A stored report, for a reader that wants one of its tables or none."""

import polars as pl

from bot.model.report import Report
from bot.model.stored import AnyFrame
from bot.store.blobs import Blobs


class ReportFiles:
    def __init__(self, blobs: Blobs, folder: str) -> None:
        self._blobs = blobs
        self._paths: dict[int, str] = {}
        # Every table in it is empty, so its state and counts must not be asked for.
        self.outline = blobs.load(folder, Report, self._placeholder)

    def scan(self, table: AnyFrame) -> pl.LazyFrame:
        """The real rows of one of the outline's tables."""
        return pl.scan_parquet(self._blobs.get(self._paths[id(table)]))

    def _placeholder(self, path: str, kind: type[AnyFrame]) -> AnyFrame:
        empty = kind()
        self._paths[id(empty)] = path
        return empty
