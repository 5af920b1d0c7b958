"""How many wrong passwords lock a source out of signing in, and for how long."""

from flask_babel import gettext as _

import rate_limits
from accounts import secret_tokens
from rate_limits import Limit

GUESSES_AT_ONE_NAME = 10
GUESSES_AT_ALL_NAMES = 100
GUESS_SECONDS = 15 * 60


def limits(name: str, source: str) -> list[Limit]:
    """What one guess at this name, from this source, counts against."""
    digest = secret_tokens.digest(source)
    return [
        Limit(f"guesses:{digest}", GUESSES_AT_ALL_NAMES, GUESS_SECONDS, _too_many),
        Limit(_guesses_at(name) + digest, GUESSES_AT_ONE_NAME, GUESS_SECONDS, _too_many),
    ]


def end(name: str) -> None:
    """Stop counting the wrong guesses at this name, from every source."""
    rate_limits.reset(_guesses_at(name))


def _guesses_at(name: str) -> str:
    return f"guesses:{secret_tokens.digest(name)[:32]}:"


def _too_many(wait: str) -> str:
    return _("Too many wrong passwords. Try again in %(wait)s.", wait=wait)
