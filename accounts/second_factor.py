"""Two-step verification: codes from an authenticator app (TOTP), and recovery codes for when it is lost."""

import hmac
import secrets
import unicodedata
from collections.abc import Iterable, Sequence
from textwrap import wrap

from flask import current_app
from flask_babel import gettext as _
from pyotp import TOTP, random_base32
from sqlalchemy import delete, select

import rate_limits
from accounts import lockout, secret_tokens
from database import FRESH, db, now, rows_changed, writing
from errors import UserError
from models import SecondFactor, User
from providers import key_encryption

#: How an authenticator app lists the account.
ISSUER = "Forget-me-not"
CODE_DIGITS = 6
RECOVERY_CODES = 10
# 118 bits, which is too many to find from a digest. No two of the characters look alike.
RECOVERY_ALPHABET, RECOVERY_CHARACTERS = "23456789abcdefghjkmnpqrstuvwxyz", 24


def of(user: User) -> SecondFactor | None:
    return db.session.get(SecondFactor, user.id, populate_existing=True)


def new_secret(user: User) -> str:
    """An encrypted secret, which counts for nothing until it is given to `turn_on`."""
    return _encrypted(user.id, random_base32())


def authenticator(user: User, encrypted_secret: str) -> TOTP:
    secret = _decrypted(user.id, encrypted_secret)
    if secret is None:
        raise UserError(
            _("This server can no longer check your app's codes. Use a recovery code, or ask an admin."), 409
        )
    return TOTP(secret, name=user.name, issuer=ISSUER)


def turn_on(user: User, encrypted_secret: str, code: str) -> list[str]:
    """Turn it on, if `code` shows that the app has the secret. Returns the recovery codes."""
    step = _step_of(_tidied(code), authenticator(user, encrypted_secret))
    if step is None:
        raise UserError(_("That code is wrong. Enter the newest one, and check your phone's clock."))
    with writing():
        if not User.lock(user.id) or of(user):
            raise UserError(_("Two-step verification is already on."), 409)
        factor = SecondFactor(user_id=user.id, encrypted_secret=encrypted_secret, last_step=step)
        db.session.add(factor)
        return _replace_recovery_codes(factor)


def turn_off(user: User) -> None:
    with writing():
        User.lock(user.id)
        rows_changed(delete(SecondFactor).filter_by(user_id=user.id))
        lockout.end_for_codes(user.id)


def renew_recovery_codes(user: User) -> list[str]:
    with writing():
        User.lock(user.id)
        if (factor := of(user)) is None:
            raise UserError(_("Two-step verification is off, so it needs no recovery codes."), 409)
        return _replace_recovery_codes(factor)


def use_code(user: User, code: str) -> int | None:
    """Use up a code of either kind, or refuse it. After a recovery code, returns how many are left."""
    code = _tidied(code)
    is_recovery = len(code) > CODE_DIGITS and not code.isdigit()
    limits = lockout.recovery_code_limits(user.id) if is_recovery else lockout.code_limits(user.id)
    # Committed by itself, so that it stands when the code is refused.
    rate_limits.spend(limits)
    with writing():
        User.lock(user.id)
        if (factor := of(user)) is None:
            return None
        if is_recovery:
            _use_recovery_code(factor, code)
        else:
            _use_app_code(factor, code, user)
        rate_limits.refund(limits)
    return len(factor.recovery_digests) if is_recovery else None


def with_unreadable_secrets() -> Sequence[User]:
    """Those whose secret was encrypted under another signing key."""
    stored = select(User, SecondFactor.encrypted_secret).join(SecondFactor).order_by(User.folded_name)
    return [user for user, secret in db.session.execute(stored) if not _decrypted(user.id, secret)]


def encrypt_again(old_signing_keys: Iterable[str]) -> int:
    """Bring under today's signing key the secrets that one of the old ones opens, and count them."""
    old_keys, count = set(old_signing_keys) - {current_app.config["SECRET_KEY"]}, 0
    with writing():
        for factor in db.session.scalars(select(SecondFactor).with_for_update(), execution_options=FRESH):
            for key in old_keys:
                if secret := _decrypted(factor.user_id, factor.encrypted_secret, key):
                    factor.encrypted_secret = _encrypted(factor.user_id, secret)
                    count += 1
    return count


def _use_app_code(factor: SecondFactor, code: str, user: User) -> None:
    step = _step_of(code, authenticator(user, factor.encrypted_secret))
    if step is None or step <= factor.last_step:
        raise UserError(_("That code is wrong or has been used. Wait for your app's next one."))
    factor.last_step = step


def _use_recovery_code(factor: SecondFactor, code: str) -> None:
    digest = secret_tokens.digest(code)
    if digest not in factor.recovery_digests:
        raise UserError(_("That recovery code is wrong or has been used. Try another."))
    factor.recovery_digests = [other for other in factor.recovery_digests if other != digest]


def _replace_recovery_codes(factor: SecondFactor) -> list[str]:
    codes = [
        "".join(secrets.choice(RECOVERY_ALPHABET) for _character in range(RECOVERY_CHARACTERS))
        for _code in range(RECOVERY_CODES)
    ]
    factor.recovery_digests = [secret_tokens.digest(code) for code in codes]
    return ["-".join(wrap(code, 6)) for code in codes]


def _step_of(code: str, app: TOTP) -> int | None:
    """The time step that has this code. One either side of now allows for slow typing and a wrong clock."""
    current = app.timecode(now())
    steps = (current + 1, current, current - 1)
    return next((s for s in steps if hmac.compare_digest(code.encode(), app.generate_otp(s).encode())), None)


def _tidied(code: str) -> str:
    """Apps show a space in a code, and a Chinese keyboard may type it at full width."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", code[:100]).lower()))


def _encrypted(user_id: int, secret: str) -> str:
    return key_encryption.encrypt(secret, _address(user_id))


def _decrypted(user_id: int, encrypted_secret: str, old_signing_key: str | None = None) -> str | None:
    return key_encryption.decrypt(encrypted_secret, _address(user_id), old_signing_key)


def _address(user_id: int) -> str:
    """Ties a secret to its account, so that a copy of it in another's row opens nothing."""
    return f"otpauth://totp/{user_id}"
