"""Signing in, staying signed in, and signing out."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from flask_babel import gettext as _
from sqlalchemy import ColumnElement, Row, bindparam, delete, exists, or_, select, update
from sqlalchemy.orm import contains_eager

from accounts import passwords, secret_tokens, users
from config import current_settings
from database import OUTAGES, db, now, rows_changed, writing
from errors import UserError
from models import Project, SignIn, User

IDLE_LIFETIME = timedelta(days=30)
LONGEST_LIFETIME = timedelta(days=365)
SEEN_PRECISION = timedelta(hours=1)

# Each browser also claims to be the ones after it, and so does each system.
BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome": "Chrome", "CriOS": "Chrome", "Safari": "Safari"}
SYSTEMS = ("Android", "iPhone", "iPad", "Windows", "Mac", "Linux")

_EXPIRED = or_(
    SignIn.seen_at < bindparam("idle_since", callable_=lambda: now() - IDLE_LIFETIME),
    SignIn.created_at < bindparam("made_before", callable_=lambda: now() - LONGEST_LIFETIME),
    SignIn.ends_at.is_not(None) & (SignIn.ends_at < bindparam("now", callable_=now)),
)
_LIVE = (
    select(SignIn, exists().where(Project.user_id == SignIn.user_id))
    .join(SignIn.user)
    .options(contains_eager(SignIn.user))
    .where(SignIn.token_hash == bindparam("digest"), ~_EXPIRED, ~User.disabled)
)


def authenticate(name: str, password: str, *, source: str) -> User:
    """The account that this name and password open. Wrong guesses are counted against their `source`."""
    passwords.require_on()
    user = users.named(name)
    stored_hash = user.password_hash if user else None
    if not passwords.verify(password, stored_hash, name=users.fold(name), source=source) or user is None:
        raise _wrong_password()
    return user


def require_enabled(user: User) -> None:
    if user.disabled:
        raise UserError(_("This account is disabled. Ask an admin to enable it."), 403)


def sign_in(user: User, *, user_agent: str, address: str, by_provider: bool = False) -> tuple[str, SignIn]:
    """Record a new device. Returns the token for its cookie, and the record.

    Single sign-on lasts less long, because we learn that someone has left only by asking the provider.
    """
    lifetime = timedelta(hours=current_settings().oidc_session_hours)
    token, checked_hash = secret_tokens.generate(), user.password_hash
    with writing():
        # The password may have been changed, to shut this very visitor out, while it was being checked.
        if not User.lock(user.id) or user.password_hash != checked_hash:
            raise _wrong_password()
        require_enabled(user)
        device = SignIn(
            user=user,
            token_hash=secret_tokens.digest(token),
            browser=_describe(user_agent),
            address=address[:64],
            ends_at=now() + lifetime if by_provider else None,
        )
        db.session.add(device)
    return token, device


def find(token: str) -> Row[SignIn, bool] | None:
    """The live sign-in behind a cookie, with its user, and whether they have projects, in one query."""
    return db.session.execute(_LIVE, {"digest": secret_tokens.digest(token)}).first()


def mark_seen(device: SignIn, address: str) -> bool:
    """Put off a device's expiry, at most once in a while. Returns whether it did."""
    if now() - device.seen_at < SEEN_PRECISION:
        return False
    # On a full disk people must still get in, to read and to make room.
    with suppress(*OUTAGES), writing():
        rows_changed(update(SignIn).filter_by(id=device.id).values(seen_at=now(), address=address[:64]))
    return True


def of(user: User) -> Sequence[SignIn]:
    live = select(SignIn).where(SignIn.user_id == user.id, ~_EXPIRED)
    return db.session.scalars(live.order_by(SignIn.seen_at.desc())).all()


def sign_out(user: User, device_id: int) -> bool:
    """End one of the user's sign-ins. Returns whether it is gone now, which someone else's is not."""
    _end(SignIn.user_id == user.id, SignIn.id == device_id)
    return db.session.scalar(select(SignIn.id).filter_by(id=device_id)) is None


def sign_out_others(user: User, kept_id: int | None) -> None:
    _end(SignIn.user_id == user.id, SignIn.id != kept_id)


def end_single_sign_ons(user: User, kept_id: int | None = None) -> None:
    _end(SignIn.user_id == user.id, SignIn.ends_at.is_not(None), SignIn.id != kept_id)


def delete_expired() -> None:
    _end(_EXPIRED)


def _describe(user_agent: str) -> str:
    """Enough for people to tell their devices apart, such as "Firefox, Windows". May be empty."""
    browser = next((name for mark, name in BROWSERS.items() if mark in user_agent), None)
    system = next((name for name in SYSTEMS if name in user_agent), None)
    return ", ".join(filter(None, (browser, system)))


def _end(*conditions: ColumnElement[bool]) -> None:
    with writing():
        rows_changed(delete(SignIn).where(*conditions))


def _wrong_password() -> UserError:
    return UserError(_("That name and password don't match. Try again, or ask an admin for a reset link."))
