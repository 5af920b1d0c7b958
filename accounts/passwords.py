"""Hashing and checking passwords, without holding up anybody's reply."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from threading import BoundedSemaphore

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from flask_babel import gettext as _

import rate_limits
from accounts import lockout
from accounts.common_passwords import is_common
from background import off_loop
from config import current_settings
from database import release_connection
from errors import UserError

SHORTEST = 8
LONGEST = 1024
#: What is stored for an account that has no password.
NONE = ""

QUEUE_SECONDS = 45

# One of OWASP's Argon2id settings. A block this large goes back to the system as soon as it is freed.
hasher = PasswordHasher(time_cost=1, memory_cost=46 * 1024, parallelism=1)
_slots = BoundedSemaphore(2)


def require_on() -> None:
    if not current_settings().passwords:
        raise UserError(_("Passwords are turned off here. Use single sign-on instead."), 403)


def hash_new(password: str, *, name: str) -> str:
    """The hash to store for a password that `name` has chosen. Call this outside `writing()`."""
    require_on()
    if len(password) < SHORTEST:
        raise UserError(_("Choose a password of at least %(count)s characters.", count=SHORTEST))
    if len(password) > LONGEST:
        raise UserError(_("Choose a password of at most %(count)s characters.", count=LONGEST))
    with _slot():
        if is_common(password, name):
            raise UserError(_("That password is too common or easy to guess. Try a few unrelated words."))
        return off_loop(hasher.hash, _encode(password))


def verify(password: str, stored_hash: str | None, *, name: str, source: str) -> bool:
    """Whether `password` is right, or a 429 if `source` has guessed too often. Call this outside `writing()`.

    A name with no account or no password has no `stored_hash`, and costs the same time and the same guess.
    """
    limits = lockout.limits(name, source)
    with _slot():
        # Paying first keeps guesses sent together within the limit; paying only once it is their turn
        # keeps right passwords that are still queueing from using it up.
        rate_limits.spend(limits)
        right = off_loop(_matches, _encode(password), stored_hash)
        if right:
            rate_limits.refund(limits)
    return right


def _encode(password: str) -> bytes:
    # Keyboards differ in whether they send "é" as one character or as two.
    return unicodedata.normalize("NFC", password).encode(errors="surrogatepass")


def _matches(password: bytes, stored_hash: str | None) -> bool:
    if not stored_hash:
        hasher.hash(password)
        return False
    try:
        return hasher.verify(stored_hash, password)
    except VerifyMismatchError:
        return False


@contextmanager
def _slot() -> Iterator[None]:
    """Wait for a turn to hash, which bounds the memory and the threads that a burst can take."""
    release_connection()
    if not _slots.acquire(timeout=QUEUE_SECONDS):
        raise UserError(_("Many people are signing in. Try again in a minute."), 503, retry_after=60)
    try:
        yield
    finally:
        _slots.release()
