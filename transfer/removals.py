"""Carries what the user has deleted or forgotten over to the turns that a later export adds."""

from collections import defaultdict
from dataclasses import replace

from sqlalchemy import select

from database import db
from models import Chat, Tombstone, Turn, User
from transfer.bulk_insert import Ids
from transfer.schema import ChatRecord, ParsedChat, TurnRecord
from transfer.tree import FOREIGN_KEY, unanswered_key

#: A shorter question, such as "Go on", can come twice in a chat and mean two things.
DISTINCTIVE_BYTES = 24


def without_deleted(
    chat: Chat, parsed: ParsedChat, new: list[TurnRecord], ids: Ids, parent_ids: dict[int, int | None]
) -> list[TurnRecord]:
    """Leave out every version of a deleted turn, and close the gap as deleting does."""
    tombstones = set(map(unanswered_key, Tombstone.keys(chat.user_id, Tombstone.Kind.TURN, chat.id)))
    deleted = {turn.key for turn in new if unanswered_key(turn.key) in tombstones}
    deleted |= _gaps(chat, parsed, ids, parent_ids)
    places = {turn.parent for turn in new if turn.key in deleted}
    parent_of_deleted: dict[str | None, str | None] = {}
    kept = []
    for turn in new:
        parent = parent_of_deleted.get(turn.parent, turn.parent)
        if turn.parent in places:
            parent_of_deleted[turn.key] = parent
        else:
            kept.append(replace(turn, parent=parent))
    return kept


def _gaps(chat: Chat, parsed: ParsedChat, ids: Ids, parent_ids: dict[int, int | None]) -> set[str]:
    """Turns that lie between two which are neighbours here. The first release left no other trace."""
    parents = {turn.key: turn.parent for turn in parsed.chat.turns}
    gaps: set[str] = set()
    for turn in parsed.chat.turns:
        if turn_id := ids.get((chat.id, turn.key)):
            between, above = [], turn.parent
            while above is not None and (chat.id, above) not in ids:
                between.append(above)
                above = parents[above]
            # An older log may simply reach further back.
            if parent_ids[turn_id] == ids.get((chat.id, above)) and (above or not parsed.from_log):
                gaps.update(between)
    return gaps


def with_forgotten(chat: Chat, parsed: ParsedChat, new: list[TurnRecord], ids: Ids) -> list[TurnRecord]:
    """Mark the new turns that ask a forgotten question again, in the same words or in others."""
    listed = select(Turn.key, Turn.parent_id, Turn.question).filter_by(chat_id=chat.id, forgotten=True)
    forgotten = db.session.execute(listed).all()
    keys = {row.key for row in forgotten} | Tombstone.keys(
        chat.user_id, Tombstone.Kind.FORGOTTEN_TURN, chat.id
    )
    questions = set(map(unanswered_key, keys))
    regenerable = {(row.parent_id, row.question) for row in forgotten}

    # Where the export itself has a turn as forgotten, the user chose to keep the turns that it does not mark.
    marked = {turn.key: turn.forgotten for turn in parsed.chat.turns}
    unknown_there = [row for row in forgotten if not marked.get(row.key, not row.key.startswith(FOREIGN_KEY))]
    places = {row.parent_id for row in unknown_there}
    distinctive = {row.question for row in unknown_there if len(row.question.encode()) >= DISTINCTIVE_BYTES}
    kept_wordings = defaultdict(set)
    for turn in parsed.chat.turns:
        if (chat.id, turn.key) in ids and turn.key not in keys:
            kept_wordings[turn.parent].add(turn.question)

    def repeats(turn: TurnRecord) -> bool:
        # No stored turn has the parent 0, which stands for one that is itself new.
        place = ids.get((chat.id, turn.parent), 0) if turn.parent else None
        if unanswered_key(turn.key) in questions or (place, turn.question) in regenerable:
            return True
        is_like = place in places or turn.question in distinctive
        return is_like and turn.question not in kept_wordings[turn.parent]

    # What was in the bin there must not come into force here.
    binned = parsed.chat.binned_at and not chat.binned_at
    return [replace(turn, forgotten=True) if binned or repeats(turn) else turn for turn in new]


class RemovedQuestions:
    """Finds them in a chat that is new here: one that was branched off there, or that has no lasting id."""

    def __init__(self, user: User) -> None:
        imported = (Chat.user_id == user.id) & Turn.forgotten & Turn.key.startswith(FOREIGN_KEY)
        forgotten = db.session.execute(select(Turn.key, Turn.question).join(Chat).where(imported))
        self._forgotten = {(unanswered_key(key), question) for key, question in forgotten}
        # A deleted turn has left only its key. That proves the same words only where keys are made of them.
        deleted = select(Tombstone.key).filter_by(user_id=user.id, kind=Tombstone.Kind.TURN)
        deleted = deleted.join(Chat).where(Chat.source.startswith("ai-studio:"))
        self._deleted = set(map(unanswered_key, db.session.scalars(deleted)))

    def forget_in(self, chat: ChatRecord) -> None:
        for turn in chat.turns if self._forgotten or self._deleted else ():
            key = unanswered_key(turn.key)
            turn.forgotten |= key in self._deleted or (key, turn.question) in self._forgotten
