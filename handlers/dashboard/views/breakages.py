"""What is broken on a branch, and what was until lately."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from operator import itemgetter

from flask import abort

from bot.model.benchmarks import Series
from bot.model.breakages import Breakage, Merged
from bot.model.history import Item
from bot.model.tests import KEY
from bot.render.exports.data import breakage_json, version_json
from bot.render.sections import breakages as words
from handlers.dashboard.query import Query, paged_list
from handlers.dashboard.views.quarantines import quarantines_of
from handlers.dashboard.visit import Json, Visit

_CLOSED_LATELY = timedelta(days=30)
_OPEN_BREAKAGES, _CLOSED_BREAKAGES = 10, 3
# A breakage's own page has the rest.
_ITEMS, _COMMITS = 50, 30


def every_breakage(visit: Visit, query: Query) -> Json:
    """Gives them all in brief, or with `id` that one in full."""
    branch, wanted = visit.branch(query), query.get("id")
    standing, closed = _breakages(visit, branch)
    about: Json = {"branch": branch, "branches": visit.branches}
    if wanted:
        standing, closed = ([b for b in own if b.id == wanted] for own in (standing, closed))
        if not (found := standing + closed):
            abort(404, "This branch has no such breakage. It may have closed over 30 days ago.")
        parts = words.named_parts(found[0]).items()
        items = [{"suite": found[0].suite, "name": name, "item": item} for name, item in parts]
        about |= paged_list(items, query, search=("suite", "name"))
        about["rows"] = _items(visit, [(row["name"], row["item"]) for row in about["rows"]])
    most = None if wanted else _COMMITS
    return {
        **about,
        "open": [_breakage(visit, each, most) for each in standing],
        "closed": [_breakage(visit, each, most) for each in closed],
    }


def health(visit: Visit, branch: str) -> Json:
    standing, closed = _breakages(visit, branch)
    return {
        "open": [_breakage(visit, each) for each in standing[:_OPEN_BREAKAGES]],
        "open_count": len(standing),
        "closed": [_breakage(visit, each) for each in closed[:_CLOSED_BREAKAGES]],
        "closed_count": len(closed),
    }


def _breakages(visit: Visit, branch: str) -> tuple[list[Breakage], list[Breakage]]:
    """Gives the open ones, with the confirmed first, and the closed ones. Both newest first."""
    listed = [
        each
        for each in reversed(visit.store.breakages.listed(visit.now - _CLOSED_LATELY))
        if visit.belongs(each.suite, each.branch, branch)
        if visit.sees(each.repo, (each.last_good or each.first_bad).created_at)
    ]
    standing = sorted((each for each in listed if not each.ending), key=lambda b: not b.confirmed)
    ended = [(each.ending.run.created_at, each) for each in listed if each.ending]
    return standing, [each for _, each in sorted(ended, key=itemgetter(0), reverse=True)]


def _breakage(visit: Visit, breakage: Breakage, most_commits: int | None = _COMMITS) -> Json:
    def commits(merged: Sequence[Merged]) -> list[Json]:
        return [
            {**visit.commit_json(breakage.repo, c.sha, c.pull_request), "author": c.author or None}
            for c in merged[:most_commits]
        ]

    run = partial(visit.run_json, breakage.repo)
    ending, bisection, mends = breakage.ending, breakage.bisection, breakage.mends or ()
    lasted = (ending.run.created_at if ending else visit.now) - breakage.first_bad.created_at
    items = list(words.named_parts(breakage).items())[:_ITEMS]
    return {
        **breakage_json(breakage),
        "items": _items(visit, items),
        "age_seconds": max(round(lasted.total_seconds()), 0),
        "last_good": breakage.last_good and run(breakage.last_good),
        "first_bad": run(breakage.first_bad),
        "culprit": commits([breakage.culprit])[0] if breakage.culprit else None,
        "suspects": commits(breakage.suspects),
        "suspect_count": len(breakage.suspects),
        "versions": [version_json(each) for each in breakage.versions],
        "bisection": bisection and {"state": bisection.state, "runs": bisection.runs},
        "note": words.note(breakage),
        "closed": ending
        and {
            "how": ending.how,
            **run(ending.run),
            "commits": commits(mends),
            "commit_count": len(mends),
        },
    }


def _items(visit: Visit, named: Sequence[tuple[str, Item]]) -> list[Json]:
    """Gives each test with its `key`, each benchmark with its `series`, and a job with neither."""
    rows: list[Json] = []
    for name, item in named:
        is_test = item.kind in ("test", "parity")
        is_benchmark = not is_test and item.kind != "job"
        key = dict(zip(KEY, item.key[1:], strict=True)) if is_test else None
        series = dict(zip(Series._fields, item.key, strict=True)) if is_benchmark else None
        rows.append({"name": name, "key": key, "series": series, "quarantined": False})
    tests = [row for row in rows if row["key"]]
    for row, own in zip(tests, quarantines_of(visit, [row["key"] for row in tests]), strict=True):
        row["quarantined"] = bool(own)
    return rows
