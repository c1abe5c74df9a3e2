"""Bounds on untrusted input. The defaults are well above what PyTorch's CI produces."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    webhook_bytes: int = 25 * MIB
    artifact_bytes: int = 1024 * MIB
    inflated_bytes: int = 2048 * MIB
    # What one commit's results take in memory once they are read.
    run_bytes: int = 512 * MIB
    file_bytes: int = 256 * MIB
    files: int = 100_000
    archive_depth: int = 3
    # Tags, attributes, values, cells or lines. A tiny one takes 100 times its size once parsed.
    file_items: int = 5_000_000
    measurements: int = 500_000
    xml_depth: int = 200
    yaml_bytes: int = 256 * 1024
    yaml_depth: int = 20
    yaml_nodes: int = 50_000
    log_bytes: int = 200 * MIB
    commands_per_minute: int = 10
    uploads_per_minute: int = 600


class LimitError(Exception):
    """Its text is the message of a gap."""

    def __init__(self, message: str, limit: str = "") -> None:
        # `limit` is the field of `Limits` that was passed, if one was.
        super().__init__(f"{message} ({variable(limit)})" if limit else message)


def variable(limit: str) -> str:
    """Gives the variable that sets this field of `Limits`."""
    return f"PARITYBOT_MAX_{limit.upper()}"


def size(count: int) -> str:
    whole = count >= MIB and not count % MIB
    return f"{count // MIB:,} MiB" if whole else f"{count:,} bytes"


def check_items(data: bytes, marks: bytes, what: str, limits: Limits) -> None:
    """Counting the marks that items start or end with is far cheaper than parsing them."""
    if len(data) > limits.file_items:
        others = bytes(range(256)).translate(None, marks)
        check_count(len(data.translate(None, others)), what, limits)


def check_count(count: int, what: str, limits: Limits) -> None:
    if count > limits.file_items:
        raise LimitError(
            f"not read: it holds more than the limit of {limits.file_items:,} {what}", "file_items"
        )


def failure_of(error: Exception) -> str:
    """A gap's message for a file that its reader gave up on. A bug's own text may quote secrets."""
    if isinstance(error, LimitError):
        return str(error)
    return f"not read: paritybot's reader failed on it ({type(error).__name__}); please report this"
