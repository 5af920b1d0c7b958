"""An import from the page runs in a child process, so that replies keep streaming in the worker.

The two share only a row of `Import`, which is why any worker on any node can show how it is going.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO

from flask import Flask, current_app
from flask_babel import force_locale, get_locale
from flask_babel import gettext as _
from sqlalchemy import delete, exists, func, select, update

from chat import consent
from chat.titles import title_from
from config import Settings, current_settings
from database import FRESH, OUTAGES, Clock, db, now, rows_changed, whole_characters, writing
from errors import UserError
from models import Import, ImportItem, LongJob, User
from transfer.archive import ArchiveMember
from transfer.report import ImportReport
from transfer.writer import ChatWriter

#: Each takes a core, about a hundred megabytes, and room on disk for its upload.
AT_ONCE = 2
HEARTBEAT_SECONDS = 0.5
UPLOAD_HEARTBEAT_SECONDS = 5
#: Longer than the child can be kept waiting for the database.
TIMEOUT_SECONDS = 30
#: How long a child goes on trying to store its report.
OUTAGE_SECONDS = 600
MOST_LISTED = 10
UNDONE_SHOWN_FOR = timedelta(hours=1)

log = logging.getLogger(__name__)

_ALIVE = func.coalesce(Import.heartbeat, 0) > Clock() - TIMEOUT_SECONDS
_ITEMS = exists().where(ImportItem.import_id == Import.id)
_UNDOABLE = _ITEMS.where(ImportItem.kind != ImportItem.Kind.BINNED_CHAT)


@dataclass(frozen=True)
class ImportStatus:
    id: int
    #: Empty while the file is being uploaded.
    file_name: str
    started_at: datetime | None
    percent: int
    report: ImportReport
    running: bool
    interrupted: bool
    undoable: bool
    undone: bool


@dataclass(frozen=True)
class Job:
    """What the child is told on its standard input."""

    settings: Settings
    import_id: int
    #: The upload has no name on disk, so nothing of it outlives the child.
    descriptor: int
    locale: str


def recent(user: User) -> list[ImportStatus]:
    """The latest import, then the earlier ones that can still be undone or have just been."""
    own = select(Import, _ALIVE, _UNDOABLE).filter_by(user_id=user.id).order_by(Import.id.desc())
    rows = db.session.execute(own.where(_ALIVE | (Import.file_name != "")), execution_options=FRESH).all()
    return [
        ImportStatus(
            row.id,
            row.file_name,
            row.started_at,
            row.percent,
            ImportReport(**row.report),
            running=bool(alive),
            interrupted=row.heartbeat is not None and not alive,
            undoable=bool(undoable) and not alive,
            undone=row.undone_at is not None and not undoable,
        )
        for place, (row, alive, undoable) in enumerate(rows)
        if place == 0 or undoable or (row.undone_at and now() - row.undone_at < UNDONE_SHOWN_FOR)
    ][:MOST_LISTED]


def admit(user: User) -> None:
    """Refuse an import that would have to wait."""
    running = db.session.scalars(select(Import.user_id).where(_ALIVE)).all()
    if user.id in running:
        raise _still_running()
    _refuse_during_undo(user)
    if len(running) >= AT_ONCE:
        raise UserError(_("Other people's imports are running. Try again in a minute."), 429, retry_after=60)


def can_undo(user: User, import_id: int) -> bool:
    """False if the user has no such import."""
    own = select(Import.id).filter_by(user_id=user.id)
    if db.session.scalar(own.filter_by(id=import_id)) is None:
        return False
    if db.session.scalar(own.where(_ALIVE).limit(1)):
        raise _still_running()
    return True


def _refuse_during_undo(user: User) -> None:
    """An import would pass over the chats that are still here, which the undo would then take away."""
    undoing = select(LongJob.subject).filter_by(kind=LongJob.Kind.UNDO_IMPORT, ended=False)
    ids = list(map(int, db.session.scalars(undoing)))
    if ids and db.session.scalar(select(Import.id).where(Import.user_id == user.id, Import.id.in_(ids))):
        raise UserError(_("An import is still being undone. Wait until that has ended."), 409)


def _still_running() -> UserError:
    return UserError(_("Your last import is still running. Wait until it has ended."), 409)


class Upload:
    """Holds one of the places for an import, from before its first byte is stored."""

    def __init__(self, user: User) -> None:
        with writing():
            # Every admission locks the same row, so that two cannot both take the last place.
            db.session.execute(select(User.id).order_by(User.id).limit(1).with_for_update())
            admit(user)
            self._id = _add_row(user, "")
        self._beaten = time.monotonic()

    def keep_place(self) -> None:
        """Call this as data arrives. An upload that has stalled loses its place."""
        if time.monotonic() - self._beaten >= UPLOAD_HEARTBEAT_SECONDS:
            self._beat()

    def abandon(self) -> None:
        with writing():
            rows_changed(delete(Import).filter_by(id=self._id))

    def start_import(self, file: IO[bytes], file_name: str) -> None:
        self._beat(file_name=title_from(file_name) or "file")
        file.flush()
        job = Job(current_settings(), self._id, file.fileno(), str(get_locale()))
        child = subprocess.Popen(
            [sys.executable, "-m", "commands.import_job"],
            cwd=Path(__file__).parents[1],
            stdin=subprocess.PIPE,
            pass_fds=[job.descriptor],
        )
        threading.Thread(target=child.communicate, args=[pickle.dumps(job)], daemon=True).start()

    def _beat(self, **values: str) -> None:
        with writing():
            held = update(Import).where(Import.id == self._id, _ALIVE)
            if not rows_changed(held.values(heartbeat=Clock(), **values)):
                raise UserError(
                    _("The upload stalled. Check your connection, and import the file again."), 408
                )
        self._beaten = time.monotonic()


def _add_row(user: User, file_name: str) -> int:
    row = Import(user_id=user.id, file_name=file_name, heartbeat=Clock())
    db.session.add(row)
    db.session.flush()
    return row.id


def run(job: Job) -> None:
    """In the child: import the upload, and keep its row up to date."""
    # Workers never read an export, so they are spared the readers' memory.
    from transfer.importing import run_import

    row = db.session.get_one(Import, job.import_id)
    user, name = db.session.get_one(User, row.user_id), row.file_name
    try:
        with (
            _tracked(user, job.import_id, OUTAGE_SECONDS) as tracker,
            force_locale(job.locale),
            os.fdopen(job.descriptor, "rb") as upload,
        ):
            run_import(tracker.writer, ArchiveMember.of(upload, name), tracker.advance)
    except Exception:
        log.exception("An import failed")


@contextmanager
def from_command(user: User, name: str) -> Iterator["ProgressSaver"]:
    """Around a command's import, which the page then shows, and can undo, like any other."""
    with writing():
        _refuse_during_undo(user)
        import_id = _add_row(user, title_from(whole_characters(name)) or "file")
    with _tracked(user, import_id, outage_seconds=0) as tracker:
        yield tracker


