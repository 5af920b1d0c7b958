"""Carries through an export what keeps forgetting in force: which answers are withheld, and what they saw."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import insert, select

from database import db
from models import Chat, Statement, Turn, Withholding
from repeats.tracing import GivenContext
from transfer.schema import TurnRecord, WithholdingRecord


def record_fields(turns: Sequence[Turn]) -> dict[int, dict[str, Any]]:
    """The `withholdings` and `quoted_chats` of each turn's record."""
    ids = [turn.id for turn in turns]
    withholdings = defaultdict(list)
    for row in db.session.scalars(
        select(Withholding).where(Withholding.turn_id.in_(ids)).order_by(Withholding.cause)
    ):
        withholdings[row.turn_id].append(WithholdingRecord(cause=row.cause, overruled=row.overruled))
    given = select(Turn.id, Turn.chat_id, Turn.created_at, Turn.given).where(Turn.id.in_(ids))
    shown = [GivenContext.of(*row) for row in db.session.execute(given)]
    seen = {turn_id for each in shown for turn_id in each.turn_ids}
    origins = dict(db.session.execute(select(Turn.id, Chat.origin).join(Chat).where(Turn.id.in_(seen))).all())
    stated = select(Statement.id, Chat.origin).join(Turn, Turn.id == Statement.turn_id).join(Chat)
    statement_ids = {statement_id for each in shown for statement_id in each.statement_ids}
    stated_in = dict(db.session.execute(stated.where(Statement.id.in_(statement_ids))).all())

    own_origins = {turn.chat_id: turn.chat.origin for turn in turns}

    def quoted_chats(each: GivenContext) -> tuple[str, ...]:
        others = set(map(origins.get, each.turn_ids)) - {own_origins[each.chat_id]}
        found = [*each.chats, *others, *map(stated_in.get, each.statement_ids)]
        if each.earlier_runs:
            found.append(own_origins[each.chat_id])
        return tuple(sorted(set(filter(None, found))))

    return {
        each.turn_id: {
            "withholdings": tuple(withholdings[each.turn_id]),
            "quoted_chats": quoted_chats(each),
        }
        for each in shown
    }


def columns(turn: TurnRecord) -> dict[str, Any]:
    return {
        "withheld": any(not each.overruled for each in turn.withholdings),
        "given": {"chats": turn.quoted_chats} if turn.quoted_chats else None,
    }


def store(turns: Iterable[tuple[int, TurnRecord]]) -> None:
    """Add the withholdings of new turns, each given with its id."""
    rows = [
        {"turn_id": turn_id, "cause": cause, "overruled": overruled}
        for turn_id, turn in turns
        for cause, overruled in {each.cause: each.overruled for each in turn.withholdings}.items()
    ]
    if rows:
        db.session.connection().execute(insert(Withholding), rows)
