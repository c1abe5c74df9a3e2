"""What `.ci/tools` installs. A test that lacks it is skipped."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"


def tool(path):
    if not (TOOLS / path).exists():
        pytest.skip(f"{Path(path).name} is not installed: run .ci/tools")
    return TOOLS / path
