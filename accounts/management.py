"""Listing, disabling, promoting and deleting accounts, always leaving an admin who can sign in."""

from collections.abc import Sequence

from flask_babel import gettext as _
from sqlalchemy import delete, select

import recall
from accounts import api_tokens, links, users
from chat import attachments, projects
from chat.bin import erase
from database import FRESH, db, empty_journal, rows_changed, writing
from errors import UserError
from models import Attachment, Chat, LongJob, User
from replies.stopping import stop_all

CHATS_AT_ONCE = 200


def list_users(start: str = "", limit: int | None = None) -> Sequence[User]:
    """Accounts in the order of their names, beginning at the name `start`."""
    onwards = select(User).where(User.folded_name >= users.fold(start))
    return db.session.scalars(onwards.order_by(User.folded_name).limit(limit)).all()


def disable(user: User) -> None:
    """Keep the user out, stop their replies and end their links and tokens. Chats stay."""
    with writing():
        _lock_unless_last_admin(user)
        user.disabled = True
        users.end_sign_ins_and_resets(user)
        api_tokens.revoke_all(user)
        links.withdraw_made_by(user)
    stop_all(user)


def enable(user: User) -> None:
    with writing():
        if LongJob.under_way(LongJob.Kind.DELETE_ACCOUNT, user.id):
            raise UserError(_("%(name)s is being deleted, so cannot be enabled.", name=user.name), 409)
        if User.lock(user.id):
            user.disabled = False


def promote(user: User) -> None:
    with writing():
        if User.lock(user.id):
            user.is_admin = True


def demote(user: User) -> None:
    with writing():
        _lock_unless_last_admin(user)
        user.is_admin = False
        links.withdraw_made_by(user)


def delete_account(user: User) -> None:
    """Delete an account with its chats, projects, files, notes and usage.

    Chats go in short transactions, so that others can write meanwhile. If the server stops
    part-way, what is left is a disabled account, which can be deleted again.
    """
    user_id = user.id
    disable(user)
    while chats := db.session.scalars(select(Chat).filter_by(user_id=user.id).limit(CHATS_AT_ONCE)).all():
        erase(*chats)
    projects.erase_all(user)
    with writing():
        User.lock(user_id)
        # Unsent files, and any that an import or an upload has added meanwhile.
        paths = attachments.remove(Attachment.user_id == user_id)
        rows_changed(delete(User).filter_by(id=user_id))
    attachments.unlink(paths)
    empty_journal()
    recall.delete_saved_index(user_id)


def _lock_unless_last_admin(user: User) -> None:
    """Lock every admin too, in one order, so that two admins cannot remove each other at the same time."""
    ids = db.session.scalars(select(User.id).where(User.is_admin)).all()
    locking = select(User).where(User.id.in_([*ids, user.id])).order_by(User.id).with_for_update()
    locked = db.session.scalars(locking, execution_options=FRESH).all()
    if user not in locked:
        raise UserError(_("That account has already been deleted."), 404)
    if [admin for admin in locked if admin.is_admin and not admin.disabled] == [user]:
        raise UserError(
            _("%(name)s is the only admin. Make someone else an admin first.", name=user.name), 409
        )
