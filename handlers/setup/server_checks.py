"""Whether the running server takes events, and has a worker to answer them."""

import hashlib
import hmac
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import requests

from bot.github.registration import WEBHOOK_PATH
from handlers.setup.findings import Finding

_SECONDS = 5
_PING = b'{"zen": "Sent by paritybot doctor."}'
_START = "start `paritybot serve`, and see that any proxy, tunnel or firewall leads to it"


@dataclass
class ServerChecks:
    # Where GitHub sends its events.
    url: str
    secret: str
    # GitHub has just reached it, which this machine may be unable to do.
    is_reached_by_github: bool = False
    # Its own count, once it has given one.
    workers: int | None = None

    def server(self) -> Iterator[Finding]:
        address = self.url.partition("?")[0]
        try:
            answer = self._ping()
        except requests.RequestException as error:
            yield self._unreached(address, error)
            return
        if answer.status_code == 401 and "X-Hub-Signature-256" in answer.text:
            yield Finding(
                "FAILED",
                "the running server's GITHUB_WEBHOOK_SECRET is not the one that is set here",
                "give both the App's webhook secret, and restart the server",
            )
        elif _fields(answer).get("status") != "ignored":
            message = f"{address} answered {answer.status_code}, and not as paritybot does"
            mend = cure(answer.status_code)
            # GitHub too would take another program's success for a delivery.
            is_success = answer.status_code < 300
            yield Finding("FAILED", message, mend) if is_success else self._fault(message, mend)
        else:
            yield self._health(address)

    def _ping(self) -> requests.Response:
        """Sends what GitHub sends to try a webhook, which changes nothing on the server."""
        signature = hmac.new(self.secret.encode(), _PING, hashlib.sha256).hexdigest()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": "ping",
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        return requests.post(
            self.url, _PING, headers=headers, timeout=_SECONDS, allow_redirects=False
        )

    def _health(self, address: str) -> Finding:
        url = f"{address.removesuffix(WEBHOOK_PATH)}/healthz"
        # A proxy may keep this page from the public. The database then tells of the workers.
        with suppress(requests.RequestException):
            answer = requests.get(url, timeout=2 * _SECONDS, allow_redirects=False)
            said = _fields(answer)
            if answer.status_code == 503 and "status" in said:
                mend = "see its log, and look for a full disk or a database that is down"
                return Finding("FAILED", f"the server says that {said['status']}", mend)
            if isinstance(said.get("workers"), int):
                self.workers = said["workers"]
        return Finding("ok", "it is running, and takes an event signed with GITHUB_WEBHOOK_SECRET")

    def _unreached(self, address: str, error: requests.RequestException) -> Finding:
        if isinstance(error, requests.exceptions.SSLError):
            mend = "give the proxy a valid certificate for that name, or set REQUESTS_CA_BUNDLE"
            return self._fault(f"{address} has no certificate that this machine trusts", mend)
        return self._fault(f"nothing answers at {address}", _START)

    def _fault(self, message: str, mend: str) -> Finding:
        if not self.is_reached_by_github:
            return Finding("FAILED", message, mend)
        mend = "nothing, if only GitHub may reach that address"
        return Finding("warning", f"GitHub reaches it, but from here {message}", mend)


def cure(status: int) -> str:
    """Gives the mend for an event that was answered with this status, or with 0 for none."""
    match status:
        case 401:
            return "make the App's webhook secret and the server's GITHUB_WEBHOOK_SECRET the same"
        case 413:
            return "raise the proxy's limit on bodies, or PARITYBOT_MAX_WEBHOOK_BYTES, to 25 MiB"
        case 503:
            return "see that the server is running and can write to its database"
        case _ if 200 <= status < 500:
            return "see that the webhook URL leads to a running server, with no redirect or login"
    return _START


def _fields(answer: requests.Response) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := answer.json(), dict):
            return found
    return {}
