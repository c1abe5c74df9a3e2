"""The full reports and their history, in the browser."""

import logging
import re
from functools import cache
from urllib.parse import urlsplit

import polars as pl
from flask import Blueprint, Flask, Response, abort, g, redirect, render_template, request
from flask.typing import ResponseReturnValue
from obstore.exceptions import BaseError as StorageError
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import HTTPException, NotFound, ServiceUnavailable, Unauthorized

from bot.github.errors import GitHubError
from bot.github.registration import registration
from bot.github.users import SignIn, User
from bot.render.report import FIRST_STEP, UPLOAD_STEP
from bot.store.blobs import NewerFormatError
from bot.store.workers import EndedSessions
from bot.tasks.perform import Services
from handlers.dashboard import wording
from handlers.dashboard.access import Access, BadTokenError
from handlers.dashboard.addresses import PREFIX, SubjectConverter, address, asset, here
from handlers.dashboard.limits import with_timeout
from handlers.dashboard.pages import Pages, json_response, wants_json
from handlers.dashboard.sessions import SESSION, Sessions
from handlers.dashboard.visit import Site
from handlers.queue import Queue
from handlers.server_settings import Settings

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Even a public page must not outlive its repository's turning private.
    "Cache-Control": "no-store",
}
_UNREADABLE = (FileNotFoundError, StorageError, OperationalError, pl.exceptions.ComputeError)
_TOKEN = re.compile(r"[!-~]{1,4000}")


def add_dashboard(app: Flask, services: Services, queue: Queue, settings: Settings) -> None:
    sign_in = None
    if settings.client_id and settings.client_secret:
        sign_in = SignIn(
            settings.server_url, settings.api_url, settings.client_id, settings.client_secret
        )
    ended = EndedSessions(services.store.db)
    sessions = Sessions(sign_in, settings.public_url, ended) if sign_in else None
    access = Access(services.app, settings.api_url)
    pages = Pages(Site(services.store, queue, access, settings.server_url, settings.limits))
    routes = Blueprint("dashboard", __name__, template_folder="templates")

    @routes.before_request
    def prepare() -> None:
        g.user = (sessions.user() if sessions else None) or _bearer()
        # PostgreSQL has no way to store one, and refuses to look for it.
        if "\0" in request.path + "".join(request.args.values()):
            abort(400, "The address holds a NUL character.")

    @cache
    def install_url() -> str:
        return registration(services.app.api, settings.server_url).install_url

    @routes.get("/-/install")
    def install() -> ResponseReturnValue:
        try:
            return redirect(with_timeout(install_url))
        except GitHubError:
            abort(503, "GitHub did not say where the App is installed from. Try again soon.")

    routes.after_request(_with_headers)
    routes.register_error_handler(HTTPException, _error_page)
    for kind in _UNREADABLE:
        routes.register_error_handler(kind, _unreadable)
    routes.register_error_handler(NewerFormatError, _newer_format)
    routes.register_error_handler(BadTokenError, _bad_token)
    routes.add_url_rule("/-/<file>", "asset", asset)
    pages.add_routes(routes)
    if sessions:
        sessions.add_routes(routes, pages.limit)

    app.config[PREFIX] = urlsplit(settings.public_url).path
    app.url_map.converters["subject"] = SubjectConverter
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(wording.FILTERS)
    app.jinja_env.globals.update(wording.GLOBALS, can_sign_in=bool(sessions))
    app.jinja_env.globals.update(FIRST_STEP=FIRST_STEP, UPLOAD_STEP=UPLOAD_STEP)
    app.register_blueprint(routes)
    app.register_error_handler(404, _not_found)


def _bearer() -> User | None:
    """Gives the user whose GitHub token a script has sent to the API."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() not in ("bearer", "token") or not wants_json():
        return None
    if not _TOKEN.fullmatch(token.strip()):
        raise BadTokenError
    return User("", token.strip())


def _with_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _error_page(error: HTTPException) -> Response:
    wait = getattr(error, "retry_after", None)
    if wants_json():
        response = json_response({"error": error.description})
    else:
        response = Response(render_template("error.html", error=error, wait=wait, data={}))
    response.status_code = error.code or 500
    response.headers.update({"Retry-After": str(wait)} if wait else {})
    return response


def _not_found(error: NotFound) -> Response:
    # Flask sends our own pages' 404s here too, which have their reasons.
    known = error if request.endpoint else NotFound("There is no page at this address.")
    return _with_headers(_error_page(known))


def _bad_token(error: BadTokenError) -> Response:
    if wants_json():
        response = _error_page(Unauthorized("GitHub does not accept this token, or no longer."))
        response.headers["WWW-Authenticate"] = "Bearer"
    else:
        response = Response(status=302, headers={"Location": address("login", {"next": here()})})
    response.delete_cookie(SESSION)
    return response


def _unreadable(error: Exception) -> Response:
    log.warning("a page could not be read from the store: %s", error)
    return _error_page(
        ServiceUnavailable("The results could not be read. If this lasts, re-run the check.")
    )


def _newer_format(error: NewerFormatError) -> Response:
    log.error("%s", error)
    return _error_page(ServiceUnavailable("A newer release of paritybot stored these results."))
