"""A platform's standing disagreements, and how they have come and gone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from flask import abort
from werkzeug.exceptions import ServiceUnavailable

from bot.model.codeowners import CodeOwners, source_path
from bot.model.masked_data import masked_rows
from bot.model.masking import is_meant
from bot.model.parity import RECLASSIFIED, STANDING, Backlog, LinkedIssue, Step
from bot.model.tests import KEY
from bot.render.exports.parity_csv import text_csv
from bot.store.backlogs import Line
from handlers.dashboard.query import (
    Period,
    Query,
    chosen,
    commonest,
    is_chosen,
    paged,
    paged_list,
    period_of,
    searched,
)
from handlers.dashboard.views.parity import references, trends
from handlers.dashboard.views.quarantines import code_owners
from handlers.dashboard.views.tests import test_key
from handlers.dashboard.visit import Json, Visit

_BUILD_SECONDS = 10
_GROUPINGS = ("reason", "file", "owner")
_SHOWN = ("standing", "resolved", "added")
_SEARCH = ("source", "class", "name")
_FILTERS = ("reason", "file", "owner", "group")
_GROUPS_A_PAGE, _MOST_ISSUES = 20, 3
_COLUMNS = (
    *("group", "file", "class", "name", "status", "reason", "owners", "issue", "message"),
    *("since", "since_sha", "age_days", "age_is_minimum", "outcome", "resolved_at", "resolved_sha"),
    "issue_closed",
)
_CSV_NAMES = {"group": "test_config", "reason": "skip_reason"}
_CSV_NAMES |= {part: f"test_{part}" for part in ("file", "class", "name")}
_MOST_REASONS = 7


@dataclass(frozen=True)
class _Chosen:
    line: Line
    # Up to the period's end, and the numbers of those within it.
    steps: dict[int, Step]
    in_period: list[int]
    # As they were then, masked, and with each one's `source` file and `owners`.
    intervals: pl.DataFrame
    about: Json


def backlog(visit: Visit, query: Query) -> Json:
    found = _choose(visit, query, needs_owners=bool(query.get("owner")))
    by, show = chosen(_GROUPINGS, query, "by"), chosen(_SHOWN, query, "show")
    about = {**found.about, "by": by, "show": show}
    if not found.steps:
        nothing = {"report": None, "groups": paged_list([], {}, search=()), "burn_down": None}
        counts = dict.fromkeys([*_SHOWN, "unconfirmed", "issue_closed", "issue_unknown"], 0)
        return {**about, **nothing, **counts, "commits": [], **paged_list([], query, search=())}
    intervals, end = _matching(found.intervals, query), found.steps[max(found.steps)]
    tests = {name: _tests(found, intervals, name) for name in _SHOWN}
    linked = _matching(found.intervals.filter(STANDING).drop_nulls("issue"), query, but="issue")
    rows, page = paged(_in_order(found, tests[show], show, query), query, search=())
    return {
        **about,
        "report": _step_json(visit, end),
        **{name: each.height for name, each in tests.items()},
        "unconfirmed": end.unconfirmed,
        "issue_closed": linked["issue_closed"].sum(),
        "issue_unknown": linked["issue_closed"].null_count(),
        "groups": _groups(found, tests, by, query),
        "burn_down": _burn_down(visit, found, intervals),
        "commits": _commits(visit, found.steps, tests["resolved"], tests["added"]),
        **page,
        "choices": _choices(found, query, show),
        "unfiltered": _tests(found, found.intervals, show).height,
        "rows": [
            {**{name: row[name] for name in _COLUMNS}, "file": row["source"], "key": test_key(row)}
            for row in _described(found, rows).iter_rows(named=True)
        ],
    }


def backlog_csv(visit: Visit, query: Query) -> Iterable[bytes]:
    found, show = _choose(visit, query, needs_owners=True), chosen(_SHOWN, query, "show")
    header = ["suite", "platform", *(_CSV_NAMES.get(name, name) for name in _COLUMNS)]
    if not found.steps:
        return [text_csv(header, [])]
    if query.get("issue") and found.about["unread_issues"]:
        raise ServiceUnavailable("The linked issues are being read from GitHub.", retry_after=30)
    tests = _in_order(found, _tests(found, _matching(found.intervals, query), show), show, query)
    rows = _described(found, tests).with_columns(
        pl.col("since", "resolved_at").dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        pl.col("owners").list.join(" "),
        file="source",
    )
    named = (pl.lit(found.line.suite).alias("suite"), pl.lit(found.line.platform).alias("platform"))
    texts = rows.with_columns(named).select(pl.col("suite", "platform", *_COLUMNS).cast(pl.String))
    return [text_csv(header, texts.rows())]


def _choose(visit: Visit, query: Query, needs_owners: bool) -> _Chosen:
    """Gives the platform asked for, or else the one that is still run and has the most to do."""
    branch, period = visit.branch(query), period_of(query, visit.now)
    kinds: defaultdict[Line, list[Json]] = defaultdict(list)
    for trend in trends(visit, branch):
        kinds[trend.line].append(trend.json(visit))
    platforms: list[Json] = [
        {
            "line": line,
            "disagree": max(kind["latest"]["disagree"] for kind in own),
            "retired": all(kind["retired"] for kind in own),
        }
        for line, own in kinds.items()
    ]
    platforms.sort(key=lambda each: (each["retired"], -each["disagree"]))
    about: Json = {"branch": branch, "branches": visit.branches, **period.json()}
    if not platforms:
        about |= {"suite": None, "suites": [], "platform": None, "platforms": [], "lines": []}
        about |= {"references": references(visit), "unread_issues": 0}
        return _Chosen(Line("", branch, ""), {}, [], pl.DataFrame(), about)
    # A platform's name alone is enough, whichever suite has it.
    having = [
        each for each in platforms if is_meant(each["line"].platform, query.get("platform", ""))
    ]
    suites = list(dict.fromkeys(each["line"].suite for each in (*having, *platforms)))
    suite = chosen(suites, query, "suite")
    own = {e["line"].platform: e for e in platforms if e["line"].suite == suite}
    entry = own[chosen(own, query, "platform")]
    line = entry["line"]
    whole = _load(visit, line)
    steps = {n: s for n, s in whole.steps.items() if s.created_at in Period(None, period.last)}
    latest = whole.steps[max(whole.steps)]
    owners = code_owners(visit, latest.repo, line.branch, latest.sha, needs_owners)
    key = ("backlog", line, *(step.folder for step in whole.steps.values()), owners)
    intervals = visit.site.backlogs.get(key, lambda: _prepared(whole, owners or CodeOwners()))
    intervals, unread_issues = _with_closed_issues(visit, whole, intervals)
    about |= {
        "suite": suite,
        "suites": suites,
        "platform": line.platform,
        "platforms": list(own),
        "lines": [{**e.pop("line")._asdict(), **e} for e in platforms],
        "retired": entry["retired"],
        "last_run_at": max(kind["last_run_at"] for kind in kinds[line]),
        "incomplete": [kind for kind in kinds[line] if kind["incomplete_after"]],
        "source_branch": line.branch,
        "owners_known": owners is not None,
        "unread_issues": unread_issues,
    }
    if steps and max(steps) < max(whole.steps):
        intervals = intervals.filter(pl.col("opened") <= max(steps)).with_columns(
            pl.when(pl.col("closed") <= max(steps)).then(pl.col("closed", "outcome"))
        )
    in_period = [number for number, step in steps.items() if step.created_at in period]
    return _Chosen(line, steps, in_period, intervals, about)


def _load(visit: Visit, line: Line) -> Backlog:
    whole = visit.store.backlogs.caught_up(line, visit.settled, _BUILD_SECONDS)
    if whole is None:
        raise ServiceUnavailable("The backlog is being worked out from the reports.", retry_after=1)
    newest_first = sorted(whole.steps.values(), key=lambda step: step.updated_at, reverse=True)
    oldest = {step.repo: step.updated_at for step in newest_first}
    if not all(visit.sees(repo, since) for repo, since in oldest.items() if repo):
        abort(404, "This backlog holds results of a repository that you may not read.")
    return whole


def _prepared(whole: Backlog, owners: CodeOwners) -> pl.DataFrame:
    """Adds each test's source file and owners. An assignee comes before the file's owners."""
    place = ["file", "path", "hint"]
    # With a path, the class adds nothing, and there are far fewer places to work out.
    intervals = whole.spells.with_columns(hint=pl.when(pl.col("path").is_null()).then("class"))
    places = intervals.select(place).unique()
    paths = [source_path(file, path, hint or "") for file, path, hint in places.iter_rows()]
    owned = {path: list(owners.of(path)) if path else [] for path in set(paths)}
    places = places.with_columns(
        source=pl.Series(paths, dtype=pl.String),
        owners=pl.Series([owned[path] for path in paths], dtype=pl.List(pl.String)),
    )
    intervals = masked_rows(intervals.join(places, place, nulls_equal=True))
    assignee, source = pl.col("assignee").fill_null(""), pl.col("source")
    return intervals.with_columns(
        source=pl.when(source != "").then(source).otherwise("class"),
        owners=pl.when(assignee != "").then(pl.concat_list(assignee)).otherwise("owners"),
    ).sort("since", *KEY)


def _with_closed_issues(
    visit: Visit, whole: Backlog, intervals: pl.DataFrame
) -> tuple[pl.DataFrame, int]:
    """Adds `issue_closed`, which is null if not known, and counts the issues due to be read."""
    issues = visit.store.values.linked_issues().get() or {}
    named = whole.spells.filter(STANDING)["issue"].drop_nulls().unique()
    if unread := sum(issues.get(url, LinkedIssue()).is_due(visit.now) for url in named):
        visit.have_read("links")
    # A token that may read a private repository's runs need not have the right to its issues.
    sees_all = visit.viewer.is_signed_in
    shown = {url: each.closed for url, each in issues.items() if sees_all or not each.private}
    closed = pl.col("issue").replace_strict(shown, default=None, return_dtype=pl.Boolean)
    return intervals.with_columns(issue_closed=closed), unread


def _filters(query: Query) -> dict[str, pl.Expr]:
    tests: dict[str, Callable[[str], pl.Expr]] = {
        "reason": partial(is_chosen, "reason"),
        "file": partial(is_chosen, "source"),
        "owner": lambda owner: _owner().list.contains(owner),
        "group": partial(is_chosen, "group"),
        "issue": lambda state: pl.col("issue_closed") == (state == "closed"),
    }
    chosen(("closed", "open"), query, "issue")
    return {name: test(query[name]) for name, test in tests.items() if query.get(name)}


def _owner() -> pl.Expr:
    nobody = pl.lit(["unowned"], pl.List(pl.String))
    return pl.when(pl.col("owners").list.len() > 0).then("owners").otherwise(nobody)


def _matching(intervals: pl.DataFrame, query: Query, but: str = "") -> pl.DataFrame:
    tests = (test for name, test in _filters(query).items() if name != but)
    return searched(intervals, query, _SEARCH).filter(pl.lit(True), *tests).collect()


def _tests(found: _Chosen, intervals: pl.DataFrame, show: str) -> pl.DataFrame:
    """Gives those to show. The first report changes nothing, and a new reason adds no test."""
    start = max(min(found.in_period, default=max(found.steps) + 1), min(found.steps) + 1)
    return intervals.filter(
        {
            "standing": STANDING,
            "resolved": (pl.col("closed") >= start) & (pl.col("outcome") != RECLASSIFIED),
            "added": (pl.col("opened") >= start) & (pl.col("opened") == pl.col("first")),
        }[show]
    )


def _in_order(found: _Chosen, tests: pl.DataFrame, show: str, query: Query) -> pl.DataFrame:
    """Gives first the oldest that stand, or the latest that came or went (in one commit)."""
    if show == "standing":
        return tests
    step = pl.col("closed" if show == "resolved" else "opened")
    if sha := query.get("commit"):
        tests = tests.filter(step.is_in([n for n, s in found.steps.items() if s.sha == sha]))
    return tests.sort(step, descending=True, maintain_order=True)


def _grouped(tests: pl.DataFrame, by: str) -> pl.LazyFrame:
    """Adds the `value` to group by. A test with several owners is each one's."""
    if by == "owner":
        return tests.lazy().with_columns(value=_owner()).explode("value")
    return tests.lazy().with_columns(value="source" if by == "file" else by)


