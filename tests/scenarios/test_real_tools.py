"""The App's answers to what real tools wrote. `benchmarks.real_tools sample` makes the archive."""

import pytest

from benchmarks.real_tools import score
from benchmarks.real_tools.changes import CHANGES
from benchmarks.real_tools.judge import judge
from benchmarks.real_tools.projects import Case
from benchmarks.real_tools.sample import read_sample


@pytest.mark.slow
def test_recorded_pull_requests_get_the_right_answers(tmp_path):
    answers = list(judge(tmp_path, read_sample(tmp_path)))
    assert {answer.case.change.is_guilty for answer in answers} == {True, False}
    assert [str(answer) for answer in answers if answer.fault] == []


@pytest.mark.parametrize(
    ("change", "mode", "state", "first_line", "fault"),
    [
        ("bug-after", "fail-fast", "action_required", "the run stopped early", None),
        ("bug-after", "serial", "neutral", "1 test fails differently", score.PASSED),
        ("worse-old-failure", "serial", "neutral", "1 test fails differently", None),
        ("worse-old-failure", "serial", "success", "no new test failures", score.PASSED),
        ("skipped-test", "serial", "success", "1 test newly skipped", None),
        ("all-skipped", "serial", "success", "30 tests newly skipped", score.PASSED),
        ("none", "serial", "action_required", "1 gap in the data", score.UNSURE),
        ("none", "fail-fast", "action_required", "the run stopped early", None),
        ("none", "fail-fast", "failure", "1 failed job", score.BLAMED),
        ("full-disk", "serial", "action_required", "a fault of the machine", None),
        ("full-disk", "serial", "failure", "1 new test failure", score.BLAMED),
    ],
)
def test_the_trial_scores_an_answer_by_its_change(change, mode, state, first_line, fault):
    case = Case("pytest", mode, "red", CHANGES[change])
    assert score.Answer(case, 1, state, first_line, comment="").fault == fault
