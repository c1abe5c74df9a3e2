"""`POST /upload`: a job of any CI sends its results. docs/reference/protocol.md has the fields."""

import logging
import re
import shutil
import tempfile
import threading
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import IO, Any

from flask import Blueprint, request
from obstore.exceptions import BaseError
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import ClientDisconnected, RequestEntityTooLarge

from bot.artifacts.archives.unpacking import FAILURES, ZIP_MAGIC, clean, opened_zip, reason
from bot.github.errors import GitHubError, UninstalledError
from bot.model.builds import Token
from bot.model.limits import MIB, Limits, size, variable
from bot.model.tasks import Task
from bot.results.names import label_artifacts
from bot.store.builds import Part
from bot.store.repositories import Installed
from bot.store.tables import repositories
from bot.store.tokens import Tokens
from bot.tasks.perform import Services
from bot.tasks.uploads import Claim, Intake, RejectedError
from handlers import logs
from handlers.queue import Queue

log = logging.getLogger(__name__)

Answer = tuple[dict[str, Any], int, dict[str, str]]

# Each holds one of the server's threads while it arrives, and the webhook needs some too.
_AT_ONCE, _AT_ONCE_FOR_A_TOKEN = 24, 12
_FIELDS_BYTES = MIB
_SHA = r"[0-9a-fA-F]{40}(?:[0-9a-fA-F]{24})?"
_TEXT = r"[^\x00-\x1f\x7f-\x9f]{1,200}", "up to 200 printable characters"
_URL = r"https?://[\w.:\[\]-]+(?:/[!#-;=?-~]{0,500})?", "an http or https address with no password"
_NUMBER = r"[1-9][0-9]{0,8}", "a whole number from 1"
_FLAG = r"true|false", "true or false"
_FIELDS = {
    **dict.fromkeys(["repo", "pipeline", "build", "branch", "name", "status"], _TEXT),
    **dict.fromkeys(["sha", "parent"], (_SHA, "a commit's full SHA")),
    **dict.fromkeys(["pull_request", "shard", "shards"], _NUMBER),
    **dict.fromkeys(["url", "job_url"], _URL),
    **dict.fromkeys(["failed", "last", "retry", "scheduled", "no_files"], _FLAG),
}


class _Seats:
    def __init__(self) -> None:
        self._taken, self._lock = Counter[Token](), threading.Lock()

    @contextmanager
    def one_for(self, token: Token) -> Iterator[None]:
        token = replace(token, used_at=None)
        with self._lock:
            if self._taken.total() >= _AT_ONCE or self._taken[token] >= _AT_ONCE_FOR_A_TOKEN:
                raise RejectedError(429, "too many uploads are arriving at once")
            self._taken[token] += 1
        try:
            yield
        finally:
            with self._lock:
                self._taken[token] -= 1


def upload_routes(
    services: Services, queue: Queue, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
) -> Blueprint:
    routes, seats = Blueprint("uploads", __name__), _Seats()
    tokens, limits = Tokens(services.store.db), services.policy.limits

    def sender() -> tuple[Token, Installed]:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (token := tokens.find(secret.strip())):
            raise RejectedError(401, "the token is absent, wrong or revoked")
        for installed in services.store.installed(repositories.c.repo_id == token.repo_id):
            return token, installed
        raise UninstalledError

    @routes.get("/upload")
    def about() -> dict[str, Any]:
        token, installed = sender()
        sizes = {"artifact_bytes": limits.artifact_bytes, "log_bytes": limits.log_bytes}
        return {"repo": installed.repo.full_name, "baselines": token.baselines, **sizes}

    @routes.post("/upload")
    def upload() -> dict[str, Any]:
        token, installed = sender()
        repo = installed.repo
        with seats.one_for(token), ExitStack() as stack:
            if tokens.count_use(token, clock()) > (most := limits.uploads_per_minute):
                limit = f"{most} uploads in a minute ({variable('uploads_per_minute')})"
                raise RejectedError(429, f"this token has sent more than {limit}")
            request.max_content_length = limits.artifact_bytes + limits.log_bytes + _FIELDS_BYTES
            claim, files = _claim(), _files(limits, stack)
            named = _field("repo")
            if named and installed not in services.store.ever_named(named):
                raise RejectedError(403, f"this token is for {repo.full_name}, and not for {named}")
            here = Task("commit", installed.installation_id, repo.id, repo.full_name)
            build, tasks = Intake(services, here, token, claim, clock()).take(files)
            queue.add(tasks)
        log.info("upload stored", extra={"task": tasks[0].key, "token": token.id})
        sent = [each.name for each in services.store.of(repo.id).builds.uploads(build)]
        state = {"ended": bool(build.conclusion), "counts": not build.held}
        state["replaced"] = sent.count(claim.name) > 1
        return {"name": claim.name, "sha": build.sha, **state}

    @routes.errorhandler(RejectedError)
    def rejected(error: RejectedError) -> Answer:
        log.warning("upload refused: %s", error, extra={"status": error.status})
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}
        return {"error": str(error)}, error.status, headers.get(error.status, {})

    @routes.errorhandler(RequestEntityTooLarge)
    def too_large(error: Exception) -> Answer:
        return rejected(_too_large(limits))

    @routes.errorhandler(ClientDisconnected)
    def cut_off(error: Exception) -> Answer:
        return rejected(RejectedError(408, "the upload did not arrive whole"))

    @routes.errorhandler(UninstalledError)
    def uninstalled(error: Exception) -> Answer:
        return rejected(RejectedError(403, "the App is not installed on this token's repository"))

    def unavailable(error: Exception) -> Answer:
        log.error("an upload could not be stored: %s", logs.first_line(error))
        cause = "GitHub does not answer" if isinstance(error, GitHubError) else "its storage fails"
        return {"error": f"the server cannot take the upload now: {cause}"}, 503, {}

    for kind in (GitHubError, SQLAlchemyError, BaseError, OSError):
        routes.register_error_handler(kind, unavailable)
    return routes


