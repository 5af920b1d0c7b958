"""Deleting one turn, which goes at once and not to the bin."""

from typing import NamedTuple

from sqlalchemy import delete, func, select, update

from chat import attachments, branches
from chat.titles import automatic_title, titles_drawn_from
from database import FRESH, db, empty_journal, rows_changed, writing
from memory import current_memory
from models import Attachment, Chat, Note, Tombstone, Turn
from repeats import removed_items, withholding
from replies.stopping import stop


class LossIfDeleted(NamedTuple):
    """What deleting a turn would take."""

    wordings: int
    notes: int


def loss_of(turn: Turn) -> LossIfDeleted:
    versions = branches.versions_of(turn)
    notes = select(func.count()).where(Note.turn_id.in_([version.id for version in versions]))
    return LossIfDeleted(len({version.question for version in versions}), db.session.scalars(notes).one())


def delete_turn(turn: Turn) -> int:
    """Delete every wording of a question, with every answer. The turns after it close the gap.

    Returns how many later answers repeat it, and so are withheld from models.
    """
    user = turn.chat.user
    stop(turn.chat, only={version.id for version in branches.versions_of(turn)})
    taken_away = list(map(removed_items.of_turn, branches.versions_of(turn)))
    with withholding.of_repeats(user, taken_away):
        _delete(turn)
    current_memory().evict(turn.chat_id)
    empty_journal()
    return withholding.count(user, [cause.name for cause in taken_away])


def _delete(turn: Turn) -> None:
    with writing():
        chat = branches.lock_turn(turn)
        versions = branches.versions_of(turn)
        sizes = {version.id: version.size for version in versions}
        titles = {title for version in versions for title in titles_drawn_from(version)}
        children = update(Turn).where(Turn.chat_id == chat.id, Turn.parent_id.in_(sizes))
        rows_changed(children.values(parent_id=turn.parent_id))
        # On MySQL the user is locked after the turns, and before the notes and statements that go with them.
        db.session.execute(select(Turn.id).where(Turn.id.in_(sizes)).with_for_update())
        chat.record_change(sizes, grown=-sum(sizes.values()))
        keys = [version.key for version in versions]
        Tombstone.leave(chat.user_id, Tombstone.Kind.TURN, keys, chat.id)
        paths = attachments.remove(Attachment.turn_id.in_(sizes))
        rows_changed(delete(Turn).where(Turn.id.in_(sizes)))
        if chat.last_turn_id in sizes:
            _end_branch_after(chat, turn.parent_id)
        if chat.title in titles or chat.title_turn_key in keys:
            chat.title_turn_key = None
            first = select(Turn.question).filter_by(chat_id=chat.id, on_branch=True, forgotten=False)
            chat.title = automatic_title(db.session.scalar(first.order_by(Turn.id).limit(1)) or "")
    attachments.unlink(paths)


def _end_branch_after(chat: Chat, parent_id: int | None) -> None:
    """The turns that followed an earlier wording, if there are any, now follow the parent."""
    chat.last_turn_id = parent_id
    later = select(Turn).filter_by(chat_id=chat.id, parent_id=parent_id).order_by(Turn.id.desc())
    if following := db.session.scalar(later.limit(1), execution_options=FRESH):
        branches.show(chat, following)