@contextmanager
def _tracked(user: User, import_id: int, outage_seconds: float) -> Iterator["ProgressSaver"]:
    spent = select(Import.id).where(Import.user_id == user.id, Import.id < import_id, ~_ALIVE, ~_ITEMS)
    with suppress(*OUTAGES), writing():
        rows_changed(delete(Import).where(Import.id.in_(db.session.scalars(spent).all())))
    app: Flask = current_app._get_current_object()  # type: ignore[attr-defined]
    tracker = ProgressSaver(app, ChatWriter(user, ImportReport(), import_id), import_id)
    tracker.start()
    finished = False
    try:
        yield tracker
        # If this fails, the user's next message does most of it.
        with suppress(*OUTAGES):
            tracker.writer.withhold_repeats()
            consent.find_sole_recipient(user.id)
        finished = True
    finally:
        # A heartbeat that is long past marks the import as interrupted.
        tracker.end(None if finished else 0, outage_seconds)


class ProgressSaver(threading.Thread):
    """Saves an import's progress and heartbeat from a thread, since one large chat can take a while."""

    def __init__(self, app: Flask, writer: ChatWriter, import_id: int) -> None:
        super().__init__(daemon=True)
        self.writer = writer
        self._app = app
        self._import_id = import_id
        self._percent = 0
        self._ended = threading.Event()

    def advance(self, share: float) -> None:
        self._percent = max(self._percent, int(100 * share))

    def run(self) -> None:
        with self._app.app_context():
            while not self._ended.wait(HEARTBEAT_SECONDS):
                self._save(Clock())

    def end(self, heartbeat: int | None, outage_seconds: float) -> None:
        self._ended.set()
        self.join()
        deadline = time.monotonic() + outage_seconds
        while not self._save(heartbeat) and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS)

    def _save(self, heartbeat: Clock | int | None) -> bool:
        # Copied in one step, because the import goes on counting.
        report = vars(self.writer.report) | {"skipped": self.writer.report.skipped.copy()}
        values = {"heartbeat": heartbeat, "percent": self._percent, "report": report}
        try:
            with writing():
                rows_changed(update(Import).filter_by(id=self._import_id).values(values))
        except OUTAGES:
            return False
        return True
