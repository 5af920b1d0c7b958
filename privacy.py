"""What a model may be given."""

from collections.abc import Sequence

from sqlalchemy import bindparam, select

from database import db
from models import Chat, Note, Turn, User

_NOTES_IN_FORCE = (
    select(Note)
    .outerjoin(Turn)
    .outerjoin(Chat)
    .where(Note.user_id == bindparam("user"), Chat.binned_at.is_(None))
    .order_by(Note.id)
)


def notes_in_force(user: User) -> Sequence[Note]:
    """A user's notes, oldest first. One made from a turn rests while that turn's chat is in the bin."""
    return db.session.scalars(_NOTES_IN_FORCE, {"user": user.id}).all()
