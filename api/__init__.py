"""HTTP for programs. A token opens these routes and no others, and a session cookie opens none of them."""

from flask import Flask

from api import bearer, mcp
from api.v1 import routes


def init_app(app: Flask) -> None:
    app.before_request(bearer.require_token)
    app.register_blueprint(routes.bp)
    app.register_blueprint(mcp.bp)
