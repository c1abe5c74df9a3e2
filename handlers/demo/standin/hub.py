"""The App as GitHub knows it: its key, installations, tokens and deliveries."""

import hashlib
import hmac
import json
import secrets
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from handlers.demo.standin.shapes import Shapes
from handlers.demo.standin.state import Files, Json, Repo, new_id

PERMISSIONS = {
    "actions": "write",
    "checks": "write",
    "contents": "read",
    "issues": "write",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
    "statuses": "read",
}
EVENTS = (
    "check_run",
    "issue_comment",
    "merge_group",
    "pull_request",
    "repository",
    "status",
    "workflow_run",
)
_DELIVERY_SECONDS = 10


@dataclass(eq=False)
class Installation:
    account: str
    permissions: dict[str, str] = field(default_factory=PERMISSIONS.copy)
    suspended: bool = False
    # API calls that count against the rate limit, and that limit.
    calls: int = 0
    limit: int = 5000
    # When it created something, and how many creations an hour are allowed. 0 is any number.
    creations: list[float] = field(default_factory=list)
    creations_per_hour: int = 0
    id: int = field(default_factory=new_id)


@dataclass(eq=False)
class Token:
    # None for a person's token, which reads everything and writes nothing.
    installation: Installation | None
    expires_at: datetime
    # A job's token acts as GitHub Actions, and in one repository.
    job_in: Repo | None = None


@dataclass(eq=False)
class Delivery:
    event: str
    payload: Json
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))
    was_tried: bool = False


@dataclass(eq=False)
class Attempt:
    delivery: Delivery
    # 0 where no answer came.
    status: int
    at: datetime
    redelivery: bool = False
    id: int = field(default_factory=new_id)


class Hub:
    def __init__(self, url: str, blob_url: str) -> None:
        self.url, self.blob_url = url, blob_url
        self.shapes = Shapes(url)
        self.app_id, self.slug = 4242, "paritybot"
        self.permissions, self.events = dict(PERMISSIONS), EVENTS
        self.key = _app_key()
        self.webhook_secret = secrets.token_hex(16)
        self.client_id, self.client_secret = "Iv1.standin", secrets.token_hex(16)
        self.webhook_url = ""
        # If set, it gets each event's body and headers in place of that address.
        self.receiver: Callable[[bytes, dict[str, str]], int] | None = None
        # While this is off, events only pile up in `deliveries`.
        self.delivering = True
        self.repos: dict[int, Repo] = {}
        self.installations: dict[int, Installation] = {}
        self.tokens: dict[str, Token] = {}
        self.deliveries: list[Delivery] = []
        self.attempts: list[Attempt] = []
        # By the secret part of a signed address.
        self.blobs: dict[str, bytes] = {}
        # By the code that redeems each: an App's manifest with its owner, and a sign-in's
        # login, callback and challenge.
        self.manifests: dict[str, tuple[Json, str | None]] = {}
        self.grants: dict[str, tuple[str, str, str]] = {}
        # Older Enterprise Servers do not say which run a dispatch started.
        self.returns_run_details = True

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"

    def environment(self) -> dict[str, str]:
        """Gives the variables that point the bot at this stand-in."""
        pem = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return {
            "GITHUB_APP_ID": str(self.app_id),
            "GITHUB_PRIVATE_KEY": pem.decode(),
            "GITHUB_WEBHOOK_SECRET": self.webhook_secret,
            "GITHUB_CLIENT_ID": self.client_id,
            "GITHUB_CLIENT_SECRET": self.client_secret,
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.url,
        }

    def job_token(self, repo: Repo, **permissions: str) -> str:
        """Gives what a workflow's job gets as GITHUB_TOKEN."""
        held = Installation(repo.owner, {"metadata": "read", **permissions}, limit=1000)
        token = f"ghs_{secrets.token_hex(18)}"
        self.tokens[token] = Token(held, datetime.now(UTC) + timedelta(hours=1), repo)
        return token

    def create_repo(
        self,
        full_name: str,
        files: Files | None = None,
        *,
        installed: bool = True,
        private: bool = False,
    ) -> Repo:
        """Gives a new repository with its first commit, and an installation for its owner."""
        repo = Repo(full_name, self.announce, private=private, roles={"maintainer": "write"})
        if installed:
            known = (
                each for each in list(self.installations.values()) if each.account == repo.owner
            )
            installation = next(known, None) or Installation(repo.owner)
            self.installations[installation.id] = installation
            repo.installation_id = installation.id
        self.repos[repo.id] = repo
        repo.commit(repo.default_branch, files)
        return repo

    def announce(self, event: str, action: str, repo: Repo, about: Json) -> None:
        if repo.installation_id is None:
            return
        things: Json = {"sender": "maintainer", **about}
        # A status is the payload itself, and has no action.
        status = things.pop("status", None)
        payload = {
            **(self.shapes.status_event(repo, status) if status else {"action": action}),
            "repository": self.shapes.repo(repo),
            "installation": {"id": repo.installation_id},
            **{key: self.shapes.of(repo, thing) for key, thing in things.items()},
        }
        self.send(event, payload)

    def send(self, event: str, payload: Json) -> Delivery:
        delivery = Delivery(event, payload)
        self.deliveries.append(delivery)
        if self.delivering and (self.receiver or self.webhook_url):
            self.deliver(delivery)
        return delivery

    def deliver(self, delivery: Delivery) -> int:
        """Gives the receiver's status. Like GitHub, it never tries again by itself."""
        body = json.dumps(delivery.payload).encode()
        signature = hmac.new(self.webhook_secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Delivery": delivery.guid,
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        receive = self.receiver or partial(post_event, self.webhook_url)
        status = receive(body, headers)
        self.record(delivery, status)
        return status

    def record(self, delivery: Delivery, status: int) -> None:
        self.attempts.append(Attempt(delivery, status, datetime.now(UTC), delivery.was_tried))
        delivery.was_tried = True


@cache
def _app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def post_event(url: str, body: bytes, headers: dict[str, str]) -> int:
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.post(url, body, headers=headers, timeout=_DELIVERY_SECONDS).status_code
        except requests.RequestException:
            return 0
