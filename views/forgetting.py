"""Forgetting or deleting a turn, and the later answers that are withheld from models with it."""

from flask import Blueprint, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from chat import deleting_turns, forgetting
from models import Turn
from repeats import withholding
from views import updates
from views.fields import number
from views.ownership import me, owned_turn_or_404
from views.routing import is_htmx, see_other

bp = Blueprint("forgetting", __name__)

TURN = "/c/<chat:chat_id>/turns/<int:turn_id>"


@bp.post(f"{TURN}/forget")
def create(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    forgetting.forget(turn)
    if is_htmx():
        return _outcome("memory/_forgotten.html", turn), updates.changed_header(
            request.form.get("near", type=number)
        )
    return see_other("forgetting.show", chat_id=chat_id, turn_id=turn_id)


@bp.get(f"{TURN}/forget")
def show(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    if not turn.forgotten:
        return see_other("turns.show", chat_id=chat_id, turn_id=turn_id)
    return _outcome("memory/forgotten.html", turn)


@bp.post(f"{TURN}/unforget")
def undo(chat_id: str, turn_id: int) -> ResponseReturnValue:
    forgetting.remember_again(owned_turn_or_404(chat_id, turn_id))
    return updates.changed(chat_id, near=turn_id)


@bp.post(f"{TURN}/delete")
def destroy(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    withheld = deleting_turns.delete_turn(turn)
    return changed_and_withheld(chat_id, turn.parent_id, withheld)


@bp.get("/memory/withheld")
def index() -> ResponseReturnValue:
    return render_template(
        "memory/withheld.html", repeats=withholding.withheld(me()), count=withholding.count(me())
    )


@bp.post(f"{TURN}/keep")
def keep(chat_id: str, turn_id: int) -> ResponseReturnValue:
    withholding.overrule(owned_turn_or_404(chat_id, turn_id))
    if "listed" not in request.form:
        return updates.changed(chat_id, near=turn_id)
    return render_template("memory/_statement_kept.html") if is_htmx() else see_other("forgetting.index")


def changed_and_withheld(chat_id: str, near: int | None, count: int) -> ResponseReturnValue:
    """Like `updates.changed`, but loads the page anew if it must say that answers were withheld."""
    tell_of_withheld(count)
    if count and is_htmx():
        return "", 204, {"HX-Redirect": url_for("chats.show", chat_id=chat_id, turn=near)}
    return updates.changed(chat_id, near=near)


def tell_of_withheld(count: int) -> None:
    """Have the next page say how many answers were just withheld, and lead to them."""
    if count:
        session["withheld"] = count


def _outcome(template: str, turn: Turn) -> str:
    names = forgetting.cause_names(turn)
    return render_template(
        template,
        chat=turn.chat,
        turn=turn,
        repeats=withholding.withheld(me(), names),
        count=withholding.count(me(), names),
    )
