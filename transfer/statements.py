"""Our own export carries its statements. In anything else they are found as it is imported.

Reading our own again would take up what was passed over: a program's message, or a "Remember…" since undone.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields

from sqlalchemy import select

from about_you import finding
from database import db
from models import OPENING_CHARACTERS, Statement, Turn
from transfer.schema import ChatRecord, StatementRecord, TurnRecord

_FIELDS = [field.name for field in fields(StatementRecord)]


def records(turns: Sequence[Turn]) -> dict[int, tuple[StatementRecord, ...]]:
    found: dict[int, tuple[StatementRecord, ...]] = defaultdict(tuple)
    stored = select(Statement).where(Statement.turn_id.in_([turn.id for turn in turns]))
    for row in db.session.scalars(stored.order_by(Statement.id)):
        found[row.turn_id] += (StatementRecord(**{name: getattr(row, name) for name in _FIELDS}),)
    return found


def find_in(chat: ChatRecord, turns: Iterable[TurnRecord]) -> None:
    """Add to each record's statements. This is slow enough to do before the transaction begins."""
    opening = chat.turns[0].question[:OPENING_CHARACTERS] if chat.title_turn_key else chat.title
    for turn in () if chat.private else turns:
        if turn.copied:
            turn.statements = ()
        elif not chat.has_all_statements:
            listed = {each.start for each in turn.statements}
            found = finding.find(turn.question, opening)
            turn.statements += tuple(
                StatementRecord(**each._asdict()) for each in found if each.start not in listed
            )


def store(user_id: int, turns: Iterable[tuple[int, TurnRecord]]) -> None:
    """Add the statements of new turns, each given with its id."""

    def found(turn: TurnRecord) -> list[finding.FoundStatement]:
        return [
            finding.FoundStatement(**{name: getattr(each, name) for name in _FIELDS})
            for each in turn.statements
        ]

    finding.store(user_id, ((turn_id, turn.created_at, found(turn)) for turn_id, turn in turns))
