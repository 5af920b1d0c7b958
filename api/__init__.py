"""HTTP for programs. A token opens these routes and no others, and a session cookie opens none of them."""

from flask import Flask

from api import bearer, mcp


def init_app(app: Flask) -> None:
    app.before_request(bearer.require_token)
    app.register_blueprint(mcp.bp)
