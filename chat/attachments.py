"""Files sent with a question: rows in the database, bytes on disk."""

import os
import secrets
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import filetype
from flask_babel import gettext as _
from sqlalchemy import ColumnElement, delete, select, update

from background import off_loop
from chat.allowances import admit_bytes
from chat.branches import Gone, lock
from chat.titles import title_from
from config import ATTACHMENT_BYTES
from database import db, now, rows_changed, writing
from errors import UserError
from memory import Attached
from models import Attachment, Chat, Turn, User
from providers.base import Model
from replies import context

MEDIA_TYPES = {"application/pdf", "image/heic", "image/jpeg", "image/png", "image/webp"}
# Given more to choose from, the library reads short Chinese files as Korean, and some UTF-8 as Latin.
ENCODINGS = ["utf_8", "utf_16", "gb18030"]
FILES_PER_MESSAGE = 20
UNSENT_DAYS = 7


def save(user: User, name: str, data: bytes) -> Attachment:
    """Keep a file until it is sent. Its kind is taken from its content, never from its name."""
    name = title_from(name) or "file"
    if len(data) > ATTACHMENT_BYTES:
        raise UserError(_("%(name)s is larger than 20 MB. Attach a smaller file.", name=name), 413)
    media_type, encoding = off_loop(_recognise, data)
    if not data or media_type is None:
        raise UserError(
            _(
                "%(name)s is empty, or is not an image, a PDF or UTF-8 text. Save it as one of those.",
                name=name,
            ),
            415,
        )
    admit_bytes(user, len(data))
    file = Attachment(user_id=user.id, name=name, media_type=media_type, encoding=encoding, size=len(data))
    file.file = secrets.token_hex(16)
    try:
        off_loop(_write, file.path, data)
        with writing():
            _count_bytes(user.id, file.size)
            db.session.add(file)
    except BaseException:
        file.path.unlink(missing_ok=True)
        raise
    return file


def _recognise(data: bytes) -> tuple[str | None, str | None]:
    from charset_normalizer import from_bytes

    if (media_type := filetype.guess_mime(data)) in MEDIA_TYPES:
        return media_type, None
    text = from_bytes(data, cp_isolation=ENCODINGS).best()
    return ("text/plain", text.encoding) if text else (None, None)


def _write(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _count_bytes(user_id: int, grown: int) -> None:
    rows_changed(update(User).where(User.id == user_id).values(stored_bytes=User.stored_bytes + grown))


def owned(user: User, ids: Sequence[int]) -> list[Attachment]:
    if not ids:
        return []
    found = select(Attachment).where(Attachment.user_id == user.id, Attachment.id.in_(ids[:100]))
    files = list(db.session.scalars(found.order_by(Attachment.id)))
    if len(files) < len(set(ids)):
        raise UserError(_("An attached file is no longer here. Remove it, and attach it again."), 404)
    return files


def sent_in(chat: Chat) -> Sequence[Attachment]:
    """The files of the current branch, newest first."""
    files = select(Attachment).join(Turn).where(Attachment.chat_id == chat.id, Turn.on_branch)
    return db.session.scalars(files.order_by(Attachment.id.desc())).all()


def check_fit(files: Sequence[Attachment], model: Model) -> None:
    """Refuse a message whose own files the model cannot take."""
    if len(files) > FILES_PER_MESSAGE:
        raise UserError(_("A message can carry %(count)d files. Remove some.", count=FILES_PER_MESSAGE), 413)
    fitting = {file.id for file in context.fitting_files(list(map(Attached.of, files)), model)}
    for file in files:
        names = {"model": model.label, "name": file.name}
        if not file.is_text and file.media_type not in model.media_types:
            raise UserError(
                _("%(model)s cannot read %(name)s. Remove it, or choose another model.", **names), 415
            )
        if file.id not in fitting:
            raise UserError(
                _("%(name)s is too large for %(model)s. Remove it, or choose another model.", **names), 413
            )


def attach(turn: Turn, files: Sequence[Attachment]) -> None:
    """Send files with a turn. One that was sent before gets a second row, and shares its bytes."""
    for file in files:
        if file.turn_id not in (None, turn.id):
            shared = ("user_id", "name", "media_type", "encoding", "size", "file")
            file = Attachment(**{name: getattr(file, name) for name in shared})
            db.session.add(file)
        file.chat_id, file.turn_id = turn.chat_id, turn.id


def set_dropped(file: Attachment, dropped: bool) -> None:
    """Take a sent file out of the model's context, or put it back."""
    with writing():
        chat = db.session.get(Chat, file.chat_id)
        if chat is None:
            raise Gone
        lock(chat)
        # Every version of its question has a row for it.
        rows_changed(update(Attachment).filter_by(chat_id=chat.id, file=file.file).values(dropped=dropped))
        holders = select(Attachment.turn_id).filter_by(chat_id=chat.id, file=file.file)
        chat.record_change(list(filter(None, db.session.scalars(holders))))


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


def discard(which: ColumnElement[bool]) -> None:
    """Delete the matching files among those that were never sent."""
    with writing():
        paths = remove(which & Attachment.turn_id.is_(None))
    unlink(paths)


def discard_unsent(user_id: int) -> None:
    discard(Attachment.user_id == user_id)


def discard_abandoned() -> None:
    discard(Attachment.created_at < now() - timedelta(days=UNSENT_DAYS))
