"""Requests to GitHub's API, with the care that PyGithub's own retries and redirects lack."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import IO, Any, TypeVar
from urllib.parse import parse_qsl, urlencode

import requests
import urllib3
from cachetools import TTLCache
from github import Github
from github.Requester import Requester

from bot.github import limits
from bot.github.errors import (
    NotFoundError,
    RateLimitedError,
    RefusedError,
    TooLargeError,
    UnavailableError,
)
from bot.github.limits import ETags

API_VERSION = "2022-11-28"
PAGE_SIZE = 100
_SMALLEST_PAGE = 6
_JSON = "application/vnd.github+json"
_TIMEOUT_SECONDS = 30
# Only reads are repeated here. A write is repeated by its task, which looks first.
_READ_PAUSES = (0.2, 1.0)
_LEAST_SECONDARY_WAIT = 60
# A new commit can answer 404 at first, so a missing file is not believed for good.
_ABSENT_SECONDS = 3600
_CHUNK_BYTES = 1024 * 1024

Json = Any
Result = TypeVar("Result")
# Given True, the last one was turned down and a new one is needed.
Authorization = Callable[[bool], str]


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: str

    def json(self) -> Json:
        try:
            return json.loads(self.body or "null")
        except ValueError:
            raise UnavailableError("GitHub's answer was not JSON") from None


@dataclass(frozen=True)
class Budget:
    remaining: int
    limit: int
    resets_at: float

    def is_below(self, share: float) -> bool:
        return self.remaining < share * self.limit

    @property
    def renewed_by(self) -> datetime:
        return datetime.fromtimestamp(self.resets_at + 1, UTC)


class Transport:
    """One identity's access to the API. Threads may share it."""

    def __init__(
        self,
        api_url: str,
        authorization: Authorization,
        before_write: Callable[[str], None] = lambda verb: None,
    ) -> None:
        self._api_url = api_url
        self._before_write = before_write
        self._authorization = authorization
        self._etags = ETags()
        # By list, the size of page that it answered at after a larger one had failed.
        self._page_sizes: TTLCache[str, int] = TTLCache(1000, 3600)
        self._lock = threading.Lock()
        self._per_thread = threading.local()
        self._blocked_until = 0.0
        self.budget: Budget | None = None
        self._absent: TTLCache[tuple[str, str], bool] = TTLCache(10_000, _ABSENT_SECONDS)
        # The answers that counted against the rate limit.
        self.counted = 0

    def was_absent(self, path: str, ref: str) -> bool:
        with self._lock:
            return (path, ref) in self._absent

    def note_absent(self, path: str, ref: str) -> None:
        with self._lock:
            self._absent[path, ref] = True

    def get(self, path: str, **query: str | int | None) -> Json:
        return self.read(_url(path, query)).json()

    def pages(
        self, path: str, key: str | None = None, most: int = 10_000, **query: str | int | None
    ) -> Iterator[Json]:
        """Gives each item of a list, or of the list under `key`. A page is fetched when reached."""
        return self.listed(_as_it_is, path, key, most, **query)

    def listed(
        self,
        convert: Callable[[Json], Result],
        path: str,
        key: str | None = None,
        most: int = 10_000,
        **query: str | int | None,
    ) -> Iterator[Result]:
        """Gives what `convert` makes of each item. Only that is kept with a page's ETag."""

        def digest(response: Response) -> tuple[list[Result], str | None]:
            items = response.json()[key] if key else response.json()
            links = requests.utils.parse_header_links(response.headers.get("link", ""))
            following = next((link["url"] for link in links if link.get("rel") == "next"), None)
            return [convert(item) for item in items], following

        whole = _url(path, query)
        with self._lock:
            size = known_size = self._page_sizes.get(whole, PAGE_SIZE)
        url: str | None = _url(path, {**query, "per_page": size})
        seen = repeated = 0
        while url and seen < most:
            read = partial(self._conditional, url, _JSON, digest, convert.__qualname__)
            try:
                items, following = read() if size > _SMALLEST_PAGE else _patiently(read)
            except UnavailableError:
                if size <= _SMALLEST_PAGE:
                    raise
                # A page that is too heavy for GitHub fails every time, where half of it does not.
                size //= 2
                url, repeated = _resized(url, size, seen)
                continue
            # Setting it again would keep a list that is read often from ever growing back.
            if size < known_size:
                with self._lock:
                    self._page_sizes[whole] = size
            yield from items[repeated:][: most - seen]
            seen += len(items) - repeated
            url, repeated = following if items else None, 0

    def read(self, url: str, accept: str = _JSON) -> Response:
        response: Response = _patiently(partial(self._conditional, url, accept, _as_it_is))
        return response

    def _conditional(
        self, url: str, accept: str, digest: Callable[[Response], Result], kept_as: str = ""
    ) -> Result:
        key = url, accept, kept_as
        kept = self._etags.get(key)
        headers = {"Accept": accept, **({"If-None-Match": kept.etag} if kept else {})}
        response = self._send("GET", url, headers, None)
        value: Result = kept.value() if kept and response.status == 304 else digest(response)
        if response.status == 200 and "etag" in response.headers:
            self._etags.keep(key, response.headers["etag"], value)
        return value

    def write(self, verb: str, path: str, body: Json = None) -> Json:
        self._before_write(verb)
        headers = {"Accept": _JSON}
        response = self._send(verb, path, headers, body)
        if response.status == 307:
            response = self._send(verb, response.headers["location"], headers, body)
        if response.status >= 300:
            raise UnavailableError(f"{verb} {path} was redirected and not carried out")
        return response.json()

    def download(self, path: str, target: IO[bytes], most: int, keep_end: bool = False) -> None:
        """Writes a blob to `target`. With `keep_end`, one too long loses its start."""

        def attempt() -> None:
            response = self._send("GET", path, {}, None)
            target.seek(0)
            target.truncate()
            if "location" not in response.headers:
                raise UnavailableError(f"GET {path} gave no download address")
            _fetch_blob(response.headers["location"], target, most, keep_end)

        _patiently(attempt)

    def _send(self, verb: str, url: str, headers: dict[str, str], body: Json) -> Response:
        if (wait := self._blocked_until - time.time()) > 0:
            raise RateLimitedError(wait)
        response = self._exchange(verb, url, headers, body, self._authorization(False))
        if response.status == 401:
            response = self._exchange(verb, url, headers, body, self._authorization(True))
        self._note_budget(response.headers)
        self.counted += response.status != 304
        if response.status < 400:
            return response
        if response.status >= 500:
            raise UnavailableError(f"GitHub answered {response.status} to {verb} {url}")
        if seconds := _rate_limit_wait(response):
            self._blocked_until = time.time() + seconds
            raise RateLimitedError(seconds)
        error = NotFoundError if response.status in (404, 410) else RefusedError
        permission = response.headers.get("x-accepted-github-permissions", "")
        raise error(response.status, _message(response), permission)

    def _exchange(
        self, verb: str, url: str, headers: dict[str, str], body: Json, authorization: str
    ) -> Response:
        try:
            sent = {**headers, "Authorization": authorization}
            return Response(*self._requester().requestJson(verb, url, None, sent, body))
        except (requests.RequestException, RuntimeError) as error:
            raise UnavailableError(f"{verb} {url}: {type(error).__name__}") from None

    def _requester(self) -> Requester:
        # A PyGithub client is not thread-safe.
        if not hasattr(self._per_thread, "requester"):
            self._per_thread.requester = Github(
                base_url=self._api_url,
                user_agent="paritybot",
                timeout=_TIMEOUT_SECONDS,
                retry=None,
                lazy=True,
                api_version=API_VERSION,
                seconds_between_requests=None,
                seconds_between_writes=None,
            ).requester
        requester: Requester = self._per_thread.requester
        return requester

    def _note_budget(self, headers: Mapping[str, str]) -> None:
        figures = [
            headers.get(f"x-ratelimit-{name}", "") for name in ("remaining", "limit", "reset")
        ]
        if all(figure.isdecimal() for figure in figures):
            self.budget = Budget(*map(int, figures))


