"""Making and finding accounts, and setting their passwords."""

import unicodedata

from flask_babel import gettext as _
from sqlalchemy import delete, select
from sqlalchemy.exc import IntegrityError

import rate_limits
from accounts import lockout, passwords, secret_tokens
from database import db, rows_changed, writing
from errors import UserError
from models import OneTimeLink, SignIn, User
from rate_limits import Limit

NAME_CHARACTERS = 64
SIGN_UPS_PER_HOUR = 30


def fold(name: str) -> str:
    """What is left of a name without its case, its width and spare spaces. Empty if it cannot be a name."""
    name = " ".join(name.split())
    if len(name) > NAME_CHARACTERS or not name.isprintable():
        return ""
    folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    # One character can unfold into eighteen.
    return folded if len(folded) <= 3 * NAME_CHARACTERS else ""


def named(name: str) -> User | None:
    return db.session.scalar(select(User).filter_by(folded_name=fold(name)))


def find_user(name: str) -> User:
    user = named(name)
    if user is None:
        raise UserError(
            _("No account is named %(name)r. `forgetmenot user list` shows them.", name=name), 404
        )
    return user


def anyone_exists() -> bool:
    return db.session.scalar(select(User.id).limit(1)) is not None


def add_user(name: str, password: str | None, *, admin: bool = False) -> User:
    return store(prepare(name, password, admin=admin))


def sign_up(name: str, password: str, *, source: str) -> User:
    """Add an account for an uninvited visitor. Each brings its own allowances, so a `source` gets few."""

    def message(wait: str) -> str:
        return _("Too many accounts have been made from your address. Try again in %(wait)s.", wait=wait)

    user = prepare(name, password, admin=False)
    with writing():
        rate_limits.spend(
            [Limit(f"sign-ups:{secret_tokens.digest(source)}", SIGN_UPS_PER_HOUR, 3600, message)]
        )
        return store(user)


def prepare(name: str, password: str | None, *, admin: bool) -> User:
    """An account that is ready to `store`. Hashing is slow, so give a password only outside `writing()`."""
    folded = fold(name)
    if not folded:
        raise UserError(_("Choose a name of 1 to %(count)s visible characters.", count=NAME_CHARACTERS))
    password_hash = passwords.NONE if password is None else passwords.hash_new(password, name=name)
    return User(name=" ".join(name.split()), folded_name=folded, password_hash=password_hash, is_admin=admin)


def store(user: User) -> User:
    try:
        with writing():
            db.session.add(user)
            db.session.flush()
    except IntegrityError:
        raise UserError(_("The name %(name)s is taken. Choose another.", name=user.name)) from None
    return user


def confirm(user: User, password: str) -> None:
    """Refuse unless whoever is using this signed-in browser knows the password."""
    if not passwords.verify(password, user.password_hash, name=user.folded_name, source=f"user:{user.id}"):
        raise UserError(_("That is not your current password. Try again."))


def change_password(user: User, current: str, new: str) -> None:
    passwords.require_on()
    confirm(user, current)
    replace_password(user, passwords.hash_new(new, name=user.name))


def replace_password(user: User, password_hash: str) -> None:
    """Store a new password, and end the sign-ins, reset links and lockouts of the old one."""
    with writing():
        if User.lock(user.id):
            user.password_hash = password_hash
            end_sign_ins_and_resets(user)
            lockout.end(user.folded_name)


def end_sign_ins_and_resets(user: User) -> None:
    """End a locked account's sign-ins, and the links that open it."""
    rows_changed(delete(SignIn).filter_by(user_id=user.id))
    rows_changed(delete(OneTimeLink).filter_by(user_id=user.id))
