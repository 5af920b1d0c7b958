"""The one rule for what a model may be given, as conditions for queries and for loaded rows."""

from collections.abc import Sequence

from sqlalchemy import and_, bindparam, or_, select

from database import db
from models import UNFINISHED, Chat, Note, Turn, User

#: A turn that its own chat's model may have. Its answer may be `Turn.withheld` even so.
TURN_IN_FORCE = and_(~Turn.forgotten, ~Turn.refused)
#: A turn that may be quoted in any of its owner's chats, provided that their consent covers the provider.
RECALLABLE = and_(
    TURN_IN_FORCE,
    Turn.on_branch,
    Turn.status.not_in(UNFINISHED),
    Chat.recall_on,
    ~Chat.private,
    Chat.binned_at.is_(None),
)
#: A note made from a turn rests while that turn is forgotten or in the bin.
NOTE_IN_FORCE = or_(Note.turn_id.is_(None), and_(~Turn.forgotten, Chat.binned_at.is_(None)))

_NOTES_IN_FORCE = (
    select(Note)
    .outerjoin(Turn)
    .outerjoin(Chat)
    .where(Note.user_id == bindparam("user"), NOTE_IN_FORCE)
    .order_by(Note.created_at, Note.id)
)


def may_be_given(turn: Turn) -> bool:
    """`TURN_IN_FORCE`, for a loaded turn."""
    return not (turn.forgotten or turn.refused)


def notes_in_force(user: User) -> Sequence[Note]:
    """Oldest first."""
    return db.session.scalars(_NOTES_IN_FORCE, {"user": user.id}).all()
