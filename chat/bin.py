"""Deleting: a chat goes to the bin for 30 days; a single turn goes at once."""

import time
from datetime import datetime, timedelta

from sqlalchemy import delete, select, update

from chat import attachments, branches
from chat.titles import automatic_title
from database import db, empty_journal, now, rows_changed, writing
from memory import current_memory
from models import Attachment, Chat, Tombstone, Turn
from replies.stopping import stop

BIN_DAYS = 30
TURNS_PER_TRANSACTION = 500


def _oldest_kept() -> datetime:
    return now() - timedelta(days=BIN_DAYS)


def move_to_bin(chat: Chat) -> None:
    with writing():
        branches.lock(chat)
        chat.binned_at = chat.binned_at or now()
        chat.record_change()
    stop(chat)


def restore(chat: Chat) -> None:
    with writing():
        branches.lock(chat)
        if chat.binned_at and chat.binned_at <= _oldest_kept():
            raise branches.Gone
        chat.binned_at = None
        chat.record_change()


def erase(chat: Chat) -> None:
    """Delete a chat for good, a few hundred turns at a time so that other writers get their turn."""
    while _erase_some(chat.id):
        time.sleep(0.005)
    _leave_no_copy(chat)


def _erase_some(chat_id: str) -> bool:
    with writing():
        chat = Chat.lock(chat_id)
        if chat is None:
            return False
        paths = attachments.remove(Attachment.chat_id == chat_id)
        newest = select(Turn.id, Turn.size).where(Turn.chat_id == chat_id).order_by(Turn.id.desc())
        sizes = dict(db.session.execute(newest.limit(TURNS_PER_TRANSACTION)).all())
        rows_changed(delete(Turn).where(Turn.id.in_(sizes)))
        more = len(sizes) == TURNS_PER_TRANSACTION
        chat.record_change(grown=-sum(sizes.values()))
        if more:
            # Should this be interrupted, the rest is out of sight and the next clean-up takes it.
            chat.binned_at = _oldest_kept()
        else:
            db.session.delete(chat)
    attachments.unlink(paths)
    return more


def empty_expired() -> None:
    for chat in db.session.scalars(select(Chat).where(Chat.binned_at <= _oldest_kept())).all():
        erase(chat)


def delete_turn(turn: Turn) -> None:
    """Delete a question for good, with every answer to it. The turns after it close the gap."""
    stop(turn.chat, only={version.id for version in branches.with_regenerations(turn)})
    with writing():
        chat = branches.lock_turn(turn)
        sizes = {version.id: version.size for version in branches.with_regenerations(turn)}
        keys = db.session.scalars(select(Turn.key).where(Turn.id.in_(sizes)))
        Tombstone.leave(chat.user_id, Tombstone.Kind.TURN, keys, chat.id)
        paths = attachments.remove(Attachment.turn_id.in_(sizes))
        children = update(Turn).where(Turn.chat_id == chat.id, Turn.parent_id.in_(sizes))
        rows_changed(children.values(parent_id=turn.parent_id))
        rows_changed(delete(Turn).where(Turn.id.in_(sizes)))
        if chat.last_turn_id in sizes:
            _end_branch_before(chat, turn)
        if chat.title == automatic_title(turn.question):
            first = select(Turn.question).filter_by(chat_id=chat.id, on_branch=True).order_by(Turn.id)
            chat.title = automatic_title(db.session.scalar(first.limit(1)) or "")
        chat.record_change(sizes, grown=-sum(sizes.values()))
    attachments.unlink(paths)
    _leave_no_copy(chat)


def _end_branch_before(chat: Chat, deleted: Turn) -> None:
    chat.last_turn_id = deleted.parent_id
    versions = select(Turn).filter_by(chat_id=chat.id, parent_id=deleted.parent_id).order_by(Turn.id.desc())
    if other_version := db.session.scalar(versions.limit(1)):
        branches.show(chat, other_version)


def _leave_no_copy(chat: Chat) -> None:
    current_memory().evict(chat.id)
    empty_journal()
