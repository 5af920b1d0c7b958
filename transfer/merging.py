"""Adds to a chat that is already here whatever a later export has gained. Nothing is overwritten."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sqlalchemy import select

from chat import branches
from database import db
from models import Attachment, Chat, Tombstone, Turn
from transfer import answer_parts, removals
from transfer.bulk_insert import Ids, StagedFiles, insert_turns
from transfer.schema import ChatRecord, ParsedChat, TurnRecord, at_rest
from transfer.tree import FOREIGN_KEY, unanswered_key
from transfer.undo_log import ANSWER_COLUMNS, UndoLog


@dataclass
class Difference:
    #: The id here of each of the export's turns that has one.
    ids: Ids = field(default_factory=dict)
    new: list[TurnRecord] = field(default_factory=list)
    #: Turns whose answer has arrived, or gone on, since.
    extended: list[tuple[Turn, TurnRecord]] = field(default_factory=list)
    #: Stored turns, each with only the attachments that it lacks.
    lacking: list[TurnRecord] = field(default_factory=list)
    #: The export's turns that the user has deleted here.
    deleted: list[TurnRecord] = field(default_factory=list)

    def adds_anything(self, files: StagedFiles) -> bool:
        late = (attachment for turn in self.lacking for attachment in turn.attachments)
        return bool(self.new or self.extended) or any(map(files.has, late))


def compare(chat: Chat, parsed: ParsedChat) -> Difference:
    listed = select(Turn.key, Turn.id, Turn.parent_id, Turn.size).where(Turn.chat_id == chat.id)
    stored = db.session.execute(listed).all()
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

    difference.lacking = _lacking_files(chat, parsed, difference.ids)
    if difference.new:
        parent_ids = {row.id: row.parent_id for row in stored}
        kept = removals.without_deleted(chat, parsed, difference.new, difference.ids, parent_ids)
        kept_keys = {turn.key for turn in kept}
        difference.deleted = [turn for turn in difference.new if turn.key not in kept_keys]
        difference.new = kept
    return difference


def _lacking_files(chat: Chat, parsed: ParsedChat, ids: Ids) -> list[TurnRecord]:
    known = [turn for turn in parsed.chat.turns if turn.attachments and (chat.id, turn.key) in ids]
    if not known:
        return []
    rows = db.session.execute(select(Attachment.turn_id, Attachment.name).filter_by(chat_id=chat.id))
    here = Counter(map(tuple, rows))
    lacking = []
    for turn in known:
        absent = []
        for attachment in turn.attachments:
            place = (ids[chat.id, turn.key], attachment.name)
            here[place] -= 1
            if here[place] < 0:
                absent.append(attachment)
        if absent:
            lacking.append(replace(turn, attachments=tuple(absent)))
    return lacking


def _has_gained(here: Turn, turn: TurnRecord, *, same_answer: bool) -> bool:
    """Whether the export's answer is the stored one and more: an ending, or a formula or document within."""
    if here.status != at_rest(here.status) or turn.answer == here.answer:
        return False
    if same_answer and here.provider is None:
        rest = iter(turn.answer)
        return all(character in rest for character in here.answer)
    return turn.answer.startswith(here.answer)


def apply(
    undo_log: UndoLog, chat: Chat, parsed: ParsedChat, difference: Difference, files: StagedFiles
) -> None:
    """Write a difference that was found while `chat` was locked."""
    ids, grown = difference.ids, sum(turn.size for turn in difference.new)
    for here, turn in difference.extended:
        before = {name: getattr(here, name) for name in ANSWER_COLUMNS}
        here.key, here.answer, here.status, here.fault = turn.key, turn.answer, turn.status, turn.fault
        here.model, here.provider = turn.model, turn.provider or here.provider
        here.stored_parts = answer_parts.stored(turn) or here.stored_parts
        grown += here.measure()
        undo_log.answer(here, before)
    # What was kept from other chats there is kept from them here.
    chat.recall_on &= parsed.chat.recall_on and parsed.chat.private <= chat.private
    chat.recall_on &= not is_separate_only_there(chat, parsed.chat)
    chat.record_change(grown=grown)

    shown, active = chat.last_turn_id, chat.active_at
    new = _add_turns(chat, parsed, difference) if difference.new else []
    chat.active_at = max(active, parsed.chat.active_at)
    files.attach(chat.id, _with_dropped(chat, new), ids)
    late = files.attach(chat.id, _with_dropped(chat, difference.lacking), ids)
    times = {"active_before": active.isoformat(), "active_after": chat.active_at.isoformat()}
    sizes = [(ids[chat.id, turn.key], turn.size) for turn in new]
    undo_log.merged_chat(chat.id, sizes, late, {"last_turn_id": shown, **times})


def is_separate_only_there(chat: Chat, record: ChatRecord) -> bool:
    """Whether the export has the chat in a separate project, and here it is in none, or in a shared one."""
    if not (record.project and record.project.separate):
        return False
    project = chat.project
    return project is None or project.origin != record.project.source or project.stays_shared


def remember_deleted(user_id: int, chat_id: str, record: ChatRecord) -> None:
    """Keep an older export from adding the turns that this one says were deleted."""
    if record.deleted:
        Tombstone.leave(user_id, Tombstone.Kind.TURN, record.deleted, chat_id)


def _add_turns(chat: Chat, parsed: ParsedChat, difference: Difference) -> list[TurnRecord]:
    last = chat.last_turn_id and db.session.get(Turn, chat.last_turn_id, populate_existing=True)
    # Once the user has carried the chat on here, what the export adds is a branch beside theirs.
    follows = not last or last.key.startswith(FOREIGN_KEY) or last.id in difference.ids.values()
    new = _after_the_log(chat, difference) if parsed.from_log else difference.new
    new = removals.with_forgotten(chat, parsed, new, difference.ids)
    insert_turns(chat.user_id, {chat.id: new}, set(), difference.ids)
    end = next((turn for turn in new if turn.key == parsed.chat.current), None if last else new[-1])
    if end and follows and (not last or end.created_at >= last.created_at):
        branches.show(chat, db.session.get_one(Turn, difference.ids[chat.id, end.key]))
    return new


def _with_dropped(chat: Chat, turns: list[TurnRecord]) -> Iterator[TurnRecord]:
    """A file that the user has taken out of the model's context stays out when it comes with another turn."""
    if turns := [turn for turn in turns if turn.attachments]:
        dropped = set(db.session.scalars(select(Attachment.name).filter_by(chat_id=chat.id, dropped=True)))
        for turn in turns:
            files = (replace(file, dropped=file.dropped or file.name in dropped) for file in turn.attachments)
            yield replace(turn, attachments=tuple(files))


def _after_the_log(chat: Chat, difference: Difference) -> list[TurnRecord]:
    """Let turns that begin a log go on from the last import's, when the entries before them have expired."""
    imported = select(Turn).where(Turn.chat_id == chat.id, Turn.key.startswith(FOREIGN_KEY))
    newest = db.session.scalar(imported.order_by(Turn.id.desc()).limit(1))
    if newest is None or difference.ids or difference.new[0].created_at < newest.created_at:
        return difference.new
    difference.ids[chat.id, newest.key] = newest.id
    return [replace(turn, parent=turn.parent or newest.key) for turn in difference.new]
