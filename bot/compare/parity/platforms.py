"""Each platform's tests against the reference's."""

from collections.abc import Sequence

import polars as pl

from bot.compare.join import joined, positions_in
from bot.compare.parity.skip_reasons import skip_reasons
from bot.config.schema import SuiteConfig
from bot.model.masked_data import masked_rows
from bot.model.notices import Gap, Scope, is_hidden
from bot.model.parity import DISAGREES, Parity, PlatformParity, summarised
from bot.model.results import Results
from bot.model.tests import (
    ABSENT,
    KEY,
    RAN,
    STATUS,
    TESTS,
    absence,
    distinct,
    of_platform,
    shown_file,
)

_OWN_COLUMNS = [name for name in TESTS if name not in ("platform", "line", "framework", "repeats")]


def compare_parity(
    head: Results,
    base: Results,
    reference: str,
    platforms: Sequence[str],
    suite: SuiteConfig,
    remarks: pl.DataFrame | None,
    gaps: Sequence[Gap],
    not_run: Sequence[Gap],
) -> Parity:
    """Compares each platform with the reference, which stands alone if there is no other.

    `gaps` is the data that is missing, and `not_run` is where tests were lost.
    """
    baselined = distinct(base.tests["platform"])
    sides = []
    for platform in platforms or [reference]:
        rows = _paired(head, platform, reference, suite, _OWN_COLUMNS)
        rows = _with_reasons(rows, suite, remarks)
        resolved, has_baseline = 0, platform != reference and {platform, reference} <= baselined
        if has_baseline:
            before = _paired(base, platform, reference, suite, [*KEY, "status"])
            rows, resolved = _with_novelty(
                rows, before, absence(not_run, pl.lit(platform)) == "unknown"
            )
        else:
            rows = rows.with_columns(novelty=pl.lit(None, pl.Categorical))
        files = _by_file(rows, head.timings, platform, reference)
        lost = _without_figure(rows, platform, reference, gaps, not_run)
        sides.append(
            PlatformParity(
                platform, rows.lazy(), files, has_baseline, resolved, lost, summarised(rows)
            )
        )
    return Parity(reference, tuple(sides), tuple(head.gaps))


def _without_figure(
    rows: pl.DataFrame, platform: str, reference: str, gaps: Sequence[Gap], not_run: Sequence[Gap]
) -> tuple[str, ...]:
    """Finds the groups that have lost tests which no row shows, so that any figure would mislead.

    A test that one side has lost is a row with an unknown status. One that both have lost is not.
    """
    if not gaps and not not_run:
        return ()
    is_unknown = (pl.col("status") == "unknown") | (pl.col("reference_status") == "unknown")
    bounded = distinct(
        rows.select("group", "status", "reference_status").filter(is_unknown)["group"]
    )
    groups = distinct(rows["group"]) | {gap.group for gap in gaps if gap.group}
    lost_on_both = {
        group
        for group in groups - bounded
        if all(is_hidden(Scope(side, group), gaps) for side in (platform, reference))
    }
    return tuple(
        sorted(lost_on_both | {g for g in groups if is_hidden(Scope(reference, g), not_run)})
    )


def _paired(
    results: Results, platform: str, reference: str, suite: SuiteConfig, columns: list[str]
) -> pl.DataFrame:
    own, other = (
        of_platform(results.tests, name).select(columns) for name in (platform, reference)
    )
    if left_out := [g for g in distinct(other["group"]) if not suite.runs_group(platform, g)]:
        other = other.filter(~pl.col("group").is_in(left_out))
    alone = platform == reference
    sides = (pl.lit(platform), pl.lit(reference))
    gaps = (results.gaps, results.gaps)
    rows = joined(own, other.clear() if alone else other, KEY, "reference_", gaps, sides)
    return rows.with_columns(reference_status=pl.lit(None, STATUS)) if alone else rows


