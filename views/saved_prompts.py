"""The page of saved prompts, and their list behind `/` in the message box."""

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from chat import saved_prompts
from models import SavedPrompt
from views.form_errors import errors_shown_on
from views.ownership import me
from views.routing import see_other

bp = Blueprint("saved_prompts", __name__, url_prefix="/prompts")


@bp.get("")
def show() -> str:
    return render_template("saved_prompts/show.html", prompts=saved_prompts.listed(me()))


@bp.get("/menu")
def menu() -> str:
    return render_template("saved_prompts/_menu.html", prompts=saved_prompts.listed(me()))


@bp.post("")
@errors_shown_on("saved_prompts.show")
def create() -> ResponseReturnValue:
    saved_prompts.add(me(), request.form.get("name", ""), request.form.get("text", ""))
    flash(_("Saved."))
    return see_other(".show")


@bp.get("/<int:prompt_id>")
def edit(prompt_id: int) -> str:
    return render_template("saved_prompts/edit.html", prompt=_owned_or_404(prompt_id))


@bp.post("/<int:prompt_id>")
@errors_shown_on("saved_prompts.edit")
def update(prompt_id: int) -> ResponseReturnValue:
    prompt, form = _owned_or_404(prompt_id), request.form
    if saved_prompts.edit(me(), prompt.id, form.get("seen"), form.get("name", ""), form.get("text", "")):
        flash(_("Saved."))
    else:
        flash(_("This prompt was changed in another tab, so both versions are kept."))
    return see_other(".show")


@bp.post("/<int:prompt_id>/delete")
def destroy(prompt_id: int) -> ResponseReturnValue:
    saved_prompts.delete(me(), _owned_or_404(prompt_id).id)
    flash(_("The prompt is deleted."))
    return see_other(".show")


def _owned_or_404(prompt_id: int) -> SavedPrompt:
    return saved_prompts.find(me(), prompt_id) or abort(404)
