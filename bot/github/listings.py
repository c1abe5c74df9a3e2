"""The lists that the sweep reads, to learn what no event has told us."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

from bot.github.repository import repository_from
from bot.github.transport import Json, Transport
from bot.model.ci import Repository

_ALL = 1_000_000
_MOST_PULLS = 300


@dataclass(frozen=True)
class Attempt:
    """One try at a delivery. Its redeliveries share its GUID."""

    id: int
    guid: str
    event: str
    action: str | None
    # 0 where no answer came.
    status: int
    # GitHub's words for it, such as "timed out".
    outcome: str
    at: datetime

    @property
    def arrived(self) -> bool:
        return 200 <= self.status < 300


def attempts(app: Transport, most: int = _ALL) -> Iterator[Attempt]:
    """Gives the tries at delivering events, newest first."""
    for each in app.pages("/app/hook/deliveries", most=most):
        yield Attempt(
            each["id"],
            each["guid"],
            each["event"],
            each.get("action"),
            each["status_code"] or 0,
            each["status"],
            datetime.fromisoformat(each["delivered_at"]),
        )


def attempts_since(app: Transport, since: datetime) -> Iterator[Attempt]:
    return takewhile(lambda attempt: attempt.at >= since, attempts(app))


def payload_of(app: Transport, attempt: Attempt) -> Json:
    return app.get(f"/app/hook/deliveries/{attempt.id}")["request"]["payload"]


def redeliver(app: Transport, attempt: Attempt) -> None:
    app.write("POST", f"/app/hook/deliveries/{attempt.id}/attempts", {})


def installations(app: Transport) -> dict[int, bool]:
    """Gives, for each installation's id, whether it is suspended."""
    listed = app.pages("/app/installations", most=_ALL)
    return {each["id"]: bool(each.get("suspended_at")) for each in listed}


def repositories(installation: Transport) -> list[Repository]:
    return list(
        installation.listed(repository_from, "/installation/repositories", "repositories", _ALL)
    )


def heads_since(installation: Transport, repo: Repository, since: datetime) -> dict[int, str]:
    """Gives, by number, the heads of the open pull requests that have changed in any way."""
    path = f"/repos/{repo.full_name}/pulls"
    listed = installation.listed(
        _head, path, most=_MOST_PULLS, state="open", sort="updated", direction="desc"
    )
    return {number: sha for number, sha, _ in takewhile(lambda head: head[2] >= since, listed)}


def _head(pull: Json) -> tuple[int, str, datetime]:
    return pull["number"], pull["head"]["sha"], datetime.fromisoformat(pull["updated_at"])
