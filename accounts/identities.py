"""Which account a person from single sign-on has, and who may have a new one.

An account is found by issuer and subject alone. Names and emails can be changed, or passed to someone else.
"""

from datetime import datetime, timedelta

from flask_babel import gettext as _
from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import IntegrityError

from accounts import api_tokens, devices, links, passwords, users
from accounts.oidc import Person
from config import current_settings
from database import db, now, rows_changed, writing
from errors import UserError
from models import Identity, LinkPurpose, OneTimeLink, User


def of(user: User) -> Identity | None:
    """One from an earlier issuer counts for nothing, but is kept in case that issuer returns."""
    found = _at_any_issuer(user)
    return found if found and found.issuer == current_settings().oidc_issuer else None


def count_unlinked() -> int:
    """How many accounts in use cannot come in by single sign-on."""
    linked = select(Identity.user_id).filter_by(issuer=current_settings().oidc_issuer)
    return db.session.scalar(select(func.count()).where(~User.disabled, User.id.not_in(linked))) or 0


def tokens_pause_at(user: User) -> datetime | None:
    """Someone who has left need never come back to be refused, so tokens last only as long as a sign-in.

    None if the account is not linked, or a password opens it anyway.
    """
    if opens_by_password(user) or (identity := _at_any_issuer(user)) is None:
        return None
    return identity.checked_at + timedelta(hours=current_settings().oidc_session_hours)


def opens_by_password(user: User) -> bool:
    return current_settings().passwords and user.password_hash != passwords.NONE


def account_of(person: Person, invitation: OneTimeLink | None = None) -> User | None:
    """The account that this person may open. None if they have none."""
    if (identity := _find(person)) is None:
        return None
    user = identity.user
    devices.require_enabled(user)
    if identity.needs_membership and invitation:
        with writing():
            links.use_up(invitation)
            _update(identity, needs_membership=False)
    elif identity.needs_membership and not person.is_member:
        with writing():
            User.lock(user.id)
            devices.sign_out_others(user, kept_id=None)
            api_tokens.revoke_all(user)
        raise _no_longer_a_member()
    _update(identity, label=person.label, checked_at=now())
    return user


def require_welcome(person: Person, link: OneTimeLink | None) -> None:
    """Refuse a newcomer who has neither a setup link, an invitation nor a membership."""
    # A member's account must not be the first, which would end the setup links and leave no admin.
    if link is None and not (person.is_member and users.anyone_exists()):
        raise UserError(
            _(
                "No account here is linked to that sign-in. If you have an account, sign in another way and "
                "link it on the Account page. If not, ask an admin for an invitation."
            ),
            403,
        )


def create_account(person: Person, name: str, link: OneTimeLink | None) -> User:
    """An account without a password. If it cannot be made, the `link` stays unused."""
    require_welcome(person, link)
    with writing():
        if link is None:
            user = users.add_user(name, None)
        elif link.purpose is LinkPurpose.SETUP:
            user = links.create_first_admin(name, None)
        else:
            user = links.accept_invitation(link, name, None)
        _store(user, person, needs_membership=link is None)
    return user


def link_to(user: User, person: Person) -> None:
    """Let this person open the account. Linking them again changes nothing."""
    with writing():
        User.lock(user.id)
        if (known := of(user)) is None:
            _store(user, person, needs_membership=False)
        elif known.subject != person.subject:
            raise UserError(_("Your account is already linked to another sign-in. Unlink that first."), 409)


def reset_with(link: OneTimeLink, person: Person) -> User:
    """Use a reset link to make this person the only way into its account. A member must still be one."""
    with writing():
        user = links.use_reset(link, passwords.NONE)
        earlier = _at_any_issuer(user)
        needs_membership = earlier is not None and earlier.needs_membership
        if needs_membership and not person.is_member:
            raise _no_longer_a_member()
        _store(user, person, needs_membership=needs_membership)
    return user


def unlink(user: User, kept_sign_in_id: int) -> None:
    """For the user themselves, who must be left a way in."""
    with writing():
        User.lock(user.id)
        if not opens_by_password(user):
            raise UserError(_("This is your only way to sign in, so it cannot be unlinked."), 409)
        remove(user, kept_sign_in_id)


def remove(user: User, kept_sign_in_id: int | None = None) -> None:
    """Unlink the account, and end the sign-ins that came by the link. With no way in left, end its tokens."""
    with writing():
        User.lock(user.id)
        if tokens_pause_at(user):
            api_tokens.revoke_all(user)
        rows_changed(delete(Identity).filter_by(user_id=user.id))
        devices.end_single_sign_ons(user, kept_sign_in_id)


def _at_any_issuer(user: User) -> Identity | None:
    return db.session.get(Identity, user.id, populate_existing=True)


def _find(person: Person) -> Identity | None:
    issuer = current_settings().oidc_issuer
    return db.session.scalar(select(Identity).filter_by(issuer=issuer, subject=person.subject))


def _update(identity: Identity, **values: object) -> None:
    with writing():
        rows_changed(update(Identity).filter_by(user_id=identity.user_id).values(values))


def _store(user: User, person: Person, *, needs_membership: bool) -> None:
    identity = Identity(user_id=user.id, issuer=current_settings().oidc_issuer, subject=person.subject)
    identity.label, identity.needs_membership, identity.checked_at = person.label, needs_membership, now()
    try:
        db.session.merge(identity)
        db.session.flush()
    except IntegrityError:
        raise UserError(_("That sign-in is already linked to another account here."), 409) from None


def _no_longer_a_member() -> UserError:
    return UserError(
        _("You are no longer in a group that may use this app. Your chats are kept; ask an admin."), 403
    )
