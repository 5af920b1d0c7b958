"""Files sent with a question, or added to a project: rows in the database, bytes on disk."""

import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, delete, select, update

from background import off_loop
from chat import file_errors
from chat.allowances import admit_bytes
from chat.branches import AlreadyDeleted, lock
from chat.titles import title_from
from config import ATTACHMENT_BYTES
from database import FRESH, db, now, release_connection, rows_changed, writing
from documents import converting, images, texts
from documents.fair_lock import FairLock
from documents.file_types import kind_of
from errors import UserError
from memory import WindowFile
from models import Attachment, Chat, Turn, User
from providers.base import Model
from replies import window_fitting
from replies.what_was_given import suspect_files

FILES_PER_MESSAGE = 20
UNSENT_DAYS = 7

_saving = FairLock()


class FileIsGone(UserError):
    def __init__(self) -> None:
        super().__init__(_("An attached file is no longer here. Remove it, and attach it again."), 404)


def receive(user: User, name: str, upload: IO[bytes]) -> Attachment:
    """Keep an upload until it is sent, or refuse it if no model could be given it."""
    release_connection()
    with _saving.held_for(user.id):
        file = save(user, name, upload.read(ATTACHMENT_BYTES + 1))
    try:
        _convert(file)
    except Exception:
        discard(Attachment.id == file.id)
        raise
    return file


def _convert(file: Attachment) -> None:
    release_connection()
    if images.is_image(file) and (image_problem := images.scale(file)):
        raise file_errors.of_image(file.name, image_problem)
    problem = texts.extract_upload(file) if texts.is_document(file) else None
    # A model that takes a PDF itself may make more of it than we can.
    if problem and (
        file.media_type != texts.PDF
        or problem in {texts.DocumentProblem.LOCKED, texts.DocumentProblem.UNFINISHED}
    ):
        raise file_errors.of_document(file, problem)


def save(user: User, name: str, data: bytes) -> Attachment:
    """Store a file as it came. Its kind is taken from its content, never from its name."""
    name = title_from(name) or "file"
    if len(data) > ATTACHMENT_BYTES:
        raise UserError(_("%(name)s is larger than 20 MB. Attach a smaller file.", name=name), 413)
    if not data:
        raise UserError(_("%(name)s is empty. Attach another file.", name=name), 415)
    media_type, encoding = off_loop(kind_of, data)
    if media_type not in {"text/plain", *texts.MEDIA_TYPES, *images.MEDIA_TYPES}:
        raise file_errors.unknown_kind(name)
    admit_bytes(user, len(data))
    file = Attachment(user_id=user.id, name=name, media_type=media_type, encoding=encoding, size=len(data))
    file.file = secrets.token_hex(16)
    try:
        off_loop(converting.write_new, file.path, data)
        with writing():
            _count_bytes(user.id, file.size)
            db.session.add(file)
    except BaseException:
        file.path.unlink(missing_ok=True)
        raise
    return file


def _count_bytes(user_id: int, grown: int) -> None:
    rows_changed(update(User).where(User.id == user_id).values(stored_bytes=User.stored_bytes + grown))


def owned(user: User, ids: Sequence[int]) -> list[Attachment]:
    """These files, in this order."""
    if not ids:
        return []
    found = select(Attachment).where(Attachment.user_id == user.id, Attachment.id.in_(ids[:100]))
    files = {file.id: file for file in db.session.scalars(found.filter_by(project_id=None))}
    if len(files) < len(set(ids)):
        raise FileIsGone
    return [files[file_id] for file_id in dict.fromkeys(ids)]


def sent_in(chat: Chat) -> Sequence[Attachment]:
    """The files of the current branch, those of the newest turn first."""
    files = select(Attachment).join(Turn).where(Attachment.chat_id == chat.id, Turn.on_branch)
    return db.session.scalars(files.order_by(Turn.id.desc(), Attachment.position, Attachment.id)).all()


