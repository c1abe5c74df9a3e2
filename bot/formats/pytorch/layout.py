"""The folders in which PyTorch's test runner leaves its reports."""

import re
from functools import lru_cache

_RUNNER = r"python-pytest|python-unittest|cpp-unittest|cpp-rpc|dist-(?:gloo|nccl|mpi|ucc|xccl)[^/]*"
_REPORT = re.compile(rf"(?:^|/)(?:{_RUNNER})/.+/[^/]+$")


@lru_cache(16_384)
def in_pytorch_layout(path: str) -> bool:
    return bool(_REPORT.search(path))


@lru_cache(16_384)
def launched_module(path: str) -> str:
    """The report's folder. Distributed tests run once per backend, so that is added."""
    *folders, _ = path.split("/")
    backends = [folder for folder in folders[:-1] if "dist-gloo" in folder or "dist-nccl" in folder]
    return "_".join(folders[-1:] + backends[:1])
