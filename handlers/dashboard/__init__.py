"""The full reports and their history, in the browser."""

from flask import Flask

from bot.reconcile import Services
from handlers.settings import Settings


def add_dashboard(app: Flask, services: Services, settings: Settings) -> None:
    app.add_url_rule("/", "home", lambda: {"name": "paritybot"})
