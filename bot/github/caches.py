"""Which entry of the Actions cache a job may trust. A pull request can write one under any key."""

from bot.github.errors import RefusedError
from bot.github.repository import RepoApi
from bot.github.transport import PAGE_SIZE

KEY_PREFIX = "paritybot-1-"


def trusted_keys(github: RepoApi, own_ref: str) -> list[str]:
    """Newest first: the default branch's keys, less those that would restore another's entry.

    GitHub looks in the job's own ref first, and takes any key that starts with the one asked for.
    """
    path, default = f"{github.actions.path}/actions/caches", github.repo.default_branch
    try:
        listed = github.api.get(path, key=KEY_PREFIX, sort="created_at", per_page=PAGE_SIZE)
        # Apart, so that a crowd of others cannot push one of these off the page.
        own = github.api.get(path, key=KEY_PREFIX, ref=own_ref, per_page=PAGE_SIZE)
    except RefusedError:
        return []
    if own_ref != f"refs/heads/{default}" and own["total_count"]:
        return []
    entries = [(entry["key"], entry["ref"]) for entry in listed["actions_caches"]]
    # Another pull request's entries are out of this job's reach, but a base branch's are not.
    reachable = [e for e in entries if not e[1].startswith("refs/pull/")]
    foreign = [key.lower() for key, ref in reachable if ref != f"refs/heads/{default}"]
    return [
        key
        for key, _ in reachable
        if key.removeprefix(KEY_PREFIX).replace("-", "").isdecimal()
        if not any(other.startswith(key) for other in foreign)
    ]