def _field(name: str) -> str:
    return request.values.get(name, "")


def _claim() -> Claim:
    for name, values in request.values.lists():
        if name not in _FIELDS:
            hint = "must be a file" if name in ("results", "log") else "is not a field of an upload"
            raise RejectedError(400, f"{name[:40]!r} {hint}")
        pattern, wanted = _FIELDS[name]
        if len(values) > 10 or not all(re.fullmatch(pattern, v, re.ASCII) for v in values if v):
            raise RejectedError(400, f"{name} must be {wanted}")
    if absent := [name for name in ("pipeline", "build", "sha") if not _field(name)]:
        raise RejectedError(400, f"the upload lacks {' and '.join(absent)}")
    pipeline, number = _field("pipeline"), _field("pull_request")
    if bool(number) == bool(_field("branch")):
        raise RejectedError(400, "give either branch or pull_request")
    if pipeline.lower().endswith((".yml", ".yaml")):
        raise RejectedError(400, "a pipeline must not be named like a workflow's file")
    has_results = "results" in request.files or _field("no_files") == "true"
    is_failed, is_last = _field("failed") == "true", _field("last") == "true"
    has_job = has_results or is_failed or "log" in request.files
    if not (has_job or is_last):
        raise RejectedError(400, "there is nothing to do: send results, a log, failed or last")
    name = _field("name") or ("results" if has_results else "build")
    usual = [pipeline, f"buildkite/{pipeline}", f"buildkite/{pipeline}/pr", f"buildbot/{pipeline}"]
    return Claim(
        pipeline=pipeline,
        build=_field("build"),
        sha=_field("sha").lower(),
        parents=[sha.lower() for sha in request.values.getlist("parent") if sha],
        branch=_field("branch"),
        pull_request=int(number) if number else None,
        url=_field("url"),
        job_url=_field("job_url"),
        statuses=list(filter(None, request.values.getlist("status"))) or usual,
        name=_with_shard(name) if has_job else "",
        has_results=has_results,
        failed=is_failed,
        is_retry=_field("retry") == "true",
        is_scheduled=_field("scheduled") == "true",
        is_last=is_last,
    )


def _with_shard(name: str) -> str:
    """Gives the name with the CI's shard, unless it says one itself."""
    if not (_field("shard") or _field("shards")):
        return name
    shard, shards = int(_field("shard") or 0), int(_field("shards") or 0)
    if not 1 <= shard <= shards <= 999:
        raise RejectedError(400, "shard must be from 1 to shards, and that at most 999")
    spellings = [name, f"{name}-{shard}-{shards}", f"{name}-{shard}-of-{shards}"]
    return next((s for s in spellings if label_artifacts([s])[s].shards), spellings[-1])


def _files(limits: Limits, stack: ExitStack) -> dict[Part, IO[bytes]]:
    """Gives the results as one zip, and the log. Both are on disk."""
    if set(request.files) - {"results", "log"} or len(request.files.getlist("log")) > 1:
        raise RejectedError(400, "the files must be called results or log, with at most one log")
    files: dict[Part, IO[bytes]] = {}
    if parts := request.files.getlist("results"):
        files["results"] = _zipped(parts, limits, stack)
    if "log" in request.files:
        files["log"] = request.files["log"].stream
    most = {"results": limits.artifact_bytes, "log": limits.log_bytes}
    if any(file.seek(0, 2) > most[part] for part, file in files.items()):
        raise _too_large(limits)
    return files


def _zipped(parts: Sequence[FileStorage], limits: Limits, stack: ExitStack) -> IO[bytes]:
    first = parts[0]
    is_zip = first.stream.read(4).startswith(ZIP_MAGIC) or (first.filename or "").endswith(".zip")
    if is_zip and len(parts) == 1:
        try:
            with opened_zip(first.stream, limits):
                return first.stream
        except FAILURES as error:
            raise RejectedError(400, f"results: {reason(error)}") from None
    packed = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    names = [clean(part.filename or "") or "results" for part in parts]
    with zipfile.ZipFile(packed, "w") as archive:
        for number, (name, part) in enumerate(zip(names, parts, strict=True)):
            # It has no date, so that a repeat has the same bytes.
            member = zipfile.ZipInfo(f"{number}/{name}" if names.count(name) > 1 else name)
            part.stream.seek(0)
            with archive.open(member, "w", force_zip64=True) as target:
                shutil.copyfileobj(part.stream, target)
    return packed


def _too_large(limits: Limits) -> RejectedError:
    sizes = f"{size(limits.artifact_bytes)} of results and {size(limits.log_bytes)} of log"
    variables = f"{variable('artifact_bytes')}, {variable('log_bytes')}"
    return RejectedError(413, f"the upload is too large: this server takes {sizes} ({variables})")
