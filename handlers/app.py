"""The composition root: from settings to the parts of a running bot."""

from datetime import timedelta

from flask import Flask

from bot.gather.context import Policy
from bot.github.app import GitHubApp
from bot.reconcile import Services
from bot.store.repositories import Store
from handlers.dashboard import add_dashboard
from handlers.queue import Queue
from handlers.settings import Settings
from handlers.webhook import webhook_routes


def create_services(settings: Settings) -> Services:
    policy = Policy(
        limits=settings.limits,
        public_url=settings.public_url,
        grace=timedelta(seconds=settings.grace_seconds),
        allowed_repos=settings.allowed_repos,
        stores=settings.stores,
    )
    app = GitHubApp(settings.app_id, settings.private_key, settings.api_url)
    return Services(app, Store(settings.database_url, settings.storage_url), policy)


def create_app(settings: Settings) -> Flask:
    services = create_services(settings)
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = settings.limits.webhook_bytes
    app.register_blueprint(webhook_routes(settings.webhook_secret, Queue(services.store.db)))
    app.add_url_rule("/healthz", "healthz", lambda: {"status": "ok"})
    add_dashboard(app, services, settings)
    return app
