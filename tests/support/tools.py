"""What `.ci/tools` installs, and what becomes of a test that lacks a tool."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"


def lacking(reason):
    """Skips the test, or fails it in CI, where every tool is installed."""
    (pytest.fail if os.environ.get("PARITYBOT_TEST_REQUIRE_TOOLS") else pytest.skip)(reason)


def tool(path):
    if not (TOOLS / path).exists():
        lacking(f"{Path(path).name} is not installed: run .ci/tools")
    return TOOLS / path
