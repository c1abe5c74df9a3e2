import pytest

from tests.compare.runs import Compared


@pytest.fixture
def compare(tmp_path_factory):
    def run(base, head, *flags, history=()):
        return Compared(tmp_path_factory.mktemp("runs"), base, head, history, flags)

    return run
