"""Embeds turns by following each user's log of changes, a batch at a time, so it can stop anywhere."""

from collections.abc import Callable, Sequence

import numpy as np
from sqlalchemy import and_, bindparam, delete, func, insert, or_, select

from background import off_loop
from database import FRESH, db, release_connection, rows_changed, writing
from local import EMBEDDING_MODEL
from models import NEWEST_CHANGE, Change, Turn
from recall import entries, vectors
from recall.entries import Entry
from recall.passages import checksum, passages_of
from recall.postings import Array
from recall.tables import VECTORS_OF_TURNS, Embedding, EmbeddingCursor

BATCH = 50
MOST_VECTORS = 100  # For one turn, however many files it has. They must fit in MySQL's BLOB.
LAST_ID = 2**31 - 1

Embed = Callable[[Sequence[str]], list[Array]]

_CURSOR = select(EmbeddingCursor).filter_by(user_id=bindparam("user"), model=EMBEDDING_MODEL)
_LOCKED_CURSOR = _CURSOR.with_for_update()
_NAMED = Turn.id.between(func.coalesce(Change.turn_id, 0), func.coalesce(Change.turn_id, LAST_ID))
_UNREAD = (
    select(Change.number, Turn.id)
    .join(Turn, and_(Turn.chat_id == Change.chat_id, _NAMED))
    .where(Change.user_id == bindparam("user"), Change.number >= bindparam("change"))
    .where(or_(Change.number > bindparam("change"), Turn.id > bindparam("turn")))
)
_NEXT = _UNREAD.where(Change.number <= bindparam("last")).order_by(Change.number, Turn.id).limit(BATCH)
_ALIVE = select(Turn.id).where(Turn.id.in_(bindparam("ids"))).with_for_update(read=True)
_DISCARD = delete(Embedding).where(Embedding.turn_id.in_(bindparam("ids")))


def turns_left(user_id: int) -> int:
    return db.session.scalar(select(func.count()).select_from(_UNREAD.subquery()), _position(user_id)) or 0


def embed_next(user_id: int, embed: Embed) -> None:
    """Embed the user's next few turns, skipping text that has its vector, and move the cursor."""
    start = _position(user_id)
    last = min(db.session.scalar(NEWEST_CHANGE, start) or 0, start["change"] + BATCH)
    rows = db.session.execute(_NEXT, start | {"last": last}).all()
    ids = list({row.id for row in rows})
    openings: dict[int, dict[int, str]] = {}
    for batch in entries.turns(user_id, ids):
        openings |= off_loop(_openings, batch)
    before = dict(db.session.execute(VECTORS_OF_TURNS, {"ids": ids}).all())
    release_connection()

    after = {turn: _records(texts, before.get(turn, b""), embed) for turn, texts in openings.items()}
    position = (rows[-1].number, rows[-1].id) if len(rows) == BATCH else (last + 1, 0)
    _save(user_id, {turn: blob for turn, blob in after.items() if blob != before.get(turn)}, position)


def _position(user_id: int) -> dict[str, int]:
    """Where the user's cursor stands, as the parameters of `_UNREAD`."""
    cursor = db.session.scalar(_CURSOR, {"user": user_id}, execution_options=FRESH)
    change, turn_id = (cursor.change, cursor.turn_id) if cursor else (1, 0)
    return {"user": user_id, "change": change, "turn": turn_id}


def _openings(found: list[Entry]) -> dict[int, dict[int, str]]:
    """By turn, and then by the passage's checksum, what should have a vector."""
    return {
        entry.turn_id: {checksum(p.text): p.opening for p in passages_of(entry) if p.embedded}
        for entry in found
        if entry.recallable
    }


def _records(openings: dict[int, str], stored: bytes, embed: Embed) -> bytes:
    known = dict(np.frombuffer(stored, vectors.RECORD).tolist())
    wanted = list(openings)[:MOST_VECTORS]
    if missing := [key for key in wanted if key not in known]:
        known |= zip(missing, map(vectors.quantise, embed([openings[key] for key in missing])), strict=True)
    return np.array([(key, known[key]) for key in wanted], vectors.RECORD).tobytes()


def _save(user_id: int, blobs: dict[int, bytes], position: tuple[int, int]) -> None:
    with writing():
        # Turns are locked before their user, as everywhere, and may have been deleted meanwhile.
        alive = db.session.scalars(_ALIVE, {"ids": list(blobs)}).all()
        key = {"user_id": user_id, "model": EMBEDDING_MODEL}
        cursor = db.session.scalar(_LOCKED_CURSOR, {"user": user_id}, execution_options=FRESH)
        if cursor is None:
            db.session.add(cursor := EmbeddingCursor(**key, change=1, turn_id=0, batch=0))
        cursor.change, cursor.turn_id = max(position, (cursor.change, cursor.turn_id))
        if alive:
            cursor.batch += 1
            rows_changed(_DISCARD, {"ids": alive})
            rows = [key | {"turn_id": turn, "batch": cursor.batch, "vectors": blobs[turn]} for turn in alive]
            db.session.connection().execute(insert(Embedding), rows)
