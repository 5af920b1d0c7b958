"""Forgetting leaves a turn on the page, and keeps it from every model from then on."""

from sqlalchemy import delete

from chat.branches import lock_turn, with_regenerations
from database import rows_changed, writing
from models import Note, Turn


def set_forgotten(turn: Turn, forgotten: bool) -> None:
    """Forget a turn and the notes made from it, or take the turn back."""
    with writing():
        chat = lock_turn(turn)
        versions = with_regenerations(turn)
        for version in versions:
            version.forgotten = forgotten
            if forgotten:
                rows_changed(delete(Note).where(Note.turn_id == version.id))
        chat.record_change([version.id for version in versions])
