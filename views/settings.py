"""A user's own settings."""

from flask import Blueprint, flash, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import refresh

from chat import listing, preferences
from providers import catalogue
from views.fields import submitted
from views.form_errors import errors_shown_on, field_value
from views.ownership import me
from views.routing import is_htmx, see_other

bp = Blueprint("settings", __name__)


@bp.get("/settings")
def show() -> ResponseReturnValue:
    model_id = field_value(url_for("settings.update"), "model", me().model)
    return render_template(
        "settings/show.html",
        user=me(),
        model=catalogue().find(model_id) if model_id else None,
        models=catalogue().choices(),
        languages=preferences.LANGUAGES,
    )


@bp.post("/settings")
@errors_shown_on("settings.show")
def update() -> ResponseReturnValue:
    preferences.update_user(me(), submitted())
    refresh()
    if is_htmx():
        # The page reports its time zone like this, and the list's headings depend on it.
        return render_template("sidebar/_list_update.html", chat=listing.find(me(), request.form.get("chat")))
    flash(_("Saved."))
    return see_other("settings.show")
