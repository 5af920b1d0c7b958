"""Shows a refused form again, on its own page, with the error in it and what was typed.

The view names that page with `errors_shown_on`. The form calls `form_error` with its own address, and takes
its values from `field_value`.
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, cast

from flask import Flask, current_app, g, render_template, request, url_for
from markupsafe import Markup

from errors import UserError
from views.fields import submitted
from views.routing import View, is_htmx


def init_app(app: Flask) -> None:
    for function in (form_error, was_refused, field_value):
        app.add_template_global(function)


def errors_shown_on(endpoint: str) -> Callable[[View], View]:
    """That endpoint's view renders the form, and is given those of this view's arguments that it takes."""

    def decorate(view: View) -> View:
        @wraps(view)
        def show_errors(**arguments: Any) -> Any:
            try:
                return view(**arguments)
            except UserError as error:
                # With htmx the form never left the screen.
                if is_htmx():
                    raise
                g.form_error = error
                page = current_app.view_functions[endpoint]
                taken = signature(page).parameters
                html = page(**{name: value for name, value in arguments.items() if name in taken})
                if not g.pop("form_error_is_shown", False):
                    # The page no longer has this form.
                    raise
                return html, error.status, error.headers

        return cast(View, show_errors)

    return decorate


def was_refused(action: str) -> bool:
    """Whether this request is the form that posts to `action`, and it failed."""
    return "form_error" in g and action.partition("?")[0] == url_for(
        request.endpoint or "", **(request.view_args or {})
    )


def form_error(action: str) -> Markup:
    if not was_refused(action):
        return Markup()
    g.form_error_is_shown = True
    return Markup(render_template("_error.html", error=g.form_error, focused=True))


def field_value(action: str, name: str, saved: Any = "") -> Any:
    """What a field should hold: `saved`, unless its form was refused. For a switch, pass a bool."""
    if not was_refused(action) or (value := submitted().get(name)) is None:
        return saved
    return value == "1" if isinstance(saved, bool) else value
