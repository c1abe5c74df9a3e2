"""What should be here and is not, going by the config, the baseline and the other platforms."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from bot.config.schema import SuiteConfig
from bot.model.benchmarks import Pair
from bot.model.globs import file_captures, matches
from bot.model.manifest import Label, Part, Place
from bot.model.notices import Gap, Note, Scope, and_more, is_hidden
from bot.model.results import Results, on_platform, part_name
from bot.model.tests import IDENTITY, hashes

_NAME_WIDTH = 100
# One or two benchmarks may be skipped on purpose. When more lose their times at once and leave
# none, the profiler has failed.
_FEWEST_FOR_A_LOST_TIMER = 3

# A platform, a group on it, or a shard of that.
Expected = tuple[str] | tuple[str, str] | tuple[str, str, int]


def with_expectations(
    head: Results, base: Results, suite: SuiteConfig, reference: str | None, partial: bool
) -> tuple[Results, list[Gap]]:
    """Gives the head with all its gaps, and those of them that are worth reporting.

    The rest are absences that were meant. They still keep tests out of the counts.
    """
    gaps, reported, notes = list(head.gaps), list(head.gaps), list(head.notes)
    arrived = _platforms(head)
    absences = [
        *_absent_parts(head, base, suite, reference),
        *_lost_artifacts(head, base),
        *_spoiled_reports(head, base),
        *_tests_never_reached(head, base),
    ]
    for gap, standing in [
        *((gap, False) for gap in absences),
        *_uneven(head, base, suite, reference),
    ]:
        if is_hidden(gap.scope, gaps):
            continue
        gaps.append(gap)
        optional = (gap.platform,) not in arrived and suite.is_optional(gap.platform or "")
        if partial or standing or optional:
            notes.append(Note(None, gap.message))
        else:
            reported.append(gap)
    short = [gap for gap in short_groups(head, suite) if not is_hidden(gap.scope, head.gaps)]
    return replace(head, gaps=gaps + short, notes=notes), reported + short


def gaps_as_baseline(results: Results, suite: SuiteConfig) -> list[Gap]:
    """Finds what keeps a run from being a baseline. A gap in one test file does not."""
    expect = suite.expect
    # Where several workflows test a platform, each run has only some of its groups.
    if any(suite.platforms[p].is_spread for p in results.platforms() & suite.platforms.keys()):
        here = results.test_groups() | {(m.platform, m.group) for m in results.measurements}
        expect = {group: expect[group] for _, group in here if group and group in expect}
    alone = suite.model_copy(update={"platforms": {}, "expect": expect})
    _, gaps = with_expectations(results, Results(), alone, None, False)
    gaps = [g for g in gaps if g.group is None or suite.runs_group(g.platform or "", g.group)]
    return [gap for gap in gaps if not (gap.test_file or gap.hides_nothing)]


def short_groups(results: Results, suite: SuiteConfig) -> Iterator[Gap]:
    seen = _row_counts(results, suite) if any(suite.expect.values()) else Counter()
    totals: Counter[tuple[str, str]] = Counter()
    for (platform, _), rows in seen.items():
        totals[platform, ""] += rows
    for (platform, group), rows in sorted({**seen, **totals}.items()):
        if rows < (wanted := suite.expect.get(group) or 0):
            where = f" for {part_name(platform, group)}" if platform or group else ""
            message = f"only {rows:,} of the {wanted:,} expected rows are here{where}"
            yield Gap(None, message, platform, group or None, about=f"rows {rows}")


def _row_counts(results: Results, suite: SuiteConfig) -> Counter[tuple[str, str]]:
    """Counts rows as `expect` does: of several `files` patterns for a group, the first one's."""
    main = [pattern for pattern in suite.files if "{group}" in pattern][:1]
    sources = {m.source for m in results.measurements}
    counted = {s for s in sources if not main or file_captures(main, s) is not None}
    rows: dict[tuple[str, str, str, str], int] = {}
    for m in results.measurements:
        key = (m.platform, m.group, m.name, m.case)
        rows[key] = max(rows.get(key, 0), m.rows if m.source in counted else 0)
    counts: Counter[tuple[str, str]] = Counter()
    for (platform, group, _, _), count in rows.items():
        counts[platform, group] += count
    for platform, group, count in results.tests.group_by("platform", "group").len().iter_rows():
        counts[platform, group] += count
    return counts


def gaps_for_lack_of(label: Label) -> list[Gap]:
    """Lists the gaps that an absent artifact may be: its platform's, group's or shard's."""
    platform, group = label.platform, label.group
    parts: list[Expected] = [(platform,), (platform, group), (platform, group, label.shard or 0)]
    return [_lack_of(part, "") for part in parts]


