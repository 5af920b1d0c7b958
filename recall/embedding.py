"""Embeds turns by following each user's log of changes, a batch at a time, so it can stop anywhere."""

from collections.abc import Callable, Sequence

import numpy as np
from sqlalchemy import Select, and_, delete, func, insert, or_, select

from background import off_loop
from database import db, rows_changed, writing
from local import EMBEDDING_MODEL
from models import Change, Turn, User
from recall import entries, vectors
from recall.entries import Entry
from recall.passages import checksum, passages_of
from recall.postings import Array
from recall.tables import Bookmark, Embedding

BATCH = 50
MOST_VECTORS = 100  # For one turn, however many files it has. They must fit in MySQL's BLOB.
LAST_ID = 2**31 - 1

Embed = Callable[[Sequence[str]], list[Array]]


def turns_left(user_id: int) -> int:
    unread = _unread(user_id, *_place(user_id)).subquery()
    return db.session.scalar(select(func.count()).select_from(unread)) or 0


def embed_next(user_id: int, embed: Embed) -> None:
    """Embed the user's next few turns, skipping text that has its vector, and move the bookmark."""
    change, turn_id = _place(user_id)
    last = min(db.session.scalar(select(User.changes).where(User.id == user_id)) or 0, change + BATCH)
    unread = _unread(user_id, change, turn_id).where(Change.number <= last)
    rows = db.session.execute(unread.order_by(Change.number, Turn.id).limit(BATCH)).all()
    ids = {row.id for row in rows}
    found = [entry for batch in entries.turns(user_id, entries.RECALLABLE, ids=ids) for entry in batch]
    stored = select(Embedding.turn_id, Embedding.vectors).where(Embedding.model == EMBEDDING_MODEL)
    before = dict(db.session.execute(stored.where(Embedding.turn_id.in_(ids))).all())
    db.session.commit()  # Hold no connection while the model works.

    after = {
        turn: _records(openings, before.get(turn, b""), embed)
        for turn, openings in off_loop(_openings, found).items()
    }
    place = (rows[-1].number, rows[-1].id) if len(rows) == BATCH else (last + 1, 0)
    _save(user_id, {turn: blob for turn, blob in after.items() if blob != before.get(turn)}, place)


def _place(user_id: int) -> tuple[int, int]:
    query = select(Bookmark.change, Bookmark.turn_id).filter_by(user_id=user_id, model=EMBEDDING_MODEL)
    change, turn_id = db.session.execute(query).one_or_none() or (1, 0)
    return change, turn_id


def _unread(user_id: int, change: int, turn_id: int) -> Select[int, int]:
    named = Turn.id.between(func.coalesce(Change.turn_id, 0), func.coalesce(Change.turn_id, LAST_ID))
    return (
        select(Change.number, Turn.id)
        .join(Turn, and_(Turn.chat_id == Change.chat_id, named))
        .where(Change.user_id == user_id, Change.number >= change)
        .where(or_(Change.number > change, Turn.id > turn_id))
    )


def _openings(found: list[Entry]) -> dict[int, dict[int, str]]:
    """By turn, and then by the passage's checksum, what should have a vector."""
    return {
        entry.turn_id: {checksum(p.text): p.opening for p in passages_of(entry) if p.embedded}
        for entry in found
    }


def _records(openings: dict[int, str], stored: bytes, embed: Embed) -> bytes:
    known = dict(np.frombuffer(stored, vectors.RECORD).tolist())
    wanted = list(openings)[:MOST_VECTORS]
    if missing := [key for key in wanted if key not in known]:
        known |= zip(missing, map(vectors.quantise, embed([openings[key] for key in missing])), strict=True)
    return np.array([(key, known[key]) for key in wanted], vectors.RECORD).tobytes()


def _save(user_id: int, blobs: dict[int, bytes], place: tuple[int, int]) -> None:
    with writing():
        # Turns are locked before their user, as everywhere, and may have been deleted meanwhile.
        alive = db.session.scalars(select(Turn.id).where(Turn.id.in_(blobs)).with_for_update(read=True)).all()
        key = {"user_id": user_id, "model": EMBEDDING_MODEL}
        bookmark = db.session.get(Bookmark, key, with_for_update=True, populate_existing=True)
        if bookmark is None:
            db.session.add(bookmark := Bookmark(**key, change=1, turn_id=0, batch=0))
        bookmark.change, bookmark.turn_id = max(place, (bookmark.change, bookmark.turn_id))
        if alive:
            bookmark.batch += 1
            rows_changed(delete(Embedding).where(Embedding.turn_id.in_(alive)))
            rows = [
                key | {"turn_id": turn, "batch": bookmark.batch, "vectors": blobs[turn]} for turn in alive
            ]
            db.session.execute(insert(Embedding), rows)
