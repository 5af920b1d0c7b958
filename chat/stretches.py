"""The stretch of a branch that a page shows. Its cost does not grow with the chat."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm.attributes import set_committed_value

from chat.branches import path_down
from database import FRESH, db
from models import Attachment, Chat, Turn

TURNS = 20
# Past this, a few very long turns make a page by themselves.
CHARACTERS = 150_000


@dataclass(frozen=True)
class Stretch:
    #: Oldest first, with their attachments loaded.
    turns: list[Turn]
    #: By parent: the ids of every version of that parent's child.
    versions: dict[int | None, list[int]]
    has_newer: bool = False

    @property
    def has_older(self) -> bool:
        return bool(self.turns) and self.turns[0].parent_id is not None


def find_turn(chat: Chat, turn_id: int | None) -> Turn | None:
    return db.session.scalar(select(Turn).filter_by(id=turn_id, chat_id=chat.id)) if turn_id else None


def ending_at(chat: Chat, turn_id: int | None) -> Stretch:
    return _stretch(chat, _take(chat.lineage(turn_id), TURNS)[::-1])


def around(chat: Chat, turn: Turn) -> Stretch:
    before = _take(chat.lineage(turn.id), TURNS // 2)[::-1]
    later = _successors(chat, turn)
    shown = _take(later, TURNS // 2)
    return _stretch(chat, before + shown, has_newer=len(shown) < len(later))


def after(chat: Chat, turn: Turn) -> Stretch:
    later = _successors(chat, turn)
    shown = _take(later, TURNS)
    return _stretch(chat, shown, has_newer=len(shown) < len(later))


def since(chat: Chat, turn_id: int) -> Stretch | None:
    """The current branch from this turn on, or None if that is more than a page."""
    turns = _on_branch_from(chat, turn_id)
    return _stretch(chat, list(turns)) if len(turns) <= TURNS else None


def _on_branch_from(chat: Chat, turn_id: int) -> Sequence[Turn]:
    # An equality, unlike a bare column, lets both databases use the index.
    later = select(Turn).filter_by(chat_id=chat.id, on_branch=True).where(Turn.id >= turn_id)
    return db.session.scalars(later.order_by(Turn.id).limit(TURNS + 1), execution_options=FRESH).all()


def _successors(chat: Chat, turn: Turn) -> Sequence[Turn]:
    if turn.on_branch:
        return _on_branch_from(chat, turn.id + 1)
    ids = path_down(chat, turn.id)[1 : TURNS + 2]
    return db.session.scalars(select(Turn).where(Turn.id.in_(ids)).order_by(Turn.id)).all()


def _take(turns: Iterable[Turn], count: int) -> list[Turn]:
    taken, characters = [], 0
    for turn in turns:
        taken.append(turn)
        characters += len(turn.question) + len(turn.answer)
        if len(taken) == count or (characters > CHARACTERS and len(taken) > 1):
            break
    return taken


def _stretch(chat: Chat, turns: list[Turn], *, has_newer: bool = False) -> Stretch:
    if not turns:
        return Stretch([], {})
    _load_attachments(turns)
    in_chat = select(Turn.id, Turn.parent_id).where(Turn.chat_id == chat.id)
    siblings = in_chat.where(Turn.parent_id.in_([turn.parent_id for turn in turns if turn.parent_id]))
    rows = list(db.session.execute(siblings))
    if turns[0].parent_id is None:
        rows += db.session.execute(in_chat.where(Turn.parent_id.is_(None)))
    versions = defaultdict(list)
    for turn_id, parent_id in sorted(rows):
        versions[parent_id].append(turn_id)
    return Stretch(turns, versions, has_newer)


def _load_attachments(turns: list[Turn]) -> None:
    sent = select(Attachment).where(Attachment.turn_id.in_([turn.id for turn in turns]))
    files = db.session.scalars(sent.order_by(Attachment.id), execution_options=FRESH).all()
    for turn in turns:
        set_committed_value(turn, "attachments", [file for file in files if file.turn_id == turn.id])