def _choices(found: _Chosen, query: Query, show: str) -> Json:
    tests = _tests(found, found.intervals, show)
    counts = pl.collect_all(
        _grouped(_matching(tests, query, but=name), name).group_by("value").len()
        for name in _FILTERS
    )
    return dict(zip(_FILTERS, map(commonest, counts), strict=True))


def _groups(found: _Chosen, tests: dict[str, pl.DataFrame], by: str, query: Query) -> Json:
    issue = pl.col("issue").drop_nulls()
    groups = _grouped(tests["standing"], by).group_by("value")
    table = groups.agg(
        pl.col("since", "first").min(),
        tests=pl.len(),
        issues=issue.value_counts(sort=True).head(_MOST_ISSUES).struct.field("issue"),
        issue_count=issue.n_unique(),
    )
    for name in ("resolved", "added"):
        counts = _grouped(tests[name], by).group_by("value").len(name)
        table = table.join(counts, "value", "full", coalesce=True)
    ordered = table.with_columns(
        pl.col("tests", "resolved", "added", "issue_count").fill_null(0),
        pl.col("issues").fill_null([]),
        **_age(found),
    ).sort("tests", "resolved", "value", descending=[True, True, False])
    paging = {"page": query.get("group_page", ""), "per_page": query.get("per_page", "")}
    rows, page = paged(ordered.collect(), paging, search=(), size=_GROUPS_A_PAGE)
    return {**page, "rows": rows.drop("first").rename({"value": "name"}).to_dicts()}


