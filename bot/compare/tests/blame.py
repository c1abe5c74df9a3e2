"""Whose fault a failing test is. An excuse needs evidence, and so does blame."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from bot.compare.evidence import SuiteEvidence
from bot.compare.lost_history import may_be_a_flake
from bot.compare.tests.flakes import Flake, Row, by_test, chance_failures, known_flake
from bot.model.changing_names import steady
from bot.model.report import CHANGES, TestChange, TestReason
from bot.model.tests import FAILING, IDENTITY, failing
from bot.triage import fault_in
from bot.triage.errors import error_lines, error_of, same_error

_OUTCOME = ("status", "message", "text", "kind")
_NEEDED = (*IDENTITY, *_OUTCOME, *(f"base_{name}" for name in (*_OUTCOME, "executed")), "framework")
_GRAVEST_FIRST = ("new_failures", "unexcused", "known_flaky", "still_failing")


class _Judgement(NamedTuple):
    change: TestChange
    reason: TestReason | None = None
    flake: Flake | None = None


def judge_failures(failures: pl.DataFrame, evidence: SuiteEvidence) -> pl.DataFrame:
    """The same rows, with the columns of `CHANGES` that say whose fault each is."""
    past = evidence.past_failures
    chance = by_test(chance_failures(past))
    quarantined = {quarantine.test for quarantine in evidence.quarantines}
    failed_before = set(evidence.head.earlier_failures.select(IDENTITY).rows())
    ever_red = set(past.rows.filter(failing()).select(IDENTITY).rows()) if past.lost else set()
    judged: list[Row] = []
    lasting = pl.concat_list("platform", "group", "file", steady("class"), steady("name"))
    rows = failures.select(*_NEEDED, "moved", "touched", "unreached", lasting=lasting).to_dicts()
    for row in rows:
        test = tuple(row[part] for part in IDENTITY)
        change, reason, flake = _judge(
            row, chance.get(test) or chance.get(tuple(row["lasting"]), ())
        )
        if (row["file"], row["class"], row["name"]) in quarantined:
            change, reason = (
                "still_failing" if row["base_status"] in FAILING else "known_flaky",
                "quarantined",
            )
        elif flake and evidence.reruns_flakes and test in failed_before:
            change, reason = "unexcused", "flake_failed_again"
        elif change == "new_failures" and may_be_a_flake(past, row, test in ever_red):
            change, reason = "unexcused", "history_lost"
        judged.append({"change": change, "reason": reason})
        if flake:
            judged[-1] |= {
                "past_failures": flake.failures,
                "past_retries": flake.retried,
                "past_runs": past.runs.get(row["platform"], 0),
                "past_pulls": flake.pull_requests,
                "past_url": flake.url,
            }
    _follow_subtests(rows, judged)
    columns = {
        name: kind
        for name, kind in CHANGES.items()
        if name.startswith(("change", "reason", "past_"))
    }
    return failures.hstack(pl.DataFrame(judged, columns))


def _follow_subtests(rows: Sequence[Row], judged: list[Row]) -> None:
    """Go fails a test for its subtest's failure. With no error of its own, it has their answer."""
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


def _fails_just_so_on_base(row: Row, lines: str) -> bool:
    types = {row["kind"], row["base_kind"]} - {None, ""}
    return len(types) < 2 and same_error(lines, error_lines(row["base_message"], row["base_text"]))


def _judge(row: Row, chance: Sequence[Row]) -> _Judgement:
    lines, base = error_lines(row["message"], row["text"]), row["base_status"]
    fault = fault_in(lines, row["kind"], row["framework"])
    if fault == "host":
        return _Judgement("unexcused", "host_fault")
    if base in FAILING and _fails_just_so_on_base(row, lines):
        return _Judgement("still_failing", "moved" if row["moved"] else None)
    if flake := known_flake(row["message"], row["text"], chance) if chance else None:
        return _Judgement("known_flaky", flake=flake)
    if base in FAILING:
        return _Judgement("still_failing", "fails_differently")
    if base == "unknown":
        return _Judgement("unexcused", "not_reached_on_base" if row["unreached"] else None)
    # A change to the test's own file is what enabled it.
    if base in ("skipped", "xfailed") and not row["base_executed"] and not row["touched"]:
        return _Judgement("unexcused", "skipped_on_base")
    return _Judgement("new_failures", "network" if fault == "network" else None)
