"""The tests of an artifact's files as one table."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from bot.formats.records import BATCH, Case, FileTests, Outcome, Repeats, columns_of
from bot.model.limits import MIB, failure_of
from bot.model.notices import Gap
from bot.model.retries import in_order, only_repeated, worst
from bot.model.tests import CASES, OUTCOME, failing

# Until they are converted, cases hold every attribute that their file gave them.
_BATCH_BYTES = 2 * MIB
_KEY = ["source", "class", "name"]
_NO_CASES = CASES.to_frame()
_MOST_REPEATS = 65_535

_Reports = list[tuple[str, FileTests]]


class CasesTable:
    def __init__(self) -> None:
        self._waiting: _Reports = []
        self._waiting_cases = self._waiting_bytes = 0
        # In pieces. The attributes have a row for each case, the others for each report or outcome.
        self._pieces: dict[str, list[pl.Series]] = defaultdict(list)
        # The first outcome is that of every test that has none.
        self._keep(_outcome_columns([Outcome("passed")]))
        self._count = 0
        # Positions among the cases: where each report ends, and where each outcome belongs.
        self._ends: list[int] = []
        self._positions: list[int] = []
        # What a repeated name means, from each position onwards.
        self._spans: list[tuple[int, Repeats]] = []
        self.gaps: list[Gap] = []

    def add(self, source: str, report: FileTests, file_bytes: int = 0) -> None:
        if count := len(report.cases):
            self._waiting.append((source, report))
            self._waiting_cases += count
            self._waiting_bytes += file_bytes
        if self._waiting_cases >= BATCH or self._waiting_bytes >= _BATCH_BYTES:
            self._convert()

    def finished(self) -> pl.DataFrame:
        self._convert()
        try:
            return self._table() if self._count else _NO_CASES.clone()
        except Exception as error:
            self.gaps.append(Gap(None, failure_of(error)))
            return CASES.to_frame()

    def _convert(self) -> None:
        if self._waiting:
            self._append(self._waiting)
        self._waiting, self._waiting_cases, self._waiting_bytes = [], 0, 0

    def _append(self, reports: _Reports) -> None:
        # Should a batch fail, only the report at fault is lost.
        try:
            columns = _columns(reports)
        except Exception as error:
            if len(reports) == 1:
                self.gaps.append(Gap(reports[0][0], failure_of(error)))
                return
            for one in reports:
                self._append([one])
            return
        self._keep(columns)
        for _, report in reports:
            start, count = self._count, len(report.cases)
            suites = {0, *(report.suite_starts if report.repeats == "unclear" else ())}
            self._spans += [(start + at, report.repeats) for at in sorted(suites) if at < count]
            self._positions += map(start.__add__, report.outcomes)
            self._count += count
            self._ends.append(self._count)

    def _keep(self, columns: dict[str, pl.Series]) -> None:
        for name, column in columns.items():
            self._pieces[name].append(column)

    def _table(self) -> pl.DataFrame:
        def whole(*names: str) -> pl.DataFrame:
            return pl.DataFrame({n: pl.concat(self._pieces.pop(n), rechunk=True) for n in names})

        every = pl.int_range(self._count, eager=True)
        reports = whole("source", "framework").cast(pl.Categorical)
        outcomes = whole(*Outcome._fields).cast({"kind": OUTCOME["kind"]})
        chosen = (every * 0).scatter(self._positions, pl.int_range(1, outcomes.height, eager=True))
        attributes = whole(*self._pieces)
        table = (
            attributes.hstack(reports[pl.Series(self._ends).search_sorted(every, "right")])
            .hstack(outcomes[chosen])
            .with_columns(
                _with_runs_shared(attributes["classname"]).alias("class"),
                pl.col("name").fill_null(""),
                pl.col("line").cast(pl.UInt32, strict=False),
                seconds=_seconds(attributes["time"]),
                path=pl.col("file").cast(OUTCOME["path"]),
                repeats=pl.lit(None, OUTCOME["repeats"]),
                namesakes=pl.lit(None, OUTCOME["namesakes"]),
            )
            .with_row_index("position")
        )
        table = only_repeated(table, _KEY, lambda rows: _settled(rows, self._spans))
        return table.select(CASES.names())


def _columns(reports: _Reports) -> dict[str, pl.Series]:
    outcomes: list[Outcome] = []
    for _, report in reports:
        outcomes += report.outcomes.values()
    return {
        "source": pl.Series([name for name, _ in reports], dtype=pl.String),
        "framework": pl.Series([report.framework for _, report in reports], dtype=pl.String),
        **pl.concat(_attributes(reports)).to_dict(),
        **(_outcome_columns(outcomes) if outcomes else {}),
    }


def _outcome_columns(outcomes: list[Outcome]) -> dict[str, pl.Series]:
    columns = {
        name: pl.Series(values, dtype=pl.Boolean if name == "flaky" else pl.String)
        for name, values in zip(Outcome._fields, zip(*outcomes, strict=True), strict=True)
    }
    return columns | {"status": columns["status"].cast(OUTCOME["status"])}


def _attributes(reports: _Reports) -> Iterator[pl.DataFrame]:
    loose: list[Case] = []
    for _, report in reports:
        if report.cases.packed is not None:
            yield from (columns_of(loose), report.cases.packed)
            loose = []
        loose += report.cases.latest
    yield columns_of(loose)


def _with_runs_shared(texts: pl.Series) -> pl.Series:
    """Gives the same texts, with those that repeat the one before held only once."""
    begins = texts.ne_missing(texts.shift()).scatter(0, True)
    if 2 * begins.sum() > len(texts):
        return texts
    # Through a list, since a filtered column would still hold on to all the bytes.
    return pl.Series(texts.filter(begins).to_list(), dtype=pl.String)[begins.cum_sum() - 1]


def _settled(rows: pl.DataFrame, spans: list[tuple[int, Repeats]]) -> pl.DataFrame:
    # The rows of one `run` are attempts at one test. Any others only share its name.
    suites = pl.DataFrame(spans, {"start": pl.UInt32, "meaning": pl.String}, orient="row")
    rows = rows.hstack(suites[suites["start"].search_sorted(rows["position"], "right") - 1])

    place, meaning = [*_KEY, "hostname", "path", "start"], pl.col("meaning")
    fails_after_a_pass = (failing() & (pl.col("status") == "passed").cum_max()).any().over(place)
    # pytest's retries end at the first pass, and its failed tries are all written in one way.
    passes = pl.col("status") == "passed"
    is_mixed = (failing().any() & passes.last() & (passes.sum() > 1)).over(place)
    apart = (
        (meaning == "other tests")
        | ((meaning == "unclear") & fails_after_a_pass)
        | (pl.col("framework").eq_missing("pytest") & is_mixed)
    )
    rows = rows.with_columns(run=pl.when(apart).then("position"))
    count = pl.len().over(*place, "run").clip(upper_bound=_MOST_REPEATS)
    rows = rows.with_columns(repeats=pl.when(count > 1).then(count).cast(OUTCOME["repeats"]))
    return worst(in_order(rows, [*place, "run"]), _KEY)


def _seconds(times: pl.Series) -> pl.Expr:
    # '1,310.25' has a thousands mark and '0,25' a decimal comma.
    numbers = times.cast(pl.Float64, strict=False)
    all_are_plain = numbers.null_count() == times.null_count()
    if all_are_plain:
        return _valid(pl.lit(numbers))
    time = pl.col("time").str.strip_chars()
    thousands = time.str.contains(r"\.|^[1-9]\d{0,2}(,\d{3}){2,}$")
    plain = pl.when(thousands).then(time.str.replace_all(",", "", literal=True))
    dotted = plain.otherwise(time.str.replace(",", ".", literal=True))
    return _valid(dotted.cast(pl.Float64, strict=False))


def _valid(number: pl.Expr) -> pl.Expr:
    return pl.when(number.is_finite() & (number >= 0)).then(number)
