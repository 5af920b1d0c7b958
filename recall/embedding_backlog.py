"""Embeds the turns that each user's change log names, a batch at a time, so that it can stop anywhere."""

from collections.abc import Callable, Sequence

import numpy as np
from sqlalchemy import and_, bindparam, delete, func, insert, or_, select, update

from background import off_loop
from database import FRESH, db, release_connection, rows_changed, writing
from local import EMBEDDING_MODEL
from models import NEWEST_CHANGE, Change, Chat, Turn
from recall import change_log, indexed_turns, vectors
from recall.indexed_turns import IndexedTurn
from recall.passages import checksum, passages_of
from recall.postings import Array
from recall.tables import Embedding, EmbeddingCursor

BATCH = 50
MOST_VECTORS = 100  # For one turn, however many files it has. They must fit in MySQL's BLOB.
LAST_ID = 2**31 - 1

Embed = Callable[[Sequence[str]], list[Array]]

_CURSOR = select(EmbeddingCursor).filter_by(user_id=bindparam("user"), model=bindparam("model"))
_LOCKED_CURSOR = _CURSOR.with_for_update()
_NAMED = Turn.id.between(func.coalesce(Change.turn_id, 0), func.coalesce(Change.turn_id, LAST_ID))
_LOGGED = (
    select(Change.number, Turn.id)
    .join(Turn, and_(Turn.chat_id == Change.chat_id, _NAMED))
    .where(Change.user_id == bindparam("user"), Change.number >= bindparam("change"))
    .where(or_(Change.number > bindparam("change"), Turn.id > bindparam("turn")))
)
_NEXT_LOGGED = _LOGGED.where(Change.number <= bindparam("last")).order_by(Change.number, Turn.id).limit(BATCH)
_OWNED = select(Turn.id).join(Chat).where(Chat.user_id == bindparam("user"), Turn.id > bindparam("turn"))
_STORED = select(Embedding.turn_id, Embedding.vectors, Embedding.verified).where(
    Embedding.turn_id.in_(bindparam("ids")), Embedding.model == bindparam("model")
)
_ALIVE = select(Turn.id).where(Turn.id.in_(bindparam("ids"))).with_for_update(read=True)
_DISCARD = delete(Embedding).where(Embedding.turn_id.in_(bindparam("ids")))
_REWIND = (
    update(EmbeddingCursor)
    .where(EmbeddingCursor.user_id == bindparam("user"), EmbeddingCursor.model != bindparam("current"))
    .values(change=1, turn_id=0)
)


def turns_left(user_id: int) -> int:
    start = _position(user_id)
    unread = _OWNED if start["change"] <= change_log.last_pruned(user_id) else _LOGGED
    return db.session.scalar(select(func.count()).select_from(unread.subquery()), start) or 0


def embed_next(user_id: int, embed: Embed) -> None:
    """Embed the user's next few turns, skipping text that has a verified vector, and move the cursor."""
    ids, position = _next_turns(user_id)
    openings: dict[int, dict[int, str]] = {}
    for batch in indexed_turns.turns(user_id, ids):
        openings |= off_loop(_openings, batch)
    stored = db.session.execute(_STORED, {"ids": ids, "model": EMBEDDING_MODEL}).all()
    release_connection()

    before = {row.turn_id: row.vectors for row in stored if row.verified}
    # A turn that is out of recall loses its unverified vectors, and gets new ones if it comes back.
    after = {row.turn_id: b"" for row in stored if not row.verified}
    after |= {turn: _records(texts, before.get(turn, b""), embed) for turn, texts in openings.items()}
    _save(user_id, {turn: blob for turn, blob in after.items() if blob != before.get(turn)}, position)


def _next_turns(user_id: int) -> tuple[list[int], tuple[int, int]]:
    """Their ids, and where the cursor will stand after them."""
    start = _position(user_id)
    last = min(db.session.scalar(NEWEST_CHANGE, start) or 0, start["change"] + BATCH)
    rows = [(number, turn) for number, turn in db.session.execute(_NEXT_LOGGED, start | {"last": last})]
    # Asked after the log is read, so that pruning in between cannot hide a change.
    if start["change"] <= (pruned := change_log.last_pruned(user_id)):
        # All that was pruned counts as one change, to every turn.
        last, done = pruned, start["turn"] if start["change"] == pruned else 0
        owned = db.session.scalars(_OWNED.order_by(Turn.id).limit(BATCH), start | {"turn": done})
        rows = [(pruned, turn_id) for turn_id in owned]
    return list({turn_id for _, turn_id in rows}), rows[-1] if len(rows) == BATCH else (last + 1, 0)


def _position(user_id: int) -> dict[str, int]:
    """Where the user's cursor stands, as the parameters of `_LOGGED`."""
    cursor = db.session.scalar(_CURSOR, {"user": user_id, "model": EMBEDDING_MODEL}, execution_options=FRESH)
    change, turn_id = (cursor.change, cursor.turn_id) if cursor else (1, 0)
    return {"user": user_id, "change": change, "turn": turn_id}


def _openings(found: list[IndexedTurn]) -> dict[int, dict[int, str]]:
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
        cursor = db.session.scalar(
            _LOCKED_CURSOR, {"user": user_id, "model": EMBEDDING_MODEL}, execution_options=FRESH
        )
        if cursor is None:
            db.session.add(cursor := EmbeddingCursor(**key, change=1, turn_id=0, batch=0))
        cursor.change, cursor.turn_id = max(position, (cursor.change, cursor.turn_id))
        if alive:
            cursor.batch += 1
            rows_changed(_DISCARD, {"ids": alive})
            # A turn keeps one model's vectors, so any other model that is used again must start over.
            rows_changed(_REWIND, {"user": user_id, "current": EMBEDDING_MODEL})
            rows = [key | {"turn_id": turn, "batch": cursor.batch, "vectors": blobs[turn]} for turn in alive]
            db.session.connection().execute(insert(Embedding), rows)
