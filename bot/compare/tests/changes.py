"""Tests against their baseline."""

from collections.abc import Collection, Iterator

import polars as pl

from bot.compare.evidence import SuiteEvidence
from bot.compare.join import joined
from bot.compare.tests.failures import judge_failures
from bot.compare.tests.moves import with_moves_paired
from bot.compare.tests.not_run import (
    executed,
    lost_files,
    lost_tests,
    moved_away,
    skip_reason,
    source,
    stands_for_a_file,
    within,
)
from bot.compare.tests.stops import head_stops, unreached_on_base
from bot.compare.tests.times import much_slower
from bot.model.findings import Quarantine
from bot.model.notices import Gap, Note
from bot.model.report import CHANGES, TestComparison
from bot.model.results import Results
from bot.model.test_functions import covered
from bot.model.tests import (
    IDENTITY,
    KEY,
    SKIPPED_INSIDE,
    STATUS,
    TESTS,
    absence,
    failing,
    in_place,
    where_both,
)
from bot.model.volatile import stable
from bot.results.missing import unread_in_baseline

_HEAD, _BASE, _PLATFORM = pl.col("status"), pl.col("base_status"), pl.col("platform")
_UNKNOWN = pl.lit("unknown", STATUS)
_NOT_RUN = ["skipped", "xfailed"]

# For a test that does not fail, the first that applies. One that matches none is as it was.
_CHANGES = {
    "flaky": pl.col("flaky"),
    "fixed": (_HEAD == "passed") & (failing("base_status") | (_BASE == "xfailed")),
    "newly_skipped": (_HEAD.is_in(_NOT_RUN) & ((_BASE == "passed") | failing("base_status"))),
    "added": _BASE == "missed",
    "removed": _HEAD == "missed",
}


def compare_tests(
    head: Results, evidence: SuiteEvidence, without_baseline: Collection[str], reference: str | None
) -> tuple[TestComparison, list[Gap], list[Note]]:
    """Compares the tests with their baseline, and gives the gaps and notes that only this shows."""
    rows = _both_sides(head, evidence, without_baseline)
    suite, gaps = evidence.config, []
    if not evidence.partial:
        gaps = list(head_stops(rows, head, evidence))
        gaps += lost_tests(_hidden_by(gaps, rows), suite.max_lost)
        rows = _hidden_by(gaps, rows)
        on_base = None if evidence.changed_files is None else evidence.changed_on_base
        if not (gaps or suite.selects_tests or on_base is None):
            gaps += lost_files(rows, on_base)

    change = pl.coalesce(pl.when(test).then(pl.lit(name)) for name, test in _CHANGES.items())
    others = rows.filter(~failing(), pl.any_horizontal(_CHANGES.values()))
    is_gone = (_HEAD == "missed") & (pl.col("touched") | (not suite.selects_tests))
    is_off = (is_gone & ~moved_away(others)) | _CHANGES["newly_skipped"]
    others = others.with_columns(
        change=change,
        reason=pl.when((_HEAD == "passed") & (_BASE == "xfailed")).then(pl.lit("expected_to_fail")),
        switched_off=is_off & pl.col("base_executed"),
    )
    as_it_was = [
        pl.when(_HEAD == "missed").then(f"base_{name}").otherwise(name).alias(name)
        for name in TESTS
        if name not in IDENTITY
    ]
    others = _with_unloaded_files(others.with_columns(as_it_was), rows)
    failures = judge_failures(rows.filter(failing()), evidence)
    notes = list(_left_out(rows))
    slower = much_slower(rows)
    del rows
    changes = pl.concat([failures, others], how="diagonal_relaxed")
    on_reference = head.tests.select(*IDENTITY, reference_status="status").filter(
        pl.lit(reference, pl.String) == _PLATFORM, pl.col("name").is_in(changes["name"].implode())
    )
    changes = changes.join(on_reference.drop("platform"), KEY, "left")
    differs = pl.col("reason") == "fails_differently"
    changes = changes.with_columns(
        pl.when(differs).then(pl.col("base_message", "base_text")).name.keep(),
        lasting_name=pl.when(pl.col("name") != pl.col("base_title")).then(stable("name")),
    )
    totals = dict(head.tests["status"].value_counts().sort("status").rows())
    table = changes.select(CHANGES.names()).sort(*KEY, "platform")
    comparison = TestComparison(
        table,
        totals,
        quarantines=_quarantined(head.tests, evidence),
        slower=slower,
        xfail_markers=dict(evidence.xfail_markers),
    )
    return comparison, gaps, notes


def _left_out(rows: pl.DataFrame) -> Iterator[Note]:
    if count := rows.select((pl.col("unreached") & ~failing()).sum()).item():
        which = "1 test that it lacks is" if count == 1 else f"{count:,} tests that it lacks are"
        yield Note(
            None, f"the base's run seems to have stopped early, so {which} not listed as added"
        )


