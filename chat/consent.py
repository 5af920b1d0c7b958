"""When to ask a user whether recall may cross from one provider to another. `privacy.py` has the rule."""

from contextlib import suppress

from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm.attributes import set_committed_value

import privacy
from database import OUTAGES, db, rows_changed, writing
from models import Chat, Turn, User

#: `User.sole_recipient` while every turn is an imported one, which no provider here was told.
_NOBODY = ""
_TOLD_TO_ANOTHER = (
    select(Turn.id)
    .join(Turn.chat)
    .where(Chat.user_id == bindparam("user"), privacy.RECALLABLE, Turn.provider != bindparam("recipient"))
    # Imported chats, which are most of them, are the older ones.
    .order_by(Chat.active_at.desc())
    .limit(1)
)


def matters_in(chat: Chat) -> bool:
    """Whether this chat is a place to ask. One that is not stored yet has no `recall_on`."""
    user = chat.user
    return (
        _is_undecided(user) and privacy.has_memory(user) and not chat.private and chat.recall_on is not False
    )


def should_ask(user: User, recipient: str) -> bool:
    """Whether this provider is missing something that it would be given with the user's consent."""
    return (
        user.sole_recipient != _NOBODY and _may_have_others(user, recipient) and _has_others(user, recipient)
    )


def note_recipient(turn: Turn) -> None:
    """Keep `User.sole_recipient` true after a message. Call it outside the message's transaction."""
    user, recipient = turn.chat.user, turn.provider or ""
    # The message is stored, and must not be reported as failed.
    with suppress(*OUTAGES):
        if _may_have_others(user, recipient):
            sole = None if _has_others(user, recipient) else recipient
            if sole != user.sole_recipient:
                with writing():
                    rows_changed(update(User).filter_by(id=user.id).values(sole_recipient=sole))
                set_committed_value(user, "sole_recipient", sole)


def note_import(user: User) -> None:
    """Set `User.sole_recipient` again after an import, or every page would search until the next message."""
    told = select(func.min(Turn.provider), func.max(Turn.provider)).join(Turn.chat)
    first, last = db.session.execute(told.where(Chat.user_id == user.id)).one()
    if first == last:
        # A message that was sent meanwhile may have set it already.
        unknown = update(User).filter_by(id=user.id, sole_recipient=None)
        with writing():
            rows_changed(unknown.values(sole_recipient=first or _NOBODY))


def _is_undecided(user: User) -> bool:
    return not (user.recall_across_providers or user.consent_answered)


def _may_have_others(user: User, recipient: str) -> bool:
    return _is_undecided(user) and user.sole_recipient != recipient


def _has_others(user: User, recipient: str) -> bool:
    return db.session.scalar(_TOLD_TO_ANOTHER, {"user": user.id, "recipient": recipient}) is not None
