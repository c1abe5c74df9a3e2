"""What the names of PyTorch's jobs and artifacts say."""

import re
from functools import lru_cache

from bot.model.manifest import Label

# Variants of a test job, whose artifacts are named just like the real ones.
VARIANT_JOBS = ("*rerun_disabled_tests*", "*mem_leak_check*")
_SHARD = re.compile(
    r"(?:test-reports-(?:runattempt(?P<attempt>\d{1,4})-)?)?test(?:-osdc)?"
    r"-(?P<group>.+?)-(?P<shard>\d{1,4})-(?P<shards>\d{1,4})(?:-.+?)?(?:_(?P<job>\d{1,18}))?"
)
_JOB = re.compile(r"\btest(?:-osdc)? \((?P<group>\w+), (?P<shard>\d+), (?P<shards>\d+)[,)]")
# Without a job's id, a name is only taken for PyTorch's if it has one of these.
COMMON_GROUPS = {
    "unit",
    "integration",
    "e2e",
    "smoke",
    "default",
    "distributed",
    "inductor",
    "slow",
}


@lru_cache(4096)
def pytorch_label(name: str) -> Label | None:
    found = _SHARD.fullmatch(name.removesuffix(".zip"))
    if not found or not (found["job"] or found["group"] in COMMON_GROUPS):
        return None
    numbers = {k: int(v) for k, v in found.groupdict().items() if v and k != "group"}
    return Label("", found["group"], **numbers, pytorch=True)


def pytorch_job_label(job_name: str) -> Label | None:
    found = _JOB.search(job_name)
    return found and Label("", found["group"], int(found["shard"]), int(found["shards"]))
