"""The failures in a job's log that its test reports lack, and so cannot excuse."""

import re
from collections.abc import Sequence

from bot.compare.evidence import JobEvidence
from bot.model.diagnosis import MOST_LISTED, TestRuns
from bot.model.manifest import MOST_NAMES, UploadingJob
from bot.triage.fingerprints import line_checksum, stable_line

_TOO_MANY = "The log has too many errors to compare them with the base's."


def unreported(
    evidence: JobEvidence, uploaders: Sequence[UploadingJob]
) -> tuple[list[str], list[str]]:
    """Gives the failures that the base's log lacks too, and the lines that may be such.

    A failed run makes every tool around it complain. So where the base is green, and its log has
    none of that to compare with, a line must say more to count.
    """
    now = evidence.job.diagnosis.test_runs
    if now is None or any(each.logged for each in uploaders):
        return [], []
    before = [other.test_runs for other in evidence.on_base if other.test_runs]
    reported = [_words(name) for each in uploaders for name in each.went_wrong]
    places = {word for each in uploaders for place in each.places for word in _words(place)}
    has_too_many = any(len(each.went_wrong) >= MOST_NAMES for each in uploaders)
    in_reports = sum(len(each.failures) for each in uploaders)
    known = {line_checksum(line) for other in before for line in _errors(other)}
    known |= {checksum for each in uploaders for checksum in each.said}
    named = {
        stable_line(n) for other in before for n in (*other.failed_tests, *other.failed_checks)
    }

    def is_reported(text: str) -> bool:
        return has_too_many or _names_one_of(text, reported, places)

    def errors(lines: Sequence[str]) -> list[str]:
        return [line for line in lines if line_checksum(line) not in known]

    def names(listed: Sequence[str]) -> list[str]:
        # As long as the log names no more than the reports hold, it may only spell them otherwise.
        others = [name for name in listed if not is_reported(name)]
        is_more = len(listed) > in_reports or len(others) < len(listed)
        return [name for name in others if is_more and stable_line(name) not in named]

    only_failed = {
        n for other in before for n in other.failed_tests if n not in other.crashed_tests
    }
    crashes = [f"{name} now crashes" for name in now.crashed_tests if name in only_failed]
    failures = [*errors(now.certain_errors), *names(now.failed_tests), *crashes]
    likely = [
        *errors(now.clear_errors),
        *(n for n in names(now.failed_checks) if n not in failures),
    ]
    namesakes = _namesakes(now.failed_tests, reported, places)
    doubts = [name for name in namesakes if stable_line(name) not in named]
    doubts += [_TOO_MANY] if _is_cut(now) else []
    if not before:
        return failures, [*likely, *doubts]
    if any(map(_is_cut, before)):
        return [], [*failures, *likely, *doubts]
    doubts += [line for line in errors(now.faint_errors) if not is_reported(line)]
    return [*failures, *likely], [line for line in doubts if line not in (*failures, *likely)]


def _is_cut(runs: TestRuns) -> bool:
    return max(len(runs.certain_errors), len(runs.clear_errors)) >= MOST_LISTED


def _namesakes(logged: Sequence[str], reported: Sequence[set[str]], places: set[str]) -> list[str]:
    """Gives the names that hold a reported failure's, where the log spells that one more nearly."""
    words = {name: _words(name) for name in logged}
    near, nearest = set[str](), set[str]()
    for failure in filter(None, reported):
        more = {n: len(said - failure - places) for n, said in words.items() if failure <= said}
        fewest = min(more.values(), default=0)
        near |= more.keys()
        nearest |= {name for name, count in more.items() if count == fewest}
    return [name for name in logged if name in near and name not in nearest]


def _errors(runs: TestRuns) -> tuple[str, ...]:
    return *runs.certain_errors, *runs.clear_errors, *runs.faint_errors


def _names_one_of(text: str, reported: Sequence[set[str]], places: set[str]) -> bool:
    """A log and a report put a test's file, class and name together in different ways."""
    file = found[1] if (found := re.match(r"(?:.*/)?(\w+)\.py::", text)) else None
    said = _words(text)
    is_named = any((name and name <= said) or said - places <= name for name in reported)
    return is_named and (file is None or file in places)


def _words(name: str) -> set[str]:
    return set(re.findall(r"\w+", name))
