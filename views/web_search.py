"""The admin's forms for saving, testing and removing the key of a search service."""

from flask import Blueprint, abort, flash, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from flask_babel import ngettext

from database import release_connection
from providers.base import Cancellation
from views.form_errors import errors_shown_on
from views.routing import see_other
from web import search_setup
from web.errors import WebError

TEST_QUERY = "forget-me-not flower"

bp = Blueprint("web_search", __name__, url_prefix="/search")


@bp.post("")
@errors_shown_on("admin.show")
def update() -> ResponseReturnValue:
    search_setup.save_key(request.form.get("service", ""), request.form.get("api_key", ""))
    flash(_("The search key is saved. Choose Test to see whether it works."))
    return see_other("admin.show")


@bp.post("/test")
def test() -> ResponseReturnValue:
    if not search_setup.is_set_up():
        abort(404)
    try:
        service = search_setup.current_service()
        release_connection()
        count = len(service.search(TEST_QUERY, None, Cancellation()).results)
    except WebError as problem:
        flash(str(problem), "error")
    else:
        found = ngettext(
            "%(name)s answered with %(num)d result.",
            "%(name)s answered with %(num)d results.",
            count,
            name=service.label,
        )
        flash(found, "message" if count else "error")
    return see_other("admin.show")


@bp.post("/delete")
def destroy() -> ResponseReturnValue:
    search_setup.remove_key()
    flash(_("The search key is deleted."))
    return see_other("admin.show")
