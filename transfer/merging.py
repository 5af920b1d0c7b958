"""Adds to a chat that is already here whatever a later export has gained. Nothing is overwritten."""

from dataclasses import dataclass, field, replace

from sqlalchemy import select

from chat import branches
from database import db
from models import Chat, Turn
from transfer.rows import Ids, insert_turns
from transfer.schema import ParsedChat, TurnRecord
from transfer.tree import FOREIGN_KEY, unanswered_key


@dataclass
class Difference:
    #: The id here of each of the export's turns that has one.
    ids: Ids = field(default_factory=dict)
    new: list[TurnRecord] = field(default_factory=list)
    #: Turns whose answer has arrived, or gone on, since.
    extended: list[tuple[Turn, TurnRecord]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.new or self.extended)


def compare(chat: Chat, parsed: ParsedChat) -> Difference:
    stored = db.session.execute(select(Turn.key, Turn.id, Turn.size).where(Turn.chat_id == chat.id)).all()
    by_key = {row.key: row for row in stored}
    offered = {turn.key for turn in parsed.chat.turns}
    # Keys that the export lacks: questions since answered there, or answers that an older export awaits.
    by_question = {unanswered_key(row.key): row for row in stored if row.key not in offered}

    difference = Difference()
    for turn in parsed.chat.turns:
        other_keys = (key for key in parsed.other_keys.get(turn.key, ()) if key not in offered)
        row = by_key.get(turn.key) or next((by_key.pop(key) for key in other_keys if key in by_key), None)
        same_answer = row is not None
        question = unanswered_key(turn.key)
        if row is None and (other := by_question.get(question)) and question in {turn.key, other.key}:
            row = by_question.pop(question)
        if row and (turn.size > row.size or (turn.answer and row.key != turn.key)):
            here = db.session.get_one(Turn, row.id, populate_existing=True)
            if _has_gained(here, turn, same_answer=same_answer):
                difference.extended.append((here, turn))
            elif not same_answer:
                # It has been answered here meanwhile, so the export's answer is another version.
                row = None
        if row:
            difference.ids[chat.id, turn.key] = row.id
        else:
            difference.new.append(turn)
    return difference


def _has_gained(here: Turn, turn: TurnRecord, *, same_answer: bool) -> bool:
    """Whether the export's answer is the stored one and more: an ending, or a formula or document within."""
    if here.unfinished or turn.answer == here.answer:
        return False
    if same_answer and here.provider is None:
        rest = iter(turn.answer)
        return all(character in rest for character in here.answer)
    return turn.answer.startswith(here.answer)


def apply(chat: Chat, parsed: ParsedChat, difference: Difference) -> None:
    """Write a difference that was found while `chat` was locked."""
    grown = sum(turn.size for turn in difference.new)
    for here, turn in difference.extended:
        here.key, here.answer, here.status, here.fault = turn.key, turn.answer, turn.status, turn.fault
        here.model = turn.model
        grown += here.measure()
    chat.record_change(grown=grown)

    last = chat.last_turn_id and db.session.get(Turn, chat.last_turn_id, populate_existing=True)
    # Once the user has carried the chat on here, what the export adds is a branch beside theirs.
    follows = not last or last.key.startswith(FOREIGN_KEY) or last.id in difference.ids.values()
    new = _after_the_log(chat, difference) if parsed.from_log else difference.new
    insert_turns({chat.id: new}, set(), difference.ids)
    end = next((turn for turn in new if turn.key == parsed.chat.current), None)
    if end and follows and (not last or end.created_at >= last.created_at):
        branches.show(chat, db.session.get_one(Turn, difference.ids[chat.id, end.key]))
    chat.active_at = max(chat.active_at, parsed.chat.active_at)


def _after_the_log(chat: Chat, difference: Difference) -> list[TurnRecord]:
    """Let turns that begin a log go on from the last import's, when the entries before them have expired."""
    imported = select(Turn).where(Turn.chat_id == chat.id, Turn.key.startswith(FOREIGN_KEY))
    newest = db.session.scalar(imported.order_by(Turn.id.desc()).limit(1))
    if newest is None or difference.ids or difference.new[0].created_at < newest.created_at:
        return difference.new
    difference.ids[chat.id, newest.key] = newest.id
    return [replace(turn, parent=turn.parent or newest.key) for turn in difference.new]
