"""The bin, in which a deleted chat stays for 30 days."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, select, tuple_, update

from chat import attachments, branches
from chat.listing import CHATS_PER_PAGE
from database import FRESH, db, empty_journal, let_others_write, now, rows_changed, writing
from memory import current_memory
from models import Attachment, Chat, Note, Project, Turn, User
from repeats import removed_items, withholding
from replies.earlier import current_transcripts
from replies.queue import STOPPABLE
from replies.stopping import stop

BIN_DAYS = 30
CHATS_PER_TRANSACTION = 50
TURNS_PER_TRANSACTION = 500
#: SQLite journals what it erases, and on a full disk has only `disk_reserve` to do that in.
BYTES_PER_TRANSACTION = 1_000_000


class BinnedChats(NamedTuple):
    """Chats that went to the bin together."""

    at: datetime
    chats: int
    #: Answers in other chats that repeat them.
    withheld: int


def _oldest_kept() -> datetime:
    return now() - timedelta(days=BIN_DAYS)


def days_left(binned_at: datetime) -> int:
    return math.ceil((binned_at - _oldest_kept()) / timedelta(days=1))


def page(user: User, after: Chat | None = None) -> tuple[Sequence[Chat], bool]:
    """The latest deleted first, and whether there are more."""
    chats = select(Chat).where(_in_bin(user)).order_by(Chat.binned_at.desc(), Chat.id.desc())
    if after and after.binned_at:
        chats = chats.where(tuple_(Chat.binned_at, Chat.id) < (after.binned_at, after.id))
    found = db.session.scalars(chats.limit(CHATS_PER_PAGE + 1)).all()
    return found[:CHATS_PER_PAGE], len(found) > CHATS_PER_PAGE


def _in_bin(user: User) -> ColumnElement[bool]:
    # Naming both values lets the index lead straight to the binned chats.
    return (Chat.user_id == user.id) & Chat.archived.in_([False, True]) & (Chat.binned_at > _oldest_kept())


def move_all_to_bin(chats: Sequence[Chat]) -> BinnedChats:
    """Move some of one user's chats. Call this outside `writing()`."""
    moment = now()
    if not chats:
        return BinnedChats(moment, 0, 0)
    user, taken_away = chats[0].user, removed_items.of_chats(chats)
    ids = sorted(chat.id for chat in chats)
    with withholding.of_repeats(user, taken_away):
        for start in range(0, len(ids), CHATS_PER_TRANSACTION):
            with writing():
                # On MySQL every chat is locked before the user is.
                locked = list(filter(None, map(Chat.lock, ids[start : start + CHATS_PER_TRANSACTION])))
                for chat in locked:
                    chat.binned_at = chat.binned_at or moment
                    chat.record_change()
            let_others_write()
    answering = set(db.session.scalars(select(Turn.chat_id).where(Turn.status.in_(STOPPABLE))))
    for chat in chats:
        if chat.id in answering:
            stop(chat)
    withheld = withholding.count(user, [cause.name for cause in taken_away])
    return BinnedChats(max(chat.binned_at or moment for chat in chats), len(chats), withheld)


def restore(chat: Chat) -> None:
    with writing():
        branches.lock(chat)
        if chat.binned_at and chat.binned_at <= _oldest_kept():
            raise branches.AlreadyDeleted
        chat.binned_at = None
        chat.record_change()
        if project := chat.project:
            project.binned = False
    withholding.release(chat.user, [chat.origin])


def restore_all(user: User, binned_at: datetime) -> Sequence[Chat]:
    """Undo the move that `BinnedChats.at` names."""
    chats = db.session.scalars(select(Chat).where(_in_bin(user), Chat.binned_at == binned_at)).all()
    for chat in chats:
        restore(chat)
    return chats


def expire(user: User, which: ColumnElement[bool]) -> None:
    """Put chats in the bin out of sight and beyond restoring, all at once. `empty_expired` erases them."""
    with writing():
        rows_changed(update(Chat).where(_in_bin(user), which).values(binned_at=_oldest_kept()))


def is_expired() -> ColumnElement[bool]:
    return Chat.binned_at <= _oldest_kept()


def empty_expired(*which: ColumnElement[bool]) -> None:
    expired = select(Chat).where(is_expired(), *which)
    erase(*db.session.scalars(expired, execution_options=FRESH))
    # An erasure or an import may have been cut short.
    is_empty = ~select(Chat.id).filter_by(project_id=Project.id).exists()
    for user_id, project_id in db.session.execute(
        select(Project.user_id, Project.id).where(Project.binned, is_empty)
    ).all():
        erase_project_if_empty(user_id, project_id)


def erase(*chats: Chat) -> None:
    """Delete chats for good, a few hundred turns at a time so that other writers get their turn."""
    projects = {(chat.user_id, chat.project_id) for chat in chats if chat.project_id}
    for chat_id, user_id, origin in [(chat.id, chat.user_id, chat.origin) for chat in chats]:
        withholding.make_lasting(user_id, origin)
        more = True
        while more:
            more = _erase_some(chat_id)
            let_others_write()
        current_memory().evict(chat_id)
        current_transcripts().evict(chat_id)
    for user_id, project_id in projects:
        erase_project_if_empty(user_id, project_id)
    if chats:
        empty_journal()


def erase_project_if_empty(user_id: int, project_id: str) -> None:
    """A deleted project lasts as long as its chats do, so that restoring one never lets it out."""
    with writing():
        User.lock(user_id)
        project = db.session.get(Project, project_id, populate_existing=True)
        has_chats = db.session.scalar(select(Chat.id).filter_by(project_id=project_id).limit(1))
        if project is None or not project.binned or has_chats:
            return
        paths = attachments.remove(Attachment.project_id == project_id)
        notes = delete(Note) if project.separate else update(Note).values(project_id=None)
        rows_changed(notes.filter_by(project_id=project_id))
        db.session.delete(project)
    attachments.unlink(paths)
    empty_journal()


def _erase_some(chat_id: str) -> bool:
    with writing():
        chat = Chat.lock(chat_id)
        if chat is None:
            return False
        newest = select(Turn.id, Turn.size).where(Turn.chat_id == chat_id).order_by(Turn.id.desc())
        rows = db.session.execute(newest.limit(TURNS_PER_TRANSACTION + 1).with_for_update()).all()
        bytes_before = accumulate((row.size for row in rows), initial=0)
        fitting = zip(rows[:TURNS_PER_TRANSACTION], bytes_before, strict=False)
        sizes = {row.id: row.size for row, before in fitting if before < BYTES_PER_TRANSACTION}
        # On MySQL the user is locked after the turns, and before the notes and statements that go with them.
        chat.record_change(grown=-sum(sizes.values()))
        paths = attachments.remove(Attachment.chat_id == chat_id)
        rows_changed(delete(Turn).where(Turn.id.in_(sizes)))
        if more := len(sizes) < len(rows):
            # Should this be interrupted, the rest is out of sight and the next clean-up takes it.
            chat.binned_at = _oldest_kept()
        else:
            db.session.delete(chat)
    attachments.unlink(paths)
    return more
