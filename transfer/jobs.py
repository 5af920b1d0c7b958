"""An import from the page runs in a child process, so that replies keep streaming in the worker.

The two share only a row of `Import`, which is why any worker on any node can show how it is going.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from flask import Flask
from flask_babel import force_locale, get_locale
from flask_babel import gettext as _
from sqlalchemy import delete, select, update
from sqlalchemy.exc import OperationalError

from accounts import users
from chat.titles import title_from
from config import Settings, current_settings
from database import FRESH, Clock, db, rows_changed, writing
from errors import UserError
from models import Import, User
from transfer.archive import Member
from transfer.report import Report

#: Each takes a core and about a hundred megabytes.
AT_ONCE = 2
HEARTBEAT_SECONDS = 0.5
#: Longer than the child can be kept waiting for the database.
TIMEOUT_SECONDS = 30

log = logging.getLogger(__name__)

_ALIVE = Import.heartbeat > Clock() - TIMEOUT_SECONDS


@dataclass(frozen=True)
class ImportStatus:
    file_name: str
    percent: int
    report: Report
    running: bool
    interrupted: bool


@dataclass(frozen=True)
class Job:
    """What the child is told on its standard input."""

    settings: Settings
    import_id: int
    #: The upload has no name on disk, so nothing of it outlives the child.
    descriptor: int
    locale: str


def latest(user: User) -> ImportStatus | None:
    found = db.session.execute(
        select(Import, _ALIVE).filter_by(user_id=user.id), execution_options=FRESH
    ).first()
    if found is None:
        return None
    row, alive = found
    stopped = row.heartbeat is not None and not alive
    return ImportStatus(
        row.file_name, row.percent, Report(**row.report), running=bool(alive), interrupted=stopped
    )


def _admit(user: User) -> None:
    """Refuse an import that would have to wait."""
    running = db.session.scalars(select(Import.user_id).where(_ALIVE)).all()
    if user.id in running:
        raise UserError(_("Your last import is still running. Bring the next file when it has ended."), 409)
    if len(running) >= AT_ONCE:
        raise UserError(_("Other people's imports are running. Try again in a minute."), 429, retry_after=60)


def start(user: User, upload: IO[bytes], file_name: str) -> None:
    with writing():
        users.lock(user)
        _admit(user)
        rows_changed(delete(Import).filter_by(user_id=user.id))
        row = Import(user_id=user.id, file_name=title_from(file_name), heartbeat=Clock())
        db.session.add(row)
    upload.flush()
    job = Job(current_settings(), row.id, upload.fileno(), str(get_locale()))
    child = subprocess.Popen(
        [sys.executable, "-m", "commands.import_job"],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        pass_fds=[job.descriptor],
    )
    threading.Thread(target=child.communicate, args=[pickle.dumps(job)], daemon=True).start()


def run(app: Flask, job: Job) -> None:
    """In the child: import the upload, and keep its row up to date."""
    # Workers never read an export, so they are spared the readers' memory.
    from transfer.importing import run_import

    row = db.session.get_one(Import, job.import_id)
    heartbeat = _Heartbeat(app, job.import_id)
    heartbeat.start()
    try:
        with force_locale(job.locale), os.fdopen(job.descriptor, "rb") as upload:
            user = db.session.get_one(User, row.user_id)
            run_import(user, Member.of(upload, row.file_name), heartbeat.report, heartbeat.advance)
    except Exception:
        log.exception("An import failed")
        heartbeat.end(heartbeat=0)
    else:
        heartbeat.end(heartbeat=None)


class _Heartbeat(threading.Thread):
    """Beats from a thread, since one large chat or archive can take a while without a word."""

    def __init__(self, app: Flask, import_id: int) -> None:
        super().__init__(daemon=True)
        self.report = Report()
        self._app = app
        self._import_id = import_id
        self._percent = 0
        self._ended = threading.Event()

    def advance(self, share: float) -> None:
        self._percent = max(self._percent, int(100 * share))

    def run(self) -> None:
        with self._app.app_context():
            while not self._ended.wait(HEARTBEAT_SECONDS):
                with suppress(OperationalError):
                    self._save(Clock())

    def end(self, heartbeat: int | None) -> None:
        self._ended.set()
        self.join()
        self._save(heartbeat)

    def _save(self, heartbeat: Clock | int | None) -> None:
        # Copied in one step, because the import goes on counting.
        report = vars(self.report) | {"skipped": self.report.skipped.copy()}
        values = {"heartbeat": heartbeat, "percent": self._percent, "report": report}
        with writing():
            rows_changed(update(Import).filter_by(id=self._import_id).values(values))
