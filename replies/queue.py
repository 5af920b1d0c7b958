"""Each chat answers its questions one at a time, in order. The database says whose turn it is."""

import secrets
from collections.abc import Sequence

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import undefer

from database import FRESH, Clock, db, rows_changed, writing
from models import PROVIDERS_REVISION, UNFINISHED, ChangeScope, Chat, Status, Turn, Usage, User
from parts import IMAGES_ONLY
from providers import catalogue
from repeats import withholding

SILENT_SECONDS = 10

#: The statuses that Stop ends.
STOPPABLE = (*UNFINISHED, Status.PAUSED)

_STOPPABLE = select(Turn).where(Turn.status.in_(STOPPABLE), Turn.chat_id == bindparam("chat"))
_STOPPABLE_AND_DISABLED = (
    _STOPPABLE.add_columns(User.disabled, PROVIDERS_REVISION.label("providers_revision"))
    .join(Turn.chat)
    .join(Chat.user)
    .options(undefer(Turn.stored_parts))
)


def stoppable_turns(chat: Chat) -> Sequence[Turn]:
    # Sorted here, because an ORDER BY tempts the database to walk the whole chat by id.
    turns = db.session.scalars(_STOPPABLE, {"chat": chat.id}, execution_options=FRESH)
    return sorted(turns, key=lambda turn: turn.id)


def claim_next(chat: Chat) -> Turn | None:
    """Take a locked chat's oldest waiting question, unless a reply is running."""
    rows = db.session.execute(_STOPPABLE_AND_DISABLED, {"chat": chat.id}, execution_options=FRESH).all()
    turns: list[Turn] = sorted((turn for turn, *_ in rows if turn.unfinished), key=lambda turn: turn.id)
    if not turns or any(turn.status is Status.STREAMING for turn in turns):
        return None
    for paused in (turn for turn, *_ in rows if turn.status is Status.PAUSED):
        stop_paused(chat, paused)
    if rows[0].disabled:
        for turn in turns:
            hold_back(chat, turn)
        return None
    # The question may have waited, or been asked on another worker.
    catalogue().catch_up(rows[0].providers_revision)
    turn = turns[0]
    turn.status, turn.claim, turn.heartbeat = Status.STREAMING, secrets.token_hex(16), Clock()
    chat.record_change(scope=ChangeScope.QUEUE)
    return turn


def end(chat: Chat, turn: Turn, status: Status) -> None:
    """Give a turn of a locked chat its final status, and tell the caches, the index and the accounts."""
    was = turn.status
    turn.status, turn.heartbeat, turn.stop_requested = status, None, False
    # A worker that was only cut off keeps its claim, and may yet save its answer.
    if status is not Status.INTERRUPTED:
        turn.claim = None
    if status is not Status.PAUSED and not turn.answer.strip() and turn.generated_images:
        turn.answer += IMAGES_ONLY
    if turn.withheld:
        withholding.settle(turn)
    scope = ChangeScope.LAST_ANSWER if was in UNFINISHED else ChangeScope.HISTORY
    chat.record_change([turn.id], scope=scope, grown=turn.measure())
    if was is Status.INTERRUPTED:
        # Whatever was forgotten meanwhile was compared with only the start of this answer.
        rows_changed(update(User).filter_by(id=chat.user_id).values(repeats_unchecked=True))
    if was is not Status.WAITING:
        Usage.count(chat.user_id, turn)


def hold_back(chat: Chat, turn: Turn) -> None:
    """Stop a waiting turn of a locked chat. Its question stays, but goes to no model until it is retried."""
    turn.refused = not turn.answer.strip()
    end(chat, turn, Status.STOPPED)


def stop_paused(chat: Chat, turn: Turn) -> None:
    """A turn of a locked chat no longer waits for a click. Windows and indexes already have it as ended."""
    turn.status = Status.STOPPED
    chat.record_change(scope=ChangeScope.QUEUE)


def stalled_chats() -> set[str]:
    """Chats whose reply has lost its heartbeat, or whose questions wait with no reply running."""
    beating = Turn.heartbeat >= Clock() - SILENT_SECONDS
    rows = db.session.execute(select(Turn.chat_id, beating).where(Turn.status.in_(UNFINISHED))).all()
    return {chat_id for chat_id, _ in rows} - {chat_id for chat_id, alive in rows if alive}


def recover(chat_id: str) -> Turn | None:
    """Mark a dead worker's reply as interrupted, and claim the question after it."""
    with writing():
        chat = Chat.lock(chat_id)
        if chat is None:
            return None
        oldest_alive = db.session.scalars(select(Clock())).one() - SILENT_SECONDS
        for turn in stoppable_turns(chat):
            if turn.status is Status.STREAMING and (turn.heartbeat or 0) < oldest_alive:
                end(chat, turn, Status.STOPPED if turn.stop_requested else Status.INTERRUPTED)
        return claim_next(chat)
