"""Every page, as HTML and as JSON. All of them pass through one check of access."""

import mimetypes
import tempfile
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from flask import Blueprint, Response, abort, g, render_template, request
from werkzeug.wsgi import FileWrapper

from bot.model.masking import masked_data, masked_json
from bot.model.tasks import SubjectKey
from handlers.dashboard.access import UnconfirmedError, Viewer
from handlers.dashboard.limits import RequestLimit
from handlers.dashboard.views import backlog, benchmarks, report, repository, runners, tables, tests
from handlers.dashboard.visit import Json, Site, Visit

API = "/api/v1"
_REPO = "/<owner>/<name>"
_REPORT = "/reports/<subject:subject>"
# By the name of the page, which is its template's too.
_PAGES: dict[str, tuple[str, Callable[..., Json]]] = {
    "repository": ("", repository.overview),
    "reports": ("/reports", repository.every_report),
    "breakages": ("/breakages", repository.every_breakage),
    "archive": ("/archive", repository.archive),
    "backlog": ("/backlog", backlog.backlog),
    "runners": ("/runners", runners.every_failed_job),
    "benchmarks": ("/benchmarks", benchmarks.every_benchmark),
    "benchmark": ("/benchmark", benchmarks.benchmark),
    "test": ("/test", tests.test),
    "quarantines": ("/quarantines", tests.every_quarantine),
    "report": (_REPORT, report.summary),
    "report_parity": (f"{_REPORT}/parity", tables.parity),
    "report_tests": (f"{_REPORT}/tests", tables.tests),
    "report_benchmarks": (f"{_REPORT}/benchmarks", tables.benchmarks),
    "report_jobs": (f"{_REPORT}/jobs", tables.jobs),
}
_CHUNK_BYTES = 256 * 1024


class Pages:
    def __init__(self, site: Site, limit: RequestLimit) -> None:
        self._site, self._limit = site, limit

    def add_routes(self, routes: Blueprint) -> None:
        def add(name: str, path: str, view: Callable[..., Response]) -> None:
            admitted, in_api = self._limit.admitting(view), f"{API}/repos{path}".rstrip("/")
            routes.add_url_rule(path, name, admitted, strict_slashes=False)
            routes.add_url_rule(in_api, f"api_{name}", admitted, strict_slashes=False)

        add("home", "/", self._home)
        add("download", f"{_REPO}{_REPORT}/files/<path:file>", self._download)
        add("backlog_csv", f"{_REPO}/backlog.csv", self._backlog_csv)
        for name, (path, view) in _PAGES.items():
            add(name, _REPO + path, partial(self._page, name, view))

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
        with self._limit.working:
            data = view(visit, request.args.to_dict(), **parts)
        return _answer(page, {"repository": repository.about(visit.home), **data})

    def _download(self, owner: str, name: str, subject: SubjectKey, file: str) -> Response:
        visit = self._enter(owner, name)
        return self._file(file, lambda: report.download(visit, subject, file))

    def _backlog_csv(self, owner: str, name: str) -> Response:
        visit = self._enter(owner, name)
        return self._file("backlog.csv", lambda: backlog.backlog_csv(visit, request.args.to_dict()))

    def _file(self, file: str, chunks: Callable[[], Iterable[bytes]]) -> Response:
        # On disk, so that a slow reader does not keep the report in memory. The response closes it.
        spool = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            with self._limit.working:
                spool.writelines(chunks())
        except BaseException:
            spool.close()
            raise
        kind = mimetypes.guess_type(file)[0] or "text/plain"
        response = Response(FileWrapper(spool, _CHUNK_BYTES), mimetype=kind)
        response.content_length = spool.tell()
        spool.seek(0)
        ascii_name = file.rpartition("/")[2].encode("ascii", "replace").decode()
        response.headers.set("Content-Disposition", "attachment", filename=ascii_name)
        return response

    def _enter(self, owner: str, name: str) -> Visit:
        viewer, full_name = Viewer(self._site.access, g.user), f"{owner}/{name}"
        if not (home := viewer.find(full_name, self._site.store.all_named(full_name))):
            abort(404, "This repository is unknown here, or it is private and you may not read it.")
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
