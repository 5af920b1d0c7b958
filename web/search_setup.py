"""Which search service is used: that of the key which an admin saved, or else the environment's SearXNG."""

from collections.abc import Iterable
from contextlib import suppress

from flask_babel import gettext as _
from sqlalchemy import delete
from sqlalchemy.exc import IntegrityError

from config import current_settings
from database import db, writing
from errors import UserError
from models import WebSearchApiKey
from providers import key_encryption
from providers.stored import checked_key
from web.errors import WebError
from web.search_services import KEYED_SERVICES, SearchService, SearXNG


def saved_key() -> WebSearchApiKey | None:
    return db.session.get(WebSearchApiKey, WebSearchApiKey.ONLY_ID)


def is_set_up() -> bool:
    return bool(current_settings().searxng_url or saved_key())


def current_service() -> SearchService:
    """Raises `WebError`."""
    if saved := saved_key():
        if key := _decrypted(saved):
            return KEYED_SERVICES[saved.service](key)
        raise WebError(_("The search key was saved under another SECRET_KEY. An admin must enter it again."))
    if url := current_settings().searxng_url:
        return SearXNG(url)
    raise WebError(_("No search service is set up. An admin can add one on /admin."))


def save_key(service: str, typed: str) -> None:
    """It replaces any earlier key."""
    if service not in KEYED_SERVICES:
        raise UserError(_("That is not a search service. Choose one from the list."))
    if not (key := checked_key(typed)):
        raise UserError(_("The key is empty. Paste it, then save it."))
    encrypted = key_encryption.encrypt(key, KEYED_SERVICES[service].url)
    # The same form, sent twice at once, may have added the row first.
    with suppress(IntegrityError), writing():
        db.session.merge(
            WebSearchApiKey(id=WebSearchApiKey.ONLY_ID, service=service, encrypted_key=encrypted)
        )


def remove_key() -> None:
    with writing():
        db.session.execute(delete(WebSearchApiKey))


def key_is_unreadable() -> bool:
    return bool((saved := saved_key()) and not _decrypted(saved))


def encrypt_again(old_signing_keys: Iterable[str]) -> bool:
    """Bring the key under today's signing key, and return whether it took one of the old ones to open it."""
    if (saved := saved_key()) and key_is_unreadable():
        for old in old_signing_keys:
            if key := _decrypted(saved, old):
                save_key(saved.service, key)
                return True
    return False


def _decrypted(saved: WebSearchApiKey, old_signing_key: str | None = None) -> str | None:
    return key_encryption.decrypt(saved.encrypted_key, KEYED_SERVICES[saved.service].url, old_signing_key)
