"""Encrypts stored API keys under the signing key, which is in neither the database nor a backup.

The address is part of the derivation, so a key can be decrypted only for the address it was entered with.
"""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


def encrypt(key: str, url: str, signing_key: str) -> str:
    return _cipher(url, signing_key).encrypt(key.encode()).decode()


def decrypt(encrypted: str, url: str, signing_key: str) -> str | None:
    """None if it was encrypted for another address or under another signing key."""
    try:
        return _cipher(url, signing_key).decrypt(encrypted).decode()
    except InvalidToken:
        return None


def _cipher(url: str, signing_key: str) -> Fernet:
    derivation = HKDF(SHA256(), length=32, salt=None, info=f"forgetmenot provider key for {url}".encode())
    return Fernet(urlsafe_b64encode(derivation.derive(signing_key.encode())))
