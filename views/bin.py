"""The bin."""

from flask import Blueprint, abort, session
from flask.typing import ResponseReturnValue

from chat import bin, listing
from views.web import me, owned_chat_or_404, see_other

bp = Blueprint("bin", __name__)


@bp.post("/c/<chat:chat_id>/delete")
def create(chat_id: str) -> ResponseReturnValue:
    bin.move_to_bin(owned_chat_or_404(chat_id))
    session["binned_id"] = chat_id
    return see_other("chats.new")


@bp.post("/c/<chat:chat_id>/restore")
def restore(chat_id: str) -> ResponseReturnValue:
    bin.restore(listing.find_anywhere(me(), chat_id) or abort(404))
    return see_other("chats.show", chat_id=chat_id)


@bp.post("/c/<chat:chat_id>/erase")
def destroy(chat_id: str) -> ResponseReturnValue:
    chat = listing.find_anywhere(me(), chat_id)
    if chat is None or chat.binned_at is None:
        abort(404)
    bin.erase(chat)
    return see_other("chats.index", folder="bin")
