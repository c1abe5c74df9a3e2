"""A page's data as the points that `static/charts.js` draws."""

from bot.model.units import convert, shown
from bot.render.document import counted
from bot.render.writers.html import web_address
from bot.render.writers.plain import one_line
from handlers.dashboard.addresses import address
from handlers.dashboard.visit import Json


def parity(lines: list[Json]) -> list[Json]:
    several = len({line["suite"] for line in lines}) > 1
    return [
        {
            "name": f"{line['suite']} / " * several + line["platform"],
            "points": [
                {
                    "at": point["created_at"].isoformat(),
                    "value": round(100 - point["disagree_percent"], 2),
                    "partial": bool(point["unknown"]),
                    "text": f"{point['sha'][:7]} · {counted(point['disagree'], 'disagreement')}"
                    + f" · {point['unknown']:,} unknown" * bool(point["unknown"]),
                    "url": address("report", subject=point["subject"]),
                }
                for point in line["points"]
            ],
        }
        for line in lines
    ]


def burn_down(data: Json) -> list[Json]:
    return [
        {
            "name": one_line(line["reason"] or "other reasons", 40),
            "points": [
                {
                    "at": point["created_at"].isoformat(),
                    "value": tests,
                    "text": point["sha"][:7] + " · some data missing" * (not point["complete"]),
                    "url": address("report", subject=point["subject"]),
                }
                for point, tests in zip(data["points"], line["tests"], strict=True)
            ],
        }
        for line in data["reasons"]
    ]


def benchmark(data: Json) -> Json:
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
        name += " (other hardware)" * proposed["other_hardware"]
        chart["proposed"] = {**point(proposed["report"], proposed["value"]), "name": name}
    return chart
