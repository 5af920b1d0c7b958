"""Making and revoking API tokens, which the account page lists."""

from typing import Any

from flask import Blueprint, abort, flash, request, session
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from accounts import api_tokens
from api import mcp_clients
from api.v1 import model_ids
from chat import projects
from models import Reach
from views.confirmation import require_confirmation
from views.fields import submitted
from views.form_errors import errors_shown_on
from views.ownership import me
from views.routing import public_url_for, see_other

bp = Blueprint("api_tokens", __name__, url_prefix="/account/tokens")
bp.add_app_template_global(mcp_clients.setups, "mcp_setups")


@bp.app_template_global()
def api_access() -> dict[str, Any]:
    """What `api_tokens/_section.html` shows. Reading it uses up a new token's one showing."""
    return {
        "tokens": api_tokens.of(me()),
        "projects": projects.listed(me()),
        "model": model_ids.suggested(me()),
        "secret": session.pop("new_api_token", None),
        "site": public_url_for("chats.resume").removesuffix("/"),
    }


@bp.post("")
@errors_shown_on("account.show")
def create() -> ResponseReturnValue:
    # A token outlasts this sign-in, and a change of password too.
    require_confirmation()
    form = submitted()
    # Only its digest is stored, so the token rides in the cookie to the page that shows it once.
    session["new_api_token"] = api_tokens.create(
        me(),
        request.form.get("label", ""),
        request.form.get("reach", Reach.ALL),
        stores_chats=form.get("stores_chats") == "1",
    )
    return see_other("account.show", _anchor="tokens")


@bp.post("/<int:token_id>/delete")
def destroy(token_id: int) -> ResponseReturnValue:
    if not api_tokens.revoke(me(), token_id):
        abort(404)
    flash(_("That token no longer works."))
    return see_other("account.show")