def _absent_parts(
    head: Results, base: Results, suite: SuiteConfig, reference: str | None
) -> Iterator[Gap]:
    """Gives what was expected less what arrived, each part with who asked for it."""
    platforms, tested = _platforms(head), head.test_groups()
    places = tested | {(m.platform, m.group) for m in head.measurements}
    shards = _shards(head)
    sharded = {shard[:2] for shard in shards}
    # A red baseline may itself lack an artifact that earlier runs had.
    named = _groups([*head.parts, *(part for part in base.parts if part.has_results)], suite)
    counted = {(p, group) for p in head.platforms() for group in suite.expect if group}
    others = ", ".join(sorted({group for _, group in places if group not in suite.expect})[:5])
    hint = f" (there are results for {others})" if others else ""
    # A later row's words go over an earlier one's.
    differences: list[tuple[Set[Expected], str]] = [
        (_platforms(base) - platforms, "though the baseline has them"),
        ({(p,) for p in suite.platforms} - platforms, "though the config lists it"),
        ({(p,) for p in [reference] if p is not None} - platforms, "which is the reference"),
        (base.test_groups() - tested, "though the baseline has them"),
        (_groups(base.parts, suite) - named - places, "though the base branch usually has them"),
        (counted - places, f"though they are expected{hint}"),
        ({s for s in _shards(base) - shards if s[:2] in sharded}, "though the baseline has it"),
    ]
    absent = {part: why for parts, why in differences for part in parts}
    for part in sorted(absent, key=lambda part: (len(part), part)):
        gap = _lack_of(part, absent[part])
        is_wanted = gap.group is None or suite.runs_group(part[0], gap.group)
        if is_wanted and not matches(suite.exclude_platforms, part[0]):
            yield gap


def _lack_of(part: Expected, why: str) -> Gap:
    gap = Gap(
        None, f"no results{on_platform(part[0])}, {why}", part[0], about="absent", kind="absent"
    )
    if len(part) == 1:
        return gap
    name = part_name(*part[:2])
    if len(part) == 2:
        return replace(gap, message=f"no results for {name}, {why}", group=part[1])
    shard = f"shard {part[2]}"
    message = f"{shard} is missing for {name}, {why}"
    return replace(gap, message=message, group=part[1] or None, about=shard)


def _platforms(results: Results) -> set[Expected]:
    return {(p,) for p in results.platforms() | {part.label.platform for part in results.parts}}


def _groups(parts: Sequence[Part], suite: SuiteConfig) -> set[Expected]:
    labels = (part.label for part in parts if part.label.group)
    return {(label.platform, suite.fold.get(label.group, label.group)) for label in labels}


def _shards(results: Results) -> set[Expected]:
    """Lists the shards whose names give no total, so that only a baseline can miss the last."""
    labels = (part.label for part in results.parts)
    return {(k.platform, k.group, k.shard) for k in labels if k.shard is not None and not k.shards}


def _lost_artifacts(head: Results, base: Results) -> Iterator[Gap]:
    """Finds the baseline's artifacts whose results are nowhere here, under any name."""
    here = {part.stable_name for part in head.parts}
    for part in base.parts:
        if not part.stable_name or part.stable_name in here or not part.samples:
            continue
        platform, samples = part.label.platform, list(part.samples)
        tested = head.tests.filter(pl.col("platform") == platform, pl.col("name").is_in(samples))
        measured = any(m.platform == platform and m.name in samples for m in head.measurements)
        if platform in head.platforms() and not tested.height and not measured:
            message = "the baseline has it, but it is missing here"
            yield Gap(part.name, message, platform, part.label.group or None, kind="absent")


def _spoiled_reports(head: Results, base: Results) -> Iterator[Gap]:
    """Finds reports that had tests in the baseline and hold none, as a saved error page would."""
    had = {(o.label.slot, file) for o in base.parts for file in o.files_with_tests}
    for part in head.parts:
        for file in sorted(part.other_files):
            if (part.label.slot, file) in had:
                message = "it holds no tests, though it does in the baseline"
                yield Gap(file, message, part.label.platform, part.label.group or None)


def _tests_never_reached(head: Results, base: Results) -> Iterator[Gap]:
    if not head.breakdowns:
        return
    reached = hashes(base.tests, IDENTITY).is_in(hashes(head.tests, IDENTITY).implode())
    absent = base.tests.select("platform", "group").filter(~reached).unique()
    for gap in head.breakdowns:
        if any(gap.scope.covers(Scope(*place)) for place in absent.rows()):
            yield gap


def _uneven(
    head: Results, base: Results, suite: SuiteConfig, reference: str | None
) -> Iterator[tuple[Gap, bool]]:
    """Finds groups that only one side of a parity ran, and whether the baseline was the same."""
    if reference is None:
        return
    here, before = head.test_groups(), base.test_groups()
    platforms = {platform for platform, _ in here}
    for platform, group in sorted(here):
        for other in sorted(platforms if platform == reference else platforms & {reference}):
            if (other, group) not in here and suite.runs_group(other, group):
                standing = (platform, group) in before and any(p == other for p, _ in before)
                yield _lack_of((other, group), f"though {platform} has them"), standing