def _age(found: _Chosen) -> dict[str, pl.Expr]:
    """What stood in the first report of a kind of run, such as a new nightly, may be older."""
    end = found.steps[max(found.steps)].created_at
    firsts = {step.line: number for number, step in reversed(found.steps.items())}
    return {
        "age_days": (pl.lit(end) - pl.col("since")).dt.total_days(),
        "age_is_minimum": pl.col("first").is_in([0, *firsts.values()]),
    }


def _described(found: _Chosen, tests: pl.DataFrame) -> pl.DataFrame:
    closers = pl.DataFrame(
        [(number, step.created_at, step.sha) for number, step in found.steps.items()],
        {"closed": pl.Int32, "resolved_at": tests.schema["since"], "resolved_sha": pl.String},
        orient="row",
    )
    resolved = pl.col("outcome") != RECLASSIFIED
    return tests.join(closers, "closed", "left", maintain_order="left").with_columns(
        pl.when(resolved).then(pl.col("outcome", "resolved_at", "resolved_sha")), **_age(found)
    )


def _step_json(visit: Visit, step: Step) -> Json:
    url = visit.github(step.repo or visit.home.repo.full_name, "commit", step.sha)
    keys = ("subject", "sha", "created_at", "complete")
    return {**{key: getattr(step, key) for key in keys}, "commit_url": url}


