"""Takes back what an import added, except what has been written on or changed since.

Each transaction removes the undo log's items that it has dealt with, so an undo that was cut off can go on.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from flask_babel import gettext as _
from sqlalchemy import delete, select, update

from chat import attachments, bin, branches
from chat.titles import title_from
from database import FRESH, db, in_batches, let_others_run, let_others_write, now, rows_changed, writing
from models import UNFINISHED, Attachment, Chat, Import, ImportItem, Note, SharedTurn, Tombstone, Turn, User
from transfer import projects, saved_prompts
from transfer.schema import SettingsRecord, digest
from transfer.undo_log import Kind, UndoLog

#: Each batch that goes to the bin costs one search of the user's history for repeats.
ITEMS_AT_ONCE = 2000
ITEMS_PER_TRANSACTION = 100


def undo(user: User, record: Import) -> None:
    with writing():
        User.lock(user.id)
        record.undone_at = record.undone_at or now()
    # In this order, a note that is still on a turn is the user's, and merged turns are a chat to be binned.
    steps = {
        Kind.SETTING: _reset,
        Kind.SAVED_PROMPT: saved_prompts.take_back,
        Kind.NOTE: _remove_note,
        Kind.MERGED_CHAT: _unmerge,
        Kind.ANSWER: _shorten,
    }
    for kind, step in steps.items():
        for item in (item for items in _batches(record, kind) for item in items):
            with writing():
                if item.chat_id:
                    Chat.lock(item.chat_id)
                User.lock(user.id)
                # The same undo may be under way in another request.
                if rows_changed(delete(ImportItem).filter_by(id=item.id)):
                    _count_kept(record, not step(user, item))
            if file_ids := item.details.get("files"):
                attachments.discard(Attachment.id.in_(file_ids))
            let_others_write()
    for items in _batches(record, Kind.NEW_CHAT):
        _move_to_bin(user, record, items)
    for item in (item for items in _batches(record, Kind.PROJECT) for item in items):
        if not projects.take_back(user, item):
            with writing():
                User.lock(user.id)
                _count_kept(record, 1)


def take_out_of_bin(undo_log: UndoLog, chat: Chat) -> bool:
    """Restore a chat that an undo put in the bin, as this import's. It keeps all that was forgotten in it."""
    item = db.session.scalar(select(ImportItem).filter_by(chat_id=chat.id, kind=Kind.BINNED_CHAT))
    if item is None or chat.binned_at != datetime.fromisoformat(item.details["binned_at"]):
        return False
    bin.restore(chat)
    with writing():
        undo_log.lock_user()
        item.import_id, item.kind = undo_log.import_id, Kind.NEW_CHAT
    return True


def _batches(record: Import, kind: Kind) -> Iterator[Sequence[ImportItem]]:
    newest = select(ImportItem).filter_by(import_id=record.id, kind=kind).order_by(ImportItem.id.desc())
    while items := db.session.scalars(newest.limit(ITEMS_AT_ONCE), execution_options=FRESH).all():
        yield items


def _count_kept(record: Import, count: int) -> None:
    if count:
        db.session.refresh(record)
        record.report = record.report | {"kept": record.report.get("kept", 0) + count}


def _reset(user: User, item: ImportItem) -> bool:
    name = item.details["name"]
    if name in Tombstone.keys(user.id, Tombstone.Kind.SETTING):
        return False
    setattr(user, name, getattr(SettingsRecord(), name))
    return True


def _remove_note(_user: User, item: ImportItem) -> bool:
    note = db.session.get_one(Note, item.note_id, populate_existing=True)
    if digest(note.text) != item.details["text"]:
        return False
    if before := item.details["before"]:
        note.text, note.written_at = before["text"], datetime.fromisoformat(before["written_at"])
    else:
        db.session.delete(note)
    return True


def _shorten(user: User, item: ImportItem) -> bool:
    turn = db.session.get_one(Turn, item.turn_id, populate_existing=True)
    if turn.unfinished or turn.size != item.details["size"] or turn.chat_id != item.chat_id:
        return False
    if _was_continued(item) or db.session.scalar(select(Note.id).filter_by(turn_id=turn.id).limit(1)):
        return False
    for name, value in item.details["before"].items():
        setattr(turn, name, value)
    # The turn's provider may have been put back too.
    user.sole_recipient = None
    turn.chat.record_change([turn.id], grown=turn.measure())
    return True


def _was_continued(item: ImportItem) -> bool:
    later = select(Turn.id).where(Turn.chat_id == item.chat_id, Turn.id > item.details["newest"])
    return db.session.scalar(later.limit(1)) is not None


