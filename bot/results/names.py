"""What an artifact's name says about its platform, group, shard and role."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Literal

from bot.model.globs import captures
from bot.model.manifest import Label

_ATTEMPT = re.compile(r"(?:^|-)(?:run-?)?attempt-?(\d{1,4})(?=-|$)")
# Commit hashes, run ids and dates differ on every run.
_RUN_SPECIFIC = re.compile(
    r"(?:^|-)(?:\d{4}-\d\d-\d\d|(?:run-|pr-)\d+|(?:run-?)?\d{7,}(?:-\d{1,2}$)?"
    r"|(?=[a-f]*\d)[0-9a-f]{7,40})(?=-|$)"
)
_NAMED_SHARDS = (
    re.compile(r"(?:^|-)(?:(?:shard|part|split|chunk)-?)?(\d{1,4})-?of-?(\d{1,4})(?=-|$)"),
    re.compile(r"(?:^|-)(?:shard|part|split|chunk)-?(\d{1,4})(?:-(\d{1,4}))?(?=-|$)"),
)
_NUMBERED = re.compile(r"(?P<stem>.*?)-(?P<shard>\d{1,3})(?:-(?P<shards>\d{1,3}))?")
_VERSIONED = re.compile(
    r"(?:^|-)(?:py|python|pypy|node|java|jdk|go|ruby|php|rust|gcc|clang|llvm|ubuntu|debian|macos|v)$"
)
_GPU_MODEL = r"mi\d{3}[a-z]?|gfx[0-9a-f]{3,4}|g?[abhlv]\d{2,3}[gs]?|t4|l4|tpu\w*"
_PLATFORM_WORD = re.compile(
    rf"{_GPU_MODEL}|(?:cuda|rocm|xpu|cpu|gpu|mps|linux|ubuntu|macos|windows|py|python)[\d.]*"
    r"|(?:node|java|jdk|gcc|clang)\d[\d.]*|chrom(?:e|ium)|firefox|webkit|a(?:rm|arch|md)64|x86"
)
# Helion's: the kernels that share an artifact change, so only the machine lasts.
_KERNELS = re.compile(rf"benchmark-results-(?:({_GPU_MODEL})-.+|([^-]+)-.*,.*)")
_RESULT_WORDS = re.compile(r"(?:py)?tests?|results?|reports?|[jx]unit|bench(?:marks?)?|perf")
_FILLER = re.compile(
    rf"{_RESULT_WORDS.pattern}|xml|json|csv|artifacts?|outputs?|logs?|ci|data"
    # These only say which side of a comparison it is.
    r"|main|master|base|baseline|head|pr"
)
_FORMAT = re.compile(r"[jxn]unit\d*|trx|ctrf|surefire|(?:test|bench(?:mark)?)(?:results?|reports?)")
_TESTS = re.compile(r"(?:py|c|g|unit)?tests?|bench(?:marks?)?|perf")
_KIND_OF_TEST = re.compile(r"unit|integration|e2e|smoke|jest|vitest|mocha|rspec|playwright|cypress")
# Never results, whatever else the name says: "test-results-screenshots".
_PICTURES = re.compile(r"screenshots?|videos?|traces?|cov|coverage|html")
# Not results, unless the name says so outright: "test-logs", but not "junit-and-logs".
_MATERIAL = re.compile(
    r"data|datasets?|fixtures?|assets?|inputs?|deps|dependencies|v?env|environment|toolchains?"
    r"|configs?|matrix|plan|list|durations?|timings?|snapshots?|profiles?|flamegraphs?|dumps?"
    r"|executables?|exe|apk|apps?|bundle|archive|wheels?|whl|s?dist|builds?|bins?|binary|binaries"
    r"|docs?|site|images?|packages?|cache|logs?"
)
# Not results, unless the name also speaks of tests: "release-notes", but not "test-release".
_RELEASE = re.compile(r"pages|release|digests?|dockerbuild|sbom")

Role = Literal["results", "by_product", "unknown"]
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


def label_artifacts(names: Iterable[str], patterns: Sequence[str] = ()) -> dict[str, Label]:
    """Labels each name. Where there are patterns, it leaves out the names that match none."""
    names = list(names)
    plain = {name: stable_name(name) for name in names}
    numbered = _numbered_shards(plain.values())
    labels = {}
    for name in names:
        found = artifact_captures(patterns, name) if patterns else {}
        if found:
            labels[name] = _captured(name, found)
        elif found is not None:
            labels[name] = pytorch_label(name) or _guessed(name, plain[name], numbered)
    return labels


def artifact_captures(patterns: Sequence[str], name: str) -> dict[str, str] | None:
    """Matches a name with and without `.zip`, which a download adds and unpacking drops."""
    spellings = (name, name.removesuffix(".zip"), f"{name}.zip")
    return next((c for s in spellings if (c := captures(patterns, s)) is not None), None)


def words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+(?:\.\d+)*", name.lower())


def platform_named(wanted: str | None, platforms: Collection[str]) -> str | None:
    """Finds the platform of that name, or the only one with that word in its name."""
    near = [each for each in platforms if wanted and wanted.lower() in words(each)]
    return wanted if wanted in platforms else near[0] if len(near) == 1 else None


def names_results(name: str) -> bool:
    return any(_RESULT_WORDS.fullmatch(word) for word in words(name))


def is_known_platform(name: str) -> bool:
    """Whether it is a name such as `rocm` or `linux-cuda-12`, and not `cuda-kernels`."""
    said = [word for word in words(name) if word != "latest" and not word[0].isdigit()]
    return bool(said) and all(map(_PLATFORM_WORD.fullmatch, said))


def names_benchmarks(name: str) -> bool:
    return any(word.startswith(("bench", "perf")) for word in words(name))


@lru_cache(4096)
def role_of(artifact: str) -> Role:
    """Tells from an artifact's name whether it holds results, or something else."""
    said = words(artifact)

    def says(pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, said))

    says_results = bool({"result", "results"} & set(said))
    if says(_FORMAT) or (says_results and (says(_TESTS) or says(_KIND_OF_TEST))):
        # "test-results-and-coverage" holds both.
        holds_results = not says(_PICTURES) or says(_FORMAT) or "and" in said
        return "results" if holds_results else "by_product"
    if says(_PICTURES) or says(_MATERIAL):
        return "by_product"
    # "results-linux", but not "lint-results".
    if says(_TESTS) or said[:1] in (["result"], ["results"], ["reports"]):
        return "results"
    return "by_product" if says(_RELEASE) and not says(_RESULT_WORDS) else "unknown"


