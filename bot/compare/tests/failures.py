"""Each failing test, with whose fault it is."""

import re
from collections import Counter

import polars as pl

from bot.compare.blame import BaseStatus, Failure, OnBase, Past, blame
from bot.compare.evidence import SuiteEvidence
from bot.compare.flakes import Row, chance_failures, known_flake
from bot.formats.records import CAPTURED
from bot.formats.tests.console import printed_tests
from bot.model.findings import FAILS, REASONS, UNSURE
from bot.model.report import CHANGES, USUAL_REASONS, TestChange
from bot.model.test_functions import covered
from bot.model.tests import FAILING, IDENTITY, failing
from bot.model.volatile import stable
from bot.triage.errors import error_of, same_error
from bot.triage.failures import error_lines, parts_of
from bot.triage.faults import fault_in, fault_signs

_OUTCOME = ("status", "message", "text", "kind", "namesakes")
_NEEDED = (*IDENTITY, *_OUTCOME, *(f"base_{name}" for name in (*_OUTCOME, "executed")))
_JUDGED = {
    c: kind for c, kind in CHANGES.items() if c.startswith(("change", "reason", "past_", "new_"))
}
_NUMBER = re.compile(r"\d+")
_GRAVEST_FIRST = ("new_failures", "unexcused", "known_flaky", "still_failing")


def judge_failures(failures: pl.DataFrame, evidence: SuiteEvidence) -> pl.DataFrame:
    """Gives the same rows, with the columns of `CHANGES` that say whose fault each is."""
    past = evidence.past_failures
    chance = chance_failures(past.rows)
    in_quarantine = covered(failures, evidence.quarantines)
    quarantined = {test for own in in_quarantine for test in own.select(IDENTITY).rows()}
    failed_before = set(evidence.head.earlier_failures.select(IDENTITY).rows())
    ever_red = set(past.rows.filter(failing()).select(IDENTITY).rows()) if past.lost else set()
    judged: list[Row] = []
    key = pl.concat_list("platform", "group", "file", stable("class"), stable("name"))
    faults = (_may_be_a_fault(side) for side in ("", "base_"))
    needed = failures.select(*_NEEDED, "moved", "touched", "unreached", *faults, stable=key)
    for row in needed.iter_rows(named=True):
        test = tuple(row[part] for part in IDENTITY)
        by_chance = chance.get(test) or chance.get(tuple(row["stable"]), [])
        # A broken fixture fails thousands of tests that passed, and their errors change nothing.
        matters = by_chance or row["may_be_a_fault"] or row["base_status"] in FAILING
        lines = error_lines(row["message"], row["text"]) if matters else ""
        flake = known_flake(lines, by_chance)
        now = Failure(
            "test",
            {"": lines},
            row["kind"] or "",
            fault_in(lines, row["kind"]) if row["may_be_a_fault"] else None,
            quarantined=test in quarantined,
            failed_again=evidence.reruns_flakes and test in failed_before,
        )
        # A lost run in which nothing failed matters only as a pass beside another run's failure.
        lost = row["base_status"] != "missed" and any(
            run.has_failures or test in ever_red for run in past.lost if test[0] in run.tested
        )
        on_base, new_part = _on_base(row, lines)
        reason = blame(now, on_base, Past(bool(flake), lost))
        reason = "moved" if reason == "same_on_base" and row["moved"] else reason
        change = _list_of(reason, row)
        own_reason = None if reason == USUAL_REASONS[change] else reason
        judged.append({"change": change, "reason": own_reason, "new_part": new_part})
        if flake and reason in ("known_flake", "flake_failed_again"):
            judged[-1] |= {
                "past_failures": flake.failures,
                "past_retries": flake.retried,
                "past_runs": flake.runs,
                "past_pulls": flake.pull_requests,
                "past_url": flake.url,
            }
    _follow_subtests(failures, judged)
    columns = {name: [each.get(name) for each in judged] for name in _JUDGED}
    return failures.hstack(pl.DataFrame(columns, _JUDGED))


def _may_be_a_fault(side: str) -> pl.Expr:
    found = pl.col(f"{side}message", f"{side}text").str.contains(fault_signs())
    return pl.any_horizontal(found).alias(f"{side}may_be_a_fault")


