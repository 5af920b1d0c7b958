"""One worker's use of the embedding model: for a message at once, and for stored turns in the background.

Modules that need numpy are imported where they are first used.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING

from cachetools import LRUCache, TTLCache

from background import lag
from config import Settings
from database import release_connection
from local import LocalModels, Unavailable
from recall.tables import backlogs

if TYPE_CHECKING:
    from recall.embedding_backlog import Step
    from recall.postings import Array

QUERY_SECONDS = 0.25
QUERIES_AT_ONCE = 6  # Any more would only queue for the model, so they go by keywords at once.
BATCH_SECONDS = 120
RETRY_SECONDS = 300
PROGRESS_SECONDS = 2  # Counting what is left reads all of it.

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
        self._models.stop_indexing()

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
        try:
            while self.is_worth_asking and self._embed_round():
                pass
        except Unavailable as error:
            if error.failed and not self._closed:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                log.warning("Recall is going by keywords alone. %s", error)

    def _embed_round(self) -> bool:
        """Whether to go on at once. What has arrived meanwhile can wait, and then shares a batch."""
        if not (waiting := backlogs()):
            return False
        from recall import embedding_backlog

        leaves_more = False
        for batch in embedding_backlog.batches(waiting.values()):
            release_connection()
            lag.defer_while_busy()
            if not self._embed_batch(batch):
                return False
            leaves_more |= any(step.leaves_more for step in batch)
        return leaves_more

    def embed_backlog(self, user_id: int, progress: Callable[[int, int], None]) -> bool:
        """Embed what one user has waiting, and wait for the model if need be. False if it cannot be had."""
        from recall import embedding_backlog

        if not self.enabled:
            return False
        total, counted_at = 0, -math.inf
        while backlog := backlogs().get(user_id):
            if time.monotonic() - counted_at >= PROGRESS_SECONDS:
                total = max(total, left := embedding_backlog.turns_left(backlog))
                progress(total - left, total)
                counted_at = time.monotonic()
            try:
                if self._embed_batch([embedding_backlog.next_step(backlog)]):
                    continue
            except Unavailable as error:
                if error.failed:
                    return False
            release_connection()
            time.sleep(0.2)  # The model is on its way, or a server is doing the same work.
        progress(total, total)
        return True

    def _embed_batch(self, batch: "list[Step]") -> bool:
        """False if another process on this machine is at it. May raise `Unavailable`."""
        from filelock import FileLock, Timeout

        from recall import embedding_backlog

        try:
            with FileLock(self._lock_file, blocking=False):
                embedding_backlog.embed_batch(batch, self.embed)
        except Timeout:
            return False
        return True

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> "list[Array]":
        """At low priority, or else as promptly as a message. May raise `Unavailable`."""
        if self._closed:
            raise Unavailable("The server is stopping.", failed=False)
        with self._lock:
            known = {text: self._recent[hash(text)] for text in texts if hash(text) in self._recent}
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            if urgent and len(self._running) >= QUERIES_AT_ONCE:
                raise Unavailable("Messages are waiting for the model.", failed=False)
            seconds = QUERY_SECONDS if urgent else BATCH_SECONDS
            known |= zip(missing, self._models.embed(missing, urgent=urgent, timeout=seconds), strict=True)
        return [known[text] for text in texts]
