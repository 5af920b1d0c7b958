"""Changing "About you": from the Memory page's form, and from under an answer."""

import re

from flask import Blueprint, abort, get_template_attribute, request
from flask.typing import ResponseReturnValue

from about_you import editing, listing
from chat import notes
from database import db
from models import Statement, Turn
from views.fields import number
from views.ownership import me
from views.routing import is_htmx, see_other

bp = Blueprint("statements", __name__)

#: Holds the statement's id, the `notes.fingerprint` of the wording that was shown, and any project's id.
TEXT_FIELD = re.compile(r"statement-([0-9]{1,9})-(\w+)(?:-(\w+))?")
#: By the name of the button, whose value is a statement's id.
BUTTONS = {
    "pin": (editing.set_pinned, True),
    "unpin": (editing.set_pinned, False),
    "remove": (editing.set_removed, True),
    "restore": (editing.set_removed, False),
}


@bp.post("/memory/statements/<int:statement_id>")
def update(statement_id: int) -> ResponseReturnValue:
    statement = editing.find(me(), statement_id) or abort(404)
    turn = db.session.get(Turn, statement.turn_id) or abort(404)
    removed = request.form.get("removed") == "1"
    editing.set_removed(statement, removed)
    if is_htmx():
        show = get_template_attribute("turns/_memory.html", "new_statement")
        return str(show(statement.id, statement.text, removed))
    return see_other("chats.show", chat_id=turn.chat_id, turn=turn.id, _anchor=f"turn-{turn.id}")


def field_of(statement: listing.ListedStatement) -> str:
    field = f"statement-{statement.id}-{notes.fingerprint(statement.text)}"
    return f"{field}-{statement.project_id}" if statement.project_id else field


def rewritten(form: dict[str, str]) -> list[re.Match[str]]:
    """The fields of the statements that the user has typed in."""
    fields = filter(None, map(TEXT_FIELD.fullmatch, form))
    return [field for field in fields if notes.fingerprint(form[field[0]]) != field[2]]


def save_corrections(form: dict[str, str]) -> bool:
    """Returns whether any became a note instead."""
    became_note = False
    for field in rewritten(form):
        statement, text = editing.find(me(), int(field[1])), form[field[0]]
        if statement and not text.strip() and statement.id == request.form.get("remove", type=number):
            continue
        text = editing.checked(text)
        if statement and (statement.text == text or notes.fingerprint(statement.text) == field[2]):
            editing.correct(statement, text)
        else:
            # Another tab has changed or deleted it, and neither tab's words may be lost.
            notes.write(me(), text, project_id=field[3])
            became_note = True
    return became_note


def apply_button() -> Statement | None:
    """Do what the pressed button says, if it is a statement's, and return that statement."""
    for name, (change, value) in BUTTONS.items():
        if statement := editing.find(me(), request.form.get(name, type=number)):
            change(statement, value)
            return statement
    return None
