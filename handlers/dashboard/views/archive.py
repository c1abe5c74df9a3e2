"""The archived nightly reports, by date."""

from handlers.dashboard.query import Query, paged_list
from handlers.dashboard.views.report import listed
from handlers.dashboard.visit import Json, Visit


def archive(visit: Visit, query: Query) -> Json:
    rows = [
        {**listed(visit, report), "date": f"{report.created_at:%Y-%m-%d}", "suite": suite}
        for report in visit.trends.archived()
        for suite in report.archived
        if visit.sees_report(report)
    ]
    return paged_list(rows, query, search=("date", "sha", "headline"), filters=("suite", "state"))
