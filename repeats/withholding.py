"""Keeps the answers that repeat something from models, for as long as that is forgotten."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict

from sqlalchemy import ColumnElement, Select, bindparam, delete, func, select, update

from database import FRESH, db, empty_journal, in_batches, let_others_write, rows_changed, writing
from models import MOST_NAMED_TURNS, UNFINISHED, Chat, Status, Turn, User, Withholding
from parts import Part
from privacy import owned_by
from repeats import removed_items, step_texts
from repeats.removed_items import RemovedItem
from repeats.tracing import Answers, RepeatTracer

MOST_LISTED = 200
CAUSES_AT_ONCE = 2000
#: With more, each transaction would have the index and the embedder go through a whole chat.
ANSWERS_PER_TRANSACTION = MOST_NAMED_TURNS

_IN_FORCE = ~Withholding.overruled & Withholding.pending.is_(None)
_ONE = (Withholding.turn_id == bindparam("turn")) & (Withholding.cause == bindparam("name"))
_RELEASE = delete(Withholding).where(_ONE)
_MAKE_LASTING = update(Withholding).where(_ONE, _IN_FORCE).values(cause=bindparam("lasting"))

#: A chat's id, and that of a turn in it.
Answer = tuple[str, int]


#: Given a cause's name and a chat's id, whether that chat's answers may not repeat it.
Applies = Callable[[str, str], bool]


@contextmanager
def of_repeats(
    user: User,
    taken_away: Sequence[RemovedItem],
    applies: Applies = lambda *_: True,
    only: Answers | None = None,
) -> Iterator[None]:
    """Withhold whatever repeats the things that the block takes away. Call this outside `writing()`.

    The repeats go first, so that a crash leaves too much withheld and never too little.
    """
    traces = [RepeatTracer(user, some, only) for some in in_batches(taken_away, CAUSES_AT_ONCE)]
    for trace in traces:
        _withhold(trace, applies)
    yield
    # Replies that began meanwhile were still shown it.
    for trace in traces:
        _withhold(trace, applies)


def release(user: User, names: Collection[str]) -> None:
    """Give back the answers that were withheld for these causes alone."""
    release_each(db.session.execute(_repeats_of(user.id, names)).all())


def release_each(repeats: Iterable[tuple[str, int, str]]) -> None:
    """Each is a chat's id, the id of a turn in it, and a cause's name."""
    names: dict[Answer, list[str]] = defaultdict(list)
    for chat_id, turn_id, name in repeats:
        names[chat_id, turn_id].append(name)
    for answers in in_batches(names, ANSWERS_PER_TRANSACTION):
        with _changing(answers):
            rows = [{"turn": answer[1], "name": name} for answer in answers for name in names[answer]]
            db.session.connection().execute(_RELEASE, rows)
        let_others_write()


def make_lasting(user_id: int, origins: Collection[str]) -> None:
    """For chats that are to be erased: an older export can bring a name back, with only some of its chat."""
    in_force = db.session.execute(_repeats_of(user_id, origins).where(_IN_FORCE)).all()
    for repeats in in_batches(in_force, ANSWERS_PER_TRANSACTION):
        with writing():
            rows = [
                {"turn": turn_id, "name": name, "lasting": lasting_cause()} for _, turn_id, name in repeats
            ]
            db.session.connection().execute(_MAKE_LASTING, rows)
        let_others_write()


def _repeats_of(user_id: int, names: Collection[str]) -> Select[str, int, str]:
    rows = select(Turn.chat_id, Turn.id, Withholding.cause).join_from(Withholding, Turn).join(Chat)
    return rows.where(owned_by(user_id), Withholding.cause.in_(names))


def lasting_cause() -> str:
    """A name that nothing else has, so that nothing which is brought back releases its answer."""
    return f"erased {secrets.token_hex(8)}"


def overrule(turn: Turn) -> None:
    """The user wants this answer given to models, whatever it repeats."""
    with _changing([(turn.chat_id, turn.id)]):
        rows_changed(
            update(Withholding).where(Withholding.turn_id == turn.id, _IN_FORCE).values(overruled=True)
        )


def judge_before_ending(turn: Turn) -> None:
    """Do the slow part of `settle` with no lock held, for an answer that is whole and about to end."""
    verdicts = _verdicts(turn)
    with _changing([(turn.chat_id, turn.id)]):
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
        .where(owned_by(trace.user.id), Turn.status.in_(UNFINISHED))
        # One that waits to go on has been shown something already.
        .where((Turn.status == Status.STREAMING) | Turn.given.is_not(None))
    )
    streaming = db.session.execute(running).all()
    repeats = (
        ((shown.chat_id, shown.turn_id), dict.fromkeys(applying))
        for shown, names in trace.advance()
        if (applying := [name for name in names if applies(name, shown.chat_id)])
    )
    for some in in_batches(repeats, ANSWERS_PER_TRANSACTION):
        _add(dict(some))
    for chat_id, turn_id in streaming:
        waiting = {name: cause for name, cause in trace.causes.items() if not trace.is_source(turn_id, name)}
        if waiting := {name: cause for name, cause in waiting.items() if applies(name, chat_id)}:
            _add({(chat_id, turn_id): waiting})


def _add(causes: Mapping[Answer, Mapping[str, RemovedItem | None]]) -> None:
    """A cause that has yet to be compared with its answer comes with what to compare."""
    # Undoing an import may have moved a turn to another chat since it was traced.
    by_turn = {turn_id: of_answer for (_, turn_id), of_answer in causes.items()}
    with _changing(causes) as turns:
        stored = select(Withholding.turn_id, Withholding.cause)
        known = set(db.session.execute(stored.where(Withholding.turn_id.in_([turn.id for turn in turns]))))
        db.session.add_all(
            Withholding(turn_id=turn.id, cause=name, pending=cause and asdict(cause))
            for turn in turns
            for name, cause in by_turn[turn.id].items()
            if (turn.id, name) not in known
        )


@contextmanager
def _changing(answers: Collection[Answer]) -> Iterator[Sequence[Turn]]:
    """Around a change to some of one user's withholdings. It yields the turns that have not been deleted."""
    with writing():
        chats = list(filter(None, map(Chat.lock, sorted({chat_id for chat_id, _ in answers}))))
        ids = [turn_id for _, turn_id in answers]
        turns = db.session.scalars(select(Turn).where(Turn.id.in_(ids)), execution_options=FRESH).all()
        yield turns
        among = select(Withholding.turn_id).where(Withholding.turn_id.in_(ids))
        unjudged = set(db.session.scalars(among.where(Withholding.pending.is_not(None))))
        for turn in turns:
            if turn.id in unjudged and not turn.unfinished:
                _record(turn, _verdicts(turn))
        in_force = set(db.session.scalars(among.where(~Withholding.overruled)))
        changed = defaultdict(list)
        for turn in turns:
            if turn.unfinished:
                # Its end will settle the matter. Until then no model is given it anyway.
                turn.withheld = True
            elif turn.withheld != (turn.id in in_force):
                turn.withheld = turn.id in in_force
                changed[turn.chat_id].append(turn.id)
        for chat in chats:
            if chat.id in changed:
                chat.record_change(changed[chat.id])
