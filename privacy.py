"""The one rule for what a model may be given, as conditions for queries and for loaded rows."""

from collections.abc import Sequence

from sqlalchemy import and_, bindparam, or_, select

from config import current_settings
from database import db
from models import STATEMENT_IS_KEPT, UNFINISHED, Chat, Note, Turn, User

#: A turn that its own chat's model may have. Its answer may be `Turn.withheld` even so.
TURN_IN_FORCE = and_(~Turn.forgotten, ~Turn.refused)
#: A turn whose question any of its owner's chats may have, subject to `has_consent`.
_SHARED = and_(TURN_IN_FORCE, Turn.on_branch, Chat.recall_on, ~Chat.private, Chat.binned_at.is_(None))
RECALLABLE = and_(_SHARED, Turn.status.not_in(UNFINISHED))
STATEMENT_IN_FORCE = and_(_SHARED, STATEMENT_IS_KEPT)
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


def has_consent(user: User, told_to: str | None, provider: str) -> bool:
    """Whether what one provider was told may go to another. Imported text was told to none of ours."""
    return user.recall_across_providers or told_to in {None, provider}


def uses_memory(chat: Chat) -> bool:
    """Whether the chat's requests get anything from the user's other chats."""
    return (
        not chat.private and chat.recall_on and chat.user.recall_on and current_settings().recall_tokens > 0
    )


def notes_in_force(user: User) -> Sequence[Note]:
    """Oldest first."""
    return db.session.scalars(_NOTES_IN_FORCE, {"user": user.id}).all()
