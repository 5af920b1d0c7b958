"""Forgetting leaves a turn on the page, and keeps it from every model from then on."""

from sqlalchemy import delete

from chat.branches import lock_turn, with_regenerations
from database import rows_changed, writing
from models import Change, Note, Turn


def set_forgotten(turn: Turn, forgotten: bool) -> None:
    """Forget a turn and the notes made from it, or take the turn back."""
    with writing():
        chat = lock_turn(turn)
        for version in with_regenerations(turn):
            version.forgotten = forgotten
            if forgotten:
                rows_changed(delete(Note).where(Note.turn_id == version.id))
            Change.record(chat.user_id, chat.id, version.id)
        chat.touch(window=True, reshaped=True)
