"""The composition root: from settings to the parts of a running bot."""

from datetime import timedelta

from flask import Flask

from bot.gather.context import MemoryBudget, Policy
from bot.github.app import GitHubApp
from bot.store.repositories import Store
from bot.tasks.perform import Services
from handlers.dashboard import add_dashboard
from handlers.queue import Queue
from handlers.server_settings import Settings
from handlers.web.monitoring import monitoring_routes
from handlers.web.uploads import upload_routes
from handlers.web.webhook import webhook_routes


def create_services(settings: Settings) -> Services:
    policy = Policy(
        limits=settings.limits,
        public_url=settings.public_url,
        grace=timedelta(seconds=settings.grace_seconds),
        allowed_repos=settings.allowed_repos,
        stores=settings.stores,
        webhooks=settings.webhooks,
        runs_per_day=settings.runs_per_day,
    )
    app = GitHubApp(
        settings.app_id,
        settings.private_key,
        settings.api_url,
        settings.creations_per_minute,
        settings.creations_per_hour,
    )
    store = Store(settings.database_url, settings.storage_url, settings.db_pool_size)
    return Services(app, store, policy, MemoryBudget(settings.memory_budget))


def create_app(settings: Settings) -> Flask:
    services = create_services(settings)
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = settings.limits.webhook_bytes
    queue = Queue(services.store.db)
    secret, keep_removed = settings.webhook_secret, settings.keep_removed
    app.register_blueprint(webhook_routes(secret, queue, services.store, keep_removed))
    app.register_blueprint(upload_routes(services, queue))
    app.register_blueprint(monitoring_routes(queue, services.store, settings.takeover_seconds))
    add_dashboard(app, services, queue, settings)
    return app
