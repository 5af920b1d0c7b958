"""Keeps each user's change log short. Whoever needs a part that is gone reads all of their turns instead."""

from sqlalchemy import delete, func, select

from database import db, rows_changed, writing
from models import Change, User

#: A log keeps between this many entries and twice as many, so that its start seldom moves.
KEPT = 1000

_OLDEST = select(func.min(Change.number)).where(Change.user_id == User.id).scalar_subquery()
_LAST_PRUNED = func.coalesce(_OLDEST - 1, User.changes)


def last_pruned(user_id: int) -> int:
    """The number of the user's newest change that is gone, or 0."""
    return db.session.scalar(select(_LAST_PRUNED).where(User.id == user_id)) or 0


def prune() -> None:
    too_long = select(User.id, _LAST_PRUNED, User.changes).where(User.changes - _LAST_PRUNED >= 2 * KEPT)
    for user_id, pruned, newest in db.session.execute(too_long).all():
        # Oldest first and a little at a time: a log never has a hole, and no write is long.
        for last in range(pruned + KEPT, newest - KEPT + 1, KEPT):
            with writing():
                rows_changed(delete(Change).where(Change.user_id == user_id, Change.number <= last))
