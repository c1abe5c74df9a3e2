"""Whether the App, as GitHub has it, is what the bot needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bot.github import registration
from bot.github.errors import GitHubError, NotFoundError, RefusedError
from bot.github.listings import Attempt, attempts
from bot.github.registration import EVENTS, PERMISSIONS, WEBHOOK_PATH, Registration
from bot.github.transport import Transport
from bot.model.notices import and_more
from handlers.setup.findings import Finding

_OPTIONAL_WRITES = {"actions": "/parity rerun and /parity bench", "issues": "tracking issues"}
# Only repositories with a merge queue miss the first two. Without statuses, the check says so.
_NOT_VITAL = ("merge_queues", "merge_group", "statuses")
_LEVELS = {"read": 1, "write": 2, "admin": 3}


@dataclass(frozen=True)
class AppChecks:
    api: Transport
    app: Registration
    public_url: str

    def permissions(self) -> Iterator[Finding]:
        held, page = self.app.permissions, f"{self.app.settings_url}/permissions"
        if lacking := _lacking(PERMISSIONS, held):
            mend = f"grant that at {page}, then have each installation accept it"
            yield _shortfall(list(lacking), f"the App lacks {_listed(lacking)}", mend)
        else:
            off = [
                f"; without {name}: write, {use} are off"
                for name, use in _OPTIONAL_WRITES.items()
                if held[name] == "read"
            ]
            yield Finding("ok", "the App has what it needs" + "".join(off))
        if spare := _lacking(held, PERMISSIONS | dict.fromkeys(_OPTIONAL_WRITES, "write")):
            yield Finding("warning", f"it has no use for {_listed(spare)}", f"drop that at {page}")

    def events(self) -> Iterator[Finding]:
        if lacking := [event for event in EVENTS if event not in self.app.events]:
            mend = f"subscribe to that at {self.app.settings_url}/permissions"
            yield _shortfall(lacking, f"the App is not sent {', '.join(lacking)}", mend)
        else:
            yield Finding("ok", "the App is sent the events that it needs")

    def installations(self) -> Iterator[Finding]:
        found, sound = registration.installations(self.api), []
        if not found:
            yield Finding("warning", "there are none", f"install it at {self.app.install_url}")
        for each in found:
            waiting = _lacking(self.app.permissions, each.permissions)
            if each.suspended:
                mend = f"unsuspend it at {each.settings_url}"
                yield Finding("warning", f"{each.account} is suspended", mend)
            elif waiting:
                needed = _lacking(PERMISSIONS, each.permissions)
                yield _shortfall(
                    [name for name in waiting if name in needed],
                    f"{each.account} has not accepted {_listed(waiting)}",
                    f"an owner of {each.account} accepts the request at {each.settings_url}",
                )
            else:
                sound.append(each.account)
        if sound:
            more = and_more(len(sound) - 10)
            yield Finding("ok", ", ".join(sound[:10]) + more)

    def webhook(self) -> Iterator[Finding]:
        page = self.app.settings_url
        wanted = (self.public_url or "https://YOUR-SERVER") + WEBHOOK_PATH
        mend = f"at {page}, make the webhook active with the URL {wanted}"
        try:
            hook = registration.webhook(self.api)
        except NotFoundError:
            hook = None
        if hook is None or not hook.url:
            yield Finding("FAILED", "the App has no active webhook", mend)
            return
        address = hook.url.partition("?")[0]
        if not address.endswith(WEBHOOK_PATH):
            yield Finding("FAILED", f"events go to {address}, not to {WEBHOOK_PATH}", mend)
        elif self.public_url and address != wanted:
            message = f"events go to {address}, but PARITYBOT_PUBLIC_URL is {self.public_url}"
            yield Finding("FAILED", message, f"correct that variable or, {mend}")
        else:
            yield Finding("ok", f"events go to {address}")
        if not hook.has_secret:
            mend = f"enter GITHUB_WEBHOOK_SECRET as the webhook's secret at {page}"
            yield Finding("FAILED", "GitHub does not sign its events, so all are refused", mend)
        if not hook.checks_certificate:
            mend = f"enable SSL verification at {page}"
            yield Finding("warning", "GitHub does not check the server's certificate", mend)

    def deliveries(self) -> Iterator[Finding]:
        recent = list(attempts(self.api, 100))
        events = {each.guid for each in recent}
        lost = events - {each.guid for each in recent if each.arrived}
        page = f"{self.app.settings_url}/advanced"
        if not recent:
            yield Finding("ok", "GitHub has sent nothing lately")
        elif not (last := recent[0]).arrived:
            message = f"the last delivery failed ({last.status}, {last.outcome})"
            yield Finding("FAILED", message, f"{_cure(last)}; then redeliver it at {page}")
        elif lost:
            message = f"the last one arrived, but {len(lost)} of the last {len(events)} did not"
            yield Finding("warning", message, f"a running worker asks for them again; see {page}")
        else:
            yield Finding("ok", f"the last {len(events)} arrived")


def refusal(error: GitHubError, app_id: str, api_url: str) -> Finding:
    if isinstance(error, RefusedError) and error.status in (401, 404):
        return Finding(
            "FAILED",
            f"{api_url} does not take it for App {app_id}'s: {error.message}",
            "compare GITHUB_APP_ID and GITHUB_API_URL with the App's settings page, generate "
            "a new key there if this one was deleted, and check this machine's clock",
        )
    mend = (
        "check GITHUB_API_URL, the network, and HTTPS_PROXY or REQUESTS_CA_BUNDLE if you need them"
    )
    return Finding("FAILED", f"{api_url} could not be asked: {error}", mend)


def _cure(delivery: Attempt) -> str:
    match delivery.status:
        case 401:
            return "make the App's webhook secret and the server's GITHUB_WEBHOOK_SECRET the same"
        case 413:
            return "raise the proxy's limit on bodies, or PARITYBOT_MAX_WEBHOOK_BYTES, to 25 MiB"
        case 503:
            return "see that the server is running and can write to its database"
        case status if 300 <= status < 500:
            return "see that the webhook URL leads to the server with no redirect or login"
    return "start `paritybot serve`, and see that GitHub can reach it through any proxy or firewall"


def _lacking(wanted: Mapping[str, str], held: Mapping[str, str]) -> dict[str, str]:
    return {
        name: level
        for name, level in wanted.items()
        if _LEVELS.get(held.get(name, ""), 0) < _LEVELS.get(level, 0)
    }


def _listed(permissions: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {level}" for name, level in permissions.items())


def _shortfall(needed: list[str], message: str, mend: str) -> Finding:
    grave = any(name not in _NOT_VITAL for name in needed)
    return Finding("FAILED" if grave else "warning", message, mend)