def unread_in_baseline(head: Results, base: Results) -> list[Gap]:
    """Finds reports that are read today, and that an earlier release passed over in its copy."""
    passed_over = {_kind(n.file) for n in base.notes if n.file and n.message.startswith("not a ")}
    unread = {(o.label.slot, _kind(file)) for o in base.parts for file in o.other_files}
    return [
        Gap(file, "the baseline's was not read", part.label.platform, part.label.group or None)
        for part in head.parts
        for file in part.files_with_tests
        if _kind(file) in passed_over and (part.label.slot, _kind(file)) in unread
    ]


def _kind(file: str) -> str:
    # A TRX file is named after the time of its run.
    path = PurePosixPath(file)
    return path.suffix if path.suffix == ".trx" else path.name


def shortfalls(
    pairs: Sequence[Pair], suite: SuiteConfig, known: Sequence[Gap], partial: bool
) -> tuple[list[Gap], set[Place]]:
    """Finds benchmarks that did not run, since their jobs stay green when they crash.

    It gives the new gaps, and every place where an absent row is unknown rather than removed.
    """
    places: defaultdict[Place, list[Pair]] = defaultdict(list)
    for pair in pairs:
        places[pair.series[:2]].append(pair)
    arrived = {pair.series[:2] for pair in pairs if pair.head}
    platforms = {platform for platform, _ in arrived}

    gaps: list[Gap] = []
    unknown = set()
    for place, rows in places.items():
        platform, group = place
        chosen = partial and (place not in arrived or _left_out_whole(rows))
        left_out = chosen or (suite.is_optional(platform) and platform not in platforms)
        # Whoever checks `expect` has passed its gaps in.
        is_counted = bool(suite.expect.get(group) or suite.expect.get(""))
        if left_out or is_hidden(Scope(*place), [*known, *gaps]):
            unknown.add(place)
        elif platform and platform not in platforms and not is_counted:
            message = f"no benchmark results on {platform}, though the baseline has them"
            gaps.append(Gap(None, message, platform, about="no benchmarks", kind="absent"))
            unknown.add(place)
        elif lack := (not is_counted and _fewer_rows(rows)) or _lost_variant(rows, partial):
            gaps.append(_gap(place, rows, lack))
            unknown.add(place)
        elif lack := _lost_timer(rows):
            gaps.append(_gap(place, rows, lack))
    return gaps, unknown


def _left_out_whole(rows: Sequence[Pair]) -> bool:
    """Whether only whole benchmarks are absent, from JSON, which cannot stop early."""
    ran = {pair.series.name for pair in rows if pair.head}
    absent = {pair.series.name for pair in rows if not pair.head}
    is_json = all(pair.head.source.endswith(".json") for pair in rows if pair.head)
    return is_json and bool(absent) and not absent & ran


def _fewer_rows(rows: Sequence[Pair]) -> str:
    base = {pair.series[2:4] for pair in rows if pair.base}
    head = {pair.series[2:4] for pair in rows if pair.head}
    if len(head) >= len(base):
        return ""
    if not head:
        return f"has no benchmarks, though its baseline has {len(base):,}"
    missing = base - head
    first = " ".join(filter(None, min(missing)))
    if len(first) > _NAME_WIDTH:
        first = first[: _NAME_WIDTH - 1] + "…"
    others = and_more(len(missing) - 1)
    return (
        f"has fewer benchmarks than its baseline, {len(head):,} against {len(base):,}: it was cut "
        f"short, or the config should expect {len(head)}. Missing: {first}{others}"
    )


def _lost_variant(rows: Sequence[Pair], partial: bool) -> str:
    # A backend that wrote nothing leaves the number of rows as it was.
    base = {pair.series.variant for pair in rows if pair.base} - {""}
    head = {pair.series.variant for pair in rows if pair.head} - {""}
    if partial or len(head) >= len(base) or not any(pair.head for pair in rows):
        return ""
    lost = ", ".join(sorted(base - head))[:_NAME_WIDTH]
    return f"has no results for {lost}, though its baseline has them"


def _lost_timer(rows: Sequence[Pair]) -> str:
    lost = {
        series[2:4]
        for series, base, head in rows
        if base and head and (base.status, head.status) == ("ok", "untimed")
    }
    if len(lost) < _FEWEST_FOR_A_LOST_TIMER or any(p.head and p.head.status == "ok" for p in rows):
        return ""
    return f"has no timings, though its baseline timed {len(lost):,} of these benchmarks"


def _gap(place: Place, rows: Sequence[Pair], lack: str) -> Gap:
    platform, group = place
    sources = {pair.head.source for pair in rows if pair.head}
    was_read_from = {pair.base.source for pair in rows if pair.base}
    file = sources.pop() if len(sources) == len(was_read_from) == 1 else None
    where = " on ".join(filter(None, (group or "the run", platform)))
    timed = sum(1 for pair in rows if pair.head and pair.head.status != "untimed")
    gap = Gap(file or None, f"{where} {lack}", platform, group, about=f"benchmarks {timed}")
    return gap if any(pair.head for pair in rows) else replace(gap, kind="absent")
