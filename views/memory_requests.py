"""The buttons under a turn that asked to remember or forget something."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from chat import memory_requests
from views import updates
from views.fields import number
from views.forgetting import changed_and_withheld
from views.ownership import owned_turn_or_404

bp = Blueprint("memory_requests", __name__, url_prefix="/c/<chat:chat_id>/turns/<int:turn_id>/request")
bp.add_app_template_global(memory_requests.matches, "forget_matches")


@bp.post("/forget")
def forget(chat_id: str, turn_id: int) -> ResponseReturnValue:
    chosen = (request.form.getlist(name, type=number) for name in ("turn", "note"))
    withheld = memory_requests.forget(owned_turn_or_404(chat_id, turn_id), *chosen)
    return changed_and_withheld(chat_id, turn_id, withheld)


@bp.post("/undo")
def undo(chat_id: str, turn_id: int) -> ResponseReturnValue:
    memory_requests.undo(owned_turn_or_404(chat_id, turn_id))
    return updates.changed(chat_id, near=turn_id)
