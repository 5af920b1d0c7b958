"""Keeps all nodes on one signing key. With two, people would be signed out by every other request."""

import contextlib
import hashlib

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from database import db, writing
from errors import UserError
from models import SharedValue

SHARED_NAME = "signing_key"


def check(key: str) -> None:
    """Refuse a key other than the installation's. The first node to start decides which that is."""
    if _recorded() is None:
        with contextlib.suppress(IntegrityError), writing():
            db.session.add(SharedValue(name=SHARED_NAME, value=_fingerprint(key)))
    if _recorded() != _fingerprint(key):
        raise UserError(
            "This node's signing key is not the one that the database is used with. Set SECRET_KEY to the "
            "first node's (its own SECRET_KEY, or the file secret-key in its data folder), or run "
            "`forgetmenot rotate-key` here to make this key the one that all nodes must use."
        )


def adopt(key: str) -> None:
    with writing():
        db.session.merge(SharedValue(name=SHARED_NAME, value=_fingerprint(key)))


def _recorded() -> str | None:
    return db.session.scalar(select(SharedValue.value).where(SharedValue.name == SHARED_NAME))


def _fingerprint(key: str) -> str:
    return hashlib.blake2b(key.encode(), digest_size=16, person=b"forgetmenot").hexdigest()
