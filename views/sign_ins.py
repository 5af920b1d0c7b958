"""Signing in and out, and finding who is behind a request."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass

from flask import (
    Blueprint,
    after_this_request,
    current_app,
    flash,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_babel import ngettext
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from itsdangerous import BadData, URLSafeSerializer
from werkzeug import Response

from accounts import devices, identities, passwords, second_factor, secret_tokens, users
from config import current_settings
from database import db
from errors import UserError
from mcp_servers import server_names
from models import User
from providers import catalogue
from views import session_values
from views.confirmation import mark_confirmed
from views.ownership import me
from views.routing import is_htmx, next_page, page_at, public, see_other

KNOWN_BROWSER_COOKIE = "known_browser"

bp = Blueprint("sign_ins", __name__)
bp.add_app_template_global(lambda: passwords.SHORTEST, "shortest_password")
bp.add_app_template_global(lambda: current_settings().passwords, "passwords_are_on")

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
    page = next_page()
    if request.method != "POST":
        return _see(page) if current_user.is_authenticated else sign_in_form(page=page)
    name, password = request.form.get("username", ""), request.form.get("password", "")
    try:
        return admit(devices.authenticate(name, password, source=_source_of_guesses(name)), page)
    except UserError as error:
        return form_with_error(error, sign_in_form(error, page))


@bp.route("/login/code", methods=["GET", "POST"])
@public
def enter_code() -> ResponseReturnValue:
    """The second step, for someone whom `admit` has sent here."""
    waiting = session_values.kept("awaits_code")
    user = waiting and db.session.get(User, waiting["user_id"])
    if not user or waiting["credentials"] != _credentials(user):
        return see_other("sign_ins.new")
    if request.method != "POST":
        return render_template("sign_ins/code.html", name=user.name)
    try:
        devices.require_enabled(user)
        codes_left = second_factor.use_code(user, request.form.get("code", ""))
        response = _let_in(user, **waiting["then"])
    except UserError as error:
        return form_with_error(error, render_template("sign_ins/code.html", name=user.name, error=error))
    if codes_left is not None:
        flash(
            ngettext(
                "You have %(num)d recovery code left. You can make new ones on the Account page.",
                "You have %(num)d recovery codes left. You can make new ones on the Account page.",
                codes_left,
            )
        )
    return response


@bp.post("/logout")
def destroy() -> ResponseReturnValue:
    devices.sign_out(me(), current_user.sign_in_id)
    return finish_sign_out()


def admit(
    user: User, page: str | None = None, *, by_provider: bool = False, confirmed: bool = False
) -> Response:
    """Sign in someone who has passed the first step, or ask for their code. Every way in leads here."""
    if second_factor.of(user) is None:
        return _let_in(user, page, by_provider, confirmed)
    devices.require_enabled(user)
    then = {"page": page, "by_provider": by_provider, "confirmed": confirmed}
    session_values.keep("awaits_code", {"user_id": user.id, "credentials": _credentials(user), "then": then})
    return see_other("sign_ins.enter_code")


def sign_in(user: User, *, by_provider: bool = False) -> None:
    """Give this browser a new sign-in in place of any that it had, and nothing from its old session."""
    token, row = devices.sign_in(
        user, user_agent=request.user_agent.string, address=request.remote_addr or "", by_provider=by_provider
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


def sign_in_form(error: UserError | None = None, page: str | None = None) -> str:
    """The sign-in page, which leads on to `page`."""
    if not users.anyone_exists():
        return render_template("sign_ins/no_accounts.html", error=error)
    open_signup = current_settings().open_signup
    return render_template("sign_ins/new.html", error=error, next=page, open_signup=open_signup)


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


def _let_in(user: User, page: str | None, by_provider: bool, confirmed: bool) -> Response:
    sign_in(user, by_provider=by_provider)
    if confirmed:
        mark_confirmed(user.id)
    return _see(page)


def _see(page: str | None) -> Response:
    return redirect(page or url_for("chats.resume"), 303)


def _credentials(user: User) -> str:
    """Changes with the user's password or single sign-on, which undoes a first step made with the old."""
    identity = identities.of(user)
    return secret_tokens.digest(f"{user.password_hash} {identity.subject if identity else ''}")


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
