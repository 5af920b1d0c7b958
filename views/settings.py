"""A user's own settings."""

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import refresh

from chat import listing, preferences
from providers import catalogue
from views.fields import submitted
from views.ownership import me
from views.routing import is_htmx, see_other

bp = Blueprint("settings", __name__)


@bp.get("/settings")
def show() -> ResponseReturnValue:
    return render_template(
        "settings/show.html",
        user=me(),
        model=catalogue().find(me().model),
        models=catalogue().choices(),
        languages=preferences.LANGUAGES,
    )


@bp.post("/settings")
def update() -> ResponseReturnValue:
    preferences.update_user(me(), submitted())
    refresh()
    if is_htmx():
        # The page reports its time zone like this, and the list's headings depend on it.
        return render_template("sidebar/_refreshed.html", chat=listing.find(me(), request.form.get("chat")))
    flash(_("Saved."))
    return see_other("settings.show")
