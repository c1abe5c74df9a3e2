"""Moves that cannot be judged, through the command line."""

import json

import pytest

from tests.support import cli
from tests.support.reports import write


def compare(tmp_path, base, head):
    write(tmp_path, {"base/a.json": json.dumps(base), "head/a.json": json.dumps(head)})
    return cli.run("compare", tmp_path / "base", tmp_path / "head", "--format", "markdown")


def custom(value, unit):
    return [{"name": "sort", "unit": unit, "value": value}]


@pytest.mark.parametrize(
    ("base", "head", "status", "said"),
    [
        ((100, "points"), (102, "points"), 0, "Nothing to do"),
        ((100, "points"), (150, "points"), 0, "1 benchmark moved, for better or worse"),
        ((100, "points"), (300, "points"), 3, 'better: {"points": higher}'),
        ((100, "points"), (40, "points"), 3, "went from 100 to 40"),
        ((100, "ms"), (300, "ms."), 1, "1 slower benchmark"),
        ((100, "ms"), (300, "mss"), 3, "is now in 'mss'"),
    ],
)
def test_a_move_that_cannot_be_judged_is_never_green(tmp_path, base, head, status, said):
    done = compare(tmp_path, custom(*base), custom(*head))
    assert done.status == status
    assert said in done.out.replace("\\", "")


def test_an_asv_benchmark_whose_code_changed_is_not_compared(tmp_path):
    def run(seconds, version):
        about = {"commit_hash": "a", "result_columns": ["result", "params", "version"]}
        return about | {"results": {"a.time_b": [[seconds], [], version]}}

    assert compare(tmp_path, run(1, "v1"), run(3, "v1")).status == 1
    done = compare(tmp_path, run(1, "v1"), run(3, "v2"))
    assert done.status == 0 and "own code changed" in done.out
