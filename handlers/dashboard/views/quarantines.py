"""The quarantined tests, and who owns them."""

from bot.model.codeowners import CodeOwners
from bot.model.findings import Quarantine
from handlers.dashboard.query import Query, paged_list
from handlers.dashboard.views.owners import code_owners
from handlers.dashboard.visit import Json, Visit


def every_quarantine(visit: Visit, query: Query) -> Json:
    repo, active = visit.home.repo, visit.store.quarantines.active(visit.now)
    latest = next((r.sha for r in reversed(visit.settled) if r.branch == repo.default_branch), "")
    owners = code_owners(visit, repo.full_name, repo.default_branch, latest) if active else None
    rows = [_row(visit, each, owners) for each in active]
    search = ("file", "class", "owner", "reason", "name")
    page = paged_list(rows, query, search=search, filters=("owner", "who"))
    return {"owners_known": owners is not None or not active, **page}


def _row(visit: Visit, quarantine: Quarantine, owners: CodeOwners | None) -> Json:
    own = owners.of(quarantine.path) if owners and quarantine.path else ()
    number = quarantine.pull_request
    return {
        "file": quarantine.file,
        "class": quarantine.class_name,
        **{key: getattr(quarantine, key) for key in ("name", "who", "reason", "since", "until")},
        "owners": own,
        "owner": " ".join(own),
        "pull_request": number,
        "pull_request_url": number and visit.github(visit.home.repo.full_name, "pull", number),
    }