def check_fit(files: Sequence[Attachment], model: Model) -> None:
    """Refuse a message whose own files the model cannot take."""
    given = {file: WindowFile.of(file) for file in files if not file.dropped}
    if len(given) > FILES_PER_MESSAGE:
        raise UserError(
            _("You can attach up to %(count)d files to a message. Remove some.", count=FILES_PER_MESSAGE), 413
        )
    fitting = {file.id for file in window_fitting.fitting_files(list(given.values()), model)}
    for file, attached in given.items():
        names = {"model": model.label, "name": file.name}
        if attached.text_tokens is None and attached.media_type not in model.media_types:
            if (outline := texts.outline_of(file)) and outline.problem:
                raise file_errors.of_document(file, outline.problem)
            raise UserError(
                _("%(model)s cannot read %(name)s. Remove it, or choose another model.", **names), 415
            )
        if file.id not in fitting:
            raise UserError(
                _("%(name)s is too large for %(model)s. Remove it, or choose another model.", **names), 413
            )


def attach(turn: Turn, files: Sequence[Attachment]) -> None:
    """Send files with a turn, in order. One that was sent before gets a second row, sharing its bytes."""
    _lock_unsent(files)
    for position, file in enumerate(files):
        if file.turn_id == turn.id:
            continue
        if file.turn_id is not None:
            shared = ("user_id", "name", "media_type", "encoding", "size", "file", "dropped")
            file = Attachment(**{name: getattr(file, name) for name in shared})
            db.session.add(file)
        file.chat_id, file.turn_id, file.position = turn.chat_id, turn.id, position


def _lock_unsent(files: Sequence[Attachment]) -> None:
    """Read them afresh, since another tab may have sent or removed one meanwhile."""
    if unsent := [file for file in files if file.turn_id is None]:
        # One that was saved in this very transaction has no id yet.
        db.session.flush()
        ids = {file.id for file in unsent}
        locked = select(Attachment).where(Attachment.id.in_(ids)).with_for_update()
        if len(db.session.scalars(locked, execution_options=FRESH).all()) < len(ids):
            raise FileIsGone


def drop_suspects(turn: Turn, ids: Collection[int]) -> None:
    """Take these files, which the notice under a failed turn named, out of the model's context."""
    for file in suspect_files(turn):
        if file.id in ids:
            set_dropped(file, True)


def set_dropped(file: Attachment, dropped: bool) -> None:
    """Take a sent file out of the model's context, or put it back."""
    with writing():
        chat = db.session.get(Chat, file.chat_id)
        if chat is None:
            raise AlreadyDeleted
        lock(chat)
        # Every version of its question has a row for it.
        rows_changed(update(Attachment).filter_by(chat_id=chat.id, file=file.file).values(dropped=dropped))
        holders = select(Attachment.turn_id).filter_by(chat_id=chat.id, file=file.file)
        chat.record_change(list(filter(None, db.session.scalars(holders))))
        db.session.expire(file, ["dropped"])


def remove(which: ColumnElement[bool]) -> list[Path]:
    """Delete rows within a transaction. Returns the files to `unlink` once that has committed."""
    files = db.session.scalars(select(Attachment).where(which)).all()
    if not files:
        return []
    rows_changed(delete(Attachment).where(which))
    still_used = set(
        db.session.scalars(select(Attachment.file).where(Attachment.file.in_({file.file for file in files})))
    )
    unused = {file.file: file for file in files if file.file not in still_used}.values()
    for file in unused:
        _count_bytes(file.user_id, -file.size)
    return [file.path for file in unused]


def unlink(paths: Sequence[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
        converting.delete_copies(path)


def discard(which: ColumnElement[bool]) -> None:
    """Delete the matching files among those that were never sent, and are in no project."""
    with writing():
        paths = remove(which & Attachment.turn_id.is_(None) & Attachment.project_id.is_(None))
    unlink(paths)


def discard_abandoned() -> None:
    discard(Attachment.created_at < now() - timedelta(days=UNSENT_DAYS))


def correct_encodings() -> None:
    """Version 0.1.0 took many files for `gb18030`. It is `GB18030` once `kind_of` has confirmed it.

    This is no migration, because the files may be away, or not yet restored, when that runs.
    """
    guessed = Attachment.encoding == "gb18030"
    for file in {file.file: file for file in db.session.scalars(select(Attachment).where(guessed))}.values():
        with suppress(OSError):
            encoding = kind_of(file.path.read_bytes()).encoding or "GB18030"
            with writing():
                rows_changed(update(Attachment).filter_by(file=file.file).values(encoding=encoding))
