"""Reads the documents that were stored without their text: imported, restored, or from before an upgrade."""

import logging
from contextlib import suppress

from filelock import Timeout
from sqlalchemy import func, select, update

from background import off_loop
from config import current_settings
from database import db, now, release_connection, rows_changed, writing
from documents import texts
from models import Attachment, Chat, Turn, User

SECONDS_BETWEEN_CHECKS = 5

log = logging.getLogger(__name__)


class ExtractionBacklog:
    """Looks at all stored documents once, and from then on only at new ones."""

    def __init__(self) -> None:
        self._started_at = now()
        self._checked_up_to = self._newest_seen = 0

    def read(self, *, wait: bool = False) -> None:
        """Without `wait`, this does nothing while another process on the machine is at it."""
        newest = db.session.scalar(select(func.max(Attachment.id))) or 0
        # A new upload is read by its own request.
        is_kept = Attachment.turn_id.is_not(None) | Attachment.project_id.is_not(None)
        is_not_uploading = is_kept | (Attachment.created_at < self._started_at)
        stored = select(Attachment.id, Attachment.file).where(
            Attachment.id > self._checked_up_to, texts.IS_DOCUMENT, is_not_uploading
        )
        rows = db.session.execute(stored.order_by(Attachment.id.desc())).all()
        release_connection()
        folder = current_settings().attachments_dir
        paths = dict.fromkeys(folder / row.file for row in rows)
        with suppress(Timeout):
            for path in off_loop(list, filter(texts.is_unread, paths)) if paths else ():
                with texts.backlog_lock().acquire(blocking=wait):
                    if not texts.is_unread(path):
                        continue
                    if texts.extract(path) == texts.DocumentProblem.UNFINISHED:
                        log.warning("Document %s is left unread until the next start", path.name)
                    else:
                        _announce(path.name)
            # Ids may be committed out of order, so each is looked at twice.
            self._checked_up_to, self._newest_seen = self._newest_seen, newest


def _announce(file: str) -> None:
    """Have windows and indexes take up the text, and answers be compared with it if it was taken away."""
    holders = select(Turn.chat_id, Turn.id, Turn.forgotten).join(Attachment).where(Attachment.file == file)
    for chat_id, turn_id, forgotten in db.session.execute(holders).all():
        with writing():
            if chat := Chat.lock(chat_id):
                chat.record_change([turn_id])
                if forgotten or chat.binned_at:
                    rows_changed(update(User).filter_by(id=chat.user_id).values(repeats_unchecked=True))
    release_connection()
