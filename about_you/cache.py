"""Each worker's rankings, one for each user, brought up to date by reading only what has changed."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from sqlalchemy import bindparam, select

from about_you.ranking import ROW, Ranking, table
from background import off_loop
from database import db
from models import STATEMENT_IS_KEPT, STATEMENT_IS_MENTIONED, Statement, User
from recall.postings import Array

MOST_BYTES = 100_000_000
#: Past this, a user's oldest are left to recall, unless they are pinned or key facts.
MOST_STATEMENTS = 20_000

_CHANGED = select(
    *(
        Statement.id,
        Statement.key,
        Statement.text,
        Statement.said_at,
        Statement.corrected_at,
        Statement.topic,
    ),
    *(Statement.score, Statement.pinned, Statement.vector, STATEMENT_IS_KEPT.label("kept")),
    STATEMENT_IS_MENTIONED.label("mentioned"),
).where(Statement.user_id == bindparam("user"), Statement.version > bindparam("seen"))


class _Entry(NamedTuple):
    version: int
    statements: Array
    ranking: Ranking


class RankingCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # A ranking holds half a megabyte of its own.
        self._entries: LRUCache[int, _Entry] = LRUCache(
            MOST_BYTES, lambda entry: entry.statements.nbytes + 600_000
        )

    def ranking_for(self, user: User) -> Ranking:
        with self._lock:
            entry = self._entries.get(user.id)
        if entry is None or entry.version < user.statements_version:
            seen, before = (entry.version, entry.statements) if entry else (0, np.zeros(0, ROW))
            changed = db.session.execute(_CHANGED, {"user": user.id, "seen": seen}).all()
            entry = off_loop(_updated, user.statements_version, before, changed)
            with self._lock:
                self._entries[user.id] = entry
        return entry.ranking


def _updated(version: int, before: Array, rows: Sequence[Any]) -> _Entry:
    unchanged = before[~np.isin(before["id"], [row.id for row in rows])]
    statements = np.concatenate([unchanged, table([row for row in rows if row.kept or row.mentioned])])
    if len(statements) > MOST_STATEMENTS:
        order = np.lexsort(
            [statements["said"], statements["kept"], statements["is_key_fact"], statements["pinned"]]
        )
        statements = statements[np.sort(order[-MOST_STATEMENTS:])]
    return _Entry(version, statements, Ranking(statements))
