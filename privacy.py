"""The one rule for what a model may be given, as conditions for queries and for loaded rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import and_, bindparam, exists, func, or_, select
from sqlalchemy.orm import aliased

from config import current_settings
from database import db
from models import (
    STATEMENT_IS_KEPT,
    STATEMENT_IS_MENTIONED,
    TITLE_CHARACTERS,
    UNFINISHED,
    Attachment,
    Chat,
    Note,
    Tombstone,
    Turn,
    User,
)

#: A turn that its own chat's model may have. Its answer may be `Turn.withheld` even so.
TURN_IN_FORCE = and_(~Turn.forgotten, ~Turn.refused)
#: A turn whose question any of its owner's chats may have, subject to `has_consent`.
_SHARED = and_(TURN_IN_FORCE, Turn.on_branch, Chat.recall_on, ~Chat.private, Chat.binned_at.is_(None))
RECALLABLE = and_(_SHARED, Turn.status.not_in(UNFINISHED))
STATEMENT_IN_FORCE = and_(_SHARED, STATEMENT_IS_KEPT | STATEMENT_IS_MENTIONED)
#: A note made from a turn rests while that turn is forgotten or in the bin.
NOTE_IN_FORCE = or_(Note.turn_id.is_(None), and_(~Turn.forgotten, Chat.binned_at.is_(None)))

_NOTES_IN_FORCE = (
    select(Note)
    .outerjoin(Turn)
    .outerjoin(Chat)
    .where(Note.user_id == bindparam("user"), NOTE_IN_FORCE)
    .order_by(Note.created_at, Note.id)
)

_other = aliased(Turn)
_FIRST_TURN = (
    select(_other.id).where(_other.chat_id == Chat.id, _other.on_branch).order_by(_other.id).limit(1)
)
#: A title that is not the first question's opening may be a file's name, the user's own, or written by
#: another app's model from any version of the first turn. Nothing records which.
_TITLE_IN_DOUBT = or_(
    Turn.withheld,
    exists().where(_other.chat_id == Chat.id, _other.parent_id.is_(None), _other.id != Turn.id),
    exists().where(_other.chat_id == Chat.id, _other.forgotten),
    exists().where(Tombstone.chat_id == Chat.id),
    exists().where(Attachment.turn_id == Turn.id, Attachment.dropped),
)
_TITLES = (
    select(Chat.id, Chat.title, Turn.id, Turn.provider)
    .add_columns(func.substr(Turn.question, 1, 10 * TITLE_CHARACTERS), _TITLE_IN_DOUBT)
    .join_from(Chat, Turn, Turn.id == _FIRST_TURN.correlate(Chat).scalar_subquery())
    # The sum keeps SQLite from walking all the user's chats to find a few.
    .where(Chat.user_id + 0 == bindparam("user"), Chat.id.in_(bindparam("chats")), _SHARED)
)


class Title(NamedTuple):
    text: str
    #: The chat's first turn. A model that reads the title counts as having been shown it.
    turn_id: int
    #: It only repeats how that turn's question begins.
    is_opening: bool


def may_be_given(turn: Turn) -> bool:
    """`TURN_IN_FORCE`, for a loaded turn."""
    return not (turn.forgotten or turn.refused)


def has_consent(user: User, told_to: str | None, provider: str) -> bool:
    """Whether what one provider was told may go to another. Imported text was told to none of ours."""
    return user.recall_across_providers or told_to in {None, provider}


def uses_memory(chat: Chat) -> bool:
    """Whether the chat's requests get anything from the user's other chats."""
    return not chat.private and chat.recall_on and has_memory(chat.user)


def has_memory(user: User) -> bool:
    """Whether any of the user's requests may. One that belongs to no chat needs no more than this."""
    return user.recall_on and current_settings().recall_tokens > 0


def titles_in_force(user: User, chat_ids: Collection[str], provider: str) -> dict[str, Title]:
    """By chat, the titles that this provider may have. Each stands or falls with its chat's first turn."""
    rows = db.session.execute(_TITLES, {"user": user.id, "chats": list(chat_ids)})
    titles = {}
    for chat_id, title, turn_id, told_to, question, in_doubt in rows:
        is_opening = " ".join(question.split()).startswith(title.removesuffix("…"))
        if title and has_consent(user, told_to, provider) and (is_opening or not in_doubt):
            titles[chat_id] = Title(title, turn_id, is_opening)
    return titles


def notes_in_force(user: User) -> Sequence[Note]:
    """Oldest first."""
    return db.session.scalars(_NOTES_IN_FORCE, {"user": user.id}).all()
