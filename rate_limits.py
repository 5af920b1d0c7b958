"""Counting what is limited, exactly, across workers and nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from flask_babel import format_timedelta
from sqlalchemy import Insert, bindparam, case, delete, select, update
from sqlalchemy.dialects import mysql, sqlite

from database import Clock, db, rows_changed, writing
from errors import UserError
from models import RateCounter

DELETE_BATCH = 500

_COUNTED = select(RateCounter.count, RateCounter.resets_at - Clock()).filter_by(key=bindparam("key"))


@dataclass(frozen=True, slots=True)
class Limit:
    """At most `most` times in the `seconds` that follow the first."""

    key: str
    most: int
    seconds: int
    #: What to tell the user, given how long they must wait, in words.
    message: Callable[[str], str]


def spend(limits: list[Limit]) -> None:
    """Count once against every limit, or raise a 429 for the one with the longest wait and count nothing."""
    if not limits:
        return
    with writing():
        waits = {limit: _count(limit) for limit in sorted(limits, key=lambda limit: limit.key)}
        limit, wait = max(waits.items(), key=lambda entry: entry[1])
        if wait:
            words = format_timedelta(timedelta(seconds=wait), threshold=1.5)
            raise UserError(limit.message(words), 429, retry_after=wait)


def refund(limits: list[Limit]) -> None:
    """Take back one `spend`."""
    keys = [limit.key for limit in limits]
    with writing():
        rows_changed(
            update(RateCounter)
            .where(RateCounter.key.in_(keys), RateCounter.count > 0)
            .values(count=RateCounter.count - 1)
        )


def reset(prefix: str) -> None:
    """Start afresh every count whose key begins with `prefix`."""
    with writing():
        rows_changed(delete(RateCounter).where(RateCounter.key.startswith(prefix, autoescape=True)))


def delete_expired() -> None:
    """Remove the counts whose time is over."""
    over = RateCounter.resets_at <= Clock()
    # Deleting by key takes MySQL's locks in the order that `spend` does.
    while keys := db.session.scalars(select(RateCounter.key).where(over).limit(DELETE_BATCH)).all():
        with writing():
            rows_changed(delete(RateCounter).where(RateCounter.key.in_(keys), over))


def _count(limit: Limit) -> int:
    """Returns the seconds to wait, or 0 if this time is within the limit."""
    connection = db.session.connection()
    connection.execute(_raise_by_one(db.engine.name), {"key": limit.key, "seconds": limit.seconds})
    count, wait = connection.execute(_COUNTED, {"key": limit.key}).one()
    return max(wait, 1) if count > limit.most else 0


@cache
def _raise_by_one(database: str) -> Insert:
    """One statement, so that two workers can neither both insert a row nor both restart it."""
    row = {"count": 1, "resets_at": Clock() + bindparam("seconds")}

    def changes(fresh: Any) -> list[tuple[str, Any]]:
        # MySQL assigns from left to right, so `resets_at` must come last.
        over = RateCounter.resets_at <= Clock()
        return [
            ("count", case((over, 1), else_=RateCounter.count + 1)),
            ("resets_at", case((over, fresh.resets_at), else_=RateCounter.resets_at)),
        ]

    if database == "sqlite":
        in_sqlite = sqlite.insert(RateCounter).values(row)
        return in_sqlite.on_conflict_do_update(index_elements=["key"], set_=dict(changes(in_sqlite.excluded)))
    in_mysql = mysql.insert(RateCounter).values(row)
    return in_mysql.on_duplicate_key_update(changes(in_mysql.inserted))
