"""The App itself, and its installations' tokens."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from gidgethub.apps import get_jwt

from bot.github.errors import RefusedError, UninstalledError
from bot.github.limits import Pace
from bot.github.transport import Transport
from bot.model.caching import cached_property

# A token is replaced this long before it ends, so that no request outlives it.
_TOKEN_MARGIN_SECONDS = 300
_JWT_SECONDS = 300


@dataclass(frozen=True)
class Identity:
    id: int
    slug: str

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"


class GitHubApp:
    def __init__(
        self,
        app_id: str,
        private_key: str,
        api_url: str,
        creations_per_minute: int = 0,
        creations_per_hour: int = 0,
    ) -> None:
        self._creations = creations_per_minute, creations_per_hour
        # A worker sets this, to stop itself from writing once its tasks may be another's.
        self.before_write: Callable[[], None] = lambda: None
        self._app_id, self._private_key, self._api_url = app_id, private_key, api_url
        self._jwt = ("", 0.0)
        self._tokens: dict[int, tuple[str, float]] = {}
        self._locks: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self.api = Transport(api_url, self._as_app)
        self.installations: dict[int, Transport] = {}

    @cached_property
    def identity(self) -> Identity:
        app = self.api.get("/app")
        return Identity(app["id"], app.get("slug", ""))

    def installation(self, installation_id: int) -> Transport:
        def authorization(refresh: bool) -> str:
            return f"Bearer {self._token(installation_id, refresh)}"

        pace = Pace(*self._creations)

        def before_write(verb: str) -> None:
            self.before_write()
            if verb == "POST":
                pace.take(time.monotonic())

        return self.installations.setdefault(
            installation_id, Transport(self._api_url, authorization, before_write)
        )

    def installation_of(self, full_name: str) -> int | None:
        try:
            return int(self.api.get(f"/repos/{full_name}/installation")["id"])
        except RefusedError:
            return None

    def _as_app(self, refresh: bool) -> str:
        if refresh or self._jwt[1] < time.time():
            jwt = get_jwt(app_id=self._app_id, private_key=self._private_key)
            self._jwt = jwt, time.time() + _JWT_SECONDS
        return f"Bearer {self._jwt[0]}"

    def _token(self, installation_id: int, refresh: bool) -> str:
        with self._locks[installation_id]:
            token, good_until = self._tokens.get(installation_id, ("", 0.0))
            if refresh or good_until < time.time():
                path = f"/app/installations/{installation_id}/access_tokens"
                try:
                    minted = self.api.write("POST", path, {})
                except RefusedError as error:
                    if error.status in (403, 404):
                        raise UninstalledError(error.message) from None
                    raise
                expires = datetime.fromisoformat(minted["expires_at"]).timestamp()
                token = minted["token"]
                self._tokens[installation_id] = token, expires - _TOKEN_MARGIN_SECONDS
            return token
