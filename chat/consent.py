"""When to ask a user whether recall may cross from one provider to another. `privacy.py` has the rule."""

from contextlib import suppress

from sqlalchemy import bindparam, select

import privacy
from database import OUTAGES, db, writing
from models import Chat, Turn, User

#: `User.sole_recipient` while every turn is an imported one, which no provider here was told.
_NOBODY = ""
_ANOTHER_RECIPIENT = (
    select(Turn.provider)
    .join(Turn.chat)
    .where(Chat.user_id == bindparam("user"), ~Chat.private, Turn.provider != bindparam("recipient"))
    # Imported chats, which are most of them, are the older ones.
    .order_by(Chat.active_at.desc())
    .limit(1)
)
_ANOTHER_WITH_MEMORY = _ANOTHER_RECIPIENT.where(privacy.RECALLABLE)


def matters_in(chat: Chat) -> bool:
    """Whether this chat is a place to ask. One that is not stored yet has no `recall_on`."""
    user = chat.user
    return (
        _is_undecided(user) and privacy.has_memory(user) and not chat.private and chat.recall_on is not False
    )


def should_ask(user: User, recipient: str) -> bool:
    """Whether this provider is missing something that it would be given with the user's consent."""
    if not _is_undecided(user) or user.sole_recipient in (_NOBODY, recipient):
        return False
    return db.session.scalar(_ANOTHER_WITH_MEMORY, {"user": user.id, "recipient": recipient}) is not None


def note_recipient(turn: Turn) -> None:
    """Keep `User.sole_recipient` true after a message. Call it outside the message's transaction."""
    user = turn.chat.user
    if _is_undecided(user) and not turn.chat.private and user.sole_recipient != turn.provider:
        # The message is stored, and must not be reported as failed.
        with suppress(*OUTAGES):
            find_sole_recipient(user.id)


def find_sole_recipient(user_id: int) -> None:
    """Turns that are binned or forgotten count too, because they can come back without a new message."""
    with writing():
        # The lock keeps an import or another message from acting between the search and the write.
        if user := User.lock(user_id):
            first = db.session.scalar(_ANOTHER_RECIPIENT, {"user": user_id, "recipient": _NOBODY})
            second = first and db.session.scalar(_ANOTHER_RECIPIENT, {"user": user_id, "recipient": first})
            user.sole_recipient = None if second else first or _NOBODY


def _is_undecided(user: User) -> bool:
    return not (user.recall_across_providers or user.consent_answered)
