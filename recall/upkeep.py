"""One worker's share of recall. Modules that need numpy are imported where they are first used."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cachetools import LRUCache
from flask import Flask
from sqlalchemy import and_, func, select

from background import PeriodicJob
from config import Settings
from database import db, release_connection
from local import EMBEDDING_MODEL, Helper, Unavailable
from models import User
from recall.tables import Bookmark

if TYPE_CHECKING:
    from recall.library import Library
    from recall.postings import Array

POLL_SECONDS = 2
RETRY_SECONDS = 300
QUERY_SECONDS = 0.25
QUERIES_AT_ONCE = 6  # Any more would only queue for the model, so they go by keywords at once.
BATCH_SECONDS = 120

log = logging.getLogger(__name__)


class Recall:
    """One worker's indexes, and the thread that keeps them and their vectors up to date."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._closing = threading.Event()
        self._jobs: list[PeriodicJob] = []
        self._retry_at = 0.0
        self._queries = threading.BoundedSemaphore(QUERIES_AT_ONCE)
        # A message is embedded to be answered and soon again to be stored. Keys are hashes.
        self._asked: LRUCache[int, Array] = LRUCache(500)
        self._lock = threading.Lock()
        self._library: Library | None = None

    @property
    def settings(self) -> Settings:
        settings: Settings = self._app.config["SETTINGS"]
        return settings

    @property
    def helper(self) -> Helper:
        helper: Helper = self._app.extensions["local"]
        return helper

    @property
    def library(self) -> "Library":
        from recall.library import Library

        with self._lock:
            self._library = self._library or Library()
            return self._library

    def start(self) -> None:
        """Begin the background work, which includes whatever an interrupted import left."""
        jobs = [self._refresh, self._embed_for_everyone] if self.settings.embeddings else [self._refresh]
        self._jobs = [PeriodicJob(self._app, job, seconds=POLL_SECONDS, delay=POLL_SECONDS) for job in jobs]

    def close(self) -> None:
        self._closing.set()
        for job in self._jobs:
            job.close()

    def warm(self, user_id: int) -> None:
        if self._library is None or user_id not in self._library:
            threading.Thread(target=self._load, args=[user_id], daemon=True).start()

    def vector_for(self, text: str) -> "Array | None":
        """A query's vector, or None if it cannot be had promptly."""
        if not self.settings.embeddings or not self._queries.acquire(blocking=False):
            return None
        try:
            release_connection()
            vector: Array = self.helper.embed([text], urgent=True, timeout=QUERY_SECONDS)[0]
        except Unavailable:
            return None
        finally:
            self._queries.release()
        with self._lock:
            self._asked[hash(text)] = vector
        return vector

    def embed_next(self, user_id: int) -> bool:
        """Embed a batch, unless another process on this machine is at it. May raise `Unavailable`."""
        from filelock import FileLock, Timeout

        from recall import embedding

        try:
            with FileLock(self.settings.data_dir / "embedding.lock", blocking=False):
                embedding.embed_next(user_id, self._embed)
        except Timeout:
            return False
        return True

    def _embed(self, texts: Sequence[str]) -> "list[Array]":
        if self._closing.is_set():
            raise Unavailable("The server is stopping.", failed=False)
        with self._lock:
            known = {text: self._asked.pop(hash(text)) for text in texts if hash(text) in self._asked}
        if missing := [text for text in texts if text not in known]:
            known |= zip(
                missing, self.helper.embed(missing, urgent=False, timeout=BATCH_SECONDS), strict=True
            )
        return [known[text] for text in texts]

    def _embed_for_everyone(self) -> None:
        """Users take turns, so that one's import does not hold up the others."""
        working = time.monotonic() >= self._retry_at
        try:
            while working:
                working = sum(map(self.embed_next, users_behind())) > 0
        except Unavailable as error:
            if error.failed:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                log.warning("Recall is going by keywords alone. %s", error)

    def _refresh(self) -> None:
        if self._library:
            self._library.refresh()

    def _load(self, user_id: int) -> None:
        with self._app.app_context():
            with self.library.index(user_id) as index:
                needs_model = index.has_vectors
            if needs_model and not self._closing.is_set():
                self.vector_for("")  # Too late for this call, perhaps, but the model loads for the next.


def users_behind() -> Sequence[int]:
    """Those with changes that the embedding model has not read."""
    own = and_(Bookmark.user_id == User.id, Bookmark.model == EMBEDDING_MODEL)
    behind = User.changes >= func.coalesce(Bookmark.change, 1)
    return db.session.scalars(select(User.id).outerjoin(Bookmark, own).where(behind)).all()
