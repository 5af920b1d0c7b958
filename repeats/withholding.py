"""Keeps the answers that repeat something from models, for as long as that is forgotten."""

import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

from sqlalchemy import ColumnElement, delete, func, select, update

from database import db, empty_journal, rows_changed, writing
from models import UNFINISHED, Chat, Status, Turn, User, Withholding
from parts import Part
from repeats import removed_items, step_texts
from repeats.removed_items import RemovedItem
from repeats.tracing import RepeatTracer

MOST_LISTED = 200
CAUSES_AT_ONCE = 2000

_IN_FORCE = ~Withholding.overruled & Withholding.pending.is_(None)


#: Given a cause's name and a chat's id, whether that chat's answers may not repeat it.
Applies = Callable[[str, str], bool]


@contextmanager
def of_repeats(
    user: User, taken_away: Sequence[RemovedItem], applies: Applies = lambda *_: True
) -> Iterator[None]:
    """Withhold whatever repeats the things that the block takes away. Call this outside `writing()`.

    The repeats go first, so that a crash leaves too much withheld and never too little.
    """
    traces = [
        RepeatTracer(user, taken_away[n : n + CAUSES_AT_ONCE])
        for n in range(0, len(taken_away), CAUSES_AT_ONCE)
    ]
    for trace in traces:
        _withhold(trace, applies)
    yield
    # Replies that began meanwhile were still shown it.
    for trace in traces:
        _withhold(trace, applies)


def release(user: User, names: Collection[str]) -> None:
    """Give back the answers that were withheld for these causes alone."""
    rows = select(Turn.chat_id, Turn.id).join(Withholding).join(Chat).where(Chat.user_id == user.id)
    for chat_id, turn_id in db.session.execute(rows.where(Withholding.cause.in_(names)).distinct()).all():
        release_answer(chat_id, turn_id, names)


def release_answer(chat_id: str, turn_id: int, names: Collection[str]) -> None:
    with _changing(chat_id, turn_id):
        rows_changed(delete(Withholding).where(Withholding.turn_id == turn_id, Withholding.cause.in_(names)))


def make_lasting(user_id: int, origin: str) -> None:
    """For a chat that is to be erased: an older export can bring its name back, with only some of it."""
    of_chat = (Withholding.cause == origin) & _IN_FORCE
    owned = select(Turn.id).join(Withholding).join(Chat).where(Chat.user_id == user_id)
    for turn_id in db.session.scalars(owned.where(of_chat)).all():
        with writing():
            repeat = update(Withholding).where(Withholding.turn_id == turn_id, of_chat)
            rows_changed(repeat.values(cause=lasting_cause()))


def lasting_cause() -> str:
    """A name that nothing else has, so that nothing which is brought back releases its answer."""
    return f"erased {secrets.token_hex(8)}"


def overrule(turn: Turn) -> None:
    """The user wants this answer given to models, whatever it repeats."""
    with _changing(turn.chat_id, turn.id):
        rows_changed(
            update(Withholding).where(Withholding.turn_id == turn.id, _IN_FORCE).values(overruled=True)
        )


def judge_before_ending(turn: Turn) -> None:
    """Do the slow part of `settle` with no lock held, for an answer that is whole and about to end."""
    verdicts = _verdicts(turn)
    with _changing(turn.chat_id, turn.id):
        _record(turn, verdicts)
    # What waited may have been a copy of something deleted.
    empty_journal()


def parts_in_force(turn: Turn, parts: Sequence[Part]) -> Sequence[Part]:
    """What a model may have back of an answer that it is still writing."""
    if not (turn.withheld and parts and (pending := _pending(turn))):
        return parts
    trace = RepeatTracer(turn.chat.user, pending)
    return list(step_texts.without_repeats(parts, lambda text: bool(trace.examine_text(turn, text))))


def settle(turn: Turn) -> None:
    """Judge an answer of a locked chat that was still being written when something was taken away."""
    _record(turn, _verdicts(turn))
    turn.withheld = bool(
        db.session.scalar(select(func.count()).where(Withholding.turn_id == turn.id, ~Withholding.overruled))
    )