def _with_reasons(
    rows: pl.DataFrame, suite: SuiteConfig, remarks: pl.DataFrame | None
) -> pl.DataFrame:
    """Adds each disagreement's reason. One that a person wrote outlasts the rules."""
    disagrees = rows.select(DISAGREES.fill_null(False)).to_series()
    found = skip_reasons(rows.filter(disagrees), suite.skip_reasons)
    blank = pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    reasons = blank.scatter(disagrees.arg_true(), found).cast(pl.Categorical)
    if remarks is None:
        nothing = pl.lit(None, pl.Categorical)
        return rows.with_columns(reason=reasons, assignee=nothing, comments=nothing)
    # A status CSV has the names as they were masked, unless an earlier release wrote it.
    names = masked_rows(rows.with_columns(file=shown_file()).select(KEY))
    remarks = masked_rows(remarks).unique(KEY, keep="last").with_columns(existed=True)
    written = names.with_columns(pl.col("name").str.strip_chars_end()).join(
        remarks, KEY, "left", maintain_order="left"
    )
    return rows.with_columns(
        reason=written["reason"].cast(pl.Categorical).fill_null(reasons),
        assignee=written["assignee"].cast(pl.Categorical),
        comments=written["comments"].cast(pl.Categorical),
        existed=written["existed"].fill_null(False),
    )


def _with_novelty(
    rows: pl.DataFrame, before: pl.DataFrame, lost: pl.Expr
) -> tuple[pl.DataFrame, int]:
    """Marks the new disagreements, and counts those resolved.

    A skip that only came to light because the reference stopped failing is not new.
    """
    earlier = before.select(was="status", reference_was="reference_status", did=DISAGREES)
    rows = rows.hstack(earlier[positions_in(before, rows, KEY)])
    was, reference_was = pl.col("was"), pl.col("reference_was")
    only_reference_enabled = (was == "skipped") & (reference_was == "skipped")
    is_xfail = (pl.col("status") == "xfailed") & (pl.col("reference_status") == "passed")
    given_up = is_xfail & was.eq_missing("passed")
    novelty = (
        pl.when(~(DISAGREES | given_up) | lost | (was == "unknown") | (reference_was == "unknown"))
        .then(None)
        .when(was.is_in(RAN) | only_reference_enabled)
        .then(pl.lit("stopped_agreeing"))
        .when(was.is_null() | (reference_was == "missed"))
        .then(pl.lit("added"))
    )
    resolved = rows.select((pl.col("did") & (pl.col("status") == "passed")).sum()).item()
    rows = rows.with_columns(novelty=novelty.cast(pl.Categorical))
    return rows.drop("was", "reference_was", "did"), int(resolved)


def _by_file(
    rows: pl.DataFrame, timings: pl.DataFrame, platform: str, reference: str
) -> pl.DataFrame:
    """Gives each file's counts and time. The time is its reports', or else its tests' sum."""
    status = pl.col("status")
    both_passed = (status == "passed") & (pl.col("reference_status") == "passed")
    path = pl.coalesce("path", "reference_path").cast(pl.String).fill_null(pl.col("class"))
    files = rows.group_by(
        pl.when(pl.col("file") != "").then("file").otherwise(path).alias("file"), "group"
    ).agg(
        pl.col("seconds", "reference_seconds").sum(),
        tests=(~status.is_in(ABSENT)).sum(),
        reference_tests=(~pl.col("reference_status").is_in(ABSENT)).sum(),
        shards=pl.col("shard").drop_nulls().n_unique(),
        reference_shards=pl.col("reference_shard").drop_nulls().n_unique(),
        passed=(status == "passed").sum(),
        skipped=(status == "skipped").sum(),
        missed=(status == "missed").sum(),
        unknown=((status == "unknown") | (pl.col("reference_status") == "unknown")).sum(),
        shared=both_passed.sum(),
    )
    sides = {"seconds": platform} | (
        {"reference_seconds": reference} if reference != platform else {}
    )
    for column, name in sides.items():
        reported = timings.filter(pl.col("platform") == name).drop_nulls("seconds")
        reported = reported.group_by("file", "group").agg(pl.col("seconds").sum().alias(column))
        files = files.update(reported, on=["file", "group"])
    return files.sort("file", "group")
