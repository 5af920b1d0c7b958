"""This worker's indexes: built on first use, kept up with the database, and dropped to make room."""

import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain

from sqlalchemy import Executable, and_, bindparam, func, select

from background import lag, off_loop, off_loop_if
from database import db, in_batches, release_connection
from local import EMBEDDING_MODEL
from models import Change, User
from recall import indexed_turns, passages
from recall.index import Index
from recall.index_files import IndexFiles, Position
from recall.indexed_turns import IndexedTurn
from recall.tables import VECTORS, VECTORS_OF_TURNS, Embedding, EmbeddingCursor

MOST_BYTES = 400_000_000
IDS_PER_QUERY = 500
VECTORS_PER_FETCH = 2000
#: For a moment, indexing text takes tens of times its size in memory.
BATCH_BYTES = 500_000
SMALL_BATCH_PASSAGES = 100
SMALL_INDEX_PASSAGES, BRIEF_CHARACTERS = 2000, 10_000

# One at a time in a worker. They share the interpreter's lock, so more would add only memory and delay.
_LARGE_BATCH = threading.Lock()

_VERSIONS = select(User.id, User.changes, EmbeddingCursor.batch).outerjoin(
    EmbeddingCursor, and_(EmbeddingCursor.user_id == User.id, EmbeddingCursor.model == EMBEDDING_MODEL)
)
_VERSION = _VERSIONS.where(User.id == bindparam("user"))
_IS_LAST = and_(Change.user_id == User.id, Change.number == func.coalesce(bindparam("number"), User.changes))
_POSITIONS = (
    _VERSIONS.add_columns(User.statements_version, User.created_at, Change.chat_id, Change.turn_id)
    .outerjoin(Change, _IS_LAST)
    .where(User.id.in_(bindparam("users")))
)
_LOG = select(Change.chat_id, Change.turn_id).where(
    Change.user_id == bindparam("user"), Change.number.between(bindparam("first"), bindparam("last"))
)
_NEW_VECTORS = VECTORS.where(Embedding.user_id == bindparam("user"), Embedding.batch > bindparam("batch"))


def positions_of(user_ids: Collection[int], *, at_change: int | None = None) -> dict[int, Position]:
    """Where the database stands for those of the users that exist, describing the last change or this one."""
    if not user_ids:
        return {}
    rows = db.session.execute(_POSITIONS, {"users": list(user_ids), "number": at_change})
    return {
        user_id: Position(changes, batch or 0, " ".join(map(str, last_change)), statements)
        for user_id, changes, batch, statements, *last_change in rows
    }


def trusted_files(user_id: int) -> IndexFiles | None:
    """The user's saved index, if this code made it from this database. Any other is deleted."""
    if not (files := IndexFiles(user_id)).exist():
        return None
    if saved := files.position():
        stored = positions_of([user_id], at_change=saved.changes).get(user_id)
        if stored and saved.leads_to(stored):
            return files
    files.delete()
    return None


def _is_brief(entries: Collection[IndexedTurn]) -> bool:
    characters = sum(len(entry.question) + len(entry.answer) for entry in entries)
    return characters <= BRIEF_CHARACTERS and not any(entry.documents for entry in entries)


class UserIndex:
    """One user's index, and how much of the database it has seen. Hold the lock to use it."""

    def __init__(self, user_id: int) -> None:
        self.user_id = user_id
        self.lock = threading.Lock()
        self.nbytes = 0
        self.index = Index()
        #: None until the index is built.
        self.changes: int | None = None
        self.batch = 0

    def catch_up(self) -> None:
        if self.changes is None:
            self._load_saved()
        # The counters are read first, so whatever commits meanwhile is read again next time.
        row = db.session.execute(_VERSION, {"user": self.user_id}).one_or_none()
        if row is None:
            self._reset()
            return
        changes, batch = row.changes, row.batch or 0
        try:
            if self.changes is None or not self._read_log(self.changes, changes):
                self._reset()
                self.index.set_projects(titles := indexed_turns.titles(self.user_id))
                self._add(chain([titles], indexed_turns.turns(self.user_id)))
            if batch > self.batch:
                self._read_vectors(_NEW_VECTORS, user=self.user_id, batch=self.batch)
        except BaseException:
            self._reset()  # Half an update cannot be trusted.
            raise
        self.changes, self.batch, self.nbytes = changes, batch, self.index.nbytes

    @property
    def _is_large(self) -> bool:
        """Whether even a small change may take long, since it can rewrite a whole segment."""
        return sum(map(len, self.index.segments)) > SMALL_INDEX_PASSAGES

    def position(self) -> Position | None:
        """None if the user is gone."""
        stored = positions_of([self.user_id], at_change=self.changes).get(self.user_id)
        return stored._replace(changes=self.changes, batch=self.batch) if stored and self.changes else None

    def _load_saved(self) -> None:
        if files := trusted_files(self.user_id):
            release_connection()
            if saved := off_loop(files.load):
                self.index, position = saved
                self.changes, self.batch = position.changes, position.batch

    def _reset(self) -> None:
        self.index, self.changes, self.batch = Index(), None, 0

    def _read_log(self, seen: int, newest: int) -> bool:
        """False if some of these changes have been pruned."""
        for first in range(seen + 1, newest + 1, IDS_PER_QUERY):
            last = min(first + IDS_PER_QUERY - 1, newest)
            changes = db.session.execute(_LOG, {"user": self.user_id, "first": first, "last": last}).all()
            if len(changes) <= last - first:
                return False
            whole = {chat for chat, turn in changes if turn is None}
            self._reindex(whole, {turn for _, turn in changes if turn}, {chat for chat, _ in changes})
        return True

    def _reindex(self, whole: set[str], turns: set[int], chats: set[str]) -> None:
        """Index `turns` afresh, with whatever differs in the `whole` chats and in the titles of `chats`."""
        before = self.index.digests(whole, chats)
        titles = {title.digest: title for title in indexed_turns.titles(self.user_id, chats)}
        self.index.set_projects(list(titles.values()))
        current = indexed_turns.digests(self.user_id, whole) if whole else {}
        ids = sorted(turns.union(turn for digest, turn in current.items() if digest not in before))
        off_loop_if(self._is_large, self.index.remove, before.difference(titles, current), ids)
        self._add([[title for digest, title in titles.items() if digest not in before]])
        self._add(indexed_turns.turns(self.user_id, ids))
        for some in in_batches(ids if self.batch else (), IDS_PER_QUERY):
            self._read_vectors(VECTORS_OF_TURNS, ids=some)

    def _add(self, batches: Iterable[list[IndexedTurn]]) -> None:
        for some in filter(None, batches):
            unindexed = passages.batches(some, BATCH_BYTES, self.index.wants_tail)
            is_long = self._is_large or not _is_brief(some)
            while batch := off_loop_if(is_long, next, unindexed, None):
                if large := len(batch) > SMALL_BATCH_PASSAGES:
                    release_connection()
                with _LARGE_BATCH if large else nullcontext():
                    off_loop_if(is_long, self.index.add, batch)

    def _read_vectors(self, query: Executable, **parameters: object) -> None:
        with db.session.execute(
            query, parameters, execution_options={"yield_per": VECTORS_PER_FETCH}
        ) as result:
            for rows in result.partitions():
                off_loop_if(self._is_large, self.index.set_vectors, rows)


