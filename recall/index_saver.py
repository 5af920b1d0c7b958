"""Keeps the saved copies of large indexes up with the database, so that deleted words leave them too."""

import logging
import shutil
from collections.abc import Callable

from filelock import BaseFileLock, FileLock, Timeout

from background import off_loop
from config import current_settings
from database import release_connection
from recall import index_files
from recall.index_cache import IndexCache, positions_of, trusted_files
from recall.index_files import IndexFiles

#: A smaller index, of about 1,000 turns, is built in a quarter of a second.
LEAST_BYTES = 2_000_000
#: Copies are kept only on a disk with so much to spare, which chats need more.
LEAST_FREE_BYTES = 1_000_000_000

log = logging.getLogger(__name__)


class IndexSaver:
    """Workers cut an index into different segments, so one keeps the copy while it has that index."""

    def __init__(self, indexes: IndexCache, save_statements: Callable[[int, IndexFiles], None]) -> None:
        self._indexes, self._save_statements = indexes, save_statements
        self._locks: dict[int, BaseFileLock] = {}
        #: Each user's failure is logged once.
        self._failed: set[int] = set()

    def save_all(self) -> None:
        """This loads any index whose copy has fallen behind and is kept by no other worker."""
        user_ids = index_files.user_ids() | self._indexes.larger_than(LEAST_BYTES)
        positions = positions_of(user_ids)
        for user_id in user_ids:
            files = IndexFiles(user_id)
            if user_id not in positions:
                files.delete()
            elif not files.hold_only(positions[user_id]):
                self.save(user_id)
        for user_id in [user_id for user_id in self._locks if user_id not in self._indexes]:
            self._locks.pop(user_id).release()

    def save(self, user_id: int) -> None:
        """A failure is only logged, since the copy is a cache, and other users' copies are waiting."""
        files = IndexFiles(user_id)
        try:
            if shutil.disk_usage(current_settings().data_dir).free < LEAST_FREE_BYTES:
                files.delete()
            elif self._lock(user_id):
                self._write(user_id, files)
        except Exception:
            files.delete()  # The old copy may hold what has been deleted since.
            release_connection()
            if user_id not in self._failed:
                log.exception("An index could not be saved")
            self._failed.add(user_id)

    def close(self) -> None:
        """A copy that is behind is saved or deleted now, since the next start may be far off."""
        positions = positions_of(user_ids := index_files.user_ids())
        for user_id in user_ids:
            if not IndexFiles(user_id).hold_only(positions.get(user_id)) and self._lock(user_id):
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
            # Apart from the copies, which may be deleted at any time. A deleted lock would keep nobody out.
            path = current_settings().data_dir / "index-locks" / f"{user_id}.lock"
            lock = FileLock(path, blocking=False, thread_local=False)
            try:
                lock.acquire()
            except Timeout:
                return False
            self._locks[user_id] = lock
        return True
