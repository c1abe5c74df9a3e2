"""Each failing test, with whose fault it is."""

from collections.abc import Sequence

import polars as pl

from bot.compare.blame import Failure, OnBase, Past, blame
from bot.compare.evidence import SuiteEvidence
from bot.compare.flakes import Row, chance_failures, known_flake
from bot.model.findings import FAILS, REASONS, UNSURE
from bot.model.report import CHANGES, USUAL_REASONS, TestChange
from bot.model.tests import FAILING, IDENTITY, failing
from bot.model.volatile import stable
from bot.triage.errors import error_lines, error_of, fault_in

_OUTCOME = ("status", "message", "text", "kind")
_NEEDED = (*IDENTITY, *_OUTCOME, *(f"base_{name}" for name in (*_OUTCOME, "executed")), "framework")
_JUDGED = {c: kind for c, kind in CHANGES.items() if c.startswith(("change", "reason", "past_"))}
_GRAVEST_FIRST = ("new_failures", "unexcused", "known_flaky", "still_failing")


def judge_failures(failures: pl.DataFrame, evidence: SuiteEvidence) -> pl.DataFrame:
    """Gives the same rows, with the columns of `CHANGES` that say whose fault each is."""
    past = evidence.past_failures
    chance = chance_failures(past.rows)
    quarantined = {quarantine.test for quarantine in evidence.quarantines}
    failed_before = set(evidence.head.earlier_failures.select(IDENTITY).rows())
    ever_red = set(past.rows.filter(failing()).select(IDENTITY).rows()) if past.lost else set()
    judged: list[Row] = []
    key = pl.concat_list("platform", "group", "file", stable("class"), stable("name"))
    rows = failures.select(*_NEEDED, "moved", "touched", "unreached", stable=key).to_dicts()
    for row in rows:
        test = tuple(row[part] for part in IDENTITY)
        lines = error_lines(row["message"], row["text"])
        flake = known_flake(lines, chance.get(test) or chance.get(tuple(row["stable"]), ()))
        now = Failure(
            "test",
            {"": lines},
            row["kind"] or "",
            fault_in(lines, row["kind"], row["framework"]),
            quarantined=(row["file"], row["class"], row["name"]) in quarantined,
            failed_again=evidence.reruns_flakes and test in failed_before,
        )
        # A lost run in which nothing failed matters only as a pass beside another run's failure.
        lost = row["base_status"] != "missed" and any(
            run.has_failures or test in ever_red for run in past.lost if test[0] in run.tested
        )
        reason = blame(now, _on_base(row), Past(bool(flake), lost))
        reason = "moved" if reason == "same_on_base" and row["moved"] else reason
        change = _list_of(reason, row)
        judged.append(
            {"change": change, "reason": None if reason == USUAL_REASONS[change] else reason}
        )
        if flake and reason in ("known_flake", "flake_failed_again"):
            judged[-1] |= {
                "past_failures": flake.failures,
                "past_retries": flake.retried,
                "past_runs": flake.runs,
                "past_pulls": flake.pull_requests,
                "past_url": flake.url,
            }
    _follow_subtests(rows, judged)
    return failures.hstack(pl.DataFrame(judged, _JUDGED))


def _on_base(row: Row) -> OnBase:
    status = row["base_status"]
    if status in FAILING:
        lines = error_lines(row["base_message"], row["base_text"])
        fault = fault_in(lines, row["base_kind"], row["framework"])
        return OnBase("failed", [Failure("test", {"": lines}, row["base_kind"] or "", fault)])
    if status == "unknown":
        return OnBase("not_reached" if row["unreached"] else "unknown")
    if row["base_executed"]:
        return OnBase("passed")
    # A change to the test's own file is what enabled it.
    return OnBase("added" if status == "missed" or row["touched"] else "skipped")


def _list_of(reason: str, row: Row) -> TestChange:
    effect = REASONS[reason].effect
    if effect in (FAILS, UNSURE):
        return "new_failures" if effect == FAILS else "unexcused"
    is_old = row["base_status"] in FAILING and reason != "known_flake"
    return "still_failing" if is_old else "known_flaky"


def _follow_subtests(rows: Sequence[Row], judged: list[Row]) -> None:
    """Gives a Go test that fails only through its subtests their answer."""
    below: dict[tuple[str, ...], list[Row]] = {}
    of_go = [index for index, row in enumerate(rows) if row["framework"] == "go"]
    for index in sorted(of_go, key=lambda index: -len(rows[index]["name"])):
        row = rows[index]
        *place, name = (row[part] for part in IDENTITY)
        subtests = below.get((*place, name))
        blamed = judged[index]["change"] == "new_failures"
        if subtests and blamed and error_of(error_lines(row["message"], row["text"])).says_nothing:
            judged[index] = min(subtests, key=lambda each: _GRAVEST_FIRST.index(each["change"]))
        while name := name.rpartition("/")[0]:
            below.setdefault((*place, name), []).append(judged[index])
