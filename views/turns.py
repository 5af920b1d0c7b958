"""Sending a message, reading turns, and steering a reply."""

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from chat import asking, attachments, deleting_turns, pagination
from chat.choices import checked_model, checked_thinking, model_of
from memory import current_memory
from providers import catalogue
from replies import context, stopping
from replies.given import given_for
from views import updates
from views.history import make_current
from views.web import is_htmx, me, new_key, number, owned_turn_or_404, see_other, sent_key

bp = Blueprint("turns", __name__, url_prefix="/c/<chat:chat_id>/turns")


@bp.post("")
def create(chat_id: str) -> ResponseReturnValue:
    turn = asking.ask(g.chat, _draft())
    make_current(turn.chat)
    if not is_htmx():
        return see_other("chats.show", chat_id=chat_id)
    return updates.for_sender(turn)


def _draft() -> asking.Draft:
    form = request.form
    uploaded = attachments.owned(me(), form.getlist("attachment", type=number))
    uploading = [
        attachments.save(me(), file.filename, file.read())
        for file in request.files.getlist("files")
        if file.filename
    ]
    return asking.Draft(
        text=form.get("message", ""),
        key=sent_key(),
        after_id=form.get("after", type=number),
        files=uploaded + uploading,
        model=checked_model(form.get("model", "")),
        thinking=checked_thinking(form.get("thinking", "")),
    )


@bp.get("/<int:turn_id>")
def show(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    return render_template(
        "turns/_details.html" if is_htmx() else "turns/show.html",
        chat=turn.chat,
        turn=turn,
        given=given_for(turn),
        loss=deleting_turns.loss_of(turn),
        model=model_of(turn.chat),
        models=catalogue().choices(),
        key=new_key(),
    )


@bp.get("/<int:turn_id>/source")
def source(chat_id: str, turn_id: int) -> ResponseReturnValue:
    return owned_turn_or_404(chat_id, turn_id).answer, {"Content-Type": "text/plain; charset=utf-8"}


@bp.get("/<int:turn_id>/<any(older, newer):direction>")
def index(chat_id: str, turn_id: int, direction: str) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    chat = turn.chat
    overview = context.overview(current_memory().load(chat), model_of(chat))
    return render_template(
        "turns/_page.html",
        chat=chat,
        page=pagination.ending_at(chat, turn.parent_id)
        if direction == "older"
        else pagination.after(chat, turn),
        direction=direction,
        overview=overview,
    )


@bp.post("/<int:turn_id>/stop")
def stop(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    stopping.stop(turn.chat, only={turn.id})
    return updates.changed(chat_id)


@bp.post("/<int:turn_id>/retry")
def retry(chat_id: str, turn_id: int) -> ResponseReturnValue:
    asking.retry(owned_turn_or_404(chat_id, turn_id), sent_key())
    return updates.changed(chat_id)


@bp.post("/<int:turn_id>/continue")
def continue_answer(chat_id: str, turn_id: int) -> ResponseReturnValue:
    asking.continue_answer(owned_turn_or_404(chat_id, turn_id))
    return updates.changed(chat_id)
