"""Who may see which repository. GitHub decides, and without its answer nobody may."""

import logging
import re
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import requests
from werkzeug.exceptions import Forbidden, ServiceUnavailable

from bot.github.app import GitHubApp
from bot.github.errors import GitHubError, RefusedError, UnavailableError, UninstalledError
from bot.github.repository import RepoApi
from bot.github.transport import Transport
from bot.github.users import User, api_as
from bot.model.ci import Repository
from bot.store.repositories import Installed
from handlers.dashboard.limits import TIMEOUT_SECONDS, Cache, TooSlowError, with_timeout

log = logging.getLogger(__name__)

# How long access outlives its withdrawal.
CONFIRMED_SECONDS = 30
_ANSWERS = 5000
# A server may allow only 60 requests an hour without credentials.
_MODE_SECONDS = 300
_NAME = re.compile(r"[\w-]+/(?!\.\.?$)[\w.-]+", re.ASCII)
_NOBODYS_ID = 0

Answer = TypeVar("Answer")


class UnconfirmedError(ServiceUnavailable):
    description = "GitHub cannot confirm just now what you may see."

    def __init__(self) -> None:
        super().__init__(retry_after=30)


class BadTokenError(Exception):
    """The person's token has expired, was revoked, or never was one."""


class Access:
    """What all requests share."""

    def __init__(self, app: GitHubApp, api_url: str) -> None:
        self.app, self.api_url = app, api_url
        self.answers = Cache(_ANSWERS, CONFIRMED_SECONDS)
        self.mode = Cache(1, _MODE_SECONDS)


class Viewer:
    """Whoever makes one request."""

    def __init__(self, access: Access, user: User | None) -> None:
        self._access, self._user = access, user
        self._out_of_time = self._is_denied_runs = False

    def find(self, name: str, known: Sequence[Installed]) -> Installed | None:
        """Gives a known repository that they may read, by preference the one with this name now."""
        if not known and _NAME.fullmatch(name):
            # The same questions as for a private one, so that it fails in the same ways.
            self._as_user(name, _NOBODYS_ID)
        readable = [(home, found) for home in known if (found := self.readable(home))]
        if not readable and self._is_denied_runs:
            raise Forbidden(
                "GitHub does not let you read this repository's workflow runs. A token needs "
                "the permission 'Actions: read', and so does the App for a sign-in."
            )
        readable.sort(key=lambda pair: pair[1].full_name.lower() != name.lower())
        return readable[0][0] if readable else None

    def readable(self, home: Installed) -> Repository | None:
        name, repo_id = home.repo.full_name, home.repo.id
        if home.repo.private or self._needs_an_account():
            return self._as_user(name, repo_id)
        return self._either_way(home, name, repo_id, lambda found: not found.private)

    def may_read_watched(self, home: Installed, name: str, ids: Sequence[int]) -> bool:
        """Says whether they may read what `home` holds under `name`, which may be its old one."""

        def is_open(found: Repository) -> bool:
            return found.id == home.repo.id or not found.private

        if not ids and name.lower() == home.repo.full_name.lower():
            return True
        wanted: Sequence[int | None] = [*ids] or [None]
        return all(self._either_way(home, name, each, is_open) for each in wanted)

    @property
    def is_signed_in(self) -> bool:
        """Says whether it is a person, and not a token that may have only some of their rights."""
        return bool(self._user and self._user.login)

    def ask(self, question: Callable[[], Answer]) -> Answer:
        """Gives GitHub's answer. A page waits for a silent GitHub only once."""
        if self._out_of_time:
            raise UnconfirmedError
        try:
            return with_timeout(question)
        except GitHubError as error:
            self._out_of_time |= isinstance(error, TooSlowError)
            log.warning("a page had no answer from GitHub: %s", error)
            raise UnconfirmedError from None

    def _needs_an_account(self) -> bool:
        """Says whether this is an Enterprise Server that keeps public repositories private too."""
        url = self._access.api_url
        return url.endswith("/api/v3") and not self._access.mode.get(
            url, lambda: self.ask(lambda: _admits_strangers(url))
        )

    def _either_way(
        self, home: Installed, name: str, repo_id: int | None, is_open: Callable[[Repository], bool]
    ) -> Repository | None:
        api = self._access.app.installation(home.installation_id)

        def look() -> Repository | None:
            return seen.repo if (seen := _look(api, name, repo_id)) else None

        try:
            found = self._answer((home.repo.id, name, repo_id), look)
        except UnconfirmedError:
            if self._user is None:
                raise
            return self._as_user(name, repo_id)
        return found if found and is_open(found) else self._as_user(name, repo_id)

    def _as_user(self, name: str, repo_id: int | None) -> Repository | None:
        if (user := self._user) is None:
            return None

        def look() -> tuple[Repository | None, bool]:
            try:
                if not (seen := _look(api_as(self._access.api_url, user.token), name, repo_id)):
                    return None, False
                # Every token for a repository sees its metadata. Results and logs take more.
                return seen.repo, seen.repo.private and not seen.actions.is_readable()
            except RefusedError:
                raise BadTokenError from None

        found, is_denied_runs = self._answer((user, name, repo_id), look)
        self._is_denied_runs |= is_denied_runs
        return None if is_denied_runs else found

    def _answer(self, key: Hashable, look: Callable[[], Answer]) -> Answer:
        return self._access.answers.get(key, lambda: self.ask(look))


def _look(api: Transport, name: str, repo_id: int | None) -> RepoApi | None:
    """Gives the repository, or None if GitHub says no. Rejected credentials raise an error."""
    try:
        return RepoApi(api, name, repo_id)
    except UninstalledError:
        return None
    except RefusedError as error:
        if error.status == 401:
            raise
        return None


def _admits_strangers(api_url: str) -> bool:
    """Says whether GitHub answers a request that has no credentials."""
    try:
        status = requests.get(
            f"{api_url}/meta",
            # Or requests would sign in from a .netrc file.
            auth=lambda request: request,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
        ).status_code
    except requests.RequestException as error:
        raise UnavailableError(f"GitHub did not answer: {type(error).__name__}") from None
    if status >= 500:
        raise UnavailableError(f"GitHub answered {status}")
    return status == 200
