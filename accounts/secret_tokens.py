"""Secrets that are handed out once and stored as digests, so that a copy of the database opens nothing."""

import hashlib
import secrets


def generate() -> str:
    # Hex survives double-clicks and the link detection of chat apps, which drop a final `-` or `_`.
    return secrets.token_hex(20)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