def check_everything(user: User, deleted: Sequence[RemovedItem] = ()) -> None:
    """Look for repeats of all that is forgotten or in the bin, as `User.repeats_unchecked` asks."""
    own = Chat.user_id == user.id
    forgotten = db.session.scalars(select(Turn).join(Chat).where(own, Turn.forgotten)).all()
    binned = db.session.scalars(select(Chat).where(own, Chat.binned_at.is_not(None))).all()
    taken_away = [*map(removed_items.of_turn, forgotten), *removed_items.of_chats(binned), *deleted]
    with of_repeats(user, taken_away), writing():
        rows_changed(update(User).filter_by(id=user.id).values(repeats_unchecked=False))


def withheld(user: User, names: Collection[str] | None = None) -> Sequence[Turn]:
    """The newest answers that are withheld for these causes, or for any, and that the user can open."""
    newest = select(Turn).where(_is_withheld(user, names)).order_by(Turn.id.desc()).limit(MOST_LISTED)
    return db.session.scalars(newest).all()


def count(user: User, names: Collection[str] | None = None) -> int:
    return db.session.scalars(select(func.count(Turn.id)).where(_is_withheld(user, names))).one()


def _verdicts(turn: Turn) -> dict[str, bool]:
    """For each cause that waits for this answer, whether the answer repeats it."""
    pending = _pending(turn)
    repeated = RepeatTracer(turn.chat.user, pending).examine(turn) if pending else set()
    return {cause.name: cause.name in repeated for cause in pending}


def _pending(turn: Turn) -> list[RemovedItem]:
    rows = db.session.scalars(select(Withholding.pending).filter_by(turn_id=turn.id))
    return [RemovedItem(**row) for row in rows if row]


def _record(turn: Turn, verdicts: dict[str, bool]) -> None:
    if verdicts:
        judged = (Withholding.turn_id == turn.id) & Withholding.cause.in_(verdicts)
        repeated = [name for name, is_repeated in verdicts.items() if is_repeated]
        rows_changed(delete(Withholding).where(judged, Withholding.cause.not_in(repeated)))
        rows_changed(update(Withholding).where(judged).values(pending=None))


def _is_withheld(user: User, names: Collection[str] | None) -> ColumnElement[bool]:
    rows = select(Withholding.turn_id).where(_IN_FORCE)
    owned = Turn.chat.has((Chat.user_id == user.id) & Chat.binned_at.is_(None))
    return (
        Turn.id.in_(rows if names is None else rows.where(Withholding.cause.in_(names)))
        & ~Turn.forgotten
        & owned
    )


def _withhold(trace: RepeatTracer, applies: Applies) -> None:
    # Asked first, so that a reply which ends during the trace is not missed by both.
    running = (
        select(Turn.chat_id, Turn.id)
        .join(Chat)
        .where(Chat.user_id == trace.user.id, Turn.status.in_(UNFINISHED))
        # One that waits to go on has been shown something already.
        .where((Turn.status == Status.STREAMING) | Turn.given.is_not(None))
    )
    streaming = db.session.execute(running).all()
    for shown, names in trace.advance():
        if applying := [name for name in names if applies(name, shown.chat_id)]:
            with _changing(shown.chat_id, shown.turn_id) as turn:
                _add(turn, dict.fromkeys(applying))
    for chat_id, turn_id in streaming:
        waiting = {name: cause for name, cause in trace.causes.items() if not trace.is_source(turn_id, name)}
        if waiting := {name: cause for name, cause in waiting.items() if applies(name, chat_id)}:
            with _changing(chat_id, turn_id) as turn:
                _add(turn, dict(waiting))


def _add(turn: Turn | None, pending: dict[str, RemovedItem | None]) -> None:
    if turn:
        known = set(db.session.scalars(select(Withholding.cause).filter_by(turn_id=turn.id)))
        for name, cause in pending.items():
            if name not in known:
                db.session.add(Withholding(turn_id=turn.id, cause=name, pending=cause and asdict(cause)))


@contextmanager
def _changing(chat_id: str, turn_id: int) -> Iterator[Turn | None]:
    """Around a change to a turn's withholdings. There is no turn if it has been deleted."""
    with writing():
        chat = Chat.lock(chat_id)
        turn = db.session.get(Turn, turn_id, populate_existing=True) if chat else None
        yield turn
        if chat is None or turn is None:
            return
        if turn.unfinished:
            # Its end will settle the matter. Until then no model is given it anyway.
            turn.withheld = True
            return
        before = turn.withheld
        settle(turn)
        if turn.withheld != before:
            chat.record_change([turn.id])
