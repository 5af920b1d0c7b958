"""Checks that a signed-in browser is still in its owner's hands, before a change that would outlast it.

The form calls the macro `confirm_and_submit`, and its view `require_confirmation`.
"""

from flask import request
from flask_babel import gettext as _

from accounts import identities, passwords, users
from config import current_settings
from errors import UserError
from views import session_values
from views.ownership import me


def confirms_by_password() -> bool:
    """With passwords off, an old one still serves someone who has yet to link their account."""
    has_password = me().password_hash != passwords.NONE
    return has_password and (current_settings().passwords or identities.of(me()) is None)


def is_confirmed() -> bool:
    return bool(session_values.kept("confirmed") == me().id)


def mark_confirmed(user_id: int) -> None:
    """The user has just shown who they are by other means than a password."""
    session_values.keep("confirmed", user_id)


def require_confirmation() -> None:
    if is_confirmed():
        return
    if not confirms_by_password():
        raise UserError(_("Nothing was changed. Confirm that it is you first."), 403)
    users.confirm(me(), request.form.get("password", ""))
