"""How the app looks on one device: its theme, its sidebar, and its place on a home screen.

The choices are cookies, so that a page is right from its first byte, at no query and while signed out.
"""

from datetime import timedelta

from flask import Blueprint, Response, jsonify, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import force_locale
from flask_babel import gettext as _

from chat.preferences import LANGUAGES
from errors import UserError
from views.assets import asset_url
from views.routing import is_htmx, next_page, public

bp = Blueprint("appearance", __name__)

#: By cookie, its values. The first is the default.
CHOICES = {"theme": ("system", "light", "dark"), "sidebar": ("expanded", "collapsed")}
#: `--surface` in app.css, for the browser's own bars.
THEME_COLOURS = {"light": "#ffffff", "dark": "#171a22"}
# The longest that browsers allow.
KEPT_FOR = timedelta(days=400)

bp.add_app_template_global(lambda: THEME_COLOURS, "theme_colours")


@bp.app_template_global("appearance")
def chosen(name: str) -> str:
    value = request.cookies.get(name)
    return value if value in CHOICES[name] else CHOICES[name][0]


@bp.post("/appearance")
def update() -> ResponseReturnValue:
    response = Response(status=204) if is_htmx() else redirect(next_page() or url_for("chats.resume"), 303)
    for name, values in CHOICES.items():
        if value := request.form.get(name):
            if value not in values:
                raise UserError(_("That choice is not available. Reload the page and try again."))
            response.set_cookie(name, value, max_age=KEPT_FOR, secure=request.is_secure, samesite="Lax")
    return response


@bp.get("/manifest.webmanifest")
@public
def manifest() -> ResponseReturnValue:
    """Browsers fetch it without cookies, so the page names its language."""
    language = request.args.get("language", "")
    with force_locale(language if language in LANGUAGES else "en"):
        response = jsonify(
            name=_("Forget-me-not"),
            start_url=url_for("chats.resume"),
            display="standalone",
            theme_color=THEME_COLOURS["light"],
            background_color=THEME_COLOURS["light"],
            icons=[_icon(size, purpose) for size in (192, 512) for purpose in ("any", "maskable")],
            shortcuts=[
                {"name": _("New chat"), "url": url_for("chats.new")},
                {"name": _("Search"), "url": url_for("search.index")},
            ],
        )
    response.mimetype = "application/manifest+json"
    return response


def _icon(size: int, purpose: str) -> dict[str, str]:
    source = asset_url(f"home-screen/{purpose}-{size}.png")
    return {"src": source, "sizes": f"{size}x{size}", "type": "image/png", "purpose": purpose}
