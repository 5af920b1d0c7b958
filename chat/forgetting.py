"""Forgetting leaves a turn on the page, and keeps it from every model from then on."""

from sqlalchemy import delete, select

from chat.branches import lock_turn
from database import db, rows_changed, writing
from models import Change, Note, Turn


def set_forgotten(turn: Turn, forgotten: bool) -> None:
    """Forget a turn and the notes made from it, or take the turn back."""
    with writing():
        chat = lock_turn(turn)
        # Regenerated versions repeat the question, and would bring it back.
        same = select(Turn).filter_by(chat_id=chat.id, parent_id=turn.parent_id, question=turn.question)
        for version in db.session.scalars(same).all():
            version.forgotten = forgotten
            if forgotten:
                rows_changed(delete(Note).where(Note.turn_id == version.id))
            Change.record(chat.user_id, chat.id, version.id)
        chat.touch(window=True, reshaped=True)
