"""People signing in through the App."""

from flask import Blueprint

routes = Blueprint("signin", __name__)
