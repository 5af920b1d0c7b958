"""Adding, changing and removing the providers that are kept in the database."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from flask_babel import gettext as _
from pydantic import HttpUrl, ValidationError
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from config import current_settings
from database import FRESH, db, writing
from errors import UserError
from models import StoredProvider
from providers import key_encryption
from providers.base import is_model_name
from providers.configuration import GEMINI, ProviderConfig, from_environment
from providers.protocols import PROTOCOLS
from providers.trial import TrialProvider

NAME = re.compile(r"[A-Za-z0-9][\w-]{0,31}", re.ASCII)
# No password and no query, because the address is stored and shown as it is.
URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w./~%:@+=,-]*)?", re.ASCII)
URL_CHARACTERS = 200
KEY = re.compile(r"[!-~]{1,4000}")
MODEL_CHARACTERS = 160
CONTEXT_TOKENS = range(1000, 100_000_001)


@dataclass(frozen=True)
class ProviderDetails:
    """What an admin enters about a provider, not yet checked."""

    url: str
    #: None keeps the stored key, and an empty one removes it.
    key: str | None = field(default=None, repr=False)
    offered: Sequence[str] = ()
    context_tokens: str = ""
    title_model: str = ""


def all_rows() -> Sequence[StoredProvider]:
    """Oldest first, with those that were removed."""
    rows = select(StoredProvider).order_by(StoredProvider.id)
    return db.session.scalars(rows, execution_options=FRESH).all()


def configs() -> list[ProviderConfig]:
    return [config_of(row) for row in all_rows() if not row.removed]


def config_of(row: StoredProvider) -> ProviderConfig:
    key = _decrypted_key(row)
    return ProviderConfig(
        name=row.name,
        protocol=row.protocol,
        url=row.url,
        key=key,
        context_tokens=row.context_tokens or current_settings().openai_context_tokens,
        offered=tuple(row.offered),
        title_model=row.title_model,
        key_unreadable=key is None and row.encrypted_key is not None,
    )


def find(name: str) -> StoredProvider | None:
    return next((row for row in all_rows() if row.name == name and not row.removed), None)


def add(name: str, protocol: str, details: ProviderDetails) -> None:
    if not NAME.fullmatch(name):
        raise UserError(_("Use a name of up to 32 English letters, digits, - and _, such as deepseek."))
    if protocol not in PROTOCOLS:
        raise UserError(_("That is not a type of model service. Choose one from the list."))
    taken = UserError(_("The name %(name)s is taken. Choose another.", name=name), 409)
    in_use = [
        TrialProvider.name,
        *(config.name for config in [*from_environment(current_settings()), *configs()]),
    ]
    if name.lower() in map(str.lower, in_use):
        raise taken
    try:
        with writing():
            # Reading first spares MySQL a lock on a missing row, on which two of these would deadlock.
            row = _lock(name) if any(row.name == name for row in all_rows()) else None
            if row and not row.removed:
                raise taken
            row = row or StoredProvider(name=name)
            row.protocol, row.removed = protocol, False
            _fill(row, details)
            db.session.add(row)
    except IntegrityError:
        raise taken from None


def change(name: str, details: ProviderDetails) -> None:
    with writing():
        _fill(_lock_existing(name), details)


def set_key(name: str, key: str) -> None:
    with writing():
        row = _lock_existing(name)
        context_tokens = str(row.context_tokens or "")
        _fill(row, ProviderDetails(row.url, key, row.offered, context_tokens, row.title_model or ""))


def remove(name: str) -> None:
    """Its key is erased. Its name stays, so that chats which chose it can be told that it is gone."""
    with writing():
        row = _lock_existing(name)
        row.removed, row.encrypted_key = True, None
        _mark_changed(row)


def with_unreadable_keys() -> list[str]:
    return [config.name for config in configs() if config.key_unreadable]


def encrypt_again(old_signing_keys: Iterable[str]) -> list[str]:
    """Bring under today's signing key the keys that an old one opens. Returns their providers' names."""
    recovered = []
    with writing():
        for old in old_signing_keys:
            for name in with_unreadable_keys():
                if key := _decrypted_key(_lock_existing(name), old):
                    set_key(name, key)
                    recovered.append(name)
    return recovered


def _fill(row: StoredProvider, details: ProviderDetails) -> None:
    url = _checked_url(details.url)
    if details.key is not None:
        key = checked_key(details.key)
        row.encrypted_key = key_encryption.encrypt(key, url) if key else None
    elif row.encrypted_key and url != row.url:
        raise UserError(_("A saved key is never sent to a new address. Enter the key again, or remove it."))
    if row.protocol == GEMINI and not row.encrypted_key:
        raise UserError(_("Gemini needs an API key. Get one at aistudio.google.com."))
    row.url = url
    row.offered = _checked_models(details.offered)
    row.title_model = next(iter(_checked_models([details.title_model])), None)
    row.context_tokens = _checked_tokens(details.context_tokens)
    _mark_changed(row)


def _mark_changed(row: StoredProvider) -> None:
    row.revision = secrets.randbits(40) + 1


def _lock(name: str) -> StoredProvider | None:
    row = select(StoredProvider).filter_by(name=name).with_for_update()
    return db.session.scalar(row, execution_options=FRESH)


def _lock_existing(name: str) -> StoredProvider:
    row = _lock(name) if NAME.fullmatch(name) else None
    if row and not row.removed:
        return row
    if any(config.name == name for config in from_environment(current_settings())):
        raise UserError(
            _("%(name)s is set by environment variables. Change it there, and restart.", name=name), 409
        )
    raise UserError(_("There is no model service of that name. It may have been removed."), 404)


def _checked_url(text: str) -> str:
    url = text.strip().rstrip("/")
    try:
        if len(url) <= URL_CHARACTERS and URL.fullmatch(url) and HttpUrl(url).port:
            return url
    except ValidationError:
        pass
    raise UserError(
        _("The address should look like https://api.example.com/v1, with no password or key in it.")
    )


def checked_key(text: str) -> str:
    if (key := text.strip()) and not KEY.fullmatch(key):
        raise UserError(_("That key is too long, or has a character that is not allowed. Paste it again."))
    return key


def _checked_models(names: Sequence[str]) -> list[str]:
    unique = list(dict.fromkeys(filter(None, map(str.strip, names))))
    if not all(is_model_name(name) and len(name) <= MODEL_CHARACTERS for name in unique):
        raise UserError(_("One of those is not a model's name. Write each exactly as the service does."))
    return unique


def _checked_tokens(text: str) -> int | None:
    if not (text := text.strip()):
        return None
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) not in CONTEXT_TOKENS:
        raise UserError(_("The input limit is a number of tokens, from 1,000 to 100,000,000."))
    return int(text)


def _decrypted_key(row: StoredProvider, old_signing_key: str | None = None) -> str | None:
    return key_encryption.decrypt(row.encrypted_key, row.url, old_signing_key) if row.encrypted_key else None
