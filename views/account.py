"""A user's own account: ways of signing in, signed-in devices, and leaving."""

from flask import Blueprint, abort, flash, make_response, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user

from accounts import api_tokens, devices, management, users
from long_jobs import running
from models import LongJob
from views import second_factor
from views.confirmation import confirms_by_password, is_confirmed, require_confirmation
from views.form_errors import errors_shown_on
from views.long_jobs import see_progress
from views.ownership import me
from views.routing import see_other
from views.sign_ins import finish_sign_out, sign_in

bp = Blueprint("account", __name__, url_prefix="/account")
bp.register_blueprint(second_factor.bp)
bp.add_app_template_global(confirms_by_password)
bp.add_app_template_global(is_confirmed)


@bp.get("")
def show() -> str:
    return render_template("account/show.html", user=me(), devices=devices.of(me()))


@bp.post("/password")
@errors_shown_on("account.show")
def change_password() -> ResponseReturnValue:
    users.change_password(me(), request.form.get("current", ""), request.form.get("password", ""))
    sign_in(me())
    flash(_("Your password is changed, and your other devices are signed out."))
    if api_tokens.of(me()):
        flash(_("Your API tokens still work. Revoke any that you do not recognise."))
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
@errors_shown_on("account.show")
def destroy() -> ResponseReturnValue:
    require_confirmation()
    management.disable(me())
    job = running.run(LongJob.Kind.DELETE_ACCOUNT, me().id)
    response = make_response(finish_sign_out())
    if job:
        response.location = see_progress(job).location
    else:
        flash(_("Your account and everything in it are deleted."))
    return response
