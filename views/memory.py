"""The Memory page: notes, and the switches for recall."""

import re

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _

from chat import notes, preferences
from database import writing
from errors import UserError
from repeats import withholding
from views.fields import number, submitted
from views.forgetting import tell_of_withheld
from views.ownership import me, owned_turn_or_404
from views.routing import is_htmx, see_other

bp = Blueprint("memory", __name__)

NOTE_FIELD = re.compile(r"note-([0-9]{1,9})-(\w+)")
SWITCHES = ("recall_on", "recall_across_providers")


@bp.get("/memory")
def show(error: UserError | None = None) -> str:
    return render_template(
        "memory/show.html",
        user=me(),
        notes=notes.listed(me()),
        fingerprint=notes.fingerprint,
        withheld=withholding.count(me()),
        error=error,
        typed=submitted(),
    )


@bp.post("/memory/notes")
def update() -> ResponseReturnValue:
    """The page is one form, so that whichever button is pressed saves all that was typed."""
    form, doomed = submitted(), notes.find(me(), request.form.get("delete", type=number))
    try:
        with writing():
            for edit in _edits(form):
                if not (doomed and edit.note_id == doomed.id):
                    notes.rewrite(me(), edit)
            if form.get("text", "").strip() or form.keys() <= {"text"}:
                notes.write(me(), form.get("text", ""))
            preferences.update_user(me(), _flipped_switches(form))
    except UserError as error:
        return show(error), error.status
    if doomed:
        tell_of_withheld(notes.delete(me(), doomed))
    flash(_("Saved."))
    return see_other("memory.show")


@bp.post("/c/<chat:chat_id>/turns/<int:turn_id>/remember")
def remember(chat_id: str, turn_id: int) -> ResponseReturnValue:
    turn = owned_turn_or_404(chat_id, turn_id)
    notes.write(me(), request.form.get("text", turn.question), source=turn)
    return render_template("memory/_remembered.html") if is_htmx() else see_other("memory.show")


def _edits(form: dict[str, str]) -> list[notes.Edit]:
    fields = filter(None, map(NOTE_FIELD.fullmatch, form))
    return [notes.Edit(int(field[1]), field[2], form[field[0]]) for field in fields]


def _flipped_switches(form: dict[str, str]) -> dict[str, str]:
    """A tab that was left open must not undo what another has chosen since."""
    return {name: form[name] for name in SWITCHES if name in form and form[name] != form.get(f"{name}_was")}
