"""Who may come in: accounts, their passwords and devices, and one-time links."""

from accounts import devices, links
from accounts.links import setup_token
from accounts.users import add_user, find_user
from chat import tallies

__all__ = ["add_user", "find_user", "setup_token", "tidy"]


def tidy() -> None:
    """Remove what has expired. Nothing expired is honoured meanwhile, so this only frees space."""
    devices.tidy()
    links.tidy()
    tallies.tidy()
