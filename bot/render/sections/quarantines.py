"""Quarantined tests, and the command that quarantines one."""

import polars as pl

from bot.model.masking import mask_name
from bot.model.quarantine import Quarantine
from bot.model.report import TestComparison
from bot.render.document import (
    Block,
    Code,
    Details,
    Paragraph,
    Strong,
    Table,
    Text,
    counted,
    joined,
)
from bot.render.sections import test_cells as cells


def spelled(file: str, class_name: str, name: str) -> str:
    """As `/parity quarantine` takes it."""
    test = "::".join(dict.fromkeys(map(mask_name, filter(None, (file, class_name, name)))))
    quote = "'" if '"' in test else '"'
    return f"{quote}{test}{quote}" if len(test.split()) > 1 else test


def quarantine_commands(tests: TestComparison) -> list[str]:
    flakes = tests.rows.filter(
        pl.col("past_runs").is_not_null(), pl.col("reason").ne_missing("quarantined")
    )
    names = dict.fromkeys(spelled(*test) for test in flakes.select("file", "class", "name").rows())
    return [f"/parity quarantine {name} <reason>" for name in names]


def quarantine_blocks(tests: TestComparison) -> list[Block]:
    """Those that fail are unfolded, with their errors."""
    failures = tests.because("quarantined").rows_by_key(
        ["file", "class", "name"], named=True, include_key=True
    )
    blocks: list[Block] = []
    rows = [
        [*_cells(each), joined([cells.platform(row), _on_base(row), cells.error(row)], " ")]
        for each in tests.quarantines
        for row in failures.get(each.test, ())
    ]
    if rows:
        blocks += [
            Paragraph(Strong("Failing in quarantine")),
            Table(["Test", "By", "Why", "Until", "Error"], rows),
        ]
    if quiet := [_cells(each) for each in tests.quarantines if each.test not in failures]:
        summary = f"{counted(len(quiet), 'quarantined test')} did not fail"
        blocks.append(Details(summary, [Table(["Test", "By", "Why", "Until"], quiet)]))
    return blocks


def _cells(quarantine: Quarantine) -> list[Text]:
    test = Code(spelled(*quarantine.test), 140)
    return [
        test,
        Code(quarantine.who),
        Code(quarantine.reason),
        f"{quarantine.until:%Y-%m-%d}",
    ]


def _on_base(row: cells.Row) -> str:
    return "fails on the base too:" if row["change"] == "still_failing" else ""
