"""A branch's breakages. They depend on which runs there are, and not on when each arrived."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from bot.compare.benchmarks.rows import compare_platform_versions
from bot.compare.breakages.disagreements import disagreements
from bot.compare.breakages.slowdowns import slowdown_breakages
from bot.compare.breakages.streaks import Statuses, Streaks, words_of
from bot.compare.tests.flakes import Row
from bot.config.schema import SuiteConfig
from bot.model.breakages import Breakage, RunFacts
from bot.model.history import NO_HISTORY, History
from bot.results.names import platform_named


def derive(
    facts: Iterable[RunFacts],
    commits: Sequence[str],
    statuses: Statuses,
    suite: SuiteConfig,
    history: History = NO_HISTORY,
    pull_flakes: Mapping[tuple[str, ...], Sequence[Row]] = {},
) -> list[Breakage]:
    """Oldest first. `commits` is the branch's first parents, newest first, as far as known."""
    runs = in_order(facts, commits)
    single = list(_failures(runs, statuses, suite, pull_flakes))
    single += slowdown_breakages(history, runs, suite) if history.runs else ()
    places = {each.run.run_id: place for place, each in enumerate(runs)}
    groups = defaultdict(list)
    for each in single:
        good = each.last_good.sha if each.last_good else ""
        groups[each.kind, good, each.first_bad.sha, words_of(each.error), each.flaky].append(each)
    found = [_joined(group, runs, places) for group in groups.values()]
    return sorted(found, key=lambda each: (places[each.first_bad.run_id], each.parts))


def in_order(facts: Iterable[RunFacts], commits: Sequence[str]) -> list[RunFacts]:
    """By commit, since an old commit can be run late. Where that is not known, by time."""
    ages = {sha: age for age, sha in enumerate(commits)}
    runs = sorted(facts, key=lambda each: (each.run.created_at, each.run.run_id))
    known = iter(sorted((r for r in runs if r.run.sha in ages), key=lambda r: -ages[r.run.sha]))
    return [next(known) if each.run.sha in ages else each for each in runs]


def reference_among(runs: Iterable[RunFacts], suite: SuiteConfig) -> str | None:
    return platform_named(suite.reference, {each for facts in runs for each in facts.platforms})


def _failures(
    runs: Sequence[RunFacts],
    statuses: Statuses,
    suite: SuiteConfig,
    pull_flakes: Mapping[tuple[str, ...], Sequence[Row]],
) -> Iterator[Breakage]:
    """Each workflow by itself, since a pass in one says nothing of another's set-up."""
    reference, by_commit = reference_among(runs, suite), defaultdict(list)
    for facts in runs:
        by_commit[facts.run.sha].append(facts)
    for workflow in sorted({facts.run.workflow for facts in runs} - {""}):
        streaks = Streaks(statuses)
        # An earlier release did not record a run's workflow.
        for facts in (each for each in runs if each.run.workflow in (workflow, "")):
            twins = by_commit[facts.run.sha]
            new, gone = disagreements(facts, streaks, twins, reference) if reference else ([], [])
            streaks.add(facts, [*facts.faults, *new], gone)
        yield from streaks.breakages(pull_flakes)


def _joined(group: list[Breakage], runs: Sequence[RunFacts], places: dict[int, int]) -> Breakage:
    """It is open until the last of its parts has ended, and a part that failed once is no proof."""
    group.sort(key=lambda each: (places[each.first_bad.run_id], each.parts))
    lasting = [each for each in group if each.confirmed or not each.ending] or group
    shown = [each for each in lasting if not each.ending] or lasting
    lead = max(shown, key=lambda each: (each.confirmed, _size(each)))
    endings = [each.ending for each in shown if each.ending]
    confirmations = [each.confirmed_by for each in lasting if each.confirmed_by]
    ends = [
        {
            p: v
            for each in group
            if (run := getattr(each, end))
            for p, v in runs[places[run.run_id]].versions.items()
        }
        for end in ("last_good", "first_bad")
    ]
    platforms = None if lead.kind == "job" else {each.parts[0].key[0] for each in group}
    return replace(
        lead,
        parts=tuple(dict.fromkeys(each.parts[0] for each in (lead, *shown))),
        last_bad=max((each.last_bad for each in shown), key=lambda run: places[run.run_id]),
        confirmed_by=min(confirmations, key=lambda run: places[run.run_id], default=None),
        ending=max(endings, key=lambda ending: places[ending.run.run_id], default=None),
        versions=tuple(compare_platform_versions(ends[0], ends[1], platforms)),
    )


def _size(breakage: Breakage) -> float:
    return breakage.slowdown.factor if breakage.slowdown else 0
