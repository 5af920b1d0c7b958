"""Sending a message, reading turns, and steering a reply."""

from collections.abc import Iterator
from contextlib import contextmanager

from flask import Blueprint, abort, g, get_template_attribute, render_template, request
from flask.typing import ResponseReturnValue

from chat import approvals, asking, attachments, deleting_turns, pagination, tool_switches, withdrawing
from chat.model_choice import checked_model, checked_thinking, model_of
from database import db
from memory import current_memory
from models import Attachment, Turn
from parts import thoughts_of
from providers import catalogue
from replies import stopping, window_fitting
from replies.what_was_given import given_for
from views import updates
from views.fields import new_key, number, sent_key, submitted
from views.history_hook import make_current
from views.ownership import me, owned_chat_or_404, owned_turn_or_404
from views.routing import is_htmx, see_other

bp = Blueprint("turns", __name__, url_prefix="/c/<chat:chat_id>/turns")


@bp.post("")
def create(chat_id: str) -> ResponseReturnValue:
    with _uploads() as uploads:
        turn = asking.ask(g.chat, _draft(uploads))
    make_current(turn.chat)
    if not is_htmx():
        return see_other("chats.show", chat_id=chat_id)
    return updates.for_sender(turn)


@contextmanager
def _uploads() -> Iterator[list[Attachment]]:
    """The files in the form itself. A refused or repeated message leaves none of them behind."""
    saved = []
    try:
        for file in request.files.getlist("files"):
            if file.filename:
                saved.append(attachments.receive(me(), file.filename, file.stream))
        yield saved
    finally:
        if saved:
            attachments.discard(Attachment.id.in_([file.id for file in saved]))


def _draft(uploads: list[Attachment]) -> asking.SubmittedMessage:
    form = request.form
    return asking.SubmittedMessage(
        text=form.get("message", ""),
        key=sent_key(),
        after_id=form.get("after", type=number),
        files=attachments.owned(me(), form.getlist("attachment", type=number)) + uploads,
        model=checked_model(form.get("model", "")),
        thinking=checked_thinking(form.get("thinking", "")),
        shown_model=form.get("shown_model"),
        shown_thinking=form.get("shown_thinking"),
        shown_recipient=form.get("shown_recipient"),
        withdrawn_ids=form.getlist("withdrawn", type=number),
        switches=tool_switches.chosen_in(submitted()),
    )


@bp.get("/<int:turn_id>")
def show(chat_id: str, turn_id: int) -> ResponseReturnValue:
    """The turn's menu. As a page, it also holds all that a chat fetches for the turn on demand."""
    turn = owned_turn_or_404(chat_id, turn_id)
    rest = {} if is_htmx() else {"given": given_for(turn), "thoughts": thoughts_of(turn.parts)}
    return render_template(
        "turns/_menu.html" if is_htmx() else "turns/show.html",
        chat=turn.chat,
        turn=turn,
        loss=deleting_turns.loss_of(turn),
        model=model_of(turn.chat),
        models=catalogue().choices(),
        key=new_key(),
        **rest,
    )


@bp.get("/<int:turn_id>/given")
def given(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    return render_template(
        "turns/_given.html", chat=turn.chat, turn=turn, given=given_for(turn), models=catalogue().choices()
    )


@bp.get("/<int:turn_id>/thoughts")
def thoughts(chat_id: str, turn_id: int) -> ResponseReturnValue:
    show_thoughts = get_template_attribute("turns/_thoughts.html", "rendered_thoughts")
    return str(show_thoughts(thoughts_of(owned_turn_or_404(chat_id, turn_id).parts)))


@bp.get("/<int:turn_id>/source")
def source(chat_id: str, turn_id: int) -> ResponseReturnValue:
    return owned_turn_or_404(chat_id, turn_id).answer, {"Content-Type": "text/plain; charset=utf-8"}


@bp.get("/<int:turn_id>/<any(older, newer):direction>")
def index(chat_id: str, turn_id: int, direction: str) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    chat = turn.chat
    overview = window_fitting.overview(chat, current_memory().load(chat), model_of(chat))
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
    chat = owned_chat_or_404(chat_id)
    # A turn that is gone was withdrawn by the first click of two.
    if turn := db.session.get(Turn, turn_id):
        if turn.chat_id != chat.id:
            abort(404)
        if not withdrawing.withdraw(turn):
            stopping.stop(chat, only={turn_id})
    if is_htmx() and chat.withdrawn:
        return render_template("turns/_stopped.html", chat=chat), updates.changed_header()
    return updates.changed(chat_id)


@bp.post("/withdrawn/delete")
def release_withdrawn(chat_id: str) -> ResponseReturnValue:
    withdrawing.release(owned_chat_or_404(chat_id), request.form.getlist("withdrawn", type=number))
    return "", 204


@bp.post("/<int:turn_id>/retry")
def retry(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    attachments.drop_suspects(turn, request.form.getlist("without", type=number))
    asking.retry(turn, sent_key())
    return updates.changed(chat_id)


@bp.post("/<int:turn_id>/continue")
def continue_answer(chat_id: str, turn_id: int) -> ResponseReturnValue:
    asking.continue_answer(owned_turn_or_404(chat_id, turn_id))
    return updates.changed(chat_id)


@bp.post("/<int:turn_id>/allow")
def allow(chat_id: str, turn_id: int) -> ResponseReturnValue:
    approvals.decide(owned_turn_or_404(chat_id, turn_id), request.form.get("step", type=number), allow=True)
    return updates.changed(chat_id)


@bp.post("/<int:turn_id>/deny")
def deny(chat_id: str, turn_id: int) -> ResponseReturnValue:
    approvals.decide(owned_turn_or_404(chat_id, turn_id), request.form.get("step", type=number), allow=False)
    return updates.changed(chat_id)
