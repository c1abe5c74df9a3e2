"""What the templates call things. Every state has a sign and a word as well as a colour."""

from datetime import UTC, datetime
from typing import Any

from bot.model.benchmarks import Series
from bot.render.document import counted
from bot.render.sections.benchmark_cells import percent, sparkline, value
from bot.render.writers.html import web_address
from bot.render.writers.plain import one_line, printable
from handlers.dashboard import charts
from handlers.dashboard.addresses import address, carried, here
from handlers.dashboard.assets import asset_address
from handlers.dashboard.visit import Json

# The tone, the sign and the words.
_BADGES = {
    "in_progress": ("plain", "…", "Waiting"),
    "failure": ("bad", "✕", "Needs attention"),
    "action_required": ("warn", "!", "Incomplete"),
    "neutral": ("plain", "○", "Not blocking"),
    "success": ("good", "✓", "Clean"),
    "superseded": ("plain", "–", "Superseded"),
    "passed": ("good", "✓", "passed"),
    "failed": ("bad", "✕", "failed"),
    "error": ("bad", "✕", "error"),
    "skipped": ("warn", "»", "skipped"),
    "xfailed": ("plain", "○", "xfailed"),
    "missed": ("warn", "–", "missed"),
    "unknown": ("plain", "?", "unknown"),
    "absent": ("plain", "–", "no result"),
    "flaky": ("warn", "↻", "flaky"),
    "new_failures": ("bad", "✕", "new failure"),
    "unexcused": ("warn", "!", "failing, cause unknown"),
    "still_failing": ("plain", "✕", "still failing"),
    "known_flaky": ("warn", "↻", "known flaky"),
    "fixed": ("good", "✓", "fixed"),
    "newly_skipped": ("warn", "»", "newly skipped"),
    "new": ("bad", "", "new"),
    "added": ("plain", "+", "added"),
    "removed": ("plain", "–", "removed"),
    "regressed": ("bad", "✕", "regressed"),
    "broken": ("bad", "✕", "broken"),
    "suspect": ("warn", "?", "suspect"),
    "improved": ("good", "✓", "improved"),
    "unchanged": ("plain", "=", "unchanged"),
    "changed": ("plain", "≠", "changed"),
    "infrastructure": ("warn", "!", "infrastructure"),
    "code": ("bad", "✕", "code"),
    "not_on_reference": ("plain", "–", "not run on the reference"),
}


def _badge(name: str) -> tuple[str, str, str]:
    return _BADGES.get(name, ("plain", "", name.replace("_", " ")))


def _outcome(result: Json | None) -> str:
    if result is None:
        return "absent"
    return "flaky" if result["flaky"] and result["status"] == "passed" else str(result["status"])


def _day(moment: datetime) -> str:
    year = "" if moment.year == datetime.now(UTC).year else f" {moment.year}"
    return f"{moment.day} {moment:%b}{year}"


def _benchmark_address(row: Json, **query: Any) -> str:
    named = {part: row.get(part) for part in ("suite", "branch", *Series._fields)}
    return address("benchmark", {**named, **query})


def _parity_trend(line: Json) -> str:
    """Between reports that lacked nothing. The count can rise while parity does, as tests come."""
    complete = [point for point in line["points"] if not point["unknown"]]
    if len(complete) < 2 or line["points"][-1]["unknown"]:
        return ""
    first, last = (100 - complete[end]["disagree_percent"] for end in (0, -1))
    day = _day(complete[0]["created_at"])
    if first == last:
        return f"as on {day}"
    return f"{'▲ up' if last > first else '▼ down'} from {first:.2f}% on {day}"


FILTERS = {
    "badge": _badge,
    "outcome": _outcome,
    "results_on": lambda rows, name: [r["results"][name] for r in rows if name in r["results"]],
    "age": lambda row: "≥ " * row["age_is_minimum"] + counted(row["age_days"], "day"),
    "issue_number": lambda url: "#" + url.rpartition("/")[2],
    "day": _day,
    "thousands": "{:,}".format,
    "counted": counted,
    "measure": value,
    "percent": percent,
    "sparkline": sparkline,
    "line": lambda text: one_line(text or "", 2000),
    "printable": printable,
    "web_address": web_address,
    "parity_chart": charts.parity,
    "parity_trend": _parity_trend,
    "burn_down_chart": charts.burn_down,
    "benchmark_chart": charts.benchmark,
}
GLOBALS = {
    "address": address,
    "here": here,
    "carried": carried,
    "asset": asset_address,
    "benchmark_address": _benchmark_address,
}
