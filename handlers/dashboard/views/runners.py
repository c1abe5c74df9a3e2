"""The jobs that failed because of the infrastructure, by runner."""

import re
from collections import Counter, defaultdict
from datetime import timedelta

from bot.tasks.surveys import FAULT_DAYS
from handlers.dashboard.query import Query, paged_list
from handlers.dashboard.visit import Json, Visit

_RUNNERS = 10
_HOSTED = re.compile(r"GitHub Actions \d+")
# What runner controllers and clouds put at the end of a name, to make it unique.
_SERIAL = re.compile(
    r"(?<=-)\w{5}-runner-\w{5}$|(?<=-runner-)\w{5}$|(?<=[-_ ])(?:"
    r"[0-9a-f]{8}(?:-[0-9a-f]{4,12}){4}|[0-9a-f]{8,}|\d{5,}|(?=\d*[a-z]+\d+[a-z])[a-z\d]{5,})$"
    r"|(?<=^GitHub Actions )\d+$"
)


def worst_runners(visit: Visit) -> Json:
    rows: defaultdict[str, list[Json]] = defaultdict(list)
    for job in _failed_jobs(visit):
        rows[job["runner"]].append(job)
    worst = [
        {
            "runner": runner,
            "failures": len(jobs),
            "machines": len({job["machine"] for job in jobs}),
            "categories": dict(Counter(job["category"] for job in jobs).most_common()),
            "latest": {key: jobs[0][key] for key in ("job", "url", "created_at")},
        }
        for runner, jobs in sorted(rows.items(), key=lambda row: -len(row[1]))[:_RUNNERS]
    ]
    return {"runners": worst, **_coverage(visit)}


def every_failed_job(visit: Visit, query: Query) -> Json:
    search, filters = ("machine", "label", "job"), ("runner", "label", "category")
    page = paged_list(_failed_jobs(visit), query, search=search, filters=filters)
    return {**_coverage(visit), **page}


def _coverage(visit: Visit) -> Json:
    """Says how far the list goes. Reports read only the jobs that bear on their verdicts."""
    if unread := visit.store.seen.unsurveyed(visit.now - timedelta(days=FAULT_DAYS)):
        visit.have_read("faults")
    return {"runner_days": FAULT_DAYS, "unread_runs": len(unread)}


def _failed_jobs(visit: Visit) -> list[Json]:
    """Gives the jobs. A machine that failed only once may be single-use, so its pool is named."""
    faults = [
        fault
        for fault in visit.trends.faults(visit.now - timedelta(days=FAULT_DAYS))
        if visit.sees(visit.source_at(fault.url, fault.job_id), fault.created_at)
    ]
    failures = Counter(fault.runner for fault in faults)
    pools = [
        f.runner
        if f.runner and failures[f.runner] > 1 and not _HOSTED.fullmatch(f.runner)
        else f.runner_label or _SERIAL.sub("*", f.runner)
        for f in faults
    ]
    sizes = Counter(pools)
    return [
        {
            "runner": (fault.runner if sizes[pool] == 1 else "") or pool or "unnamed",
            "machine": fault.runner,
            "label": fault.runner_label or "",
            "category": fault.category or "unknown",
            **{key: getattr(fault, key) for key in ("job", "url", "created_at")},
        }
        for fault, pool in zip(faults, pools, strict=True)
    ]
