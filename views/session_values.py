"""What the session holds between two steps of signing in or changing an account, for a few minutes only."""

from typing import Any

from flask import session

from database import now

LIFETIME_SECONDS = 15 * 60


def keep(name: str, value: Any) -> None:
    """The cookie is signed but not encrypted, so the visitor can read `value`, though not change it."""
    session[name] = [value, int(now().timestamp()) + LIFETIME_SECONDS]


def kept(name: str) -> Any:
    """None once its time is over."""
    value, expires_at = session.get(name, (None, 0))
    return value if now().timestamp() < expires_at else None
