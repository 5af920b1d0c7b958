"""The Memory page, and remembering or forgetting a turn."""

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import select

import privacy
import recall
from chat import notes
from chat.forgetting import set_forgotten
from database import db
from models import Note
from views import updates
from views.web import is_htmx, me, number, owned_turn_or_404, see_other

bp = Blueprint("memory", __name__)


@bp.get("/memory")
def show() -> ResponseReturnValue:
    return render_template("memory/show.html", notes=privacy.notes_in_force(me()), user=me())


@bp.post("/memory/notes")
def create() -> ResponseReturnValue:
    notes.write(me(), request.form.get("text", ""))
    return see_other("memory.show")


@bp.post("/memory/notes/<int:note_id>")
def update(note_id: int) -> ResponseReturnValue:
    notes.rewrite(_owned_or_404(note_id), request.form.get("text", ""))
    return see_other("memory.show")


@bp.post("/memory/notes/<int:note_id>/delete")
def destroy(note_id: int) -> ResponseReturnValue:
    notes.delete(_owned_or_404(note_id))
    return see_other("memory.show")


@bp.post("/c/<chat:chat_id>/turns/<int:turn_id>/remember")
def remember(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    notes.write(me(), request.form.get("text", turn.question), source=turn)
    return render_template("memory/_remembered.html") if is_htmx() else see_other("memory.show")


@bp.post("/c/<chat:chat_id>/turns/<int:turn_id>/forget")
def forget(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    set_forgotten(turn, True)
    if is_htmx():
        offer = render_template("memory/_forgotten.html", turn=turn, repeats=recall.repeats(turn))
        return offer, updates.changed_header(request.form.get("near", type=number))
    return see_other("memory.forgotten", chat_id=chat_id, turn_id=turn_id)


@bp.get("/c/<chat:chat_id>/turns/<int:turn_id>/forget")
def forgotten(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    if not turn.forgotten:
        return see_other("turns.show", chat_id=chat_id, turn_id=turn_id)
    return render_template("memory/forgotten.html", chat=turn.chat, turn=turn, repeats=recall.repeats(turn))


@bp.post("/c/<chat:chat_id>/turns/<int:turn_id>/forget-repeats")
def forget_repeats(chat_id: str, turn_id: int) -> ResponseReturnValue:
    chosen = request.form.getlist("repeat", type=number)
    for repeat in recall.repeats(owned_turn_or_404(chat_id, turn_id)):
        if repeat.id in chosen:
            set_forgotten(repeat, True)
    return updates.changed(chat_id, near=turn_id)


@bp.post("/c/<chat:chat_id>/turns/<int:turn_id>/unforget")
def unforget(chat_id: str, turn_id: int) -> ResponseReturnValue:
    set_forgotten(owned_turn_or_404(chat_id, turn_id), False)
    return updates.changed(chat_id, near=turn_id)


def _owned_or_404(note_id: int) -> Note:
    return db.session.scalar(select(Note).filter_by(id=note_id, user_id=me().id)) or abort(404)
