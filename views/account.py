"""A user's own account: password, signed-in devices, and leaving."""

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user

from accounts import devices, management, users
from errors import UserError
from views.ownership import me
from views.routing import see_other
from views.sign_ins import finish_sign_out, form_with_error, sign_in

bp = Blueprint("account", __name__, url_prefix="/account")


@bp.get("")
def show(**errors: UserError) -> str:
    return render_template("account/show.html", user=me(), devices=devices.of(me()), **errors)


@bp.post("/password")
def change_password() -> ResponseReturnValue:
    try:
        users.change_password(me(), request.form.get("current", ""), request.form.get("password", ""))
    except UserError as error:
        return form_with_error(error, show(password_error=error))
    sign_in(me())
    flash(_("Your password is changed, and your other devices are signed out."))
    return see_other("account.show")


@bp.post("/devices/<int:device_id>/delete")
def sign_out_device(device_id: int) -> ResponseReturnValue:
    if not devices.sign_out(me(), device_id):
        abort(404)
    if device_id == current_user.sign_in_id:
        return finish_sign_out()
    flash(_("That device is signed out."))
    return see_other("account.show")


@bp.post("/devices/delete")
def sign_out_others() -> ResponseReturnValue:
    devices.sign_out_others(me(), current_user.sign_in_id)
    flash(_("Your other devices are signed out."))
    return see_other("account.show")


@bp.post("/delete")
def destroy() -> ResponseReturnValue:
    try:
        users.confirm(me(), request.form.get("password", ""))
        management.delete_account(me())
    except UserError as error:
        return form_with_error(error, show(delete_error=error))
    response = finish_sign_out()
    flash(_("Your account and everything in it are deleted."))
    return response
