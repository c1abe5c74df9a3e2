"""Who may see which repository. GitHub decides, and without its answer nobody may."""

import logging
from collections.abc import Callable

from bot.github.app import GitHubApp
from bot.github.errors import GitHubError, RefusedError, UninstalledError
from bot.github.repository import RepoApi
from bot.github.transport import Transport
from bot.github.users import SignIn, User
from bot.model.ci import Repository
from bot.store.repositories import Installed
from handlers.dashboard.memo import Memo

log = logging.getLogger(__name__)

# How long access outlives its withdrawal.
CONFIRMED_SECONDS = 30
_ANSWERS = 5000


class Access:
    def __init__(self, app: GitHubApp, sign_in: SignIn | None) -> None:
        self._app, self._sign_in = app, sign_in
        self._answers = Memo(_ANSWERS, CONFIRMED_SECONDS)

    def may_read(self, user: User | None, home: Installed) -> bool | None:
        """None where it was public when last seen, and GitHub cannot say whether it still is."""
        repo, public = home.repo, None
        if not repo.private:
            public = self._as_app(home, repo.full_name, repo.id, lambda found: not found.private)
        if public or self._as_user(user, repo.full_name, repo.id):
            return True
        return False if repo.private else public

    def may_read_watched(self, user: User | None, home: Installed, name: str) -> bool:
        """For data that `home` holds of the repository `name`, which may be its own former one."""

        def is_open(found: Repository) -> bool:
            return found.id == home.repo.id or not found.private

        if name.lower() == home.repo.full_name.lower():
            return True
        return bool(self._as_app(home, name, None, is_open) or self._as_user(user, name, None))

    def _as_app(
        self, home: Installed, name: str, repo_id: int | None, test: Callable[[Repository], bool]
    ) -> bool | None:
        api = self._app.installation(home.installation_id)
        return self._answers.get(
            (home.repo.id, name, repo_id), lambda: _ask(api, name, repo_id, test)
        )

    def _as_user(self, user: User | None, name: str, repo_id: int | None) -> bool | None:
        if user is None or self._sign_in is None:
            return False
        api = self._sign_in.api(user.token)
        return self._answers.get(
            (user, name, repo_id), lambda: _ask(api, name, repo_id, lambda found: True)
        )


def _ask(
    api: Transport, name: str, repo_id: int | None, test: Callable[[Repository], bool]
) -> bool | None:
    try:
        return test(RepoApi(api, name, repo_id).repo)
    except (RefusedError, UninstalledError):
        return False
    except GitHubError as error:
        log.warning("access to a repository could not be confirmed: %s", error)
        return None
