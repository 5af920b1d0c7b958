"""What a page shows around its answers: thoughts, steps, whether memory was used, and newly kept statements.

It takes one query for the page, which reads of the long columns only what it needs, and a second if an
answer called `remember`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Boolean, Text, bindparam, case, cast, or_, select
from sqlalchemy.orm import aliased

import privacy
from config import current_settings
from database import db, now
from models import STATEMENT_IS_CHOSEN, STATEMENT_IS_LASTING, Chat, Statement, Status, Turn
from parts import Part, from_json, thoughts_of
from recall.extension import current_recall
from tools.memory_tool import stored_references

#: The keys of `Turn.given` that count as memory. The window and its files go with every message.
KINDS_OF_MEMORY = ("quotes", "statements", "notes", "project_files", "earlier")
#: Longer thoughts, like those of every turn but the newest, are fetched when they are opened.
THOUGHT_CHARACTERS_SHOWN = 10_000
STATEMENTS_NEW_FOR = timedelta(days=1)

_OLDER = aliased(Statement)
_IS_REPEAT = (
    select(_OLDER.id)
    .where(_OLDER.user_id == Statement.user_id, _OLDER.key == Statement.key, _OLDER.id < Statement.id)
    .join(_older_turn := aliased(Turn), _older_turn.id == _OLDER.turn_id)
    .where(_older_turn.on_branch, ~_older_turn.forgotten)
    .exists()
)
# The embedding drops many a sentence that its words alone would keep, so none is announced before that.
_IS_JUDGED = Statement.embedded | STATEMENT_IS_CHOSEN | bindparam("by_words_alone", type_=Boolean)
_IS_NEW = (Statement.said_at > bindparam("since")) & STATEMENT_IS_LASTING & _IS_JUDGED & ~_IS_REPEAT
_PARTS_AS_TEXT = cast(Turn.stored_parts, Text)
_SHOWS_PARTS = or_(
    Turn.id == bindparam("newest"),
    Turn.status == Status.STREAMING,
    _PARTS_AS_TEXT.contains('"tool_call"'),
    _PARTS_AS_TEXT.contains('"code"'),
)
_EXTRAS = (
    select(
        Turn.id,
        _PARTS_AS_TEXT.contains('"thought"').label("has_thoughts"),
        case((_SHOWS_PARTS, Turn.stored_parts)).label("parts"),
        Turn.given["looked_up"].label("looked_up"),
        Turn.given["lacked_web"].label("lacked_web"),
        *(Turn.given[kind].label(kind) for kind in KINDS_OF_MEMORY),
        Statement.id.label("statement_id"),
        Statement.text,
        Statement.removed,
    )
    .outerjoin(Statement, (Statement.turn_id == Turn.id) & _IS_NEW)
    .where(Turn.id.in_(bindparam("turns")))
)


class NewStatement(NamedTuple):
    id: int
    text: str
    removed: bool


@dataclass
class AnswerDetails:
    has_thoughts: bool = False
    #: Empty if the page is to fetch them.
    thoughts: str = ""
    #: They may be left out, unless it has steps or is being written.
    parts: tuple[Part, ...] = ()
    #: Those of `KINDS_OF_MEMORY` that the model was given.
    memory: Sequence[str] = ()
    #: Web was switched on, but the model could not be given its tools.
    lacked_web: bool = False
    statements: list[NewStatement] = field(default_factory=list)


def load(chat: Chat, turns: Sequence[Turn]) -> dict[int, AnswerDetails]:
    """By id, for every one of the turns, even if it has just been deleted."""
    by_id = {turn.id: turn for turn in turns}
    found = {turn_id: AnswerDetails() for turn_id in by_id}
    keeps_statements = privacy.uses_memory(chat) and current_settings().about_tokens > 0
    values = {"turns": list(by_id), "newest": chat.last_turn_id, "since": now() - STATEMENTS_NEW_FOR}
    values["by_words_alone"] = not current_recall().embedder.is_worth_asking
    remembered: dict[int, list[int]] = {}
    for row in db.session.execute(_EXTRAS, values):
        turn, extras = by_id[row.id], found[row.id]
        extras.has_thoughts = bool(row.has_thoughts)
        extras.lacked_web = bool(row.lacked_web)
        extras.memory = [kind for kind in KINDS_OF_MEMORY if getattr(row, kind)]
        if row.looked_up and not row.quotes:
            extras.memory = ["quotes", *extras.memory]
        extras.parts = from_json(row.parts, turn.answer) if row.parts or turn.unfinished else ()
        if keeps_statements and (statement_ids := stored_references(extras.parts, "statements")):
            remembered[turn.id] = statement_ids
        thoughts = thoughts_of(extras.parts)
        is_shown = turn.id == chat.last_turn_id and len(thoughts) <= THOUGHT_CHARACTERS_SHOWN
        extras.thoughts = thoughts if turn.unfinished or is_shown else ""
        if row.statement_id and keeps_statements and turn.on_branch and privacy.may_be_given(turn):
            extras.statements.append(NewStatement(row.statement_id, row.text, row.removed))
            extras.statements.sort()
    if remembered:
        _add_remembered(chat, found, remembered)
    return found


def _add_remembered(chat: Chat, found: dict[int, AnswerDetails], ids: dict[int, list[int]]) -> None:
    """Add what each answer's calls to `remember` kept, which may be from an earlier question."""
    in_force = (
        select(Statement.id, Statement.text, Statement.removed)
        .join(Turn)
        .where(Statement.id.in_(set().union(*ids.values())), Turn.chat_id == chat.id)
        .where(Turn.on_branch, privacy.TURN_IN_FORCE)
    )
    statements = list(map(NewStatement._make, db.session.execute(in_force)))
    for turn_id, own in ids.items():
        extras = found[turn_id]
        extras.statements = sorted({*extras.statements, *(each for each in statements if each.id in own)})
