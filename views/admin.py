"""Running the installation: providers, invitations, accounts and everybody's usage. It reads no chat text."""

from flask import Blueprint, abort, flash, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

import recall
from accounts import links, management, second_factor, usage, users
from chat import sharing
from config import current_settings
from database import db
from errors import UserError
from long_jobs import running
from mcp_servers.stored import all_servers
from models import LongJob, User
from providers import catalogue
from views import mcp_servers, providers, web_search
from views.form_errors import errors_shown_on
from views.long_jobs import see_progress
from views.ownership import me
from views.routing import public_url_for, see_other
from views.usage import chosen_period
from web import search_setup
from web.search_services import KEYED_SERVICES

USERS_PER_PAGE = 50
CHANGES = {
    "disable": management.disable,
    "enable": management.enable,
    "promote": management.promote,
    "demote": management.demote,
}

bp = Blueprint("admin", __name__, url_prefix="/admin")
bp.register_blueprint(providers.bp)
bp.register_blueprint(mcp_servers.bp)
bp.register_blueprint(web_search.bp)


@bp.before_request
def require_admin() -> None:
    if not me().is_admin:
        abort(404)


@bp.get("")
def show() -> str:
    period = chosen_period()
    listed = management.list_users(request.args.get("start", ""), USERS_PER_PAGE + 1)
    return render_template(
        "admin/show.html",
        users=listed[:USERS_PER_PAGE],
        next_user=listed[-1] if len(listed) > USERS_PER_PAGE else None,
        spent=usage.by_user(period, listed),
        report=usage.report(period),
        providers=catalogue().configs.values(),
        mcp_servers=all_servers(),
        search_key=search_setup.saved_key(),
        search_key_is_unreadable=search_setup.key_is_unreadable(),
        search_services=KEYED_SERVICES,
        default_model=catalogue().find(None),
        invitations=links.open_invitations(),
        link=session.pop("invitation_link", None),
        embedding_problem=recall.embedding_problem(),
        proxy_ignored="X-Forwarded-For" in request.headers and not current_settings().proxies,
    )


@bp.post("/sharing")
def update_sharing() -> ResponseReturnValue:
    sharing.set_allows_public("1" in request.form.getlist("public_links"))
    flash(_("Saved."))
    return see_other("admin.show")


@bp.post("/invitations")
@errors_shown_on("admin.show")
def invite() -> ResponseReturnValue:
    token = links.invitation_token(me(), request.form.get("label", ""))
    # Only its digest is stored, so the link rides in the admin's cookie to the page that shows it once.
    session["invitation_link"] = public_url_for("account_links.invitation", token=token)
    return see_other("admin.show", _anchor="invitations")


@bp.post("/invitations/<int:link_id>/delete")
def withdraw_invitation(link_id: int) -> ResponseReturnValue:
    links.withdraw_invitation(link_id)
    flash(_("That invitation no longer works."))
    return see_other("admin.show")


@bp.get("/users/<int:user_id>")
def show_user(user_id: int) -> str:
    user = db.get_or_404(User, user_id)
    link_owner, link = session.pop("reset_link", (None, None))
    return render_template(
        "admin/user.html",
        user=user,
        report=usage.report(chosen_period(), user),
        link=link if link_owner == user.id else None,
    )


@bp.post("/users/<int:user_id>/reset")
@errors_shown_on("admin.show_user")
def reset_password(user_id: int) -> ResponseReturnValue:
    token = links.reset_token(db.get_or_404(User, user_id), me())
    session["reset_link"] = user_id, public_url_for("account_links.reset", token=token)
    return see_other("admin.show_user", user_id=user_id)


@bp.post("/users/<int:user_id>/two-step/delete")
def turn_off_second_factor(user_id: int) -> ResponseReturnValue:
    user = db.get_or_404(User, user_id)
    if user == me():
        # That page asks them to confirm who they are.
        raise UserError(_("Turn off your own two-step verification on the Account page."), 403)
    second_factor.turn_off(user)
    flash(_("Two-step verification is off for %(name)s.", name=user.name))
    return see_other("admin.show_user", user_id=user_id)


@bp.post(f"/users/<int:user_id>/<any({', '.join(CHANGES)}):change>")
@errors_shown_on("admin.show_user")
def change_user(user_id: int, change: str) -> ResponseReturnValue:
    CHANGES[change](db.get_or_404(User, user_id))
    return see_other("admin.show_user", user_id=user_id) if me().is_admin else see_other("chats.resume")


@bp.post("/users/<int:user_id>/delete")
@errors_shown_on("admin.show_user")
def destroy_user(user_id: int) -> ResponseReturnValue:
    user = db.session.get(User, user_id)
    if user is None:
        flash(_("That account has already been deleted."))
        return see_other("admin.show")
    if users.fold(request.form.get("username", "")) != user.folded_name:
        raise UserError(_("Nothing was deleted. To confirm, type the name %(name)s.", name=user.name))
    management.disable(user)
    if job := running.run(LongJob.Kind.DELETE_ACCOUNT, user.id):
        return see_progress(job)
    flash(_("%(name)s and all their chats are deleted.", name=user.name))
    return see_other("admin.show")
