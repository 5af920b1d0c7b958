"""Accepting and dismissing what programs have asked to remember, which the Memory page lists."""

from collections.abc import Sequence

from flask import Blueprint, abort, flash
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from chat import suggestions
from models import Suggestion
from views.ownership import me
from views.routing import see_other

bp = Blueprint("suggestions", __name__, url_prefix="/memory/suggestions/<int:suggestion_id>")


@bp.app_template_global()
def waiting_suggestions() -> Sequence[Suggestion]:
    return suggestions.waiting(me())


@bp.post("/accept")
def accept(suggestion_id: int) -> ResponseReturnValue:
    if suggestions.accept(_owned_or_404(suggestion_id)):
        flash(_("Added to your saved memories."))
    else:
        flash(_("You had already accepted or dismissed that suggestion."))
    return see_other("memory.show")


@bp.post("/dismiss")
def dismiss(suggestion_id: int) -> ResponseReturnValue:
    suggestions.dismiss(_owned_or_404(suggestion_id))
    return see_other("memory.show")


@bp.post("/dismiss-all")
def dismiss_all(suggestion_id: int) -> ResponseReturnValue:
    suggestions.dismiss(_owned_or_404(suggestion_id), with_older=True)
    return see_other("memory.show")


def _owned_or_404(suggestion_id: int) -> Suggestion:
    return suggestions.find(me(), suggestion_id) or abort(404)