def _captured(name: str, found: dict[str, str]) -> Label:
    known = pytorch_label(name)
    numbers = {key: int(found[key]) for key in ("shard", "shards", "job") if key in found}
    if known and known.job:
        # A glob cannot tell which dashes belong to the runner's label.
        return Label(
            found.get("platform", ""),
            known.group,
            known.shard,
            known.shards,
            known.job,
            known.attempt,
            pytorch=True,
        )
    return Label(found.get("platform", ""), found.get("group", ""), **numbers, pytorch=False)


@lru_cache(4096)
def stable_name(name: str) -> str:
    """Strips from a name what differs from one run or attempt to the next."""
    stem = re.sub(r"\.(zip|xml|json|csv|txt|tar|tgz|gz)$", "", name.lower())
    dashed = re.sub(r"[\s()\[\]]+|(?<!x86)_|-+", "-", stem)
    return _RUN_SPECIFIC.sub("", _ATTEMPT.sub("", re.sub("-+", "-", dashed))).strip("-")


def _numbered_shards(names: Iterable[str]) -> set[str]:
    """Finds the stems whose trailing numbers count shards, unlike `cuda-12` or `node-18`."""
    stems = set()
    for found in filter(None, map(_NUMBERED.fullmatch, names)):
        shard, shards = int(found["shard"]), found["shards"]
        counts = shard <= int(shards) if shards else shard <= 2
        if counts and not _VERSIONED.search(found["stem"]):
            stems.add(found["stem"])
    return stems


def _guessed(name: str, plain: str, numbered: set[str]) -> Label:
    attempt = _ATTEMPT.search(name.lower().replace("_", "-").removesuffix(".zip"))
    shard = shards = None
    if found := _NAMED_SHARDS[0].search(plain) or _NAMED_SHARDS[1].search(plain):
        plain, (shard, shards) = plain.replace(found[0], "", 1), found.groups()
    elif (found := _NUMBERED.fullmatch(plain)) and found["stem"] in numbered:
        plain, shard, shards = found.groups()
    elif found := _KERNELS.fullmatch(plain):
        plain = found[1] or found[2]
    parts = [part for part in re.split("[-,]", plain) if part and not _FILLER.fullmatch(part)]
    platform = "-".join(part for part in parts if part not in COMMON_GROUPS)
    return Label(
        # A long number by itself is a pull request's or a build's.
        platform="" if re.fullmatch(r"\d{3,}", platform) else platform,
        group="-".join(part for part in parts if part in COMMON_GROUPS),
        shard=int(shard) if shard else None,
        shards=int(shards) if shards else None,
        attempt=int(attempt[1]) if attempt else None,
    )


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
