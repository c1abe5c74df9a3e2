"""Quarantined tests, and who owns them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from werkzeug.exceptions import ServiceUnavailable

from bot.github.repository import RepoApi
from bot.model.codeowners import CODEOWNERS_PATHS, CodeOwners, source_path
from bot.model.findings import Quarantine
from bot.model.history import Window, past_rows
from bot.model.test_functions import covered, may_be_covered
from bot.model.tests import KEY
from handlers.dashboard.access import UnconfirmedError
from handlers.dashboard.query import Query, paged_list
from handlers.dashboard.visit import Json, Visit

_NAMED_TESTS = 20
_KEYS = dict.fromkeys(KEY, pl.String)


def every_quarantine(visit: Visit, query: Query) -> Json:
    repo, active, owner = visit.home.repo, visit.quarantines, query.get("owner")
    owners, rows = None, []
    if active:
        branch = repo.default_branch
        latest = next((r.sha for r in reversed(visit.settled) if r.branch == branch), "")
        owners = code_owners(visit, repo.full_name, branch, latest, needed=bool(owner))
    for each, tests in zip(active, covered(_in_history(visit), active), strict=True):
        places = tests.select("file", "path", "class").unique().rows()
        paths = [each.path] if each.path else sorted({source_path(*place) for place in places})
        own = list(dict.fromkeys(o for path in paths if owners and path for o in owners.of(path)))
        keys = tests.select(KEY).unique().sort(KEY)
        named = [{"key": key} for key in keys.head(_NAMED_TESTS).to_dicts()]
        about = {"owners": own, "owner": " ".join(own), "test_count": keys.height, "tests": named}
        rows.append({**quarantine_json(visit, each), **about})
    theirs = [row for row in rows if not owner or owner in (*row["owners"], row["owner"])]
    search = ("file", "path", "class", "owner", "reason", "name")
    page = paged_list(theirs, query, search=search, filters=("who",))
    page["choices"]["owner"] = dict(Counter(o for row in rows for o in row["owners"]).most_common())
    return {"owners_known": owners is not None or not active, **page, "unfiltered": len(rows)}


def quarantine_json(visit: Visit, quarantine: Quarantine) -> Json:
    number = quarantine.pull_request
    keys = ("file", "path", "name", "covers", "platform", "who", "reason", "since", "until")
    return {
        **{key: getattr(quarantine, key) for key in keys},
        "class": quarantine.class_name,
        "pull_request": number,
        "pull_request_url": number and visit.github(visit.home.repo.full_name, "pull", number),
    }


def quarantines_of(visit: Visit, tests: Sequence[Mapping[str, Any]]) -> list[list[Quarantine]]:
    """Gives for each test those that hold for it now, on any platform."""
    keys = pl.DataFrame([[test[part] for part in KEY] for test in tests], _KEYS, orient="row")
    keys = keys.with_row_index().join(_in_history(visit).select(*KEY, "path"), KEY, "left")
    anywhere = [replace(each, platform="") for each in visit.quarantines]
    numbers = (set(own["index"]) for own in covered(keys, anywhere))
    held = list(zip(visit.quarantines, numbers, strict=True))
    return [[each for each, own in held if n in own] for n in range(len(tests))]


def _in_history(visit: Visit) -> pl.DataFrame:
    """Gives the default branch's latest results of the tests that a quarantine may cover."""
    active = visit.quarantines
    histories = visit.histories_on(visit.home.repo.default_branch) if active else []
    rows = (each.history.results(may_be_covered(active), Window(1)).rows for each in histories)
    key = ("quarantined", *active, *(each.version for each in histories))
    return visit.site.results.get(key, lambda: past_rows(*rows))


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
