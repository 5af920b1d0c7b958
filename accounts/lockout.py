"""How many wrong passwords or codes stop further tries, and for how long."""

from flask_babel import gettext as _

import rate_limits
from accounts import secret_tokens
from rate_limits import Limit

GUESSES_AT_ONE_NAME = 10
GUESSES_AT_ALL_NAMES = 100
GUESS_SECONDS = 15 * 60
GUESSES_AT_A_CODE = 5
GUESSES_AT_A_CODE_IN_A_DAY = 20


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


def code_limits(user_id: int) -> list[Limit]:
    """Whoever is asked for a code is past the first step, so every source counts together."""
    return [
        Limit(f"codes:{user_id}:app", GUESSES_AT_A_CODE, GUESS_SECONDS, _too_many_app_codes),
        Limit(f"codes:{user_id}:day", GUESSES_AT_A_CODE_IN_A_DAY, 24 * 3600, _too_many_app_codes),
    ]


def recovery_code_limits(user_id: int) -> list[Limit]:
    """Counted apart, so that they still work for someone who is locked out of their app's codes."""
    return [Limit(f"codes:{user_id}:recovery", GUESSES_AT_ONE_NAME, GUESS_SECONDS, _too_many_recovery_codes)]


def end_for_codes(user_id: int) -> None:
    rate_limits.reset(f"codes:{user_id}:")


def _guesses_at(name: str) -> str:
    return f"guesses:{secret_tokens.digest(name)[:32]}:"


def _too_many(wait: str) -> str:
    return _("Too many wrong passwords. Try again in %(wait)s.", wait=wait)


def _too_many_app_codes(wait: str) -> str:
    return _("Too many wrong codes. Try again in %(wait)s, or use a recovery code.", wait=wait)


def _too_many_recovery_codes(wait: str) -> str:
    return _("Too many wrong recovery codes. Try again in %(wait)s.", wait=wait)
