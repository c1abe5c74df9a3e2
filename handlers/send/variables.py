"""What each CI's variables say of the build, as the fields of an upload."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from handlers.settings import Environment

_JENKINS_STATUSES = (
    "Jenkins",
    *(f"continuous-integration/jenkins/{kind}" for kind in ("pr-merge", "pr-head", "branch")),
)


@dataclass(frozen=True)
class Found:
    """Empty text stands for what the CI does not say."""

    repo: str = ""
    sha: str = ""
    branch: str = ""
    pull_request: str = ""
    pipeline: str = ""
    build: str = ""
    url: str = ""
    job_url: str = ""
    # Counted from 1, with their number.
    shard: tuple[int, int] | None = None
    retry: bool = False
    scheduled: bool = False
    statuses: tuple[str, ...] = ()


Get = Callable[..., str]


def found_in(env: Environment) -> Found:
    def get(*names: str) -> str:
        return next(filter(None, (env.get(name, "").strip() for name in names)), "")

    return next((read(get) for sign, read in _SYSTEMS.items() if get(sign)), Found())


def checked_out(ref: str = "HEAD") -> list[str]:
    """Gives the commit's SHA and its parents', or nothing where git does not know it."""
    name = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").strip()
    # A shallow clone hides the parents from `git log`, but not from the commit's own text.
    head = _git("cat-file", "commit", name).partition("\n\n")[0] if name else ""
    return [name, *re.findall(r"^parent (\w+)$", head, re.MULTILINE)] if name else []


def _git(*arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace") if done.returncode == 0 else ""


def _buildkite(get: Get) -> Found:
    url, pipeline = get("BUILDKITE_BUILD_URL"), get("BUILDKITE_PIPELINE_SLUG")
    job = get("BUILDKITE_JOB_ID")
    return Found(
        repo=_repository(get("BUILDKITE_REPO")),
        sha=get("BUILDKITE_COMMIT"),
        branch=get("BUILDKITE_BRANCH"),
        pull_request=_number(get("BUILDKITE_PULL_REQUEST")),
        pipeline=pipeline,
        build=get("BUILDKITE_BUILD_NUMBER", "BUILDKITE_BUILD_ID"),
        url=url,
        job_url=f"{url}#{job}" if url and job else "",
        shard=_shard(get("BUILDKITE_PARALLEL_JOB"), get("BUILDKITE_PARALLEL_JOB_COUNT"), first=0),
        retry=get("BUILDKITE_RETRY_COUNT") not in ("", "0"),
        scheduled=get("BUILDKITE_SOURCE") == "schedule",
        statuses=(f"buildkite/{pipeline}", f"buildkite/{pipeline}/pr") if pipeline else (),
    )


def _jenkins(get: Get) -> Found:
    job = get("JOB_NAME")
    # A multibranch pipeline has a job for each branch and pull request, named after it.
    pipeline = (job.rpartition("/")[0] if get("BRANCH_NAME") else "") or job
    branch = re.sub("^(refs/remotes/)?origin/|^refs/heads/", "", get("GIT_BRANCH"))
    return Found(
        repo=_repository(get("CHANGE_URL").partition("/pull/")[0] or get("GIT_URL")),
        sha=get("ghprbActualCommit", "GIT_COMMIT"),
        branch=get("BRANCH_NAME") or branch,
        pull_request=_number(get("CHANGE_ID", "ghprbPullId")),
        pipeline=unquote(pipeline),
        build=get("BUILD_NUMBER", "BUILD_ID"),
        url=get("BUILD_URL"),
        statuses=_JENKINS_STATUSES,
    )


def _gitlab(get: Get) -> Found:
    # The project is a mirror, whose own name and merge requests are not GitHub's.
    branch = get("CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME")
    return Found(
        repo=get("CI_EXTERNAL_PULL_REQUEST_TARGET_REPOSITORY"),
        sha=get("CI_COMMIT_SHA"),
        branch=branch,
        pull_request=_number(get("CI_EXTERNAL_PULL_REQUEST_IID")),
        pipeline=get("CI_PROJECT_NAME") or "gitlab",
        build=get("CI_PIPELINE_ID"),
        url=get("CI_PIPELINE_URL"),
        job_url=get("CI_JOB_URL"),
        shard=_shard(get("CI_NODE_INDEX"), get("CI_NODE_TOTAL"), first=1),
        scheduled=get("CI_PIPELINE_SOURCE") == "schedule",
        statuses=(f"ci/gitlab/{branch}", f"ci/gitlab/{get('CI_SERVER_HOST')}"),
    )


def _circleci(get: Get) -> Found:
    owner, name = get("CIRCLE_PROJECT_USERNAME"), get("CIRCLE_PROJECT_REPONAME")
    return Found(
        repo=f"{owner}/{name}" if owner and name else "",
        sha=get("CIRCLE_SHA1"),
        branch=get("CIRCLE_BRANCH"),
        pull_request=_number(get("CIRCLE_PR_NUMBER", "CIRCLE_PULL_REQUEST").rpartition("/")[2]),
        # No variable names the workflow, and each of its jobs has a build number of its own.
        pipeline="circleci",
        build=get("CIRCLE_WORKFLOW_ID", "CIRCLE_BUILD_NUM"),
        url=get("CIRCLE_BUILD_URL"),
        shard=_shard(get("CIRCLE_NODE_INDEX"), get("CIRCLE_NODE_TOTAL"), first=0),
    )


def _buildbot(get: Get) -> Found:
    """Buildbot sets no variables. These are its properties, as a step passes them on."""
    branch, builder = get("BUILDBOT_BRANCH"), get("BUILDBOT_BUILDERNAME")
    pull = re.fullmatch(r"refs/pull/(\d+)/(?:head|merge)", branch)
    return Found(
        repo=_repository(get("BUILDBOT_REPOSITORY")),
        sha=get("BUILDBOT_REVISION", "BUILDBOT_GOT_REVISION"),
        branch=branch.removeprefix("refs/heads/"),
        pull_request=pull[1] if pull else "",
        pipeline=builder,
        build=get("BUILDBOT_BUILDNUMBER"),
        url=get("BUILDBOT_BUILDURL"),
        statuses=(f"buildbot/{builder}",),
    )


# By the variable that shows which CI this is.
_SYSTEMS: dict[str, Callable[[Get], Found]] = {
    "BUILDKITE": _buildkite,
    "GITLAB_CI": _gitlab,
    "CIRCLECI": _circleci,
    "BUILDBOT_BUILDERNAME": _buildbot,
    "JENKINS_URL": _jenkins,
    "JENKINS_HOME": _jenkins,
}


def link(url: str) -> str:
    """Gives the address without a user or a password, or nothing if it is none."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return quote(plain, safe="%/:?#[]@&=+,;") if parts.scheme in ("http", "https") else ""


def _repository(remote: str) -> str:
    """Gives OWNER/NAME. The rest of a remote's address may hold a password, and is never sent."""
    found = re.search(r"[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", remote)
    return found[1] if found and re.match(r"(https?|ssh|git)://|[\w.-]+@", remote) else ""


def _number(text: str) -> str:
    return text if text.isdecimal() else ""


def _shard(index: str, total: str, first: int) -> tuple[int, int] | None:
    is_split = index.isdecimal() and total.isdecimal() and int(total) > 1
    return (int(index) - first + 1, int(total)) if is_split else None
