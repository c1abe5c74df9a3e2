"""The tests of an artifact's files as one table."""

import polars as pl

from bot.formats.records import FileTests, Outcome
from bot.model.limits import failure_of
from bot.model.notices import Gap
from bot.model.retries import in_order, only_repeated, worst
from bot.model.tests import CASES, OUTCOME

_ATTRIBUTES = dict.fromkeys(["classname", "name", "time", "file", "line", "hostname"], pl.String)
# Python objects are turned into columns this often, which bounds their memory.
_BATCH = 30_000


class CasesTable:
    def __init__(self) -> None:
        self._tables = [CASES.to_frame()]
        self._waiting: list[tuple[str, FileTests]] = []
        self._cases = 0
        self.gaps: list[Gap] = []

    def add(self, source: str, report: FileTests) -> None:
        self._waiting.append((source, report))
        self._cases += len(report.cases)
        if self._cases >= _BATCH:
            self._convert()

    def finished(self) -> pl.DataFrame:
        self._convert()
        return pl.concat(self._tables)

    def _convert(self) -> None:
        if self._cases:
            self._append(self._waiting)
        self._waiting, self._cases = [], 0

    def _append(self, reports: list[tuple[str, FileTests]]) -> None:
        """Should a batch fail, only the report at fault is lost."""
        try:
            self._tables.append(_table(reports))
        except Exception as error:
            if len(reports) == 1:
                self.gaps.append(Gap(reports[0][0], failure_of(error)))
                return
            for source, report in reports:
                if report.cases:
                    self._append([(source, report)])


def _table(reports: list[tuple[str, FileTests]]) -> pl.DataFrame:
    cases = [case for _, report in reports for case in report.cases]
    sources: list[int] = []
    outcomes = [Outcome("passed")]
    chosen = [0] * len(cases)
    for number, (_, report) in enumerate(reports):
        for index, outcome in report.outcomes.items():
            chosen[len(sources) + index] = len(outcomes)
            outcomes.append(outcome)
        sources += [number] * len(report.cases)

    source = pl.Series("source", [name for name, _ in reports], CASES["source"])
    described = pl.DataFrame(
        pl.Series(key, values, pl.Boolean if key == "flaky" else pl.String).cast(OUTCOME[key])
        for key, values in zip(Outcome._fields, zip(*outcomes, strict=True), strict=True)
    )
    attributes = pl.from_dicts(cases, _ATTRIBUTES)
    table = (
        attributes.with_columns(source[pl.Series(sources, dtype=pl.UInt32)])
        .hstack(described[pl.Series(chosen, dtype=pl.UInt32)])
        .with_columns(
            pl.col("classname").alias("class"),
            pl.col("name").fill_null(""),
            pl.col("line").cast(pl.UInt32, strict=False),
            seconds=_seconds(attributes["time"]),
            path=pl.col("file").cast(OUTCOME["path"]),
        )
    )
    key = ["source", "class", "name"]
    return only_repeated(
        table, key, lambda rows: worst(in_order(rows, [*key, "hostname", "path"]), key)
    ).select(CASES.names())


def _seconds(times: pl.Series) -> pl.Expr:
    """'1,310.25' has a thousands mark and '0,25' a decimal comma."""
    time = pl.col("time").str.strip_chars()
    if not times.str.contains(",", literal=True).any():
        return _valid(time)
    thousands = time.str.contains(r"\.|^[1-9]\d{0,2}(,\d{3}){2,}$")
    plain = pl.when(thousands).then(time.str.replace_all(",", "", literal=True))
    return _valid(plain.otherwise(time.str.replace(",", ".", literal=True)))


def _valid(time: pl.Expr) -> pl.Expr:
    number = time.cast(pl.Float64, strict=False)
    return pl.when(number.is_finite() & (number >= 0)).then(number)
