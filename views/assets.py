"""The addresses of static files, and the chat page's files joined into three.

Even from the browser's cache, each file delays the first frame.
"""

import hashlib
from functools import cache
from pathlib import Path

from flask import Blueprint, Response, abort, current_app, request, url_for
from markupsafe import Markup

from views.routing import public

bp = Blueprint("assets", __name__)

#: By name, its files in `static/`, in order.
BUNDLES = {
    "chat-page.css": ("app.css", "icons.css", "sidebar.css", "chat.css", "answer.css"),
    # The first frame waits for these, which scroll and take the first keys. None may need htmx at once.
    "chat-first.js": ("app.js", "scrolling.js", "sidebar.js", "early-input.js"),
    "chat-rest.js": (
        "vendor/htmx.min.js",
        "vendor/hx-sse.min.js",
        "updates.js",
        "drafts.js",
        "uploads.js",
        "outbox.js",
        "composer.js",
        "editing.js",
        "focus.js",
    ),
}


@bp.get("/bundles/<bundle>")
@public
def show(bundle: str) -> Response:
    if bundle not in BUNDLES:
        abort(404)
    return Response(_content(bundle), mimetype="text/css" if bundle.endswith(".css") else "text/javascript")


def is_asset_request() -> bool:
    return request.endpoint in {"static", "assets.show"}


@bp.app_template_global("asset")
def asset_url(name: str) -> str:
    """The address of a bundle or a static file. It changes with the content, which can be cached for good."""
    return request.script_root + _versioned_path(name)


@bp.app_template_global()
@cache
def logo(size: int) -> Markup:
    """Inline, because as an image it would cost the first frame a request and a document of its own."""
    svg = _content("flower.svg").decode().strip()
    return Markup(svg.replace("<svg ", f'<svg width="{size}" height="{size}" aria-hidden="true" ', 1))


@cache
def _versioned_path(name: str) -> str:
    version = hashlib.sha256(_content(name)).hexdigest()[:10]
    if name in BUNDLES:
        url = url_for("assets.show", bundle=name, v=version)
    else:
        url = url_for("static", filename=name, v=version)
    return url.removeprefix(request.script_root)


def _content(name: str) -> bytes:
    if name not in BUNDLES:
        return Path(str(current_app.static_folder), name).read_bytes()
    # Each file's own "use strict" counts only at the very top.
    opening = [b'"use strict";'] if name.endswith(".js") else []
    return b"\n".join([*opening, *map(_content, BUNDLES[name])])
