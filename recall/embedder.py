"""One worker's use of the embedding model: for a message at once, and for stored turns in the background.

Modules that need numpy are imported where they are first used.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from cachetools import LRUCache, TTLCache

from config import Settings
from database import release_connection
from local import LocalModels, Unavailable
from recall.tables import users_to_embed

if TYPE_CHECKING:
    from recall.postings import Array

QUERY_SECONDS = 0.25
QUERIES_AT_ONCE = 6  # Any more would only queue for the model, so they go by keywords at once.
BATCH_SECONDS = 120
RETRY_SECONDS = 300

log = logging.getLogger(__name__)


class Embedder:
    def __init__(self, settings: Settings, models: LocalModels) -> None:
        self.enabled = settings.embeddings
        self._models = models
        self._lock_file = settings.data_dir / "embedding.lock"
        self._closed = False
        self._retry_at = 0.0
        # A message is embedded for each part of memory, and soon again to be stored. Keys are hashes.
        self._recent: LRUCache[int, Array] = LRUCache(500)
        # Each part of memory asks in turn, and should not wait again for what has just failed.
        self._failed: TTLCache[int, None] = TTLCache(500, ttl=1)
        self._running: dict[int, Future[Array | None]] = {}
        self._lock = threading.Lock()

    @property
    def is_worth_asking(self) -> bool:
        """False while the model is off, or has lately failed."""
        return self.enabled and time.monotonic() >= self._retry_at

    def close(self) -> None:
        self._closed = True

    def start_query(self, text: str) -> "Future[Array | None]":
        """Have the model begin on a message, so that `embed_query` waits less, or not at all."""
        future: Future[Array | None] = Future()
        with self._lock:
            if running := self._running.get(hash(text)):
                return running
            known = self._recent.get(hash(text))
            is_busy = len(self._running) >= QUERIES_AT_ONCE
            if known is not None or is_busy or hash(text) in self._failed or not self.enabled or self._closed:
                future.set_result(known)
                return future
            self._running[hash(text)] = future
        threading.Thread(target=self._run_query, args=(text, future), daemon=True).start()
        return future

    def embed_query(self, text: str) -> "Array | None":
        """A message's vector, or None if it cannot be had promptly."""
        if not (future := self.start_query(text)).done():
            release_connection()
        return future.result()

    def _run_query(self, text: str, future: "Future[Array | None]") -> None:
        vector = None
        try:
            with suppress(Unavailable):
                vector = self._models.embed([text], urgent=True, timeout=QUERY_SECONDS)[0]
        finally:
            with self._lock:
                del self._running[hash(text)]
                if vector is None:
                    self._failed[hash(text)] = None
                else:
                    self._recent[hash(text)] = vector
            future.set_result(vector)

    def failure(self) -> Unavailable | None:
        """What keeps the model from working, unless waiting will mend it. Asking starts the model."""
        try:
            if self.enabled:
                self._models.embed([""], urgent=True, timeout=QUERY_SECONDS)
        except Unavailable as error:
            return error if error.failed else None
        return None

    def embed_backlogs(self) -> None:
        """Embed what every user has waiting, a batch each in turn, so that one import delays nobody else."""
        working = self.is_worth_asking
        try:
            while working:
                working = sum(map(self._embed_batch, users_to_embed())) > 0
        except Unavailable as error:
            if error.failed:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                log.warning("Recall is going by keywords alone. %s", error)

    def embed_backlog(self, user_id: int, progress: Callable[[int, int], None]) -> bool:
        """Embed what one user has waiting, and wait for the model if need be. False if it cannot be had."""
        from recall import embedding_backlog

        if not self.enabled:
            return False
        total = embedding_backlog.turns_left(user_id)
        while user_id in users_to_embed():
            progress(max(total - embedding_backlog.turns_left(user_id), 0), total)
            try:
                if self._embed_batch(user_id):
                    continue
            except Unavailable as error:
                if error.failed:
                    return False
            release_connection()
            time.sleep(0.2)  # The model is on its way, or a server is doing the same work.
        progress(total, total)
        return True

    def _embed_batch(self, user_id: int) -> bool:
        """False if another process on this machine is at it. May raise `Unavailable`."""
        from filelock import FileLock, Timeout

        from recall import embedding_backlog

        try:
            with FileLock(self._lock_file, blocking=False):
                embedding_backlog.embed_next(user_id, self.embed)
        except Timeout:
            return False
        return True

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> "list[Array]":
        """At low priority, or else as promptly as a message. May raise `Unavailable`."""
        if self._closed:
            raise Unavailable("The server is stopping.", failed=False)
        with self._lock:
            known = {text: self._recent[hash(text)] for text in texts if hash(text) in self._recent}
        if missing := [text for text in texts if text not in known]:
            seconds = QUERY_SECONDS if urgent else BATCH_SECONDS
            known |= zip(missing, self._models.embed(missing, urgent=urgent, timeout=seconds), strict=True)
        return [known[text] for text in texts]
