"""What a PyTorch test log says about failures that may have written no XML."""

from dataclasses import dataclass
from typing import Literal

LogStatus = Literal["FAILED", "FAILED_CONSISTENTLY", "RUNNING"]


@dataclass(frozen=True)
class LogFailure:
    test_file: str
    """As the log names it: `inductor/test_foo`."""
    test_shard: str
    """The slice of the file, such as `2/4`. Empty where the log does not say."""
    test_class: str
    test_name: str
    """Empty, like the class, when the whole file failed."""
    status: LogStatus
    """RUNNING is a file that started and never finished."""
    category: str
    """Such as `TIMEOUT` or `SEGFAULT+SIGSEGV`."""
    reason: str
    """`Class::test | text`, or whichever of the two is known."""
    exit_codes: tuple[int, ...] = ()


@dataclass(frozen=True)
class LogFlake:
    """A test that failed, then passed in a new process."""

    test_file: str
    test_shard: str
    test_class: str
    test_name: str


@dataclass(frozen=True)
class PytorchLog:
    failures: tuple[LogFailure, ...] = ()
    flaky: tuple[LogFlake, ...] = ()
    job_timeout: str = ""
    """What the runner said, if it stopped the job. The files that it cut short are RUNNING."""
    run_time: float | None = None
    """Seconds from the first timestamp to the last."""
    test_config: str = ""
    shard: int | None = None
    shards: int | None = None
    build_environment: str = ""