def _burn_down(visit: Visit, found: _Chosen, intervals: pl.DataFrame) -> Json:
    """Gives what stood when the period began, and after each day's last report."""
    steps, numbers = found.steps, found.in_period
    daily = {steps[number].created_at.date(): number for number in numbers}
    start = [max(first - 1, min(steps)) for first in numbers[:1]]
    shown = sorted({*start, *daily.values()})
    moves = intervals.select(
        "reason",
        start=pl.Series(np.searchsorted(shown, intervals["opened"])),
        end=pl.Series(np.searchsorted(shown, intervals["closed"].fill_null(max(steps) + 1))),
    )
    changes: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(shown) + 1, int))
    for column, sign in (("start", 1), ("end", -1)):
        for reason, point, tests in moves.group_by("reason", column).len().iter_rows():
            changes[reason][point] += sign * tests
    levels = {reason: own.cumsum()[:-1] for reason, own in changes.items()}
    ranked = sorted((r for r in levels if levels[r].any()), key=lambda r: (-levels[r].max(), r))
    lines = [{"reason": r, "tests": levels[r].tolist()} for r in ranked[:_MOST_REASONS]]
    if rest := [levels[reason] for reason in ranked[_MOST_REASONS:]]:
        lines.append({"reason": None, "tests": np.sum(rest, axis=0).tolist()})
    return {"points": [_step_json(visit, steps[number]) for number in shown], "reasons": lines}


def _commits(
    visit: Visit, steps: Mapping[int, Step], resolved: pl.DataFrame, added: pl.DataFrame
) -> list[Json]:
    """Gives the commits that moved it, newest first. After a gap, an earlier one may have."""
    outcomes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for number, outcome, tests in resolved.group_by("closed", "outcome").len().iter_rows():
        outcomes[number][outcome] = tests
    additions = dict(added.group_by("opened").len().iter_rows())
    # By kind of run, since a push says nothing of the tests that only a nightly runs.
    rows, last_complete, follows_complete = [], dict[str, str](), dict[str, bool]()
    for number, step in steps.items():
        if number in outcomes or number in additions:
            since = last_complete.get(step.line, step.sha)
            span = f"{since}...{step.sha}" if since != step.sha else ""
            rows.append(
                {
                    **_step_json(visit, step),
                    "resolved": outcomes[number].total(),
                    "outcomes": dict(outcomes[number].most_common()),
                    "added": additions.get(number, 0),
                    "after_gap": not follows_complete.get(step.line),
                    "compare_url": visit.github(step.repo, "compare", span) if span else None,
                }
            )
        follows_complete[step.line] = step.complete
        last_complete |= {step.line: step.sha} if step.complete else {}
    return rows[::-1]
