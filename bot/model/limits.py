"""Bounds on untrusted input. The defaults are well above what PyTorch's CI produces."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    webhook_bytes: int = 25 * MIB
    artifact_bytes: int = 1024 * MIB
    inflated_bytes: int = 2048 * MIB
    file_bytes: int = 256 * MIB
    files: int = 100_000
    archive_depth: int = 3
    xml_depth: int = 200
    log_bytes: int = 200 * MIB
    commands_per_minute: int = 10


def size(count: int) -> str:
    return f"{count / MIB:,.0f} MiB" if count >= MIB else f"{count:,} bytes"
