"""The owner's side of share links: previewing, making, listing and ending them."""

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from chat import shared_turns, sharing
from models import Share
from views.fields import number
from views.form_errors import errors_shown_on
from views.ownership import me, owned_chat_or_404
from views.routing import is_htmx, public_url_for, see_other

bp = Blueprint("shares", __name__)
bp.add_app_template_global(sharing.allows_public, "allows_public_links")


@bp.app_template_global()
def share_url(share: Share) -> str:
    return public_url_for("shared_chats.show", share_token=share.token)


@bp.get("/c/<chat:chat_id>/share")
def new(chat_id: str) -> str:
    chat = owned_chat_or_404(chat_id)
    sharing.refuse_if_private(chat)
    last_id = request.args.get("through", type=number) or sharing.last_finished_id(chat)
    seen = request.args.get("seen") or sharing.preview_digest(chat, last_id)
    turns = shared_turns.to_share(chat, last_id, request.args.get("after", type=number) or 0)
    shown = {"chat": chat, "last_id": last_id, "seen": seen, "page": shared_turns.first_page(turns)}
    if is_htmx():
        return render_template("shares/_turns.html", **shown)
    return render_template(
        "shares/new.html",
        title=shared_turns.title_in_preview(chat, last_id),
        has_files=bool(shared_turns.newest_file_id(chat)),
        shares=sharing.of_chat(chat),
        **shown,
    )


@bp.post("/c/<chat:chat_id>/share")
@errors_shown_on("shares.new")
def create(chat_id: str) -> ResponseReturnValue:
    share = sharing.create(
        owned_chat_or_404(chat_id),
        request.form.get("through", type=number),
        request.form.get("seen"),
        with_files=request.form.get("files") == "1",
        public=request.form.get("public") == "1",
    )
    return see_other(".show", share_id=share.id)


@bp.get("/shares")
def index() -> str:
    shares = sharing.of_user(me(), request.args.get("before", type=number))
    listed = shares[: sharing.LINKS_PER_PAGE]
    return render_template("shares/index.html", shares=listed, has_more=len(listed) < len(shares))


@bp.get("/shares/<int:share_id>")
def show(share_id: int) -> str:
    return render_template("shares/show.html", share=_owned_or_404(share_id))


@bp.post("/shares/<int:share_id>/delete")
def destroy(share_id: int) -> ResponseReturnValue:
    sharing.end(_owned_or_404(share_id))
    flash(_("Sharing has stopped. Nobody can open that link now."))
    return see_other(".index")


def _owned_or_404(share_id: int) -> Share:
    return sharing.find_owned(me(), share_id) or abort(404)
