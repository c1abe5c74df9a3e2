"""A branch's health: what is broken on it, and what was mended."""

from datetime import timedelta

from bot.model.breakages import Breakage, Merged
from bot.model.history import PastRun
from bot.render.exports.data import breakage_json, version_json
from bot.render.sections import breakages as words
from handlers.dashboard.query import Query
from handlers.dashboard.visit import Json, Visit

_RECENT = timedelta(days=30)
_ON_OVERVIEW, _CLOSED_ON_OVERVIEW, _SUSPECTS = 10, 3, 30


def health(visit: Visit, branch: str) -> Json:
    standing, closed = _breakages(visit, branch)
    return {
        "open": [_json(visit, each) for each in standing[:_ON_OVERVIEW]],
        "open_count": len(standing),
        "closed": [_json(visit, each) for each in closed[:_CLOSED_ON_OVERVIEW]],
        "closed_count": len(closed),
    }


def every_breakage(visit: Visit, query: Query) -> Json:
    branch = visit.branch(query)
    standing, closed = _breakages(visit, branch)
    return {
        "branch": branch,
        "branches": visit.branches,
        "open": [_json(visit, each) for each in standing],
        "closed": [_json(visit, each) for each in closed],
    }


def _breakages(visit: Visit, branch: str) -> tuple[list[Breakage], list[Breakage]]:
    """The confirmed first, then the newest first."""
    listed = [
        each
        for each in reversed(visit.store.breakages.listed(visit.now - _RECENT))
        if visit.belongs(each.suite, each.branch, branch)
        if visit.sees(each.repo, (each.last_good or each.first_bad).created_at)
    ]
    standing = sorted((each for each in listed if not each.ending), key=lambda b: not b.confirmed)
    closed = {each.id: each.ending.run.created_at for each in listed if each.ending}
    ended = (each for each in listed if each.ending)
    return standing, sorted(ended, key=lambda each: closed[each.id], reverse=True)


def _json(visit: Visit, breakage: Breakage) -> Json:
    def run(at: PastRun | None) -> Json | None:
        if at is None:
            return None
        url = visit.github(breakage.repo, "commit", at.sha)
        return {"sha": at.sha, "created_at": at.created_at, "commit_url": url, "run_url": at.url}

    def commit(merged: Merged) -> Json:
        number = merged.pull_request
        return {
            "sha": merged.sha,
            "commit_url": visit.github(breakage.repo, "commit", merged.sha),
            "pull_request": number,
            "pull_request_url": visit.github(breakage.repo, "pull", number) if number else None,
            "author": merged.author or None,
        }

    ending, bisection = breakage.ending, breakage.bisection
    lasted = (ending.run.created_at if ending else visit.now) - breakage.first_bad.created_at
    return {
        **breakage_json(breakage),
        "age_seconds": max(round(lasted.total_seconds()), 0),
        "last_good": run(breakage.last_good),
        "first_bad": run(breakage.first_bad),
        "culprit": commit(breakage.culprit) if breakage.culprit else None,
        "suspects": [commit(each) for each in breakage.suspects[:_SUSPECTS]],
        "suspect_count": len(breakage.suspects),
        "versions": [version_json(each) for each in breakage.versions],
        "bisection": bisection and {"state": bisection.state, "runs": bisection.runs},
        "note": words.note(breakage),
        "closed": ending and {"how": ending.how, **(run(ending.run) or {})},
    }
