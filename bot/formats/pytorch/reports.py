"""Where PyTorch's JUnit reports mean something else than other people's."""

import re
from typing import NamedTuple

from bot.formats.pytorch.layout import in_pytorch_layout
from bot.formats.records import FileTests

_RERUN_DISABLED = re.compile(r"""--rerun-disabled-tests|["']num_red["']: \d""")


class Habits(NamedTuple):
    suite_names_classes: bool
    # An interrupted file goes on in a new process, which writes its own report.
    resumes: bool


def habits_of(path: str) -> Habits:
    is_pytorch = in_pytorch_layout(path)
    return Habits(suite_names_classes=not is_pytorch, resumes=is_pytorch)


def only_reruns_disabled(tests: FileTests) -> bool:
    """Such a job reports every other test as skipped, which says nothing."""
    skips = (outcome.message for outcome in tests.outcomes.values() if outcome.status == "skipped")
    return bool(_RERUN_DISABLED.search(next(skips, None) or ""))
