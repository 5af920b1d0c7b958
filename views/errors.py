"""Friendly errors. A refused message is always handed back with them."""

import logging
from contextlib import suppress

from flask import Flask, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from flask_babel import gettext as _
from sqlalchemy.orm.exc import ObjectDeletedError, StaleDataError
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import HTTPException, NotFound

from api.bearer import is_api_request
from api.errors import error_response, http_error_response
from database import OUTAGES, is_full
from errors import UserError
from views.routing import is_htmx, page_at

log = logging.getLogger(__name__)

#: Blueprints whose forms hold typed text, which an error page hands back.
BLUEPRINTS_WITH_TEXT = {"chats", "memory", "projects", "saved_prompts", "settings", "turns", "versions"}
TEXT_FIELDS = {"message", "question", "text", "instructions"}


def init_app(app: Flask) -> None:
    app.register_error_handler(UserError, _user_error)
    app.register_error_handler(HTTPException, _http_error)
    # Another request deleted a row between this one's reading it and using it.
    for deleted in (ObjectDeletedError, StaleDataError):
        app.register_error_handler(deleted, lambda _error: _http_error(NotFound()))
    for outage in (*OUTAGES, OSError):
        app.register_error_handler(outage, _storage_failed)


def _user_error(error: UserError) -> ResponseReturnValue:
    """A button that was refused leads back to its page, which says why. See `form_errors` for other forms."""
    if error.status in {403, 404} or not (page := _page_of_button()):
        return _error_page(error)
    flash(str(error), "error")
    return redirect(page, 303)


def _page_of_button() -> str | None:
    """Where this request was sent from, if it is a plain form with no typed text to hand back."""
    is_form = request.mimetype == "application/x-www-form-urlencoded" and not is_api_request()
    page = page_at(request.referrer) if is_form and not is_htmx() else None
    return page if page and TEXT_FIELDS.isdisjoint(request.form) else None


def _error_page(error: UserError) -> ResponseReturnValue:
    if is_api_request():
        return error_response(error)
    page = render_template(
        "_error.html" if is_htmx() else "error.html", error=error, unsent=_unsent(), text_fields=TEXT_FIELDS
    )
    return page, error.status, error.headers


def _http_error(error: HTTPException) -> ResponseReturnValue:
    if is_api_request():
        return http_error_response(error)
    status = error.code or 500
    is_deletion = request.url_rule and request.url_rule.rule.endswith(("/delete", "/erase"))
    if status == 404 and is_deletion and (page := _page_of_button()):
        flash(_("That is already gone. It was deleted, perhaps in another tab, or is not yours."))
        return redirect(page, 303)
    explanations = {
        403: _("Your account is not allowed to open this page."),
        404: _("There is nothing here. It may have been deleted, or belong to another account."),
        413: _("That is too large to send. A message can hold 200,000 characters, and a file 20 MB."),
        500: _("Something went wrong on our side. Try again, and if it goes on tell an admin."),
    }
    return _error_page(
        UserError(
            explanations.get(status) or _("That request was not understood. Reload the page and try again."),
            status,
        )
    )


def _storage_failed(error: Exception) -> ResponseReturnValue:
    log.error("Storage failed", exc_info=error)
    if is_full(error):
        return _error_page(
            UserError(
                _(
                    "The server's disk is full, so this was not saved. "
                    "Ask an admin to free some space, then send it again."
                ),
                507,
            )
        )
    return _error_page(
        UserError(
            _("The server cannot reach its storage, so this was not saved. Try again in a moment."), 503
        )
    )


def _unsent() -> MultiDict[str, str] | None:
    if request.blueprint in BLUEPRINTS_WITH_TEXT:
        # The form may be the very thing that was refused.
        with suppress(HTTPException):
            return request.form
    return None
