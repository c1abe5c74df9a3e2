"""The cause of a failed job, and the jobs that share one. In doubt it is `unknown`."""

import re
from collections.abc import Hashable, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from bot.formats.tests.runners import failed_test_in
from bot.model.diagnosis import NOT_READ, FailedJob, JobGroup
from bot.triage.ranking import STRONG, Clue, without_prefix
from bot.triage.rules import Rule

UNKNOWN = Rule("unknown", "unrecognised", "Read the log from these lines: no known cause matches.")
# How many lines apart a fault and the error that it caused may be.
_NEARBY = 6
# How many lines of ordinary output after a fault show that the job got past it.
_CARRIED_ON = 25
_LONGEST_AFTERMATH = 100
# After this many, an error is no longer the fault's own echo.
_NEW_WORK = 4
_PERSISTENT = 2
_ASSERTION = re.compile(r"assert|\bexpected\b", re.IGNORECASE)
_DEATH = re.compile(r"(?i)\b(worker|rank|child)\b.{0,40}\b(died|crashed|killed|terminated)\b")
_ABOUT_A_TRANSFER = re.compile(
    r"(?i)connect|time[d ]*out|http|url|ssl|socket|resolv|retr[yi]|protocol|download|fetch|network"
    r"|request|transfer|gaierror|\beof|remote|host"
)
_COMMAND = re.compile(r"(\++|\$) (?!exit|echo|return)")
_RECOVERED = re.compile(
    r"(?i)^\W*(successfully|downloaded|fetched|installed|login succeeded|status: downloaded)\b"
    r"|\b(retry|attempt( \d+)?|download) (succeeded|ok|complete)|\bsucceeded (on|after)\b"
)


class Culprit(NamedTuple):
    rule: Rule
    clue: Clue | None = None
    """The line to show first, where ranking alone might not."""


def find_culprit(clues: Sequence[Clue]) -> Culprit:
    faults = _hits(clues, "infrastructure")
    doubts = [(i, rule) for i, rule in _hits(clues, "unknown") if clues[i].step == 0]
    # A step that tidies up after a failure often trips over what is missing.
    code = [
        (index, rule)
        for index, rule in _hits(clues, "code")
        if clues[index].step == 0 or rule.category != "exception"
    ]
    breakers = {index: rule for index, rule in (*doubts, *faults) if rule.breaks_anything}
    breaking = breakers.keys()
    if own := [hit for hit in code if not _beside_a_fault(clues, hit[0], breaking)]:
        if not all(_only_names_a_test(clues[index]) for index, _ in own) or not breaking:
            return Culprit(_code_rule(clues, own))
        # A runner may name each failed test several times.
        tests = {failed_test_in(without_prefix(clues[i].line.text.strip())) or i for i, _ in own}
        if not _faults_explain_tests(clues, len(tests), breaking):
            return Culprit(UNKNOWN)
    fatal = [
        (index, rule)
        for index, rule in faults
        if clues[index].step == 0
        and (rule.breaks_anything if code else _ended_the_job(clues, index, rule))
        and not (rule.category == "network" and _follows_a_failure(clues, index))
    ]
    if fatal:
        index, rule = max(fatal, key=lambda hit: (hit[1].breaks_anything, hit[1].depth))
        return Culprit(rule, clues[index])
    for index, rule in sorted(doubts, key=lambda hit: (hit[1].knock_on, -hit[0])):
        if rule.breaks_anything if code else _ended_its_step(clues, index):
            # A job that was cancelled after an error of its own is not just a knock-on.
            if rule.knock_on and any(c.weight > STRONG + 1 and not c.rules for c in clues):
                break
            # A GPU's fault aborts the process, and that is printed last.
            on_gpu = [hit for hit in doubts if hit[1].category == "gpu fault"]
            index, rule = on_gpu[0] if on_gpu and rule.category == "crash" else (index, rule)
            return Culprit(rule, clues[index])
    return Culprit(UNKNOWN)


def _follows_a_failure(clues: Sequence[Clue], index: int) -> bool:
    # A worker that dies takes its connections with it, and its peers then blame the network.
    for clue in clues[:index]:
        text = clue.line.text
        if clue.harmless or any(rule.cause == "infrastructure" for rule in clue.rules):
            continue
        if clue.signal.name == "crash" or _DEATH.search(text):
            return True
        if clue.signal.name == "exception" and not _ABOUT_A_TRANSFER.search(text):
            return True
    return False


def _beside_a_fault(clues: Sequence[Clue], index: int, breaking: Set[int]) -> bool:
    if _ASSERTION.search(clues[index].line.text):
        return False
    return not breaking.isdisjoint(range(index - 2, index + _NEARBY + 1))


