"""Keeps the saved copies of large indexes up with the database, so that deleted words leave them too."""

import shutil
from collections.abc import Callable

from filelock import BaseFileLock, FileLock, Timeout

from background import off_loop
from database import release_connection
from recall import index_files
from recall.index_cache import IndexCache, positions_of, trusted_files
from recall.index_files import IndexFiles

#: A smaller index, of about 1,000 turns, is built in a quarter of a second.
LEAST_BYTES = 2_000_000
#: Copies are kept only on a disk with so much to spare, which chats need more.
LEAST_FREE_BYTES = 1_000_000_000


class IndexSaver:
    """Workers cut an index into different segments, so one keeps the copy while it has that index."""

    def __init__(self, indexes: IndexCache, save_statements: Callable[[int, IndexFiles], None]) -> None:
        self._indexes, self._save_statements = indexes, save_statements
        self._locks: dict[int, BaseFileLock] = {}

    def save_all(self) -> None:
        """This loads any index whose copy has fallen behind and is kept by no other worker."""
        for user_id in [user_id for user_id in self._locks if user_id not in self._indexes]:
            self._locks.pop(user_id).release()
        user_ids = index_files.user_ids() | self._indexes.larger_than(LEAST_BYTES)
        positions = positions_of(user_ids)
        for user_id in user_ids:
            files = IndexFiles(user_id)
            if user_id not in positions:
                files.delete()
            elif files.position() != positions[user_id]:
                self.save(user_id)

    def save(self, user_id: int) -> None:
        files = IndexFiles(user_id)
        index_files.folder().mkdir(exist_ok=True)
        if shutil.disk_usage(index_files.folder()).free < LEAST_FREE_BYTES:
            files.delete()
        elif self._lock(user_id):
            try:
                self._write(user_id, files)
            except BaseException:
                files.delete()  # The old copy may hold what has been deleted since.
                raise

    def close(self) -> None:
        """A copy that is behind is saved or deleted now, since the next start may be far off."""
        positions = positions_of(user_ids := index_files.user_ids())
        for user_id in user_ids:
            if IndexFiles(user_id).position() != positions.get(user_id) and self._lock(user_id):
                if user_id in self._indexes.larger_than(LEAST_BYTES):
                    self.save(user_id)
                else:
                    IndexFiles(user_id).delete()
        while self._locks:
            self._locks.popitem()[1].release()

    def _write(self, user_id: int, files: IndexFiles) -> None:
        if not trusted_files(user_id):
            files.delete()
        with self._indexes.open_with_position(user_id) as (index, position):
            is_large = index.nbytes >= LEAST_BYTES
            state, segments = index.state(), [(segment.name, segment) for segment in index.segments]
        release_connection()
        # Vectors may arrive meanwhile. That does no harm, as whoever loads this reads them again.
        if is_large and position:
            self._save_statements(user_id, files)
            off_loop(files.save, state, segments, position)
        else:
            files.delete()

    def _lock(self, user_id: int) -> bool:
        if user_id not in self._locks:
            lock = FileLock(index_files.folder() / f"{user_id}.lock", blocking=False, thread_local=False)
            try:
                lock.acquire()
            except Timeout:
                return False
            self._locks[user_id] = lock
        return True
