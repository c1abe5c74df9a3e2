"""A repository's CODEOWNERS, from GitHub."""

from bot.github.repository import RepoApi
from bot.model.codeowners import CODEOWNERS_PATHS, CodeOwners
from handlers.dashboard.access import UnconfirmedError
from handlers.dashboard.visit import Visit


def code_owners(visit: Visit, source: str, branch: str, latest_sha: str) -> CodeOwners | None:
    """As the branch has it now. None while GitHub cannot say."""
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
        return None
