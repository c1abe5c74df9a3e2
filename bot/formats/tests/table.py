"""The tests of an artifact's files as one table."""

import polars as pl

from bot.formats.records import Column, FileTests, Outcome
from bot.model.limits import failure_of
from bot.model.notices import Gap
from bot.model.retries import in_order, only_repeated, worst
from bot.model.tests import CASES, OUTCOME, failing

_ATTRIBUTES = ("classname", "name", "time", "file", "line", "hostname")
# Python objects are turned into columns this often, which bounds their memory.
_BATCH = 30_000
_KEY = ["source", "class", "name"]
_MOST_REPEATS = 65_535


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
    count = 0
    outcomes, positions, ends = [Outcome("passed")], list[int](), list[int]()
    for _, report in reports:
        outcomes += report.outcomes.values()
        positions += map(count.__add__, report.outcomes)
        count += len(report.cases)
        ends.append(count)
    every = pl.int_range(count, eager=True)
    sources = pl.Series(ends).search_sorted(every, "right")
    chosen = (every * 0).scatter(positions, pl.int_range(1, len(outcomes), eager=True))

    files = pl.DataFrame(
        [(name, report.framework) for name, report in reports],
        {name: CASES[name] for name in ("source", "framework")},
        orient="row",
    )
    described = pl.DataFrame(
        pl.Series(key, values, pl.Boolean if key == "flaky" else pl.String).cast(OUTCOME[key])
        for key, values in zip(Outcome._fields, zip(*outcomes, strict=True), strict=True)
    )
    attributes = pl.DataFrame(_column(name, reports, count) for name in _ATTRIBUTES)
    table = (
        attributes.hstack(files[sources])
        .hstack(described[chosen])
        .with_columns(
            pl.col("classname").alias("class"),
            pl.col("name").fill_null(""),
            pl.col("line").cast(pl.UInt32, strict=False),
            seconds=_seconds(attributes["time"]),
            path=pl.col("file").cast(OUTCOME["path"]),
            repeats=pl.lit(None, OUTCOME["repeats"]),
        )
        .with_row_index("position")
    )
    return only_repeated(table, _KEY, lambda rows: _settled(rows, reports)).select(CASES.names())


def _column(attribute: str, reports: list[tuple[str, FileTests]], count: int) -> pl.Series:
    if not any(attribute in report.cases.columns for _, report in reports):
        return pl.Series(attribute, dtype=pl.String).clear(count)
    values: Column = []
    for _, report in reports:
        values += report.cases.column(attribute)
    return pl.Series(attribute, values, pl.String)


def _settled(rows: pl.DataFrame, reports: list[tuple[str, FileTests]]) -> pl.DataFrame:
    """The rows of one `run` are attempts at one test. Any others are namesakes."""
    spans, offset = [], 0
    for _, report in reports:
        inner = report.suite_starts if report.repeats == "unclear" else ()
        starts = sorted({0, *inner})
        spans += [(offset + at, report.repeats) for at in starts if at < len(report.cases)]
        offset += len(report.cases)
    suites = pl.DataFrame(spans, {"start": pl.UInt32, "meaning": pl.String}, orient="row")
    rows = rows.hstack(suites[suites["start"].search_sorted(rows["position"], "right") - 1])

    place, meaning = [*_KEY, "hostname", "path", "start"], pl.col("meaning")
    fails_after_a_pass = (failing() & (pl.col("status") == "passed").cum_max()).any().over(place)
    apart = (meaning == "namesakes") | ((meaning == "unclear") & fails_after_a_pass)
    rows = rows.with_columns(run=pl.when(apart).then("position"))
    count = pl.len().over(*place, "run").clip(upper_bound=_MOST_REPEATS)
    rows = rows.with_columns(repeats=pl.when(count > 1).then(count).cast(OUTCOME["repeats"]))
    return worst(in_order(rows, [*place, "run"]), _KEY)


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
