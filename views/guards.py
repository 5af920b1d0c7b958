"""What protects every route: the sign-in, the cross-site check and the browser's policies."""

from flask import Flask, request
from flask.sessions import SecureCookieSessionInterface, SessionMixin
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user
from werkzeug import Response

import disk_reserve
from api.bearer import is_api_request
from errors import UserError
from views import double_submits
from views.assets import is_asset_request
from views.routing import is_public
from views.sign_ins import login_manager

POLICIES = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "frame-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # A browser would look up the host of each link in an answer, and a host name can carry a secret.
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}


class Sessions(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        # It would add `Vary: Cookie`, and the cookie changes with each chat that is opened.
        if not is_asset_request():
            super().save_session(app, session, response)  # type: ignore[arg-type]


def init_app(app: Flask) -> None:
    app.session_interface = Sessions()
    app.before_request(_refuse_other_sites)
    app.before_request(_make_room_to_delete)
    double_submits.init_app(app)
    app.before_request(_require_sign_in)
    app.after_request(_add_policies)


def _refuse_other_sites() -> None:
    """Browsers say where a POST comes from. No page can forge that and, unlike a token, it never expires."""
    # No browser adds a token by itself, and desktop clients send an origin of their own.
    if request.method in {"GET", "HEAD", "OPTIONS"} or is_api_request():
        return
    if site := request.headers.get("Sec-Fetch-Site"):
        ours = site in {"same-origin", "none"}
    elif source := request.origin or request.referrer:
        # Over plain HTTP, browsers send only this.
        ours = source.split("/")[2:3] == [request.host]
    else:
        ours = True
    if not ours:
        raise UserError(
            _(
                "That request came from another site, so it was blocked. Open this site directly, and try"
                " again."
            ),
            403,
        )


def _make_room_to_delete() -> None:
    """Ahead of the check for a repeated form, which writes too."""
    deletes = request.blueprint in {"bin", "forgetting"} and request.method == "POST"
    if deletes and current_user.is_authenticated:
        disk_reserve.release_if_full()


def _require_sign_in() -> ResponseReturnValue | None:
    if is_api_request():
        # `api.bearer` checks its token.
        return None
    # With no view the answer is an error page, which still wants the user's language.
    if is_public() or current_user.is_authenticated or request.endpoint is None:
        return None
    response: ResponseReturnValue = login_manager.unauthorized()
    return response


def _add_policies(response: Response) -> Response:
    for name, value in POLICIES.items():
        response.headers.setdefault(name, value)
    return response
