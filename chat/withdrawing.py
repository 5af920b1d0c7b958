"""Taking back a message that is still waiting.

It leaves the chat, and is kept in `Chat.withdrawn` until a message box has it, so that a lost response
or a page without JavaScript loses nothing.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import delete, func, select, update

from chat import branches
from chat.titles import titles_drawn_from
from database import db, now, rows_changed, writing
from models import Attachment, Chat, Status, Turn


def withdraw(turn: Turn) -> bool:
    """Returns False, and changes nothing, if the turn can only be stopped."""
    with writing():
        chat = Chat.lock(turn.chat_id)
        if chat is None or db.session.get(Turn, turn.id, populate_existing=True) is None:
            return True
        if not _is_unsent(turn):
            return False
        message = {"turn": turn.id, "text": turn.question, "files": [file.id for file in turn.attachments]}
        chat.withdrawn = sorted([*(chat.withdrawn or ()), message], key=lambda message: message["turn"])
        if turn.parent_id is None and chat.title in titles_drawn_from(turn):
            chat.title = ""
        files = update(Attachment).filter_by(turn_id=turn.id)
        rows_changed(files.values(chat_id=None, turn_id=None, created_at=now()))
        children = update(Turn).filter_by(chat_id=chat.id, parent_id=turn.id)
        rows_changed(children.values(parent_id=turn.parent_id))
        chat.record_change([turn.id])
        rows_changed(delete(Turn).filter_by(id=turn.id))
        if chat.last_turn_id == turn.id:
            chat.last_turn_id = turn.parent_id
    return True


def files_of(chat: Chat) -> Sequence[Attachment]:
    """The files of the withdrawn messages, in their order, but for any that were since sent or discarded."""
    ids = [file_id for message in chat.withdrawn or () for file_id in message["files"]]
    unsent = select(Attachment).where(Attachment.id.in_(ids)).filter_by(user_id=chat.user_id, turn_id=None)
    return sorted(db.session.scalars(unsent), key=lambda file: ids.index(file.id)) if ids else []


def release(chat: Chat, turn_ids: Collection[int]) -> None:
    """Stop keeping these withdrawn messages, now that a message box has them."""
    with writing():
        branches.lock(chat)
        kept = [message for message in chat.withdrawn or () if message["turn"] not in turn_ids]
        chat.withdrawn = kept or None


def _is_unsent(turn: Turn) -> bool:
    """A turn that has ended once has a size. It, and an edit, came from no message box."""
    if turn.status is not Status.WAITING or turn.size:
        return False
    versions = select(func.count(Turn.id)).filter_by(chat_id=turn.chat_id, parent_id=turn.parent_id)
    return db.session.scalar(versions) == 1
