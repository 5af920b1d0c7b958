"""Turning two-step verification on and off, and renewing its recovery codes."""

from textwrap import wrap

from flask import Blueprint, flash, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_login import current_user

from accounts import devices, second_factor
from views import session_values
from views.confirmation import require_confirmation
from views.form_errors import errors_shown_on
from views.ownership import me
from views.routing import see_other

bp = Blueprint("second_factor", __name__, url_prefix="/two-step")
bp.add_app_template_global(second_factor.of, "second_factor_of")


@bp.post("/start")
@errors_shown_on("account.show")
def start() -> ResponseReturnValue:
    require_confirmation()
    session_values.keep("new_second_factor", second_factor.new_secret(me()))
    return see_other(".new")


@bp.get("")
def new() -> ResponseReturnValue:
    import segno

    if not (secret := session_values.kept("new_second_factor")) or second_factor.of(me()):
        return see_other("account.show", _anchor="two-step")
    app = second_factor.authenticator(me(), secret)
    return render_template(
        "second_factor/new.html",
        # Scanners need dark on light, whatever the theme.
        qr_code=segno.make(app.provisioning_uri()).svg_data_uri(light="#fff", omitsize=True),
        key=" ".join(wrap(app.secret, 4)),
    )


@bp.post("")
@errors_shown_on("account.second_factor.new")
def create() -> ResponseReturnValue:
    if secret := session_values.kept("new_second_factor"):
        codes = second_factor.turn_on(me(), secret, request.form.get("code", ""))
        del session["new_second_factor"]
        devices.sign_out_others(me(), current_user.sign_in_id)
        flash(_("Two-step verification is on, and your other devices are signed out."))
        return _see_recovery_codes(codes)
    if not second_factor.of(me()):
        flash(_("That took too long, so two-step verification is still off. Set it up again."), "error")
    return see_other("account.show")


@bp.post("/recovery-codes")
@errors_shown_on("account.show")
def renew_recovery_codes() -> ResponseReturnValue:
    require_confirmation()
    return _see_recovery_codes(second_factor.renew_recovery_codes(me()))


@bp.get("/recovery-codes")
def show_recovery_codes() -> ResponseReturnValue:
    if codes := session.pop("recovery_codes", None):
        return render_template("second_factor/recovery_codes.html", codes=codes)
    return see_other("account.show", _anchor="two-step")


@bp.post("/delete")
@errors_shown_on("account.show")
def destroy() -> ResponseReturnValue:
    require_confirmation()
    second_factor.turn_off(me())
    flash(_("Two-step verification is off."))
    return see_other("account.show")


def _see_recovery_codes(codes: list[str]) -> ResponseReturnValue:
    # Only their digests are stored, so they ride in the cookie to the page that shows them once.
    session["recovery_codes"] = codes
    return see_other(".show_recovery_codes")
