"""Notes: what the user has asked the model always to know."""

from flask_babel import gettext as _
from sqlalchemy import func, select

from chat.branches import lock_turn
from chat.choices import checked_text
from database import db, now, writing
from errors import UserError
from models import Note, Tombstone, Turn, User

NOTE_CHARACTERS = 4000
MOST_NOTES = 500


def write(user: User, text: str, source: Turn | None = None) -> None:
    text = _checked(text)
    with writing():
        if source and (lock_turn(source).private or source.forgotten):
            raise UserError(
                _("Private and forgotten messages cannot become notes. Write one on the Memory page.")
            )
        if same := db.session.scalar(select(Note).filter_by(user_id=user.id, text=text).limit(1)):
            # It no longer hangs on the turn that it first came from, which may be in the bin.
            same.turn_id = same.turn_id and (source.id if source else None)
            return
        if db.session.scalars(select(func.count()).where(Note.user_id == user.id)).one() >= MOST_NOTES:
            raise UserError(
                _("You have %(count)d notes, which is the limit. Delete one first.", count=MOST_NOTES)
            )
        db.session.add(Note(user_id=user.id, text=text, turn_id=source and source.id))


def rewrite(note: Note, text: str) -> None:
    text = _checked(text)
    if text != note.text:
        with writing():
            note.text, note.written_at = text, now()


def delete(note: Note) -> None:
    with writing():
        Tombstone.leave(note.user_id, Tombstone.Kind.NOTE, [note.key])
        db.session.delete(note)


def _checked(text: str) -> str:
    if not text.strip():
        raise UserError(_("The note is empty. Type something, then save it."))
    return checked_text(text.strip(), NOTE_CHARACTERS)
