"""The bin."""

from collections.abc import Sequence
from datetime import datetime

from flask import Blueprint, abort, flash, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from sqlalchemy import ColumnElement

from chat import bin, listing
from long_jobs import running
from models import Chat, LongJob
from views.forgetting import tell_of_withheld
from views.long_jobs import see_progress
from views.ownership import me
from views.routing import see_other
from views.sidebar import stay_on_page

bp = Blueprint("bin", __name__)


@bp.get("/bin")
def index() -> ResponseReturnValue:
    after = listing.find_anywhere(me(), request.args["after"]) if "after" in request.args else None
    chats, has_more = bin.page(me(), after)
    return render_template("chats/bin.html", chats=chats, has_more=has_more, days_left=bin.days_left)


@bp.post("/c/<chat:chat_id>/delete")
def create(chat_id: str) -> ResponseReturnValue:
    _move_to_bin([listing.find_anywhere(me(), chat_id) or abort(404)])
    return stay_on_page() or see_other("chats.new")


@bp.post("/<any(chats, archive):folder>/delete")
def create_many(folder: str) -> ResponseReturnValue:
    if "chat" not in request.form:
        flash(_("Tick the chats that you want to move to the bin."))
    _move_to_bin(listing.find_all(me(), request.form.getlist("chat")))
    return see_other("chats.index", folder=folder)


@bp.post("/c/<chat:chat_id>/restore")
def restore(chat_id: str) -> ResponseReturnValue:
    bin.restore(listing.find_anywhere(me(), chat_id) or abort(404))
    return see_other("chats.show", chat_id=chat_id)


@bp.post("/bin/undo")
def undo() -> ResponseReturnValue:
    bin.restore_all(me(), _sent_time("at"))
    return see_other("chats.index", folder="chats")


@bp.post("/c/<chat:chat_id>/erase")
def destroy(chat_id: str) -> ResponseReturnValue:
    chat = listing.find_anywhere(me(), chat_id)
    if chat is None or chat.binned_at is None:
        abort(404)
    return _erase(Chat.id == chat.id)


@bp.post("/bin/empty")
def empty() -> ResponseReturnValue:
    # A chat that another tab has put there since was never seen.
    return _erase(Chat.binned_at <= _sent_time("up_to"))


def _erase(which: ColumnElement[bool]) -> ResponseReturnValue:
    bin.expire(me(), which)
    job = running.run(LongJob.Kind.EMPTY_BIN, me().id)
    return see_progress(job) if job else see_other("bin.index")


def _move_to_bin(chats: Sequence[Chat]) -> None:
    if chats:
        offer_undo(chats[0], bin.move_all_to_bin(chats))


def offer_undo(first: Chat, binned: bin.BinnedChats) -> None:
    """Have the next page say what went to the bin."""
    session["binned"] = {"at": binned.at.isoformat(), "chats": binned.chats, "first": first.id}
    tell_of_withheld(binned.withheld)


def _sent_time(name: str) -> datetime:
    moment = request.form.get(name, type=datetime.fromisoformat)
    return moment if moment and 1970 <= moment.year < 9000 else abort(400)
