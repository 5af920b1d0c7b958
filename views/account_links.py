"""The pages on which someone who is not signed in joins, or gets back into their account."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue

from accounts import links, users
from config import current_settings
from errors import UserError
from models import LinkPurpose, User
from views.routing import public
from views.sign_ins import admit, form_with_error, network

bp = Blueprint("account_links", __name__)


@bp.route("/setup/<token>", methods=["GET", "POST"])
@public
def new(token: str) -> ResponseReturnValue:
    link = links.find(LinkPurpose.SETUP, token)
    return _form("account_links/new.html", links.create_first_admin, link.purpose)


@bp.route("/invite/<token>", methods=["GET", "POST"])
@public
def invitation(token: str) -> ResponseReturnValue:
    link = links.find(LinkPurpose.INVITE, token)
    return _form("account_links/join.html", partial(links.accept_invitation, link), link.purpose)


@bp.route("/signup", methods=["GET", "POST"])
@public
def sign_up() -> ResponseReturnValue:
    settings = current_settings()
    # A stranger's account must not be the first, which would end the setup links and leave no admin.
    if not (settings.open_signup and settings.passwords and users.anyone_exists()):
        abort(404)
    return _form("account_links/join.html", partial(users.sign_up, source=network()))


@bp.route("/reset/<token>", methods=["GET", "POST"])
@public
def reset(token: str) -> ResponseReturnValue:
    link = links.find(LinkPurpose.RESET, token)
    name = links.owner(link).name
    return _form(
        "account_links/reset.html",
        lambda _name, password: links.reset_password(link, password),
        link.purpose,
        name,
    )


@bp.route("/login/link/<token>", methods=["GET", "POST"])
@public
def sign_in(token: str) -> ResponseReturnValue:
    """It waits for a click, or a chat app's preview of the link would use it up."""
    link = links.find(LinkPurpose.SIGN_IN, token)
    user = links.owner(link)
    if request.method != "POST":
        return render_template("account_links/sign_in.html", name=user.name)
    links.use_up(link)
    return admit(user, url_for("account.show"), confirmed=True)


def _form(
    template: str, act: Callable[[str, str], User], purpose: LinkPurpose | None = None, name: str = ""
) -> ResponseReturnValue:
    """Show the form or, once it is sent, `act` on its name and password and sign that user in."""
    if request.method != "POST":
        return render_template(template, purpose=purpose, name=name)
    name = name or request.form.get("username", "")
    try:
        return admit(act(name, request.form.get("password", "")))
    except UserError as error:
        return form_with_error(error, render_template(template, purpose=purpose, name=name, error=error))