def _with_unloaded_files(changes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Tells the tests of a file that did not load from removed ones.

    If the file is skipped, so are they. If it fails, that failure stands for them.
    """
    is_removed = pl.col("change") == "removed"
    if not changes.select(is_removed.any()).item():
        return changes
    unloaded = rows.filter(_BASE == "missed").filter(stands_for_a_file())
    if unloaded.is_empty():
        return changes
    sources = changes.filter(is_removed).select(source()).to_series().unique()
    found = [
        (platform, group, own, status, skip_reason(message, text))
        for platform, group, status, message, text, *names in unloaded.select(
            "platform", "group", "status", "message", "text", "name", "class", source()
        ).rows()
        for own in within(sources, list(filter(None, names)))
    ]
    place = ["platform", "group", "source"]
    schema = dict.fromkeys([*place, "of_file", "why"], pl.String)
    files = pl.DataFrame(found, schema, orient="row").unique(place)
    changes = changes.with_columns(source=pl.when(is_removed).then(source()))
    changes = changes.join(files, place, "left").filter(~failing("of_file").fill_null(False))
    is_skipped = pl.col("of_file") == "skipped"
    return changes.with_columns(
        change=pl.when(is_skipped).then(pl.lit("newly_skipped")).otherwise("change"),
        status=pl.when(is_skipped).then(pl.lit("skipped", STATUS)).otherwise(_HEAD),
        message=pl.when(is_skipped).then("why").otherwise("message"),
    )


def _quarantined(tests: pl.DataFrame, evidence: SuiteEvidence) -> tuple[Quarantine, ...]:
    pairs = zip(evidence.quarantines, covered(tests, evidence.quarantines), strict=True)
    return tuple(quarantine for quarantine, own in pairs if own.height)


def _both_sides(
    head: Results, evidence: SuiteEvidence, without_baseline: Collection[str]
) -> pl.DataFrame:
    base = evidence.base
    base_gaps = [*base.gaps, *(Gap(None, "no baseline", platform) for platform in without_baseline)]
    base_gaps += unread_in_baseline(head, base)
    position = pl.int_range(pl.len(), dtype=pl.Int32)
    rows = joined(
        head.tests.with_columns(position=position),
        base.tests.with_columns(position=position, title=pl.col("name")),
        IDENTITY,
        "base_",
        (head.gaps, base_gaps),
        (_PLATFORM, _PLATFORM),
    )
    rows = with_moves_paired(_with_skips_inside(_with_same_names_failing(rows)))
    rows = rows.with_columns(executed=executed(rows), base_executed=executed(rows, "base_"))
    rows = rows.with_columns(touched=_touched(rows, evidence.changed_files or ()))
    unreached = unreached_on_base(rows, evidence)
    # A baseline that did not run a group at all cannot say that a failure in it is new.
    unseen = [in_place(*place) for place in head.test_groups() - base.test_groups()]
    if evidence.config.selects_tests and evidence.changed_files:
        unseen.append(source().is_not_null() & ~pl.col("touched") & ~stands_for_a_file())
    seems_new = failing() & (_BASE == "missed")
    unknown = unreached | where_both(rows, seems_new, pl.any_horizontal(False, *unseen))
    return rows.with_columns(
        base_status=pl.when(unknown).then(_UNKNOWN).otherwise(_BASE), unreached=unreached
    )


def _with_same_names_failing(rows: pl.DataFrame) -> pl.DataFrame:
    """Fails a seeming retry whose name the base has as often, since that is several tests."""
    retried = pl.col("flaky") & pl.any_horizontal(pl.col("message", "text").is_not_null())
    base_failed = pl.any_horizontal(pl.col("base_message", "base_text").is_not_null())
    same_name = retried & (pl.col("repeats") == pl.col("base_repeats")) & ~base_failed
    return rows.with_columns(
        status=pl.when(same_name).then(pl.lit("failed", STATUS)).otherwise(_HEAD),
        flaky=pl.when(same_name).then(False).otherwise("flaky"),
    )


def _with_skips_inside(rows: pl.DataFrame) -> pl.DataFrame:
    """Takes a test that a program newly skips to have passed, since only its skips are listed."""
    is_new = (pl.col("kind") == SKIPPED_INSIDE) & (_BASE == "missed")
    if (programs := rows.filter(is_new)["class"]).is_empty():
        return rows
    # CTest keeps less of a program's output when it passes, so only like may be compared with like.
    alike = rows.filter(pl.col("name").is_in(programs.implode()), _HEAD == _BASE)["name"]
    passed = is_new & pl.col("class").is_in(alike.implode())
    return rows.with_columns(
        base_status=pl.when(passed).then(pl.lit("passed", STATUS)).otherwise(_BASE)
    )


def _touched(rows: pl.DataFrame, changed_files: Collection[str]) -> pl.Series:
    """Tells, for the tests whose status differs, whether the change touched their own file."""
    touched = pl.repeat(False, rows.height, eager=True)
    if not changed_files:
        return touched
    differing = rows.select((_HEAD != _BASE).arg_true()).to_series()
    sources = rows[differing].select(pl.coalesce(source(), source("base_"))).to_series()
    own = sources.is_in(within(sources.unique(), changed_files)).fill_null(False)
    return touched.scatter(differing, own)


def _hidden_by(gaps: Collection[Gap], rows: pl.DataFrame) -> pl.DataFrame:
    hidden = (_HEAD == "missed") & ~pl.col("touched")
    return rows.with_columns(status=pl.when(hidden).then(absence(gaps, _PLATFORM)).otherwise(_HEAD))
