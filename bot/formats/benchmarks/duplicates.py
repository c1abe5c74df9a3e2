"""Tools that write the same results to two files."""

import math

from bot.formats.file_results import FileResults, grouped
from bot.model.units import convert

# A console rounds to about three digits.
_ROUNDING = 0.01
_MOST_COMPARED = 20


def count_once(files: list[FileResults]) -> None:
    by_format = grouped(files, lambda results: results.format)
    _same_figures([results for results in files if results.tool and results.rows])
    _inductor(by_format.get("inductor", []), by_format.get("v3", []))
    _vllm(by_format.get("vllm", []), by_format.get("v3", []))
    _criterion(by_format.get("criterion", []), by_format.get("criterion text", []))
    empty = [one for one in by_format.get("empty", []) if one.path.suffix.lower() == ".csv"]
    _boo(by_format.get("boo csv", []) + empty, by_format.get("boo log", []))


def _place(results: FileResults) -> tuple[str, str]:
    return str(results.path.parent), results.stem


def _drop(duplicate: FileResults, kept: FileResults) -> None:
    duplicate.rows, duplicate.gaps = [], []
    duplicate.note(f"not counted, since it repeats {kept.path.name}")


def _same_figures(files: list[FileResults]) -> None:
    """Drops files that repeat one tool's values in a folder. JSON and XML say more, and stay."""
    kept: dict[tuple[object, ...], list[tuple[list[float], FileResults]]] = {}
    for results in sorted(files, key=lambda one: one.path.suffix not in (".json", ".xml")):
        timed = (row for row in results.rows if row.value is not None and not row.context)
        values = sorted(convert(row.value or 0, row.unit, "s") or row.value or 0 for row in timed)
        others = kept.setdefault((results.tool, results.path.parent, len(values)), [])
        for theirs, other in others[-_MOST_COMPARED:] if values and not results.gaps else ():
            is_alike = results.path.suffix == other.path.suffix
            tolerance = 0 if is_alike else _ROUNDING
            pairs = zip(values, theirs, strict=True)
            names_agree = not is_alike or results.rows[0].series == other.rows[0].series
            if names_agree and all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs):
                _drop(results, other)
                break
        else:
            others.append((values, results))


def _inductor(tables: list[FileResults], v3_files: list[FileResults]) -> None:
    by_place = {_place(table): table for table in tables if table.rows}
    for duplicate in v3_files:
        if table := by_place.get(_place(duplicate)):
            _drop(duplicate, table)


def _vllm(files: list[FileResults], v3_files: list[FileResults]) -> None:
    # Its export to schema v3 has only some of the metrics.
    by_export = {(str(one.path.parent), f"{one.stem}.pytorch"): one for one in files if one.rows}
    for duplicate in v3_files:
        if kept := by_export.get(_place(duplicate)):
            _drop(duplicate, kept)


def _criterion(folders: list[FileResults], logs: list[FileResults]) -> None:
    # The folders have samples. But where the log shows a failure, they hold an earlier run.
    failed = {row.name for log in logs for row in log.rows if row.status != "ok"}
    for results in folders:
        results.rows = [row for row in results.rows if row.name not in failed]
    names = {row.name for results in folders for row in results.rows}
    # criterion shortens long names when it prints them.
    printed = names | {f"{name[:100]}..." for name in names}
    for log in logs:
        log.rows = [row for row in log.rows if row.name not in printed]
        if not log.rows:
            log.note("not counted, since it repeats criterion's JSON files")


def _boo(tables: list[FileResults], logs: list[FileResults]) -> None:
    logged = {_place(log) for log in logs}
    by_place = {_place(table): table for table in tables}
    unlogged = [table for table in tables if _place(table) not in logged]
    for log in logs:
        names = {row.name for row in log.rows}
        table = by_place.get(_place(log)) or next(
            (table for table in unlogged if _is_named_alike(log, names, table)), None
        )
        if table:
            _complete(table, log)
        elif names and names <= {row.name for table in unlogged for row in table.rows}:
            _drop(log, next(one for one in unlogged if any(r.name in names for r in one.rows)))


def _is_named_alike(log: FileResults, names: set[str], table: FileResults) -> bool:
    """Tells whether the log is to the table as attention.log is to attention_iree.csv."""
    is_alike = log.path.parent == table.path.parent and table.stem.startswith(log.stem)
    return is_alike and (not table.rows or table.rows[0].name in names)


def _complete(table: FileResults, log: FileResults) -> None:
    # Only the log says why a command failed, and it has the rows that a killed driver lost.
    reasons = {(row.name, row.variant): row.detail for row in log.rows if row.status == "failed"}
    for row in table.rows:
        if row.status == "failed":
            row.detail = reasons.get((row.name, row.variant), row.detail)
    written = {row.name for row in table.rows}
    # A killed driver loses buffered output too, so the log's last command may be innocent.
    lost = [row for row in log.rows if row.name not in written and row.name != log.unfinished]
    table.group = log.group = table.stem
    if not lost:
        # A log that stops during a command which the table lacks shows that the driver died.
        gaps = [] if log.unfinished is None or log.unfinished in written else log.gaps
        _drop(log, table)
        log.gaps = gaps
        return
    for row in lost:
        row.group = table.stem
    log.rows = lost
    commands = len({row.name for row in lost})
    log.note(f"gave the {commands} commands that {table.path.name} lacks")
    if not table.gaps:
        table.gap(f"the file is cut off: {log.path.name} has {commands} more commands")
