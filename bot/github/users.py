"""People who sign in through the App, and what they may read."""

import base64
import hashlib
from dataclasses import dataclass, field
from urllib.parse import urlencode

import requests

from bot.github.errors import RefusedError, UnavailableError
from bot.github.transport import Transport

_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class User:
    login: str
    token: str = field(repr=False)


def api_as(api_url: str, token: str) -> Transport:
    """Gives the API for a token. A sign-in's reaches only what both person and App may."""
    return Transport(api_url, lambda refresh: f"Bearer {token}")


@dataclass(frozen=True)
class SignIn:
    server_url: str
    api_url: str
    client_id: str
    client_secret: str = field(repr=False)

    def address(self, callback: str, state: str, verifier: str) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        query = {
            "client_id": self.client_id,
            "redirect_uri": callback,
            "state": state,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return f"{self.server_url}/login/oauth/authorize?{urlencode(query)}"

    def finish(self, callback: str, code: str, verifier: str) -> User:
        form = {
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "redirect_uri": callback,
            "code": code,
            "code_verifier": verifier,
        }
        try:
            answer = requests.post(
                f"{self.server_url}/login/oauth/access_token",
                form,
                headers={"Accept": "application/json"},
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
            ).json()
        except requests.RequestException as error:
            raise UnavailableError(f"the sign-in failed: {type(error).__name__}") from None
        # A refusal comes with status 200.
        if not (token := answer.get("access_token")):
            raise RefusedError(200, str(answer.get("error", "no token")))
        return User(api_as(self.api_url, token).get("/user")["login"], token)

    def revoke(self, user: User) -> None:
        pair = base64.b64encode(f"{self.client_id}:{self.client_secret}".encode()).decode()
        Transport(self.api_url, lambda refresh: f"Basic {pair}").write(
            "DELETE", f"/applications/{self.client_id}/token", {"access_token": user.token}
        )
