"""Signing in and out, and finding who is behind a request."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass

from flask import (
    Blueprint,
    after_this_request,
    current_app,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from itsdangerous import BadData, URLSafeSerializer
from werkzeug import Response

from accounts import devices, passwords, secret_tokens, users
from config import current_settings
from errors import UserError
from mcp_servers import server_names
from models import User
from providers import catalogue
from views.ownership import me
from views.routing import is_htmx, next_page, page_at, public, see_other

KNOWN_BROWSER_COOKIE = "known_browser"

bp = Blueprint("sign_ins", __name__)
bp.add_app_template_global(lambda: passwords.SHORTEST, "shortest_password")

login_manager = LoginManager()
# It only marks a session stale when the address changes, and nothing here reads that mark.
login_manager.session_protection = None


@dataclass
class Device(UserMixin):  # type: ignore[misc]
    """Flask-Login's `current_user`. The cookie names a device, not a user, so each can be ended alone."""

    token: str
    sign_in_id: int
    user_id: int
    user: User
    #: It spares the sidebar of everyone else a query.
    has_projects: bool = False

    def get_id(self) -> str:
        return self.token


@bp.route("/login", methods=["GET", "POST"])
@public
def new() -> ResponseReturnValue:
    if request.method != "POST":
        return redirect(_next_page(), 303) if current_user.is_authenticated else _form()
    name, password = request.form.get("username", ""), request.form.get("password", "")
    try:
        sign_in(devices.authenticate(name, password, source=_source_of_guesses(name)))
    except UserError as error:
        return form_with_error(error, _form(error))
    return redirect(_next_page(), 303)


@bp.post("/logout")
def destroy() -> ResponseReturnValue:
    devices.sign_out(me(), current_user.sign_in_id)
    return finish_sign_out()


def sign_in(user: User) -> None:
    """Give this browser a new sign-in in place of any that it had, and nothing from its old session."""
    token, row = devices.sign_in(
        user, user_agent=request.user_agent.string, address=request.remote_addr or ""
    )
    if current_user.is_authenticated:
        devices.sign_out(me(), current_user.sign_in_id)
    session.clear()
    session.permanent = True
    login_user(Device(token, row.id, user.id, user))
    _remember_browser(user)


def finish_sign_out() -> ResponseReturnValue:
    """Empty the session of a browser whose sign-in has been ended, and have the next page drop its drafts."""
    user_id = current_user.user_id
    logout_user()
    session.clear()
    response = see_other("sign_ins.new")
    response.set_cookie("signed_out", str(user_id), max_age=60, secure=request.is_secure, samesite="Strict")
    return response


def network() -> str:
    """Where the request comes from, as far as limits are concerned."""
    with suppress(ValueError):
        # One IPv6 subscriber has a whole /64 to send from.
        address = ipaddress.IPv6Address(request.remote_addr)
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return request.remote_addr or ""


def form_with_error(error: UserError, page: str) -> ResponseReturnValue:
    """Answer with a form that shows why it was refused."""
    return page, error.status, error.headers


def _load_device(token: str) -> Device | None:
    if (found := devices.find(token)) is None:
        return None
    row, has_projects = found
    catalogue().catch_up(row.providers_revision)
    server_names().catch_up(row.mcp_servers_revision)
    if devices.mark_seen(row, request.remote_addr or ""):
        # Sending the cookie again puts off its expiry too.
        session.modified = True
    return Device(token, row.id, row.user_id, row.user, has_projects)


def _ask_to_sign_in() -> ResponseReturnValue:
    """Send the visitor to sign in, and afterwards to the page that they were on or asked for."""
    if is_htmx():
        page = page_at(request.headers.get("HX-Current-URL"))
        return "", 401, {"HX-Redirect": url_for("sign_ins.new", next=page)}
    named = getattr(current_app.view_functions.get(request.endpoint or ""), "after_sign_in", None)
    page = named() if named else page_at(request.referrer if request.method == "POST" else request.url)
    return redirect(url_for("sign_ins.new", next=page), 303)


login_manager.user_loader(_load_device)
login_manager.unauthorized_handler(_ask_to_sign_in)


def _form(error: UserError | None = None) -> str:
    if not users.anyone_exists():
        return render_template("sign_ins/no_accounts.html")
    return render_template("sign_ins/new.html", error=error, open_signup=current_settings().open_signup)


def _next_page() -> str:
    return next_page() or url_for("chats.resume")


def _source_of_guesses(name: str) -> str:
    """Whose wrong passwords count together.

    A browser that has signed in under this name before counts alone, so that nobody can lock it out,
    not even from the same address.
    """
    with suppress(BadData):
        known_name, browser_id = _known_browsers().loads(request.cookies.get(KNOWN_BROWSER_COOKIE, ""))
        if known_name == secret_tokens.digest(users.fold(name)):
            return f"browser:{browser_id}"
    return network()


def _remember_browser(user: User) -> None:
    @after_this_request
    def set_cookie(response: Response) -> Response:
        response.set_cookie(
            KNOWN_BROWSER_COOKIE,
            _known_browsers().dumps([secret_tokens.digest(user.folded_name), secret_tokens.generate()]),
            max_age=devices.LONGEST_LIFETIME,
            path=url_for("sign_ins.new"),
            secure=request.is_secure,
            httponly=True,
            samesite="Strict",
        )
        return response


def _known_browsers() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt=KNOWN_BROWSER_COOKIE)
