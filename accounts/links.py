"""One-time links: to create the first admin, to accept an invitation, to reset a password, to sign in."""

from collections.abc import Sequence
from datetime import timedelta

from flask_babel import gettext as _
from sqlalchemy import delete, select

from accounts import api_tokens, passwords, secret_tokens, users
from chat.allowances import checked_text
from database import db, now, rows_changed, writing
from errors import UserError
from models import LABEL_CHARACTERS, LinkPurpose, OneTimeLink, User

LIFETIMES = {
    LinkPurpose.SETUP: timedelta(days=1),
    LinkPurpose.INVITE: timedelta(days=7),
    LinkPurpose.RESET: timedelta(days=1),
    LinkPurpose.SIGN_IN: timedelta(minutes=15),
}


def setup_token() -> str | None:
    """A new link to create the first admin, or None once an account exists. Earlier links go on working."""
    return None if users.anyone_exists() else _issue(LinkPurpose.SETUP)


def invitation_token(maker: User | None = None, label: str = "") -> str:
    """A link with which one person can create an account. Only the server's shell has no `maker`.

    The `label` tells admins whom it is for. The person invited never sees it.
    """
    label = checked_text(" ".join(label.split()), LABEL_CHARACTERS)
    with writing():
        _lock_maker(maker)
        return _issue(LinkPurpose.INVITE, maker=maker, label=label)


def reset_token(user: User, maker: User | None = None) -> str:
    """A link that sets the user's password, or links them to single sign-on. It replaces any earlier one."""
    return _issue_for(user, LinkPurpose.RESET, maker)


def sign_in_token(user: User) -> str:
    """A link that needs neither a password nor single sign-on. Only the server's shell makes one."""
    return _issue_for(user, LinkPurpose.SIGN_IN)


def find(purpose: LinkPurpose, token: str) -> OneTimeLink:
    wanted = select(OneTimeLink).filter_by(purpose=purpose, token_hash=secret_tokens.digest(token))
    link = db.session.scalar(wanted.where(OneTimeLink.expires_at > now()))
    if link is None or (purpose is LinkPurpose.SETUP and users.anyone_exists()):
        raise _expired_or_used()
    return link


def create_first_admin(name: str, password: str | None) -> User:
    """Use up every setup link. The caller has found one of them."""
    user = users.prepare(name, password, admin=True)
    with writing():
        # Whoever comes second, by any link, waits here and then sees the first one's account.
        rows_changed(delete(OneTimeLink).filter_by(purpose=LinkPurpose.SETUP))
        if users.anyone_exists():
            raise _expired_or_used()
        return users.store(user)


def accept_invitation(link: OneTimeLink, name: str, password: str | None) -> User:
    user = users.prepare(name, password, admin=False)
    with writing():
        use_up(link)
        return users.store(user)


def owner(link: OneTimeLink) -> User:
    """Whose account a reset link or a sign-in link opens."""
    user = db.session.get(User, link.user_id)
    if user is None:
        raise _expired_or_used()
    return user


def reset_password(link: OneTimeLink, password: str) -> User:
    return use_reset(link, passwords.hash_new(password, name=owner(link).name))


def use_reset(link: OneTimeLink, password_hash: str) -> User:
    """Someone else may have got into the account, so its sign-ins and tokens end with its password."""
    user = owner(link)
    with writing():
        User.lock(user.id)
        use_up(link)
        users.replace_password(user, password_hash)
        api_tokens.revoke_all(user)
    return user


def use_up(link: OneTimeLink) -> None:
    with writing():
        if not rows_changed(delete(OneTimeLink).filter_by(id=link.id)):
            raise _expired_or_used()


def open_invitations() -> Sequence[OneTimeLink]:
    unused = select(OneTimeLink).where(
        OneTimeLink.purpose == LinkPurpose.INVITE, OneTimeLink.expires_at > now()
    )
    return db.session.scalars(unused.order_by(OneTimeLink.id)).all()


def withdraw_invitation(link_id: int) -> None:
    with writing():
        rows_changed(delete(OneTimeLink).filter_by(id=link_id, purpose=LinkPurpose.INVITE))


def withdraw_made_by(maker: User) -> None:
    """End the links of a locked account that is losing its rights."""
    rows_changed(delete(OneTimeLink).filter_by(maker_id=maker.id))


def delete_expired() -> None:
    with writing():
        rows_changed(delete(OneTimeLink).where(OneTimeLink.expires_at <= now()))


def _lock_maker(maker: User | None, *others: User) -> None:
    """Hold the maker's rights until the link is stored, so that losing them cannot miss it."""
    if maker is None:
        return
    locked = [User.lock(user.id) for user in sorted((maker, *others), key=lambda user: user.id)]
    if maker not in locked or maker.disabled or not maker.is_admin:
        raise UserError(_("Your account is not allowed to open this page."), 403)


def _issue_for(user: User, purpose: LinkPurpose, maker: User | None = None) -> str:
    with writing():
        _lock_maker(maker, user)
        if not User.lock(user.id) or user.disabled:
            raise UserError(_("%(name)s is disabled. Enable the account first.", name=user.name), 409)
        rows_changed(delete(OneTimeLink).filter_by(user_id=user.id, purpose=purpose))
        return _issue(purpose, user.id, maker)


def _issue(
    purpose: LinkPurpose, user_id: int | None = None, maker: User | None = None, label: str = ""
) -> str:
    token = secret_tokens.generate()
    link = OneTimeLink(
        purpose=purpose, token_hash=secret_tokens.digest(token), expires_at=now() + LIFETIMES[purpose]
    )
    link.user_id, link.maker_id, link.label = user_id, maker.id if maker else None, label
    with writing():
        db.session.add(link)
    return token


def _expired_or_used() -> UserError:
    return UserError(_("This link has expired or been used. Sign in, or ask an admin for a new one."), 404)