def _unused_turns(item: ImportItem) -> tuple[list[int], bool]:
    """The imported turns that nothing has been built on since, and whether those are all of them."""
    sizes = dict(item.details["turns"])
    noted = set(db.session.scalars(select(Note.turn_id).join(Turn).where(Turn.chat_id == item.chat_id)))
    turns = select(Turn.id, Turn.parent_id, Turn.size, Turn.status).filter_by(chat_id=item.chat_id)
    unused, needed = [], set()
    for turn in db.session.execute(turns.order_by(Turn.id.desc())):
        if (
            turn.id in needed
            or turn.id in noted
            or turn.size != sizes.get(turn.id)
            or turn.status in UNFINISHED
        ):
            needed |= {turn.id, turn.parent_id}
        else:
            unused.append(turn.id)
    return unused, needed.isdisjoint(sizes) if item.kind is Kind.MERGED_CHAT else not needed


def _unmerge(user: User, item: ImportItem) -> bool:
    chat = db.session.get_one(Chat, item.chat_id)
    unused, whole = _unused_turns(item)
    if item.details["files"] and _was_continued(item):
        whole = False
    else:
        # These become unsent files, which `undo` discards once this has committed.
        late = update(Attachment).where(Attachment.id.in_(item.details["files"]))
        rows_changed(late.values(chat_id=None, turn_id=None))
    if unused:
        was_shown = chat.last_turn_id in unused
        _split_off(UndoLog(user, item.import_id), chat, unused)
        if was_shown:
            _show_what_is_left(chat, item.details["last_turn_id"])
    if whole and chat.active_at == datetime.fromisoformat(item.details["active_after"]):
        chat.active_at = datetime.fromisoformat(item.details["active_before"])
    chat.record_change()
    return whole


def _split_off(undo_log: UndoLog, chat: Chat, turn_ids: list[int]) -> None:
    """Move turns, which have no children left behind, to a new chat that can go to the bin."""
    apart = Chat(
        user_id=chat.user_id,
        title=title_from(_("%(title)s (from an undone import)", title=chat.title)),
        title_turn_key=chat.title_turn_key,
        private=chat.private,
        project_id=chat.project_id,
        recall_on=chat.recall_on and not chat.binned_at,
        created_at=chat.created_at,
    )
    db.session.add(apart)
    for some in in_batches(turn_ids, branches.IDS_PER_STATEMENT):
        db.session.flush()
        rows_changed(update(Turn).where(Turn.id.in_(some)).values(chat_id=apart.id, on_branch=False))
        rows_changed(update(Attachment).where(Attachment.turn_id.in_(some)).values(chat_id=apart.id))
        rows_changed(delete(SharedTurn).where(SharedTurn.turn_id.in_(some)))
    moved = select(Turn.id, Turn.parent_id, Turn.size, Turn.key, Turn.forgotten).filter_by(chat_id=apart.id)
    turns = {turn.id: turn for turn in db.session.execute(moved)}
    for turn in turns.values():
        if turn.parent_id not in turns:
            rows_changed(update(Turn).filter_by(id=turn.id).values(parent_id=None))
    branches.show(apart, db.session.get_one(Turn, max(turns), populate_existing=True))
    forgotten = [turn.key for turn in turns.values() if turn.forgotten]
    Tombstone.leave(chat.user_id, Tombstone.Kind.FORGOTTEN_TURN, forgotten, chat.id)
    undo_log.new_chats({apart.id: ([(turn.id, turn.size) for turn in turns.values()], apart.instructions)})


def _show_what_is_left(chat: Chat, shown_before: int | None) -> None:
    newest = select(Turn).filter_by(chat_id=chat.id).order_by(Turn.id.desc()).limit(1)
    chat.last_turn_id = None
    if turn := chat.find_turn(shown_before) or db.session.scalar(newest):
        branches.show(chat, turn)


def _move_to_bin(user: User, record: Import, items: Sequence[ImportItem]) -> None:
    listed = select(Chat).where(Chat.id.in_([item.chat_id for item in items]), Chat.binned_at.is_(None))
    chats = {chat.id: chat for chat in db.session.scalars(listed, execution_options=FRESH)}
    going: dict[int, Chat] = {}
    for item in items:
        chat = chats.get(str(item.chat_id))
        if chat and _unused_turns(item)[1] and digest(chat.instructions) == item.details["instructions"]:
            going[item.id] = chat
        let_others_run()
    bin.move_all_to_bin(list(going.values()))
    for some in in_batches(items, ITEMS_PER_TRANSACTION):
        with writing():
            User.lock(user.id)
            kept = 0
            for item in some:
                pending = (ImportItem.id == item.id) & (ImportItem.kind == Kind.NEW_CHAT)
                if (chat := going.get(item.id)) and chat.binned_at:
                    details = item.details | {"binned_at": chat.binned_at.isoformat()}
                    rows_changed(
                        update(ImportItem).where(pending).values(kind=Kind.BINNED_CHAT, details=details)
                    )
                elif rows_changed(delete(ImportItem).where(pending)):
                    kept += item.chat_id in chats
            _count_kept(record, kept)
        let_others_write()
