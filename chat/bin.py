"""The bin, in which a deleted chat stays for 30 days."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, select, tuple_, update

from chat import attachments, branches
from chat.listing import CHATS_PER_PAGE
from database import FRESH, db, empty_journal, in_batches, let_others_write, now, rows_changed, writing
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
        for some in in_batches(ids, CHATS_PER_TRANSACTION):
            with writing():
                for chat in lock_all(some):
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
    if not _restore([chat.id]):
        raise branches.AlreadyDeleted
    withholding.release(chat.user, [chat.origin])


def restore_all(user: User, binned_at: datetime) -> None:
    """Undo the move that `BinnedChats.at` names."""
    moved = select(Chat.id).where(_in_bin(user), Chat.binned_at == binned_at)
    while ids := db.session.scalars(moved.limit(CHATS_PER_TRANSACTION)).all():
        withholding.release(user, [chat.origin for chat in _restore(ids)])
        let_others_write()


def _restore(ids: Sequence[str]) -> list[Chat]:
    """Returns those that had not been deleted permanently."""
    with writing():
        kept = [chat for chat in lock_all(ids) if not chat.binned_at or chat.binned_at > _oldest_kept()]
        for chat in kept:
            chat.binned_at = None
            chat.record_change()
            if project := chat.project:
                project.binned = False
    return kept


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
    origins: dict[int, dict[str, str]] = defaultdict(dict)
    for chat in chats:
        origins[chat.user_id][chat.id] = chat.origin
    for user_id, by_id in origins.items():
        for ids in in_batches(by_id, CHATS_PER_TRANSACTION):
            withholding.make_lasting(user_id, [by_id[chat_id] for chat_id in ids])
            while _erase_some(ids):
                let_others_write()
            for chat_id in ids:
                current_memory().evict(chat_id)
                current_transcripts().evict(chat_id)
            let_others_write()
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


def _erase_some(chat_ids: Sequence[str]) -> bool:
    """Of one user's chats, the highest ids first and each from its end. Returns whether any is left."""
    with writing():
        chats = lock_all(chat_ids)
        newest = select(Turn.id, Turn.chat_id, Turn.size).where(Turn.chat_id.in_(chat_ids))
        newest = newest.order_by(Turn.chat_id.desc(), Turn.id.desc())
        rows = db.session.execute(newest.limit(TURNS_PER_TRANSACTION + 1).with_for_update()).all()
        bytes_before = accumulate((row.size for row in rows), initial=0)
        fitting = zip(rows[:TURNS_PER_TRANSACTION], bytes_before, strict=False)
        taken = [row for row, before in fitting if before < BYTES_PER_TRANSACTION]
        unfinished_id = rows[len(taken)].chat_id if len(taken) < len(rows) else ""
        reached = [chat for chat in chats if chat.id >= unfinished_id]
        # On MySQL the user is locked after the turns, and before the notes and statements that go with them.
        for chat in reached:
            chat.record_change(grown=-sum(row.size for row in taken if row.chat_id == chat.id))
        paths = attachments.remove(Attachment.chat_id.in_([chat.id for chat in reached]))
        rows_changed(delete(Turn).where(Turn.id.in_([row.id for row in taken])))
        for chat in reached:
            if chat.id == unfinished_id:
                # Should this be interrupted, the rest is out of sight and the next clean-up takes it.
                chat.binned_at = _oldest_kept()
            else:
                db.session.delete(chat)
    attachments.unlink(paths)
    return bool(unfinished_id)


def lock_all(chat_ids: Sequence[str]) -> list[Chat]:
    """Those that are still there. On MySQL every chat is locked, in one order, before the user is."""
    return list(filter(None, map(Chat.lock, sorted(chat_ids))))