class IndexCache:
    """Each user has a lock of their own, so nobody waits for another's index."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._indexes: OrderedDict[int, UserIndex] = OrderedDict()

    def __contains__(self, user_id: int) -> bool:
        return user_id in self._indexes

    def has_vectors(self, user_id: int) -> bool:
        """Whether this worker has built the user's index, and it holds any vectors."""
        cached = self._indexes.get(user_id)
        return cached is not None and cached.changes is not None and cached.index.has_vectors

    def larger_than(self, nbytes: int) -> set[int]:
        """The users whose indexes are built, and are at least so large."""
        with self._lock:
            return {user_id for user_id, cached in self._indexes.items() if cached.nbytes >= nbytes}

    @contextmanager
    def open(self, user_id: int) -> Iterator[Index]:
        """The user's index, complete and up to date, however long that takes."""
        with self._caught_up(user_id) as cached:
            yield cached.index

    @contextmanager
    def reopen(self, user_id: int) -> Iterator[Index]:
        """For one who opened it a moment ago, and so has no need to ask the database what has changed."""
        with self._caught_up(user_id, was_current=True) as cached:
            yield cached.index

    @contextmanager
    def open_with_position(self, user_id: int) -> Iterator[tuple[Index, Position | None]]:
        """For saving. That is no use of the index, so it takes the place of none that is being used."""
        with self._caught_up(user_id, is_use=False) as cached:
            yield cached.index, cached.position()

    def refresh(self) -> None:
        """Catch up now, so that deleted text leaves memory and the next message has less to do."""
        lag.defer_while_busy()
        with self._lock:
            indexes = dict(self._indexes)
        if not indexes:
            return
        rows = db.session.execute(_VERSIONS.where(User.id.in_(indexes)))
        versions = {row.id: (row.changes, row.batch or 0) for row in rows}
        for user_id, cached in indexes.items():
            if user_id not in versions:
                with self._lock:
                    self._indexes.pop(user_id, None)
            elif cached.changes is None or cached.lock.locked():
                continue  # Whoever is using it, or next needs it, brings it up to date.
            elif versions[user_id] != (cached.changes, cached.batch):
                with cached.lock:
                    cached.catch_up()
                    cached.index.join_columns()
        self._trim()

    @contextmanager
    def _caught_up(
        self, user_id: int, *, is_use: bool = True, was_current: bool = False
    ) -> Iterator[UserIndex]:
        with self._lock:
            is_new = user_id not in self._indexes
            cached = self._indexes.get(user_id) or self._indexes.setdefault(user_id, UserIndex(user_id))
            if is_use or is_new:
                self._indexes.move_to_end(user_id, last=is_use)
        if cached.lock.locked():
            release_connection()
        with cached.lock:
            before = cached.nbytes
            if not was_current or cached.changes is None:
                cached.catch_up()
            if cached.nbytes > before:
                self._trim()
            yield cached

    def _trim(self) -> None:
        """Drop the least recently used until the rest fit. The newest stays, whatever its size."""
        with self._lock:
            total = sum(cached.nbytes for cached in self._indexes.values())
            while total > MOST_BYTES and len(self._indexes) > 1:
                total -= self._indexes.popitem(last=False)[1].nbytes
