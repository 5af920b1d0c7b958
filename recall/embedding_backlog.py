"""Embeds the turns that users' change logs name, a batch at a time, so that it can stop anywhere.

Users with only a few turns waiting share a batch: one request to the model, and one transaction.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import and_, bindparam, delete, func, insert, or_, select

from background import off_loop_if
from database import FRESH, db, release_connection, rows_changed, writing
from local import EMBEDDING_MODEL
from models import Change, Chat, Statement, Turn, User
from recall import change_log, indexed_turns, vectors
from recall.indexed_turns import IndexedTurn
from recall.passages import openings_of
from recall.postings import Array
from recall.tables import Backlog, Embedding, EmbeddingCursor

#: Enough turns for most texts to find others of their length, with which the model runs them.
BATCH = 400
USERS_PER_BATCH = 20  # Each takes a few queries, during which the worker's replies wait.
MOST_VECTORS = 100  # For one turn, however many files it has. They must fit in MySQL's BLOB.
FEW_TURNS = 20
LAST_ID = 2**31 - 1

Embed = Callable[[Sequence[str]], list[Array]]
#: By turn, and then by the passage's checksum, what should have a vector.
Openings = dict[int, dict[int, str]]

_NAMED = Turn.id.between(func.coalesce(Change.turn_id, 0), func.coalesce(Change.turn_id, LAST_ID))
_LOGGED = (
    select(Change.number, Turn.id)
    .join(Turn, and_(Turn.chat_id == Change.chat_id, _NAMED))
    .where(Change.user_id == bindparam("user"), Change.number >= bindparam("change"))
    .where(or_(Change.number > bindparam("change"), Turn.id > bindparam("turn")))
)
_NEXT_LOGGED = (
    _LOGGED.where(Change.number <= bindparam("last"))
    .order_by(Change.number, Turn.id)
    .limit(bindparam("most"))
)
_OWNED = select(Turn.id).join(Chat).where(Chat.user_id == bindparam("user"), Turn.id > bindparam("turn"))
_STORED = select(Embedding.turn_id, Embedding.vectors, Embedding.verified, Embedding.model).where(
    Embedding.turn_id.in_(bindparam("ids"))
)
_STATEMENTS = select(Statement.text, Statement.vector).where(Statement.turn_id.in_(bindparam("ids")))
_ALIVE = select(Turn.id).where(Turn.id.in_(bindparam("ids"))).with_for_update(read=True)
_LOCKED_CURSORS = (
    select(EmbeddingCursor).where(EmbeddingCursor.user_id.in_(bindparam("users"))).with_for_update()
)
_DISCARD = delete(Embedding).where(Embedding.turn_id.in_(bindparam("ids")))
_INSERT = insert(Embedding)


class Step(NamedTuple):
    """One user's next few turns."""

    user_id: int
    turn_ids: list[int]
    #: Where the cursor will stand after them.
    position: tuple[int, int]
    leaves_more: bool


def turns_left(backlog: Backlog) -> int:
    unread = _OWNED if backlog.change <= change_log.last_pruned(backlog.user) else _LOGGED
    return db.session.scalar(select(func.count()).select_from(unread.subquery()), backlog._asdict()) or 0


