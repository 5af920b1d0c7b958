"""Previews of code blocks. The code never comes here: the page hands it to a sandboxed frame."""

import secrets

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from views.routing import public

bp = Blueprint("previews", __name__, url_prefix="/preview")

# `sandbox` gives the frame an origin of its own, however it is opened. Only our scripts have the nonce.
FRAME_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; "
    "img-src data:; font-src data:; media-src data:; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'self'"
)


@bp.get("")
@public
def dialog() -> ResponseReturnValue:
    return render_template("previews/_dialog.html")


@bp.get("/frame")
@public
def frame() -> ResponseReturnValue:
    """Not a static file, because nginx would serve that without its policy."""
    nonce = secrets.token_urlsafe()
    headers = {"Content-Security-Policy": FRAME_POLICY.format(nonce=nonce), "X-DNS-Prefetch-Control": "off"}
    return render_template("previews/frame.html", nonce=nonce), headers