def _only_names_a_test(clue: Clue) -> bool:
    return clue.signal.name == "failed test" and not _ASSERTION.search(clue.line.text)


def _faults_explain_tests(clues: Sequence[Clue], tests: int, breaking: Set[int]) -> bool:
    # Runners list failed tests far from their errors. Each needs a fault, and no other error.
    return len(breaking) >= tests and all(
        _only_names_a_test(clue) or _beside_a_fault(clues, index, breaking)
        for index, clue in enumerate(clues)
        if clue.weight >= STRONG
    )


def _code_rule(clues: Sequence[Clue], hits: Sequence[tuple[int, Rule]]) -> Rule:
    # A test that failed for want of memory or a network may be either side's.
    certain = [hit for hit in hits if all(r.cause == "code" for r in clues[hit[0]].rules)]
    if certain:
        return max(certain, key=lambda hit: clues[hit[0]].score)[1]
    return next((rule for rule in clues[hits[0][0]].rules if rule.cause == "unknown"), UNKNOWN)


def other_faults(clues: Sequence[Clue], blamed: Rule) -> list[str]:
    """Gives faults of the runner that were seen but do not account for the whole failure."""
    if blamed.cause == "infrastructure":
        return []
    faults = (rule for _, rule in _hits(clues, "infrastructure") if rule.depth >= _PERSISTENT)
    return sorted({rule.category for rule in faults})


def _hits(clues: Sequence[Clue], cause: str) -> list[tuple[int, Rule]]:
    return [(i, rule) for i, clue in enumerate(clues) for rule in clue.rules if rule.cause == cause]


def _ended_the_job(clues: Sequence[Clue], index: int, rule: Rule) -> bool:
    # A brief fault excuses neither a later step's error nor a timeout or crash after it.
    others = (c for c in clues if c.step > 0 and c.weight >= STRONG and not c.rules)
    if rule.depth >= _PERSISTENT:
        return _ended_its_step(clues, index)
    other_causes = (
        other.cause == "unknown" and not other.knock_on
        for clue in clues[index + 1 if rule.depth else 0 :]
        for other in clue.rules
    )
    return _ended_its_step(clues, index) and not any(others) and not any(other_causes)


def _ended_its_step(clues: Sequence[Clue], index: int) -> bool:
    # A fault that was retried, or followed by work that failed otherwise, is not the cause.
    ordinary = 0
    following = clues[index + 1 : index + 2 + _LONGEST_AFTERMATH]
    following = [clue for clue in following if clue.step == clues[index].step]
    if len(following) > _LONGEST_AFTERMATH:
        return False
    for clue in following:
        if not clue.line.follows or _RECOVERED.search(clue.line.text):
            return False
        if clue.weight >= STRONG and not clue.rules and ordinary >= _NEW_WORK:
            return False
        ordinary += _NEW_WORK if _COMMAND.match(clue.line.text) else clue.weight <= 0
    return ordinary <= _CARRIED_ON


def group_jobs(jobs: Sequence[FailedJob]) -> list[JobGroup]:
    """Gives the jobs by cause: first those that the change may have caused, larger before smaller.

    A knock-on failure joins the first group of its workflow, or stands alone if there is none.
    """

    def follows(job: FailedJob) -> bool:
        return job.consequence or (job.diagnosis.knock_on and not job.required)

    workflows = {job.workflow for job in jobs if not (follows(job) or job.diagnosis.knock_on)}
    by_cause: dict[Hashable, list[FailedJob]] = {}
    knock_ons: dict[str, list[FailedJob]] = {}
    for index, job in enumerate(jobs):
        if follows(job) and job.workflow in workflows:
            knock_ons.setdefault(job.workflow, []).append(job)
        else:
            by_cause.setdefault(_key(job) or index, []).append(job)
    groups = [JobGroup(tuple(members)) for members in by_cause.values()]
    groups.sort(key=lambda group: (group.excuse is not None, group.explained, -len(group.jobs)))
    for index, group in enumerate(groups):
        followers = [each for job in group.jobs for each in knock_ons.pop(job.workflow, [])]
        groups[index] = replace(group, knock_ons=tuple(followers))
    return groups


def _key(job: FailedJob) -> Hashable:
    diagnosis = job.diagnosis
    if diagnosis.cause == "infrastructure" or diagnosis.knock_on or diagnosis.category == NOT_READ:
        # These lines name the runner or the file that happened to be hit; the advice is the cause.
        same = diagnosis.next_step
    else:
        same = diagnosis.fingerprint
    return (same, diagnosis.category, job.excuse, job.reason) if same else None
