"""Every page, as HTML and as JSON. All of them pass through one check of access."""

import mimetypes
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from flask import Blueprint, Response, abort, g, render_template, request

from bot.model.masking import masked_data, masked_json
from bot.model.tasks import SubjectKey
from handlers.dashboard import limits
from handlers.dashboard.access import UnconfirmedError, Viewer
from handlers.dashboard.limits import Cache, RequestLimit
from handlers.dashboard.views import (
    backlog,
    benchmarks,
    breakages,
    quarantines,
    report,
    repository,
    runners,
    tables,
    tests,
)
from handlers.dashboard.visit import Json, Site, Visit

API = "/api/v1"
_REPO = "/<owner>/<name>"
_REPORT = "/reports/<subject:subject>"
# By the name of the page, which is its template's too.
_PAGES: dict[str, tuple[str, Callable[..., Json]]] = {
    "repository": ("", repository.overview),
    "reports": ("/reports", repository.every_report),
    "breakages": ("/breakages", breakages.every_breakage),
    "archive": ("/archive", repository.archive),
    "backlog": ("/backlog", backlog.backlog),
    "runners": ("/runners", runners.every_failed_job),
    "benchmarks": ("/benchmarks", benchmarks.every_benchmark),
    "shifts": ("/shifts", benchmarks.every_shift),
    "benchmark": ("/benchmark", benchmarks.benchmark),
    "test": ("/test", tests.test),
    "quarantines": ("/quarantines", quarantines.every_quarantine),
    "report": (_REPORT, report.summary),
    "report_parity": (f"{_REPORT}/parity", tables.parity),
    "report_tests": (f"{_REPORT}/tests", tables.tests),
    "report_benchmarks": (f"{_REPORT}/benchmarks", tables.benchmarks),
    "report_slowest": (f"{_REPORT}/slowest", tables.slowest),
    "report_jobs": (f"{_REPORT}/jobs", tables.jobs),
}
_CHUNK_BYTES = 256 * 1024


class _Spooled:
    """A download on disk, so that slow readers keep no report in memory. Many can read it."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.writelines(chunks)
        self._file.flush()
        self._size = self._file.tell()

    def response(self, name: str) -> Response:
        response = Response(self._chunks(), mimetype=mimetypes.guess_type(name)[0] or "text/plain")
        response.content_length = self._size
        ascii_name = name.rpartition("/")[2].encode("ascii", "replace").decode()
        response.headers.set("Content-Disposition", "attachment", filename=ascii_name)
        return response

    def _chunks(self) -> Iterator[bytes]:
        for start in range(0, self._size, _CHUNK_BYTES):
            yield os.pread(self._file.fileno(), _CHUNK_BYTES, start)


class Pages:
    """Pages and downloads have a limit each, so that neither can shut the other out."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.limit = RequestLimit(limits.WAITING_PAGES, limits.WORKING_PAGES)
        self._downloads = RequestLimit(limits.WAITING_DOWNLOADS, limits.WORKING_DOWNLOADS)
        # A file is shared by those who ask while it is being made, and is not kept.
        self._files = Cache(1, 0)

    def add_routes(self, routes: Blueprint) -> None:
        def add(name: str, path: str, view: Callable[..., Response], limit: RequestLimit) -> None:
            admitted, in_api = limit.admitting(view), f"{API}/repos{path}".rstrip("/")
            routes.add_url_rule(path, name, admitted, strict_slashes=False)
            routes.add_url_rule(in_api, f"api_{name}", admitted, strict_slashes=False)

        add("home", "/", self._home, self.limit)
        add("download", f"{_REPO}{_REPORT}/files/<path:file>", self._download, self._downloads)
        add("backlog_csv", f"{_REPO}/backlog.csv", self._backlog_csv, self._downloads)
        for name, (path, view) in _PAGES.items():
            add(name, _REPO + path, partial(self._page, name, view), self.limit)

    def _home(self) -> Response:
        viewer = Viewer(self._site.access, g.user)
        confirmed, complete = repository.repositories(self._site, viewer, datetime.now(UTC))
        if not complete and (wants_json() or not confirmed):
            raise UnconfirmedError
        response = _answer("home", {"repositories": confirmed, "complete": complete})
        response.status_code = 200 if complete else 503
        return response

    def _page(
        self, page: str, view: Callable[..., Json], owner: str, name: str, **parts: str
    ) -> Response:
        visit = self._enter(owner, name)

        def work() -> Response:
            data = view(visit, request.args.to_dict(), **parts)
            return _answer(page, {"repository": repository.about(visit.home), **data})

        return self.limit.in_turn(work)

    def _download(self, owner: str, name: str, subject: SubjectKey, file: str) -> Response:
        visit = self._enter(owner, name)
        stored = visit.report(subject)
        make = partial(self._spool, lambda: report.download(visit, stored, file))
        return self._files.get((stored.folder, stored.headline, file), make).response(file)

    def _backlog_csv(self, owner: str, name: str) -> Response:
        visit, query = self._enter(owner, name), request.args.to_dict()
        return self._spool(lambda: backlog.backlog_csv(visit, query)).response("backlog.csv")

    def _spool(self, chunks: Callable[[], Iterable[bytes]]) -> _Spooled:
        return self._downloads.in_turn(lambda: _Spooled(chunks()))

    def _enter(self, owner: str, name: str) -> Visit:
        store, full_name = self._site.store, f"{owner}/{name}"
        viewer, known = Viewer(self._site.access, g.user), store.ever_named(full_name)
        if not (home := viewer.find(full_name, known)):
            abort(404, "This repository is unknown here, or it is private and you may not read it.")
        # Where another repository has taken the name, a report's link is to the one that has it.
        if len(known) > 1 and (subject := (request.view_args or {}).get("subject")):
            holders = [each for each in known if store.of(each.repo.id).reports.find(subject)]
            if holders and home not in holders:
                home = viewer.find(full_name, holders) or home
        return Visit(self._site, viewer, home, datetime.now(UTC))


def wants_json() -> bool:
    return request.path.startswith(f"{API}/")


def json_response(data: Json) -> Response:
    return Response(
        masked_json({"version": 1, **data}, default=_plain), mimetype="application/json"
    )


def _answer(page: str, data: Json) -> Response:
    if wants_json():
        return json_response(data)
    text = render_template(f"{page}.html", page_name=page, data=masked_data(data))
    return Response(text.encode(errors="replace"), mimetype="text/html")


def _plain(value: Any) -> str:
    if not isinstance(value, datetime):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return value.isoformat()
