"""Who may come in: accounts, their ways of signing in, their devices, and one-time links."""

import rate_limits
from accounts import devices, links, submissions
from accounts.links import setup_token
from accounts.users import add_user, find_user

__all__ = ["add_user", "delete_expired", "find_user", "setup_token"]


def delete_expired() -> None:
    """Remove what has expired. Nothing expired is honoured meanwhile, so this only frees space."""
    devices.delete_expired()
    links.delete_expired()
    submissions.delete_expired()
    rate_limits.delete_expired()
