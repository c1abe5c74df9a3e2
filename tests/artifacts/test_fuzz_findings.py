"""Inputs with which benchmarks/fuzz.py broke a reader, cut down to what matters."""

import pytest

from tests.support.cli import run
from tests.support.reports import write


@pytest.mark.parametrize("value", ["!!bool tpue", "!!timestamp 2026-01", '!!int ""', "2026-13-01"])
def test_a_yaml_value_that_does_not_fit_its_type_is_a_mistake_with_a_line(tmp_path, value):
    done = run("config", "check", write(tmp_path, {"a.yml": f"\ncomment: {value}"}) / "a.yml")
    assert done.status == 2 and "line 2: not a valid" in done.err
