"""Forms that were sent a moment ago, so that a double click is carried out only once, on any worker.

A response may hold a sign-in or a link. It is encrypted with a key drawn from the request, which is not
stored, so only a repeat of that very request can read it.
"""

import hmac
import time
from base64 import urlsafe_b64encode
from datetime import timedelta

from cryptography.fernet import Fernet
from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from database import db, now, release_connection, rows_changed, writing
from models import Submission

LIFETIME = timedelta(minutes=1)
POLL_SECONDS = 0.05


class SentForm:
    """One request, known by its whole `content`, which must include something that cannot be guessed."""

    def __init__(self, content: bytes) -> None:
        self._digest = hmac.digest(content, b"name", "sha256").hex()
        self._cipher = Fernet(urlsafe_b64encode(hmac.digest(content, b"key", "sha256")))

    def earlier_response(self) -> str | None:
        """What the same request was answered. If that one is still running, this waits for it."""
        recent = select(Submission.response).filter_by(digest=self._digest)
        while row := db.session.execute(recent.where(Submission.expires_at > now())).first():
            if row.response is not None:
                return self._cipher.decrypt(row.response).decode()
            release_connection()
            time.sleep(POLL_SECONDS)
        return None

    def claim(self) -> bool:
        """Take on the work, unless the same request has just done so. Then `finish` or `abandon` it."""
        try:
            with writing():
                # Reading first spares MySQL a lock on a missing row, on which two of these would deadlock.
                if db.session.scalar(select(Submission.digest).filter_by(digest=self._digest)):
                    expired = update(Submission).filter_by(digest=self._digest)
                    renewed = expired.where(Submission.expires_at <= now())
                    return rows_changed(renewed.values(expires_at=now() + LIFETIME, response=None)) > 0
                db.session.add(Submission(digest=self._digest, expires_at=now() + LIFETIME))
        except IntegrityError:
            return False
        return True

    def finish(self, response: str) -> None:
        sealed = self._cipher.encrypt(response.encode()).decode()
        with writing():
            ours = update(Submission).filter_by(digest=self._digest)
            rows_changed(ours.values(response=sealed, expires_at=now() + LIFETIME))

    def abandon(self) -> None:
        with writing():
            rows_changed(delete(Submission).filter_by(digest=self._digest))


def delete_expired() -> None:
    with writing():
        rows_changed(delete(Submission).where(Submission.expires_at <= now()))
