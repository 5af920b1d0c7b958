"""Editing a question, regenerating an answer, and moving between the versions."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from chat import asking, branches
from chat.model_choice import checked_model
from views import updates
from views.fields import new_key, number, sent_key
from views.form_errors import errors_shown_on
from views.ownership import owned_turn_or_404
from views.routing import is_htmx

bp = Blueprint("versions", __name__, url_prefix="/c/<chat:chat_id>/turns/<int:turn_id>")


@bp.get("/edit")
def new(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    template = "versions/_form.html" if is_htmx() else "versions/new.html"
    return render_template(
        template, chat=turn.chat, turn=turn, key=new_key(), later=branches.count_later(turn)
    )


@bp.post("/edit")
@errors_shown_on("versions.new")
def edit(chat_id: str, turn_id: int) -> ResponseReturnValue:
    draft = asking.SubmittedMessage(request.form.get("question", ""), sent_key())
    asking.edit(owned_turn_or_404(chat_id, turn_id), draft, request.form.getlist("without", type=number))
    return updates.changed(chat_id)


@bp.post("/regenerate")
def regenerate(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    asking.regenerate(turn, sent_key(), checked_model(request.form.get("model", "")))
    return updates.changed(chat_id)


@bp.post("/show")
def show(chat_id: str, turn_id: int) -> ResponseReturnValue:
    branches.switch_to(owned_turn_or_404(chat_id, turn_id))
    return updates.changed(chat_id, near=turn_id)
