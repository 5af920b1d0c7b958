"""Each worker's rankings, one for each scope of a user, kept up by reading only what has changed."""

import threading
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from sqlalchemy import Executable, bindparam, case, func, select

from about_you.ranking import Columns, Ranking, columns_of, packed, unpacked
from background import off_loop, off_loop_if
from database import db, release_connection
from models import STATEMENT_IS_KEPT, STATEMENT_IS_MENTIONED, Chat, Statement, Turn, User
from privacy import SHARED_MEMORY, MemoryScope
from recall.index import among
from recall.index_cache import trusted_files
from recall.index_files import STATEMENTS, IndexFiles

MOST_BYTES = 100_000_000
#: Past this, a user's oldest are left to recall, unless they are pinned or key facts.
MOST_STATEMENTS = 20_000
FEW_STATEMENTS = 200
#: A saved ranking is written again once so many statements have changed, or any is deleted or reworded.
MOST_UNSAVED = 500

_CHANGED = select(
    *(
        Statement.id,
        Statement.turn_id,
        Statement.key,
        Statement.text,
        Statement.said_at,
        Statement.corrected_at,
        Statement.topic,
    ),
    *(Statement.score, Statement.pinned, Statement.vector, STATEMENT_IS_KEPT.label("kept")),
    STATEMENT_IS_MENTIONED.label("mentioned"),
).where(Statement.user_id == bindparam("user"), Statement.version > bindparam("seen"))
_IDS = select(Statement.id).where(Statement.user_id == bindparam("user"))
_COUNTS = _IDS.with_only_columns(
    func.count(case((Statement.version > bindparam("seen"), 1))),
    func.count(case((Statement.version > bindparam("seen"), Statement.corrected_at))),
    func.count(case((Statement.id <= bindparam("last_id"), 1))),
)


class _Entry(NamedTuple):
    version: int
    statements: Columns
    ranking: Ranking


class RankingCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[tuple[int, MemoryScope], _Entry] = LRUCache(
            MOST_BYTES, lambda entry: entry.ranking.nbytes + 5000
        )

    def ranking_for(
        self, user: User, scope: MemoryScope, skipped_turns: Collection[int | None] = ()
    ) -> Ranking:
        """Up to date but for the statements of turns that the request has no use for."""
        return self._caught_up(user.id, scope, user.statements_version, skipped_turns).ranking

    def refresh(self) -> None:
        """Catch up now, so that the next message has less to do."""
        with self._lock:
            seen = {key: entry.version for key, entry in self._entries.items()}
        if seen:
            users = select(User.id, User.statements_version).where(User.id.in_({key[0] for key in seen}))
            versions = {row.id: row.statements_version for row in db.session.execute(users)}
            for (user_id, scope), version in seen.items():
                if versions.get(user_id, 0) > version:
                    self._caught_up(user_id, scope, versions[user_id])

    def save(self, user_id: int, files: IndexFiles) -> None:
        """Put the ranking of shared memory beside the user's saved index, unless the one there will do."""
        if saved := files.read(STATEMENTS, only=["header"]):
            seen, last_id, count = saved["header"].tolist()
            values = {"user": user_id, "seen": seen, "last_id": last_id}
            changed, reworded, left = db.session.execute(_COUNTS, values).one()
            if changed < MOST_UNSAVED and not reworded and left == count:
                return
        version = db.session.scalar(select(User.statements_version).filter_by(id=user_id)) or 0
        entry = self._caught_up(user_id, SHARED_MEMORY, version)
        ids = db.session.scalars(_IDS, {"user": user_id}).all()
        release_connection()
        header = np.array([entry.version, max(ids, default=0), len(ids)])
        alive = np.isin(entry.statements["id"], ids)
        arrays = packed({name: column[alive] for name, column in entry.statements.items()})
        off_loop(files.write, STATEMENTS, arrays | {"header": header})

    def _caught_up(
        self, user_id: int, scope: MemoryScope, version: int, skipped_turns: Collection[int | None] = ()
    ) -> _Entry:
        with self._lock:
            entry = self._entries.get((user_id, scope))
        if entry and entry.version >= version:
            return entry
        seen, before = (entry.version, entry.statements) if entry else _saved(user_id, scope)
        changed = db.session.execute(_changed_in(scope), {"user": user_id, "seen": seen}).all()
        if entry and changed and all(row.turn_id in skipped_turns for row in changed):
            return entry
        are_many = len(before["id"]) + len(changed) > FEW_STATEMENTS
        entry = off_loop_if(are_many, _updated, version, before, changed)
        with self._lock:
            self._entries[user_id, scope] = entry
        return entry


def _saved(user_id: int, scope: MemoryScope) -> tuple[int, Columns]:
    """A version, and the statements as they were then."""
    files = trusted_files(user_id) if scope == SHARED_MEMORY else None
    if arrays := files and off_loop(files.read, STATEMENTS):
        return int(arrays.pop("header")[0]), unpacked(arrays)
    return 0, columns_of([])


@lru_cache(maxsize=200)
def _changed_in(scope: MemoryScope) -> Executable:
    """With those outside the scope, which may just have left it."""
    with_chats = _CHANGED.join(Turn, Turn.id == Statement.turn_id).join(Chat)
    return with_chats.add_columns(scope.holds().label("in_scope"))


def _updated(version: int, before: Columns, rows: Sequence[Any]) -> _Entry:
    unchanged = ~among(before["id"], [row.id for row in rows])
    added = columns_of([row for row in rows if row.in_scope and (row.kept or row.mentioned)])
    both = {name: np.concatenate([before[name], added[name]]) for name in before}
    places = np.flatnonzero(np.concatenate([unchanged, np.ones(len(added["id"]), bool)]))
    places = places[np.lexsort([both["id"][places], both["said"][places]])]
    if len(places) > MOST_STATEMENTS:
        order = np.lexsort([both[name][places] for name in ("kept", "is_key_fact", "pinned")])
        places = places[np.sort(order[-MOST_STATEMENTS:])]
    statements = {name: column.take(places, 0) for name, column in both.items()}
    return _Entry(version, statements, Ranking(statements))
