"""Encrypts stored API keys under the signing key, which is in neither the database nor a backup.

The address is part of the derivation, so a key can be decrypted only for the address it was entered with.
"""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from flask import current_app


def encrypt(key: str, url: str) -> str:
    return _cipher(url, None).encrypt(key.encode()).decode()


def decrypt(encrypted: str, url: str, old_signing_key: str | None = None) -> str | None:
    """None if it was encrypted for another address, or not under today's signing key or the one given."""
    try:
        return _cipher(url, old_signing_key).decrypt(encrypted).decode()
    except InvalidToken:
        return None


def _cipher(url: str, old_signing_key: str | None) -> Fernet:
    signing_key = current_app.config["SECRET_KEY"] if old_signing_key is None else old_signing_key
    derivation = HKDF(SHA256(), length=32, salt=None, info=f"forgetmenot provider key for {url}".encode())
    return Fernet(urlsafe_b64encode(derivation.derive(signing_key.encode())))
