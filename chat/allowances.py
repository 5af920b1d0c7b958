"""How much one user may send and store."""

from flask_babel import gettext as _

import rate_limits
from config import current_settings
from database import now
from errors import UserError
from models import User
from rate_limits import Limit

MEGABYTE = 1_000_000
DAY_SECONDS = 86_400


def admit_message(user: User) -> None:
    """Count one message, or refuse it. Call this in the transaction that stores it: both stand or fall."""
    admit_bytes(user, 1)
    count_message(user)


def count_message(user: User) -> None:
    """Count one message against the limits for a minute and a day, or refuse it."""
    settings = current_settings()
    limits = [_per_minute(user, settings.messages_per_minute), _per_day(user, settings.messages_per_day)]
    rate_limits.spend([limit for limit in limits if limit.most])


def admit_bytes(user: User, size: int) -> None:
    """Refuse what would take the user past their storage allowance."""
    allowance = current_settings().storage_mb
    if allowance and user.stored_bytes + size > allowance * MEGABYTE:
        message = _(
            "There is no room for this in your %(allowance)s MB of storage. "
            "Delete some chats and empty the bin, or ask an admin for more.",
            allowance=allowance,
        )
        raise UserError(message, 413)


def _per_minute(user: User, most: int) -> Limit:
    def message(wait: str) -> str:
        return _(
            "The limit is %(most)s messages a minute. Send this again in %(wait)s.", most=most, wait=wait
        )

    return Limit(f"minute:{user.id}", most, 60, message)


def _per_day(user: User, most: int) -> Limit:
    def message(wait: str) -> str:
        return _("The limit is %(most)s messages a day. Send this again in %(wait)s.", most=most, wait=wait)

    until_utc_midnight = DAY_SECONDS - int(now().timestamp()) % DAY_SECONDS
    return Limit(f"day:{user.id}", most, until_utc_midnight, message)


def checked_text(text: str, limit: int) -> str:
    """Text as it was typed: browsers send each line break as two characters."""
    text = text.replace("\r\n", "\n")
    if len(text) > limit:
        raise UserError(
            _(
                "That is %(length)s characters long, and the limit is %(limit)s. Shorten it and try again.",
                length=format(len(text), ","),
                limit=format(limit, ","),
            ),
            413,
        )
    return text
