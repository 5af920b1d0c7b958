"""What one worker keeps for About you, and the background job that reads and embeds what is waiting."""

import logging
import threading
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from flask import Flask, current_app
from sqlalchemy import select

from about_you import finding
from background import PeriodicJob, lag
from config import current_settings
from database import db, release_connection
from local import Unavailable
from models import User
from recall.extension import POLL_SECONDS, current_recall
from recall.index_files import IndexFiles

if TYPE_CHECKING:
    from about_you.cache import RankingCache

log = logging.getLogger(__name__)


class AboutYou:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._job: PeriodicJob | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._rankings: RankingCache | None = None

    @property
    def rankings(self) -> "RankingCache":
        """Made on first use, which spares most commands the import of numpy."""
        from about_you.cache import RankingCache

        with self._lock:
            self._rankings = self._rankings or RankingCache()
            return self._rankings

    def save_ranking(self, user_id: int, files: IndexFiles) -> None:
        self.rankings.save(user_id, files)

    def start(self) -> None:
        self._job = PeriodicJob(self._app, self._work, seconds=POLL_SECONDS, delay=POLL_SECONDS)

    def close(self) -> None:
        self._closed = True
        if self._job:
            self._job.close()

    def judge_now(self, turn_id: int) -> None:
        """So that an answer can end by saying what its question saved. The job does whatever this cannot."""
        if (embedder := current_recall().embedder).is_worth_asking:
            try:
                with suppress(Unavailable):
                    finding.embed_of_turn(turn_id, partial(embedder.embed, urgent=True))
            except Exception:
                log.exception("A question's statements will be judged later")
                release_connection()

    def _work(self) -> None:
        lag.defer_while_busy()
        self.catch_up()
        if self._rankings:
            self._rankings.refresh()

    def catch_up(self, *, wait: bool = False) -> None:
        """Read the turns from before an upgrade, and embed new statements, one process at a time."""
        from filelock import FileLock, Timeout

        embedder = current_recall().embedder
        upgraded = db.session.scalars(select(User.id).where(User.statements_unread_below.is_not(None))).all()
        if not (upgraded or embedder.is_worth_asking):
            return
        release_connection()
        with (
            suppress(Timeout, Unavailable),
            FileLock(current_settings().data_dir / "statements.lock", blocking=wait),
        ):
            for user_id in upgraded:
                while not self._closed and finding.read_older_turns(user_id):
                    lag.defer_while_busy()
            while embedder.is_worth_asking and finding.embed_next(embedder.embed):
                lag.defer_while_busy()


def current_about_you() -> AboutYou:
    about_you: AboutYou = current_app.extensions["about_you"]
    return about_you
