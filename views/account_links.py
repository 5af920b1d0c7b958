"""The pages on which someone who is not signed in chooses a password."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from accounts import links, users
from config import current_settings
from errors import UserError
from models import LinkPurpose, User
from views.routing import public, see_other
from views.sign_ins import form_with_error, network, sign_in

bp = Blueprint("account_links", __name__)


@bp.route("/setup/<token>", methods=["GET", "POST"])
@public
def new(token: str) -> ResponseReturnValue:
    links.find(LinkPurpose.SETUP, token)
    return _form("account_links/new.html", links.create_first_admin)


@bp.route("/invite/<token>", methods=["GET", "POST"])
@public
def invitation(token: str) -> ResponseReturnValue:
    return _form(
        "account_links/join.html", partial(links.accept_invitation, links.find(LinkPurpose.INVITE, token))
    )


@bp.route("/signup", methods=["GET", "POST"])
@public
def sign_up() -> ResponseReturnValue:
    # A stranger's account must not be the first, which would end the setup links and leave no admin.
    if not (current_settings().open_signup and users.anyone_exists()):
        abort(404)
    return _form("account_links/join.html", partial(users.sign_up, source=network()))


@bp.route("/reset/<token>", methods=["GET", "POST"])
@public
def reset(token: str) -> ResponseReturnValue:
    link = links.find(LinkPurpose.RESET, token)
    name = links.owner(link).name
    return _form(
        "account_links/reset.html", lambda _name, password: links.reset_password(link, password), name
    )


def _form(template: str, act: Callable[[str, str], User], name: str = "") -> ResponseReturnValue:
    """Show the form or, once it is sent, `act` on its name and password and sign that user in."""
    if request.method != "POST":
        return render_template(template, name=name)
    name = name or request.form.get("username", "")
    try:
        sign_in(act(name, request.form.get("password", "")))
    except UserError as error:
        return form_with_error(error, render_template(template, name=name, error=error))
    return see_other("chats.resume")
