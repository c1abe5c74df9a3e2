"""The nightly reports of the suites that keep an archive, by date."""

from handlers.dashboard.paging import Query, paged_list
from handlers.dashboard.views.report import listed
from handlers.dashboard.visit import Json, Visit


def archive(visit: Visit, query: Query) -> Json:
    suites = {name for name, suite in visit.config.suites.items() if suite.archive}
    rows = [
        {**listed(visit, report), "date": f"{report.created_at:%Y-%m-%d}", "suite": suite}
        for report in (visit.trends.nightlies() if suites else ())
        for suite in sorted(suites.intersection(report.concerns))
        if visit.sees_report(report)
    ]
    return paged_list(rows, query, search=("date", "sha", "headline"), filters=("suite", "state"))
