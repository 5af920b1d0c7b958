"""One page of a branch's turns, at a cost that does not grow with the chat."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil

from sqlalchemy import bindparam, select
from sqlalchemy.orm.attributes import set_committed_value

from chat import answer_details
from chat.branches import path_down
from chat.listing import find_again
from database import FRESH, by_index, db
from models import Attachment, Chat, Turn

TURNS = 20
# Past this, a few very long turns make a page by themselves.
CHARACTERS = 150_000
#: A page opens with turns that take this many lines, which is 2,200 px or more.
OPENING_LINES = 80
#: A short question and an answer's buttons are as high as this.
LINES_AROUND_AN_ANSWER = 6
WIDEST_LINE = 110

_IN_CHAT = select(Turn).filter_by(chat_id=bindparam("chat"))
# An equality, unlike a bare column, lets both databases use the index.
_ONWARD = by_index(
    _IN_CHAT.filter_by(on_branch=True).where(Turn.id >= bindparam("turn")).order_by(Turn.id).limit(TURNS + 1),
    Turn,
    "ix_turns_chat_id_on_branch_id",
)
_LINKS = _IN_CHAT.with_only_columns(Turn.id, Turn.parent_id)
_CHILDREN = _LINKS.where(Turn.parent_id.in_(bindparam("parents")))
_ROOTS = _LINKS.where(Turn.parent_id.is_(None))
_FILES = (
    select(Attachment)
    .where(Attachment.turn_id.in_(bindparam("turns")))
    .order_by(Attachment.position, Attachment.id)
)


@dataclass(frozen=True)
class TurnPage:
    #: Oldest first, with their attachments loaded.
    turns: list[Turn]
    #: By parent: the ids of every version of that parent's child.
    versions: dict[int | None, list[int]]
    has_newer: bool = False
    #: By turn.
    extras: dict[int, answer_details.AnswerDetails] = field(default_factory=dict)

    @property
    def has_older(self) -> bool:
        return bool(self.turns) and self.turns[0].parent_id is not None


def ending_at(chat: Chat, turn_id: int | None) -> TurnPage:
    return _page(chat, _take(chat.lineage(turn_id), TURNS)[::-1])


def latest(chat: Chat, *, one_screen: bool = False) -> TurnPage:
    """The end of the current branch, even if that moves while it is being read."""
    while True:
        last_turn_id = chat.last_turn_id
        lineage = chat.lineage(last_turn_id)
        page = _page(chat, _take(_one_screen(lineage) if one_screen else lineage, TURNS)[::-1])
        if page.turns or not last_turn_id or not find_again(chat.id) or chat.last_turn_id == last_turn_id:
            return page


def around(chat: Chat, turn: Turn) -> TurnPage:
    before = _take(chat.lineage(turn.id), TURNS // 2)[::-1]
    later = _successors(chat, turn)
    shown = _take(later, TURNS // 2)
    return _page(chat, before + shown, has_newer=len(shown) < len(later))


def after(chat: Chat, turn: Turn) -> TurnPage:
    later = _successors(chat, turn)
    shown = _take(later, TURNS)
    return _page(chat, shown, has_newer=len(shown) < len(later))


def since(chat: Chat, turn_id: int) -> TurnPage | None:
    """The current branch from this turn on, or None if that is more than a page."""
    turns = _on_branch_from(chat, turn_id)
    return _page(chat, list(turns)) if len(turns) <= TURNS else None


def _on_branch_from(chat: Chat, turn_id: int) -> Sequence[Turn]:
    return db.session.scalars(_ONWARD, {"chat": chat.id, "turn": turn_id}, execution_options=FRESH).all()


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


def _one_screen(turns: Iterable[Turn]) -> Iterator[Turn]:
    """As many as it takes to fill a tall screen, and every one that the page has to follow."""
    lines = 0
    for turn in turns:
        yield turn
        lines += LINES_AROUND_AN_ANSWER
        lines += sum(ceil(len(line) / WIDEST_LINE) for line in turn.answer.splitlines())
        if lines >= OPENING_LINES and not turn.unfinished:
            return


def _page(chat: Chat, turns: list[Turn], *, has_newer: bool = False) -> TurnPage:
    if not turns:
        return TurnPage([], {})
    _load_attachments(turns)
    parents = [turn.parent_id for turn in turns if turn.parent_id]
    rows = list(db.session.execute(_CHILDREN, {"chat": chat.id, "parents": parents}))
    if turns[0].parent_id is None:
        rows += db.session.execute(_ROOTS, {"chat": chat.id})
    versions = defaultdict(list)
    # A turn that was deleted or moved since it was read is shown as it was, until the page catches up.
    parent_ids = {row.id: row.parent_id for row in rows} | {turn.id: turn.parent_id for turn in turns}
    for turn_id, parent_id in sorted(parent_ids.items()):
        versions[parent_id].append(turn_id)
    return TurnPage(turns, versions, has_newer, answer_details.load(chat, turns))


def _load_attachments(turns: list[Turn]) -> None:
    files = db.session.scalars(_FILES, {"turns": [turn.id for turn in turns]}, execution_options=FRESH).all()
    for turn in turns:
        own = [file for file in files if file.turn_id == turn.id]
        set_committed_value(turn, "attachments", [file for file in own if not file.generated])
        set_committed_value(turn, "generated_images", [file for file in own if file.generated])
