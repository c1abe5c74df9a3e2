"""How the templates and charts show data. Every state has a sign and a word as well as a colour."""

from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from bot.model.benchmarks import Series
from bot.model.units import convert, shown
from bot.render.document import counted
from bot.render.sections.benchmark_cells import percent, sparkline, value
from bot.render.writers.html import web_address
from bot.render.writers.plain import one_line, printable
from handlers.dashboard.addresses import address, asset_address, carried, here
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
    "quarantined": ("plain", "○", "quarantined"),
    "fixed": ("good", "✓", "fixed"),
    "newly_skipped": ("warn", "»", "newly skipped"),
    "new": ("bad", "", "new"),
    "added": ("plain", "+", "added"),
    "removed": ("plain", "–", "removed"),
    "regressed": ("bad", "✕", "regressed"),
    "broken": ("bad", "✕", "broken"),
    "suspect": ("warn", "?", "suspect"),
    "unsettled": ("warn", "?", "unsettled"),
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


def _test_words(test: Json) -> str:
    """CTest repeats a test's name as its class."""
    return one_line("::".join(dict.fromkeys(filter(None, (test["class"], test["name"])))), 2000)


def _day(moment: datetime) -> str:
    year = "" if moment.year == datetime.now(UTC).year else f" {moment.year}"
    return f"{moment.day} {moment:%b}{year}"


def _benchmark_address(row: Json, **query: Any) -> str:
    named = {part: row.get(part) for part in ("suite", "branch", *Series._fields)}
    return address("benchmark", {**named, **query})


def _parity(counts: Json) -> str:
    return f"{'≤ ' if counts['unknown'] else ''}{100 - counts['disagree_percent']:.2f}%"


def _kind_of_run(line: Json) -> str:
    return one_line(line["workflow"] or ("nightlies" if line["nightly"] else "pushes"), 60)


def _line_name(line: Json, lines: list[Json]) -> str:
    """Gives its platform, and its suite and its kind of run if those tell lines apart."""
    parts = [line["platform"]]
    for part in (itemgetter("suite"), _kind_of_run):
        parts += [part(line)] if len(set(map(part, lines))) > 1 else []
    return one_line(" · ".join(parts), 200)


def _parity_trend(line: Json) -> str:
    """Says how parity moved between reports that lacked nothing."""
    complete = [point for point in line["points"] if not point["unknown"]]
    if len(complete) < 2:
        return ""
    first, last = (100 - complete[end]["disagree_percent"] for end in (0, -1))
    day = _day(complete[0]["created_at"])
    if first == last:
        return f"as on {day}"
    return f"{'▲ up' if last > first else '▼ down'} from {first:.2f}% on {day}"


def _parity_chart(lines: list[Json]) -> list[Json]:
    """Gives the points that `static/charts.js` draws, as the two functions below do."""
    return [
        {
            "name": _line_name(line, lines),
            "points": [
                {
                    "at": point["created_at"].isoformat(),
                    "value": round(100 - point["disagree_percent"], 2),
                    "apart": bool(point["unknown"]),
                    "text": f"{_parity(point)} · {_line_name(line, lines)}\n"
                    f"{point['sha'][:7]} · {counted(point['disagree'], 'disagreement')}"
                    + (f" · {point['unknown']:,} unknown" if point["unknown"] else ""),
                    "url": address("report", subject=point["subject"]),
                }
                for point in line["points"]
            ],
        }
        for line in lines
    ]


def _burn_down_chart(data: Json) -> list[Json]:
    return [
        {
            "name": one_line(line["reason"] or "other reasons", 40),
            "points": [
                {
                    "at": point["created_at"].isoformat(),
                    "value": tests,
                    "text": point["sha"][:7]
                    + ("" if point["complete"] else " · some data missing"),
                    "url": address("report", subject=point["subject"]),
                }
                for point, tests in zip(data["points"], line["tests"], strict=True)
            ],
        }
        for line in data["reasons"]
    ]


def _benchmark_chart(data: Json) -> Json:
    # The axis is in the unit that the figures beside it are shown in.
    unit = shown(data["points"][-1]["value"], data["unit"]).partition(" ")[2]
    scale = convert(1.0, data["unit"], unit) or 0.0
    if not scale:
        unit, scale = data["unit"], 1.0

    def point(about: Json, value: float, *notes: str) -> Json:
        return {
            "at": about["created_at"].isoformat(),
            "value": value * scale,
            "text": " · ".join([shown(value, data["unit"]), about["sha"][:7], *notes]),
            "url": web_address(about["commit_url"]),
        }

    points = [
        {
            **point(p, p["value"], *(f"{v['package']} {v['head']}" for v in p["versions"][:3])),
            **{side: p[side] and p[side] * scale for side in ("low", "high")},
            "packages": bool(p["versions"]),
            "elsewhere": one_line(p["hardware"], 60) if p["other_hardware"] else "",
        }
        for p in data["points"]
    ]
    chart = {"unit": unit, "branch": data["branch"], "points": points, "proposed": None}
    if (proposed := data["proposed"]) and proposed["value"] is not None:
        number = proposed["report"]["pull_request"]
        name = f"pull request #{number}" if number else "this report"
        name += " (other hardware)" if proposed["other_hardware"] else ""
        chart["proposed"] = {**point(proposed["report"], proposed["value"]), "name": name}
    return chart


FILTERS = {
    "badge": _badge,
    "outcome": _outcome,
    "test_words": _test_words,
    "results_on": lambda rows, name: [r["results"][name] for r in rows if name in r["results"]],
    "age": lambda row: ("≥ " if row["age_is_minimum"] else "") + counted(row["age_days"], "day"),
    "issue_number": lambda url: "#" + url.rpartition("/")[2],
    "day": _day,
    "thousands": "{:,}".format,
    "counted": counted,
    "measure": value,
    "percent": percent,
    "sparkline": sparkline,
    "line": lambda text, width=2000: one_line(text or "", width),
    "printable": printable,
    "web_address": web_address,
    "parity": _parity,
    "kind_of_run": _kind_of_run,
    "line_name": _line_name,
    "parity_chart": _parity_chart,
    "parity_trend": _parity_trend,
    "burn_down_chart": _burn_down_chart,
    "benchmark_chart": _benchmark_chart,
}
GLOBALS = {
    "address": address,
    "here": here,
    "carried": carried,
    "asset": asset_address,
    "benchmark_address": _benchmark_address,
}
