"""Whether the App, as GitHub has it, is what the bot needs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bot.github import registration
from bot.github.errors import GitHubError, NotFoundError, RefusedError
from bot.github.listings import Attempt, attempts, redeliver
from bot.github.registration import EVENTS, PERMISSIONS, WEBHOOK_PATH, Registration
from bot.github.transport import Transport
from bot.model.notices import and_more
from handlers.dashboard.limits import TooSlowError, with_timeout
from handlers.events import may_be_heeded
from handlers.setup.findings import Finding
from handlers.setup.server_checks import cure

_OPTIONAL_WRITES = {"actions": "/parity rerun and /parity bench", "issues": "tracking issues"}
# Only repositories with a merge queue miss the first two. Without statuses, the check says so.
_NOT_VITAL = ("merge_queues", "merge_group", "statuses")
_LEVELS = {"read": 1, "write": 2, "admin": 3}
# The events that change nothing when they come twice, the plainest first.
_HARMLESS = ("ping", "workflow_run")
# GitHub lists a delivery once it has ended, and gives it 10 seconds.
_PAUSES = (0, 1, 1, 2, 4, 4)
PATIENCE_SECONDS = 10

Answer = TypeVar("Answer")


@dataclass
class AppChecks:
    api: Transport
    app: Registration
    public_url: str
    # The checks fill these in: where events go, if that is the server, and whether one got there.
    webhook_url: str = ""
    has_delivered: bool = False

    def permissions(self) -> Iterator[Finding]:
        held, page = self.app.permissions, f"{self.app.settings_url}/permissions"
        if needed := lacking(PERMISSIONS, held):
            mend = f"grant that at {page}, then have each installation accept it"
            yield shortfall(list(needed), f"the App lacks {listed(needed)}", mend)
        else:
            off = [
                f"; without {name}: write, {use} are off"
                for name, use in _OPTIONAL_WRITES.items()
                if held[name] == "read"
            ]
            yield Finding("ok", "the App has what it needs" + "".join(off))
        if spare := lacking(held, PERMISSIONS | dict.fromkeys(_OPTIONAL_WRITES, "write")):
            yield Finding("warning", f"it has no use for {listed(spare)}", f"drop that at {page}")

    def events(self) -> Iterator[Finding]:
        if needed := [event for event in EVENTS if event not in self.app.events]:
            mend = f"subscribe to that at {self.app.settings_url}/permissions"
            yield shortfall(needed, f"the App is not sent {', '.join(needed)}", mend)
        else:
            yield Finding("ok", "the App is sent the events that it needs")

    def installations(self) -> Iterator[Finding]:
        found, sound = registration.installations(self.api), []
        if not found:
            yield Finding("FAILED", "there are none", f"install it at {self.app.install_url}")
        for each in found:
            waiting = lacking(self.app.permissions, each.permissions)
            if each.suspended:
                mend = f"unsuspend it at {each.settings_url}"
                is_all = all(other.suspended for other in found)
                yield Finding(
                    "FAILED" if is_all else "warning", f"{each.account} is suspended", mend
                )
            elif waiting:
                needed = lacking(PERMISSIONS, each.permissions)
                yield shortfall(
                    [name for name in waiting if name in needed],
                    f"{each.account} has not accepted {listed(waiting)}",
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
            self.webhook_url = hook.url
            yield Finding("ok", f"events go to {address}")
        if not hook.has_secret:
            mend = f"enter GITHUB_WEBHOOK_SECRET as the webhook's secret at {page}"
            yield Finding("FAILED", "GitHub does not sign its events, so all are refused", mend)
        if not hook.checks_certificate:
            mend = f"enable SSL verification at {page}"
            yield Finding("warning", "GitHub does not check the server's certificate", mend)

    def deliveries(self) -> Iterator[Finding]:
        """Has GitHub send an event again, which alone shows that its secret is the server's."""
        recent, page = list(attempts(self.api, 100)), f"{self.app.settings_url}/advanced"
        harmless = (each for event in _HARMLESS for each in recent if each.event == event)
        sample = next(harmless, None) if self.webhook_url else None
        if last := self._sent_again(sample, recent) if sample else None:
            recent.insert(0, last)
            self.has_delivered = last.arrived
        else:
            # The first ping is sent before any server can run.
            last = next((e for e in recent if e.event != "ping" or e.status in (200, 401)), None)
        # Nothing is lost with the others, and so nobody asks for them again.
        heeded = {each.guid for each in recent if may_be_heeded(each.event, each.action)}
        lost = heeded - {each.guid for each in recent if each.arrived}
        if last is None:
            message = "GitHub has delivered nothing lately, so its webhook secret is untried"
            yield Finding("warning", message, "push a commit, and run this again")
        elif not last.arrived:
            answer = f"was answered with {last.status}" if last.status else "got no answer"
            message = f"GitHub's last delivery {answer} ({last.outcome})"
            again = "run this again" if sample else f"redeliver it at {page}"
            yield Finding("FAILED", message, f"{cure(last.status)}; then {again}")
        elif lost:
            message = f"the last one arrived, but {len(lost)} of the last {len(heeded)} did not"
            mend = f"nothing, if the server was down then, since a worker catches up; see {page}"
            yield Finding("warning", message, mend)
        else:
            yield Finding("ok", "GitHub reaches the server, which accepts its signature")

    def _sent_again(self, sample: Attempt, before: Sequence[Attempt]) -> Attempt | None:
        """Gives the new try, unless GitHub refuses or takes too long to list it."""
        try:
            redeliver(self.api, sample)
        except RefusedError:
            return None
        known = {each.id for each in before}
        for pause in _PAUSES:
            time.sleep(pause)
            for each in attempts(self.api, 100):
                if each.guid == sample.guid and each.id not in known:
                    return each
        return None


def promptly(call: Callable[[], Answer], seconds: float | None = None) -> Answer:
    """Gives the answer of calls to GitHub, whose retries would else wait for minutes."""
    seconds = seconds or PATIENCE_SECONDS
    try:
        return with_timeout(call, seconds)
    except TooSlowError:
        raise TooSlowError(f"GitHub gave no answer within {seconds:g} seconds") from None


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


def lacking(wanted: Mapping[str, str], held: Mapping[str, str]) -> dict[str, str]:
    return {
        name: level
        for name, level in wanted.items()
        if _LEVELS.get(held.get(name, ""), 0) < _LEVELS.get(level, 0)
    }


def listed(permissions: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {level}" for name, level in permissions.items())


def shortfall(needed: list[str], message: str, mend: str) -> Finding:
    grave = any(name not in _NOT_VITAL for name in needed)
    return Finding("FAILED" if grave else "warning", message, mend)
