"""What the reports of .NET's test runners have in common."""

import re
from xml.etree.ElementTree import Element

from bot.formats.file_results import FileResults
from bot.formats.records import FileTests, Outcome, amount

_FRAME = re.compile(r"\) ?(?:\[0x\w+\] )?in (.{1,500}):(?:line )?(\d{1,9})\s*$")
_NAME_PARTS = re.compile(r'"(?:[^"\\]|\\.)*"?|[().]')
_LONGEST_FRAME = 1000


def split_name(full: str) -> tuple[str, str]:
    """The class and the method. The arguments of either may hold dots."""
    depth, dot = 0, -1
    for part in _NAME_PARTS.finditer(full):
        depth += (part[0] == "(") - (part[0] == ")")
        if part[0] == "." and not depth:
            dot = part.start()
    return (full[:dot], full[dot + 1 :]) if 0 < dot < len(full) - 1 else ("", full)


def place_of(outcome: Outcome, classname: str) -> tuple[str, str]:
    """The file and line of the outermost frame in the test's own class."""
    own = re.split(r"[(+`]", classname)[0]
    for line in reversed((outcome.text or "").splitlines()):
        if own and own in line and (frame := _FRAME.search(line[:_LONGEST_FRAME])):
            return frame[1], frame[2]
    return "", ""


def total_of(elements: list[Element], *counters: str) -> float:
    return sum(amount(element.get(name)) or 0 for element in elements for name in counters)


def check_counters(tests: FileTests, failures: float, results: FileResults) -> None:
    """Counters never give results, but they can show that some are missing."""
    if failures > tests.failures and not results.gaps:
        results.gap(
            f"its counters claim {failures:,.0f} failures or errors, "
            f"but its tests show {tests.failures:,}"
        )
