"""What one worker keeps for recall, and the background jobs that keep it up to date."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from flask import Flask, current_app
from sqlalchemy.exc import SQLAlchemyError

from background import PeriodicJob
from recall import change_log, index_files
from recall.embedder import Embedder
from recall.index_files import IndexFiles

if TYPE_CHECKING:
    from recall.index_cache import IndexCache
    from recall.index_saver import IndexSaver
    from recall.project_passages import ProjectPassages

POLL_SECONDS = 2
SAVE_SECONDS = 10
PRUNE_SECONDS = 600

log = logging.getLogger(__name__)


class Recall:
    def __init__(self, app: Flask, save_statements: Callable[[int, IndexFiles], None]) -> None:
        self.embedder = Embedder(app.config["SETTINGS"], app.extensions["local"])
        self._app, self._save_statements = app, save_statements
        self._jobs: dict[Callable[[], None], PeriodicJob] = {}
        self._lock = threading.Lock()
        self._indexes: IndexCache | None = None
        self._saver: IndexSaver | None = None
        self._project_passages: ProjectPassages | None = None

    @property
    def indexes(self) -> "IndexCache":
        """Made on first use, which spares most commands the import of numpy."""
        from recall.index_cache import IndexCache

        with self._lock:
            self._indexes = self._indexes or IndexCache()
            return self._indexes

    @property
    def saver(self) -> "IndexSaver":
        from recall.index_saver import IndexSaver

        indexes = self.indexes
        with self._lock:
            self._saver = self._saver or IndexSaver(indexes, self._save_statements)
            return self._saver

    @property
    def project_passages(self) -> "ProjectPassages":
        from recall.project_passages import ProjectPassages

        with self._lock:
            self._project_passages = self._project_passages or ProjectPassages()
            return self._project_passages

    def start(self) -> None:
        """Begin the background work, which includes whatever an interrupted import left."""
        jobs = [(self._refresh_indexes, POLL_SECONDS), (change_log.prune, PRUNE_SECONDS)]
        jobs.append((self._save_indexes, SAVE_SECONDS))
        if self.embedder.enabled:
            jobs.append((self.embedder.embed_backlogs, POLL_SECONDS))
            with self._app.app_context():
                # A saved index loads sooner than the model, without which a message goes by keywords.
                if index_files.user_ids():
                    self.embedder.start_query("")
        self._jobs = {
            job: PeriodicJob(self._app, job, seconds=seconds, delay=POLL_SECONDS) for job, seconds in jobs
        }

    def index_now(self) -> None:
        """Have the background work take in a turn that has just ended, before the next message has to."""
        if job := self._jobs.get(self._refresh_indexes):
            job.run_now()

    def close(self) -> None:
        self.embedder.close()
        for job in self._jobs.values():
            job.close()
        if self._saver:
            with self._app.app_context(), suppress(SQLAlchemyError, OSError):
                self._saver.close()

    def warm(self, user_id: int) -> None:
        if self._indexes is None or user_id not in self._indexes:
            threading.Thread(target=self._load, args=[user_id], daemon=True).start()

    def _refresh_indexes(self) -> None:
        if self._indexes:
            self._indexes.refresh()

    def _save_indexes(self) -> None:
        if self._indexes or index_files.user_ids():
            self.saver.save_all()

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
