"""What one worker keeps for recall, and the background jobs that keep it up to date."""

import logging
import threading
from typing import TYPE_CHECKING

from flask import Flask, current_app

from background import PeriodicJob
from recall import change_log
from recall.embedder import Embedder

if TYPE_CHECKING:
    from recall.index_cache import IndexCache
    from recall.project_passages import ProjectPassages

POLL_SECONDS = 2
PRUNE_SECONDS = 600

log = logging.getLogger(__name__)


class Recall:
    def __init__(self, app: Flask) -> None:
        self.embedder = Embedder(app.config["SETTINGS"], app.extensions["local"])
        self._app = app
        self._jobs: list[PeriodicJob] = []
        self._lock = threading.Lock()
        self._indexes: IndexCache | None = None
        self._project_passages: ProjectPassages | None = None

    @property
    def indexes(self) -> "IndexCache":
        """Made on first use, which spares most commands the import of numpy."""
        from recall.index_cache import IndexCache

        with self._lock:
            self._indexes = self._indexes or IndexCache()
            return self._indexes

    @property
    def project_passages(self) -> "ProjectPassages":
        from recall.project_passages import ProjectPassages

        with self._lock:
            self._project_passages = self._project_passages or ProjectPassages()
            return self._project_passages

    def start(self) -> None:
        """Begin the background work, which includes whatever an interrupted import left."""
        jobs = [(self._refresh_indexes, POLL_SECONDS), (change_log.prune, PRUNE_SECONDS)]
        if self.embedder.enabled:
            jobs.append((self.embedder.embed_backlogs, POLL_SECONDS))
        self._jobs = [
            PeriodicJob(self._app, job, seconds=seconds, delay=POLL_SECONDS) for job, seconds in jobs
        ]

    def close(self) -> None:
        self.embedder.close()
        for job in self._jobs:
            job.close()

    def warm(self, user_id: int) -> None:
        if self._indexes is None or user_id not in self._indexes:
            threading.Thread(target=self._load, args=[user_id], daemon=True).start()

    def _refresh_indexes(self) -> None:
        if self._indexes:
            self._indexes.refresh()

    def _load(self, user_id: int) -> None:
        try:
            with self._app.app_context():
                with self.indexes.open(user_id) as index:
                    needs_model = index.has_vectors
                if needs_model:
                    self.embedder.embed_query("")  # This may time out, but the model loads for the next.
        except Exception:
            log.exception("An index could not be built, and will be tried again when it is needed")


def current_recall() -> Recall:
    recall: Recall = current_app.extensions["recall"]
    return recall
