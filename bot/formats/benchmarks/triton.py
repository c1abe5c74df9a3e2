"""The CSV of Triton's `perf_report`: the x columns, then one column for each provider."""

import re

from bot.formats.file_results import FileResults
from bot.formats.format import Format
from bot.formats.source import TABLE_SUFFIXES, Source
from bot.formats.tables import Header, Table
from bot.model.benchmarks import Measurement
from bot.model.units import dimension, direction, is_known
from bot.model.volatile import undated

# Newer releases end each provider with the plot's label, which may have brackets of its own.
_LABEL = re.compile(r" \(((?:[^()]|\([^()]*\))*)\)$")
_WHOLE = re.compile(r"(-?\d+)(?:[.,]0*)?")
_WHOLE_AS_FLOAT = re.compile(r"\d+\.0{1,20}")
_DIMENSION = re.compile(
    r"[A-Za-z]\d?|[A-Z]+(?:_[A-Z]+)+|[A-Z]{2}"
    r"|(?i:\w*(?:size|len|length|dim|batch|heads?|ctx|tokens|rows|cols)|(?:n|num)_\w+)"
)
_MOST_X_COLUMNS = 20
_TITLE = re.compile(r"(?=.{1,300}$).*[^\W\d_]")


def _header(source: Source) -> Header | None:
    headers = source.headers if source.suffix in TABLE_SUFFIXES else ()
    return next(filter(_is_ours, headers), None)


def _is_ours(header: Header) -> bool:
    # Nothing names the tool. It writes every number, sizes too, with the same decimals.
    titles = header.titles
    if (
        len(titles) < 2
        or not all(map(_TITLE.match, titles))
        or any(header.first_row[len(titles) :])
    ):
        return False
    first, *figures = header.first_row[: len(titles)] or [""]
    providers, _ = _label(titles)
    if "triton" in " ".join(header.columns[1:]) and (providers or _WHOLE.fullmatch(first)):
        return True
    if providers > 1 and any(re.fullmatch(r"\d+\.\d{6}", cell) for cell in figures):
        return True
    decimals = len(first.partition(".")[2][:20])
    alike = re.compile(rf"-?\d+\.\d{{{decimals}}}|inf|")
    is_regular = _WHOLE_AS_FLOAT.fullmatch(first) and figures and all(map(alike.fullmatch, figures))
    return bool(is_regular and (decimals > 1 or providers))


def _label(titles: list[str]) -> tuple[int, str]:
    """Gives how many columns at the end share a label, and that label."""
    if not (last := _LABEL.search(titles[-1])):
        return 0, ""
    count = next((n for n, title in enumerate(titles[::-1]) if not title.endswith(last[0])), 0)
    # `Torch (jit)` is a provider's own name.
    is_label = count > 1 or not last[1] or direction(_unit(last[1]), last[1])
    return (count, last[1]) if is_label else (0, "")


def _unit(label: str) -> str:
    """Gives the unit in a label such as `ms`, `Time (ms)` or `Bandwidth GB/s`."""
    return next((word for word in re.findall(r"[^\s()\[\],]+", label) if is_known(word)), "")


def _x_columns(table: Table) -> int:
    """Gives how many leading columns hold text or are named like sizes."""
    rows, count = table.whole_rows, 1
    while count < min(table.width - 1, _MOST_X_COLUMNS):
        cells = [row[count] for row in rows]
        is_whole = all(map(_WHOLE.fullmatch, cells))
        repeats = len({tuple(row[:count]) for row in rows}) < len(rows)
        is_size = is_whole and (repeats or _DIMENSION.fullmatch(table.titles[count]))
        if not is_size and not all(
            cell[:1].isalpha() and cell not in ("inf", "nan") for cell in cells
        ):
            break
        count += 1
    return count


def read(source: Source, results: FileResults) -> None:
    header = _header(source)
    assert header
    table = Table(source.data, header, results)
    results.group, name = None, undated(results.stem)
    providers, label = _label(table.titles)
    x, unit = table.width - providers if providers else _x_columns(table), _unit(label)
    metric = dimension(unit) if unit else label or "value"
    if not providers:
        sizes = ", ".join(table.titles[:x])
        results.note(f"read as Triton's perf_report over {sizes}; `csv:` can describe it otherwise")

    def read_row(cells: list[str]) -> None:
        table.check_width(cells)
        values = (whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell for cell in cells[:x])
        case = " ".join(
            f"{axis}={value}" for axis, value in zip(table.titles, values, strict=False)
        )
        figures = [
            table.figure(cells, index) if cells[index] else None for index in range(x, table.width)
        ]
        for title, value in zip(table.titles[x:], figures, strict=True):
            row = Measurement(name, metric, value, unit, direction(unit, label), case=case)
            row.variant = title.removesuffix(f" ({label})") if providers else title
            results.add(row)

    table.each(list(range(x, table.width)), read_row)


FORMAT = Format("Triton perf_report", 1, lambda source: bool(_header(source)), read)