def _on_base(row: Row, lines: str) -> tuple[OnBase, str | None]:
    """Gives how the test did on the base or, with its name, how a part that newly fails did."""
    status = row["base_status"]
    if status in FAILING:
        before = error_lines(row["base_message"], row["base_text"])
        if not row["moved"] and (new := _new_namesake(row) or _new_part(row, lines, before)):
            return OnBase(new[0]), new[1]
        fault = fault_in(before, row["base_kind"]) if row["base_may_be_a_fault"] else None
        return OnBase(
            "failed", [Failure("test", {"": before}, row["base_kind"] or "", fault)]
        ), None
    if status == "unknown":
        return OnBase("not_reached" if row["unreached"] else "unknown"), None
    if row["base_executed"]:
        return OnBase("passed"), None
    # A change to the test's own file is what enabled it.
    return OnBase("added" if status == "missed" or row["touched"] else "skipped"), None


def _new_namesake(row: Row) -> tuple[BaseStatus, str] | None:
    """Finds the report, such as another target's, in which this name passed and now fails."""
    if not row["namesakes"]:
        return None
    now, before = (Counter((row[c] or "").splitlines()) for c in ("namesakes", "base_namesakes"))
    failing_anew = [each[1:] for each in now - before if each.startswith("-")]
    passed = {each[1:] for each in before if each.startswith("+")}
    # Reports may be named anew on each run, and then only their number tells.
    failures = [sum(n for each, n in side.items() if each[0] == "-") for side in (now, before)]
    more_fail = passed and failures[0] > failures[1]
    return next((("passed", each) for each in failing_anew if each in passed or more_fail), None)


def _new_part(row: Row, lines: str, before: str) -> tuple[BaseStatus, str] | None:
    """Finds a failure that the test's output names, and that the base's does not."""
    if "»" not in lines:
        return None
    now, old = ({p.name: p.lines for p in parts_of(each) if p.name} for each in (lines, before))
    if now.keys() <= old.keys():
        return None
    output = (row["base_text"] or "").partition(CAPTURED)[2]
    printed, ended = printed_tests(output), old.keys() - now.keys()
    for name in sorted(now.keys() - old.keys()):
        passed = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", output)
        # It may be an old failure under a new name or number.
        former = (o for o in ended if not passed or _NUMBER.sub("", o) == _NUMBER.sub("", name))
        if was := next((o for o in former if now[name] and same_error(now[name], old[o])), None):
            ended.remove(was)
            continue
        if passed:
            return "passed", name
        # A program that died, or never began its checks, cannot say that this one is new.
        if printed.problems if printed else not old:
            return "not_reached", name
        # What a script prints after "FAIL" may be no name, but an error that has changed.
        if printed or old.keys() <= now.keys() or " " not in name:
            return "added", name
    return None


def _list_of(reason: str, row: Row) -> TestChange:
    effect = REASONS[reason].effect
    if effect in (FAILS, UNSURE):
        return "new_failures" if effect == FAILS else "unexcused"
    is_old = row["base_status"] in FAILING and reason != "known_flake"
    return "still_failing" if is_old else "known_flaky"


def _follow_subtests(failures: pl.DataFrame, judged: list[Row]) -> None:
    """Gives a Go test that fails only through its subtests their answer."""
    below: dict[tuple[str, ...], list[Row]] = {}
    rows = failures.select(*IDENTITY, "message", "text", "framework").with_row_index()
    of_go = rows.filter(framework="go").sort(pl.col("name").str.len_chars(), descending=True)
    for row in of_go.iter_rows(named=True):
        index = row["index"]
        *place, name = (row[part] for part in IDENTITY)
        subtests = below.get((*place, name))
        is_own = judged[index]["change"] != "new_failures" and judged[index]["reason"] != "no_error"
        if (
            subtests
            and not is_own
            and error_of(error_lines(row["message"], row["text"])).says_nothing
        ):
            judged[index] = min(subtests, key=lambda each: _GRAVEST_FIRST.index(each["change"]))
        while name := name.rpartition("/")[0]:
            below.setdefault((*place, name), []).append(judged[index])
