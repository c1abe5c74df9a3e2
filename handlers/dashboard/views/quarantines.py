"""Quarantined tests, and who owns them."""

from werkzeug.exceptions import ServiceUnavailable

from bot.github.repository import RepoApi
from bot.model.codeowners import CODEOWNERS_PATHS, CodeOwners
from bot.model.findings import Quarantine
from handlers.dashboard.access import UnconfirmedError
from handlers.dashboard.query import Query, paged_list
from handlers.dashboard.visit import Json, Visit


def every_quarantine(visit: Visit, query: Query) -> Json:
    repo, active = visit.home.repo, visit.store.quarantines.active(visit.now)
    latest = next((r.sha for r in reversed(visit.settled) if r.branch == repo.default_branch), "")
    owners = (
        code_owners(visit, repo.full_name, repo.default_branch, latest, False) if active else None
    )
    rows = [quarantine_json(visit, each, owners) for each in active]
    search = ("file", "class", "owner", "reason", "name")
    page = paged_list(rows, query, search=search, filters=("owner", "who"))
    return {"owners_known": owners is not None or not active, **page}


def quarantine_json(visit: Visit, quarantine: Quarantine, owners: CodeOwners | None = None) -> Json:
    own = owners.of(quarantine.path) if owners and quarantine.path else ()
    number = quarantine.pull_request
    return {
        "file": quarantine.file,
        "class": quarantine.class_name,
        **{key: getattr(quarantine, key) for key in ("name", "who", "reason", "since", "until")},
        "platform": quarantine.platform,
        "owners": own,
        "owner": " ".join(own),
        "pull_request": number,
        "pull_request_url": number and visit.github(visit.home.repo.full_name, "pull", number),
    }


def code_owners(
    visit: Visit, source: str, branch: str, latest_sha: str, needed: bool
) -> CodeOwners | None:
    """Gives the owners as the branch has them now, or None while GitHub cannot say.

    They are `needed` by an answer that would be wrong without them, which then fails instead.
    """
    app, home = visit.site.access.app, visit.home

    def fetch() -> CodeOwners:
        ids = visit.store.watched.holders(source, visit.now)
        if ids:
            installation = app.installation_of(source) or home.installation_id
            code = RepoApi(app.installation(installation), source, ids[-1]).code
        else:
            api = app.installation(home.installation_id)
            code = RepoApi(api, home.repo.full_name, home.repo.id).code
        files = (code.file(path, branch) for path in CODEOWNERS_PATHS)
        return CodeOwners(next((data for data in files if data is not None), b""))

    key = ("owners", home.repo.id, source, branch, latest_sha)
    try:
        return visit.site.results.get(key, lambda: visit.viewer.ask(fetch))
    except UnconfirmedError:
        if needed:
            raise ServiceUnavailable("CODEOWNERS could not be read.", retry_after=30) from None
        return None