def _url(path: str, query: Mapping[str, str | int | None]) -> str:
    given = urlencode({key: value for key, value in query.items() if value is not None})
    return f"{path}?{given}" if given else path


def _as_it_is(value: Any) -> Any:
    return value


def _resized(url: str, size: int, seen: int) -> tuple[str, int]:
    """Gives the page of that size with the next item, and how many of its items we have had."""
    path, _, given = url.partition("?")
    query: dict[str, str | int] = {**dict(parse_qsl(given)), "per_page": size}
    # A first page has no number, and nor has one of a list that goes by a cursor.
    if "page" not in query:
        return _url(path, query), 0
    return _url(path, {**query, "page": seen // size + 1}), seen % size


def _patiently(read: Callable[[], Result]) -> Result:
    for pause in _READ_PAUSES:
        try:
            return read()
        except UnavailableError:
            time.sleep(pause)
    return read()


def _message(response: Response) -> str:
    try:
        return str(json.loads(response.body)["message"])
    except (ValueError, KeyError, TypeError):
        return response.body[:200]


def _rate_limit_wait(response: Response) -> float | None:
    headers = response.headers
    if response.status not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return max(int(headers["retry-after"]), 1)
    if (
        headers.get("x-ratelimit-remaining") == "0"
        and headers.get("x-ratelimit-reset", "").isdecimal()
    ):
        return max(int(headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    if response.status == 429 or "rate limit" in _message(response).lower():
        return _LEAST_SECONDARY_WAIT
    return None


def _fetch_blob(url: str, target: IO[bytes], most: int, keep_end: bool) -> None:
    # The address is signed, and its host turns down any credentials, even those of a .netrc.
    try:
        with requests.get(url, stream=True, timeout=limits.STALL_SECONDS, auth=lambda r: r) as blob:
            if blob.status_code in (404, 410):
                raise NotFoundError(blob.status_code, "the file is gone")
            if blob.status_code not in (200, 206):
                raise UnavailableError(f"the download answered {blob.status_code}")
            skip = max(int(blob.headers.get("content-length", 0)) - most, 0) if keep_end else 0
            chunks = iter(partial(blob.raw.read1, _CHUNK_BYTES, decode_content=True), b"")
            for chunk in limits.unless_stalled(chunks):
                target.write(chunk[skip:])
                skip = max(skip - len(chunk), 0)
                if target.tell() > most:
                    if keep_end:
                        return
                    raise TooLargeError
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        # The error's text would hold the signed address.
        raise UnavailableError(f"the download failed: {type(error).__name__}") from None


def time_of(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