def batches(backlogs: Iterable[Backlog]) -> Iterator[list[Step]]:
    """One step for each user, so that one import delays nobody else."""
    batch: list[Step] = []
    for backlog in backlogs:
        batch.append(next_step(backlog))
        if len(batch) == USERS_PER_BATCH or sum(len(step.turn_ids) for step in batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def embed_batch(batch: list[Step], embed: Embed) -> None:
    """Embed these turns, skipping text that has a verified vector, and move the cursors."""
    openings: Openings = {}
    for step in batch:
        for turns in indexed_turns.turns(step.user_id, step.turn_ids):
            is_long = len(turns) > FEW_TURNS or any(turn.documents for turn in turns)
            openings |= off_loop_if(is_long, _openings, turns)
    ids = {"ids": [turn for step in batch for turn in step.turn_ids]}
    stored = [row for row in db.session.execute(_STORED, ids) if row.model == EMBEDDING_MODEL]
    # A short question is often a statement as well, which has been embedded by now.
    statements = db.session.execute(_STATEMENTS, ids)
    by_text = {text: np.frombuffer(vector, np.int8) for text, vector in statements if vector}
    release_connection()

    before = {row.turn_id: row.vectors for row in stored if row.verified}
    # A turn that is out of recall loses its unverified vectors, and gets new ones if it comes back.
    after = {row.turn_id: b"" for row in stored if not row.verified}
    after |= _records(openings, before, by_text, embed)
    _save(batch, {turn: blob for turn, blob in after.items() if blob != before.get(turn)})


def next_step(backlog: Backlog) -> Step:
    last = min(backlog.newest_change, backlog.change + BATCH)
    logged = db.session.execute(_NEXT_LOGGED, backlog._asdict() | {"last": last, "most": BATCH})
    rows = [(number, turn) for number, turn in logged]
    # A log is pruned from its start. That is asked after it is read, so that pruning cannot hide a change.
    is_whole = rows and rows[0][0] == backlog.change
    if not is_whole and backlog.change <= (pruned := change_log.last_pruned(backlog.user)):
        # All that was pruned counts as one change, to every turn.
        last, done = pruned, backlog.turn if backlog.change == pruned else 0
        owned = db.session.scalars(
            _OWNED.order_by(Turn.id).limit(BATCH), {"user": backlog.user, "turn": done}
        )
        rows = [(pruned, turn_id) for turn_id in owned]
    position = rows[-1] if len(rows) == BATCH else (last + 1, 0)
    return Step(
        backlog.user, list({turn for _, turn in rows}), position, position[0] <= backlog.newest_change
    )


def _openings(found: list[IndexedTurn]) -> Openings:
    return {entry.turn_id: openings_of(entry, MOST_VECTORS) for entry in found if entry.recallable}


def _records(
    openings: Openings, stored: dict[int, bytes], by_text: dict[str, Array], embed: Embed
) -> dict[int, bytes]:
    known = {turn: dict(np.frombuffer(stored.get(turn, b""), vectors.RECORD).tolist()) for turn in openings}
    wanted = (
        text for turn, texts in openings.items() for key, text in texts.items() if key not in known[turn]
    )
    if missing := [text for text in wanted if text not in by_text]:
        by_text = by_text | dict(zip(missing, vectors.quantise(np.array(embed(missing))), strict=True))
    return {
        turn: np.array(
            [(key, known[turn].get(key, by_text.get(text))) for key, text in texts.items()], vectors.RECORD
        ).tobytes()
        for turn, texts in openings.items()
    }


def _save(batch: list[Step], blobs: dict[int, bytes]) -> None:
    with writing():
        # Turns are locked before their user, as everywhere, and may have been deleted meanwhile.
        alive = set(db.session.scalars(_ALIVE, {"ids": list(blobs)}))
        users = {"users": [step.user_id for step in batch]}
        cursors = db.session.scalars(_LOCKED_CURSORS, users, execution_options=FRESH).all()
        rows = []
        for step in batch:
            theirs = [cursor for cursor in cursors if cursor.user_id == step.user_id]
            if not theirs and db.session.get(User, step.user_id, populate_existing=True) is None:
                continue  # The account has been deleted meanwhile.
            turn_ids = alive.intersection(step.turn_ids)
            number = _advance(step, theirs, bool(turn_ids))
            shared = {"user_id": step.user_id, "model": EMBEDDING_MODEL, "batch": number}
            rows += [shared | {"turn_id": turn, "vectors": blobs[turn]} for turn in sorted(turn_ids)]
        if rows:
            rows_changed(_DISCARD, {"ids": list(alive)})
            db.session.connection().execute(_INSERT, rows)


def _advance(step: Step, cursors: list[EmbeddingCursor], has_new_vectors: bool) -> int:
    """Move the user's cursors, of which each model has one. Returns the number for the new vectors."""
    own = next((cursor for cursor in cursors if cursor.model == EMBEDDING_MODEL), None)
    if own is None:
        own = EmbeddingCursor(user_id=step.user_id, model=EMBEDDING_MODEL, change=1, turn_id=0, batch=0)
        db.session.add(own)
    own.change, own.turn_id = max(step.position, (own.change, own.turn_id))
    if has_new_vectors:
        own.batch += 1
        # A turn keeps one model's vectors, so any other model that is used again must start over.
        for other in (cursor for cursor in cursors if cursor is not own):
            other.change, other.turn_id = 1, 0
    return own.batch
