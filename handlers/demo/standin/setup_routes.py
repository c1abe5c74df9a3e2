"""Creating an App from a manifest, and its webhook settings."""

from flask import Blueprint

routes = Blueprint("setup", __name__)
